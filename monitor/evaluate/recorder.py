"""Applies signals to the open alerts, and stores the changes together."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from monitor.alerts.alert import Alert, Reason, Rule, Transition
from monitor.alerts.diagnosis import Diagnosis, Evidence, describe, diagnose, sum_up
from monitor.alerts.open_alerts import STOPPED_FEEDS, OpenAlerts
from monitor.alerts.signal import Cleared, NoData, Raised, Signal
from monitor.alerts.subjects import Subjects
from monitor.store import alerts
from monitor.store.database import Connection

# A diagnosis takes a millisecond, and nobody reads thousands of them.
_MEMBERS_DIAGNOSED_IN_A_STEP = 100


class Recorder:
    """Until `save`, a new alert has a negative id."""

    def __init__(self, db: Connection, subjects: Subjects) -> None:
        self._subjects = subjects
        # The monitor's own alert goes by the wall clock, and is the watchdog's.
        self.open = OpenAlerts(subjects, (a for a in alerts.find(db, open_only=True) if a.kind != "monitor"))
        self._changed: dict[int, Alert] = {}
        self._transitions: list[Transition] = []
        self._members_by_step: Counter[int] = Counter()

    def apply(self, signal: Signal, evidence: Evidence) -> None:
        alert = self.open.find(signal.subject, signal.rule)
        match signal:
            case Cleared(reason=Reason.RETIRED):
                self.resolve(self.open.of_model(signal.subject.model), signal.at, Reason.RETIRED)
            case Cleared() if alert:
                if signal.well_since and self._has_time_for(signal):
                    alert = sum_up(alert, signal.well_since, self._subjects, evidence)
                self.resolve([alert], signal.at, signal.reason)
            case NoData() if alert:
                self._change(replace(alert, no_data=signal.no_data))
            case Raised(rule=Rule.FLOOR) if alert:
                pass  # crossed again, without having cleared in between
            case Raised(rule=Rule.FLOOR, facts={"mcc": None}) if self.open.find(
                signal.subject, Rule.UNDEFINED
            ):
                pass  # that alert says the same
            case Raised() if self._subjects.watches(signal.subject, signal.rule):
                in_full = self._has_time_for(signal)
                self.raise_(
                    signal, diagnose(signal, self._subjects, evidence) if in_full else describe(signal)
                )
        if signal.rule in STOPPED_FEEDS:
            self._mark_no_data(signal.subject.model)

    def raise_(self, signal: Raised, diagnosis: Diagnosis) -> None:
        if alert := self.open.find(signal.subject, signal.rule):
            alert = self.open.worsened(alert, signal, diagnosis)
        else:
            alert = self.open.opened(-1 - len(self._changed), signal, diagnosis)
        self._change(alert, signal.at)

    def resolve(self, ended: Iterable[Alert], at: int, reason: Reason) -> None:
        for alert in list(ended):
            end = max(at, alert.fired_at)
            self._change(replace(alert, resolved_at=end, reason=reason, no_data=False), end)

    def withdraw(self, db: Connection, mistaken: list[Alert]) -> None:
        """Removes open alerts as if they had never fired."""
        for alert in mistaken:
            self.open.keep(replace(alert, resolved_at=alert.fired_at))
            self._mark_no_data(alert.model)
        alerts.remove(db, [alert.id for alert in mistaken])

    def take_back(self, db: Connection, open_then: list[Alert], to: int) -> None:
        """Undoes what has happened to these alerts since, so that it is no news when it happens again."""
        undone = alerts.take_history(db, [alert.id for alert in open_then], after=to)
        doubled = Counter(change.alert for change in undone if change.reason is Reason.DROP_DOUBLED)
        for alert in open_then:
            escalations = max(alert.escalations - doubled[alert.id], 0)
            self._change(replace(alert, resolved_at=None, reason=Reason.FIRED, escalations=escalations))

    def save(self, db: Connection) -> None:
        # The old ones first, since a new alert may take the place of one that has just been resolved.
        alerts.save(db, [alert for alert in self._changed.values() if alert.id > 0])
        new = [alert for alert in self._changed.values() if alert.id < 0]
        links = self._subjects.links
        ids = dict(zip((alert.id for alert in new), alerts.add_all(db, new, links), strict=True))
        for alert in new:
            if alert.resolved_at is None:
                self.open.keep(replace(alert, id=ids[alert.id], url=f"{links}{ids[alert.id]}"))
        alerts.note(db, [each._replace(alert=ids.get(each.alert, each.alert)) for each in self._transitions])
        self._changed, self._transitions, self._members_by_step = {}, [], Counter()

    def _has_time_for(self, signal: Signal) -> bool:
        """In a storm, most segments of a model that has an alert get only the figures of their rule."""
        if signal.subject.segment and self.open.has_any(signal.subject.model):
            self._members_by_step[signal.at] += 1
            return self._members_by_step[signal.at] <= _MEMBERS_DIAGNOSED_IN_A_STEP
        return True

    def _mark_no_data(self, model: str | None) -> None:
        for alert in self.open.no_data_changes(model):
            self._change(alert)

    def _change(self, alert: Alert, at: int | None = None) -> None:
        """Given a time, it goes into the alert's history."""
        self.open.keep(alert)
        self._changed[alert.id] = alert
        if at is not None:
            self._transitions.append(Transition(alert.id, at, alert.reason, alert.summary))
