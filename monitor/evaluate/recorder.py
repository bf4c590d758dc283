"""Applies signals to the open alerts, and stores every change."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from monitor.alerts.alert import Alert, Reason, Rule, Transition
from monitor.alerts.diagnosis import Diagnosis, Evidence, diagnose
from monitor.alerts.open_alerts import STOPPED_FEEDS, OpenAlerts
from monitor.alerts.signal import Cleared, NoData, Raised, Signal
from monitor.alerts.subjects import Subjects
from monitor.store import alerts
from monitor.store.database import Connection


class Recorder:
    def __init__(self, db: Connection, subjects: Subjects) -> None:
        self._subjects = subjects
        # The monitor's own alert goes by the wall clock, and is the watchdog's.
        self.open = OpenAlerts(subjects, (a for a in alerts.find(db, open_only=True) if a.kind != "monitor"))

    def apply(self, db: Connection, signal: Signal, evidence: Evidence) -> None:
        alert = self.open.find(signal.subject, signal.rule)
        match signal:
            case Cleared(reason=Reason.RETIRED):
                self.resolve(db, self.open.of_model(signal.subject.model), signal.at, Reason.RETIRED)
            case Cleared() if alert:
                self.resolve(db, [alert], signal.at, signal.reason)
            case NoData() if alert:
                self._save(db, [replace(alert, no_data=signal.no_data)])
            case Raised(rule=Rule.FLOOR) if alert:
                pass  # crossed again, without having cleared in between
            case Raised() if self._subjects.watches(signal.subject, signal.rule):
                self.raise_(db, signal, diagnose(signal, self._subjects, evidence))
        if signal.rule in STOPPED_FEEDS:
            self._save(db, list(self.open.no_data_changes(signal.subject.model)))

    def raise_(self, db: Connection, signal: Raised, diagnosis: Diagnosis) -> None:
        if alert := self.open.find(signal.subject, signal.rule):
            alert = self.open.worsened(alert, signal, diagnosis)
        else:
            alert = self.open.opened(signal, diagnosis)
            number = alerts.add(db, alert)
            alert = replace(alert, id=number, url=self._subjects.url(number))
        self._save(db, [alert])
        alerts.note(db, [Transition(alert.id, signal.at, alert.reason, alert.summary)])

    def resolve(self, db: Connection, ended: Iterable[Alert], at: int, reason: Reason) -> None:
        resolved = [replace(a, resolved_at=max(at, a.fired_at), reason=reason, no_data=False) for a in ended]
        self._save(db, resolved)
        alerts.note(db, [Transition(a.id, max(at, a.fired_at), reason, a.summary) for a in resolved])

    def withdraw(self, db: Connection, mistaken: list[Alert]) -> None:
        """Removes open alerts as if they had never fired."""
        for alert in mistaken:
            self.open.keep(replace(alert, resolved_at=alert.fired_at))
            self._save(db, list(self.open.no_data_changes(alert.model)))
        alerts.remove(db, [alert.id for alert in mistaken])

    def take_back(self, db: Connection, open_then: list[Alert], to: int) -> None:
        """Undoes what has happened to these alerts since, so that it is no news when it happens again."""
        undone = alerts.take_history(db, [alert.id for alert in open_then], after=to)
        doubled = Counter(change.alert for change in undone if change.reason is Reason.DROP_DOUBLED)
        restored = [
            replace(
                a, resolved_at=None, reason=Reason.FIRED, escalations=max(a.escalations - doubled[a.id], 0)
            )
            for a in open_then
        ]
        self._save(db, restored)

    def _save(self, db: Connection, changed: list[Alert]) -> None:
        for alert in changed:
            self.open.keep(alert)
        alerts.save(db, changed)
