"""The open alerts, and how signals change them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from monitor.alerts.alert import AGAINST_BASELINE, Alert, Reason, Rule, Subject
from monitor.alerts.diagnosis import Diagnosis
from monitor.alerts.message import new_key
from monitor.alerts.signal import Raised
from monitor.alerts.subjects import Subjects
from monitor.core.times import DAY

STOPPED_FEEDS = (Rule.NO_PREDICTIONS, Rule.NO_OUTCOMES)
LABELLED_RULES = (Rule.UNDEFINED, Rule.DROP, Rule.FLOOR, Rule.CLASS_MIX)
# Onsets are estimates, so those within so many steps of an alert may have the same cause.
_STEPS_APART = 60

Key = tuple[str | None, Rule]  # a segment and a rule


class OpenAlerts:
    """Its methods return an alert as it should become. `keep` makes it so."""

    def __init__(self, subjects: Subjects, open_alerts: Iterable[Alert]) -> None:
        self._subjects = subjects
        self._all: dict[tuple[str | None, Key], Alert] = {}  # in the order that they fired
        self._by_model: dict[str | None, dict[Key, Alert]] = defaultdict(dict)
        for alert in open_alerts:
            self.keep(alert)

    def __iter__(self) -> Iterator[Alert]:
        return iter(self._all.values())

    def keep(self, alert: Alert) -> None:
        key = alert.segment, alert.rule
        if alert.resolved_at is None:
            self._all[alert.model, key] = self._by_model[alert.model][key] = alert
        else:
            del self._all[alert.model, key], self._by_model[alert.model][key]

    def has_any(self, model: str | None) -> bool:
        return bool(self._by_model[model])

    def find(self, subject: Subject, rule: Rule) -> Alert | None:
        return self._by_model[subject.model].get((subject.segment, rule))

    def of_model(self, model: str | None) -> list[Alert]:
        return list(self._by_model[model].values())

    def against_baselines(self, series: list[int]) -> list[Alert]:
        found = (self.find(self._subjects[number], rule) for number in series for rule in AGAINST_BASELINE)
        return [alert for alert in found if alert]

    def opened(self, number: int, signal: Raised, diagnosis: Diagnosis) -> Alert:
        settings = self._subjects.settings(signal.subject.model)
        alert = Alert(
            id=number,
            **signal.subject._asdict(),
            **diagnosis._asdict(),
            rule=signal.rule,
            severity=self._subjects.severity(signal.subject, signal.rule, signal.severity),
            began_at=signal.began_at,
            fired_at=signal.at,
            incident=new_key(),
            tags=settings.tags,
            runbook=settings.runbook,
        )
        host = next(self._feed_hosts(alert) if alert.kind == "feed" else self._model_hosts(alert), None)
        if host is None:
            return alert
        fresh_drop = alert.rule is Rule.DROP and not self._began_with(alert, host)
        worse = (alert.collapse or fresh_drop) and not self._is_symptom(alert)
        return replace(alert, incident=host.incident, escalations=int(worse))

    def worsened(self, alert: Alert, signal: Raised, diagnosis: Diagnosis) -> Alert:
        severity = min(alert.severity, self._subjects.severity(signal.subject, signal.rule, signal.severity))
        changed = replace(alert, **diagnosis._asdict(), severity=severity)
        if changed.collapse > alert.collapse:
            reason = Reason.COLLAPSED
        elif severity != alert.severity:
            reason = Reason.SEVERITY_ROSE
        else:
            reason = Reason.DROP_DOUBLED if alert.rule is Rule.DROP else Reason.CHANGED
        worse = reason is not Reason.CHANGED and not self._is_symptom(alert)
        return replace(changed, reason=reason, escalations=alert.escalations + worse)

    def no_data_changes(self, model: str | None) -> Iterator[Alert]:
        """The model's alerts whose mark for no data differs from the state of its feeds."""
        silent = {rule for rule in STOPPED_FEEDS if self.find(Subject(model), rule)}
        for alert in self.of_model(model):
            # A floor goes by its own window.
            if alert.rule not in (Rule.FLOOR, Rule.NO_PREDICTIONS) and model:
                no_data = bool(silent) if alert.rule in LABELLED_RULES else Rule.NO_PREDICTIONS in silent
                if no_data != alert.no_data:
                    yield replace(alert, no_data=no_data)

    def _model_hosts(self, alert: Alert) -> Iterator[Alert]:
        """The open alerts whose incident a model's new one may join, the best first."""
        causes = [Rule.NO_OUTCOMES] if alert.rule in LABELLED_RULES else []
        for rule in (*causes, *(rule for rule in Rule if rule.kind == "model")):
            whole = self.find(Subject(alert.model), rule)
            if whole and whole.severity == "page":
                yield whole
        latest = next((a for a in reversed(self._by_model[alert.model].values()) if a.kind == "model"), None)
        if latest and self._began_with(alert, latest):
            yield latest

    def _feed_hosts(self, alert: Alert) -> Iterator[Alert]:
        """Feeds that fail together are one incident for all the models that have the same channels."""
        # Outcomes go on coming after their predictions have stopped, and only then find none.
        earliest = alert.began_at - (DAY if alert.rule is Rule.UNMATCHED else 0)
        for other in reversed(self._all.values()):
            if other.fired_at < earliest:
                return
            models = (alert.model, other.model)
            routes = [self._subjects.channels(model, alert.severity) for model in models]
            if other.kind == "feed" and (None in models or routes[0] == routes[1]):
                yield other

    def _began_with(self, alert: Alert, other: Alert) -> bool:
        return alert.began_at <= other.fired_at + _STEPS_APART * self._subjects.config.step

    def _is_symptom(self, alert: Alert) -> bool:
        """Whether it follows from what has paged: a collapse, or defaults standing in for outcomes."""
        undefined, shift, no_outcomes = (
            self.find(Subject(alert.model), rule)
            for rule in (Rule.UNDEFINED, Rule.PREDICTION_SHIFT, Rule.NO_OUTCOMES)
        )
        causes = [cause for cause in (undefined, shift) if cause and cause.collapse]
        if no_outcomes and self._subjects.settings(alert.model).default_outcome and not alert.collapse:
            causes.append(no_outcomes)
        return any(cause.severity == "page" for cause in causes)
