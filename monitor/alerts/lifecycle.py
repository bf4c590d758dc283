"""How signals and the passing of time open, change and resolve alerts, and which incident each joins."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from monitor.alerts import diagnosis
from monitor.alerts.alert import Alert, Transition
from monitor.alerts.diagnosis import Diagnosis
from monitor.alerts.environment import Environment
from monitor.core.counts import Clock
from monitor.core.notification import new_key
from monitor.core.profile import Subject
from monitor.core.times import DAY, ceil, floor
from monitor.rules import RANKS, RULES
from monitor.rules.context import Context
from monitor.rules.signal import Cleared, NoData, Raised, Reason, Retired, Signal

# Onsets are estimates, so those within so many steps of an alert may have the same cause.
_STEPS_APART = 60
_SEGMENT_HAS_ENDED = 7 * DAY
# A diagnosis takes a millisecond, and nobody reads thousands of them.
_DIAGNOSES_IN_A_STEP = 100
# An open alert's figures are brought up to date each time that it has grown older by about this part.
_FOLLOW_EVERY = 1 / 8


def new_alert(signal: Raised, found: Diagnosis, context: Context) -> Alert:
    """Returns an alert with an incident of its own, and no id yet."""
    settings = context.profiles.settings(signal.subject.model)
    severity = RULES[signal.rule].severity(context, signal.subject, signal.severity)
    return Alert(
        **signal.subject._asdict(),
        **found._asdict(),
        rule=signal.rule,
        severity=severity,
        began_at=signal.began_at,
        fired_at=signal.at,
        paged_at=signal.at if severity == "page" else None,
        incident=new_key(),
        tags=settings.tags,
        runbook=settings.runbook,
    )


class Lifecycle:
    """The open alerts during one step. It changes nothing that it is given."""

    def __init__(self, alerts: Mapping[int, Alert], now: int, environment: Environment) -> None:
        self.changed: dict[int, Alert] = {}
        self.transitions: list[Transition] = []
        self._now, self._environment, self._context = now, environment, environment.context
        self._open: dict[int, Alert] = {}  # in the order that they fired
        self._by_model: dict[str | None, dict[tuple[str | None, str], Alert]] = defaultdict(dict)
        self._diagnosed_members: Counter[int] = Counter()  # by step
        for alert in alerts.values():
            if alert.resolved_at is None:
                self._index(alert)

    def apply(self, signal: Signal) -> None:
        self._expire_until(signal.at - 1)
        alert = self._find(signal.subject, signal.rule)
        match signal:
            case Raised():
                self._raise(signal, alert)
            case Cleared() if alert:
                self._clear(signal, alert)
            case NoData() if alert:
                self._change(replace(alert, no_data=signal.no_data))
            case Retired():
                for own in self._of_model(signal.subject.model):
                    self._resolve(own, signal.at, Reason.RETIRED)
        if RULES[signal.rule].reports_stopped and signal.subject.model:
            self._mark_no_data(signal.subject.model)

    def advance(self, now: int) -> None:
        """Ends the alerts that have expired by then, and brings the figures of the others up to date."""
        self._expire_until(now)
        outdated = [alert for alert in self._open.values() if self._due_for_figures(alert, now)]
        outdated.sort(key=lambda alert: (alert.segment is not None, alert.as_of))
        for alert in outdated[:_DIAGNOSES_IN_A_STEP]:
            self._change(self._followed(alert, now))

    # --- Signals

    def _raise(self, signal: Raised, alert: Alert | None) -> None:
        rule = RULES[signal.rule]
        if alert and not (signal.reason or rule.when_raised_again):
            return
        if signal.unless_open and self._find(signal.subject, signal.unless_open):
            return
        if not rule.watches(self._context, signal.subject):
            return
        if alert:
            signal = replace(signal, facts=rule.raised_again(alert.facts, signal.facts))
        if self._has_time_for(signal):
            found = diagnosis.diagnose(signal, alert, self._environment)
        else:
            found = diagnosis.describe(signal)
        self._change(
            self._worsened(alert, signal, found) if alert else self._opened(signal, found), signal.at
        )

    def _opened(self, signal: Raised, found: Diagnosis) -> Alert:
        number = self._environment.new_id()
        alert = new_alert(signal, found, self._context)
        alert = replace(alert, id=number, url=f"{self._environment.alerts_url}/{number}")
        host = next(self._feed_hosts(alert) if alert.kind == "feed" else self._model_hosts(alert), None)
        if host is None:
            return alert
        is_fresh = alert.definition.pages_when_fresh and not self._began_with(alert, host)
        is_told = any(p.definition.explains(p.facts, alert.facts) for p in self._pages_of(alert.model))
        escalates = (alert.collapse or (is_fresh and not is_told)) and not self._is_symptom(alert)
        return replace(alert, incident=host.incident, escalations=1 if escalates else 0)

    def _worsened(self, alert: Alert, signal: Raised, found: Diagnosis) -> Alert:
        changed = replace(alert, **found._asdict())
        reason = signal.reason or alert.definition.when_raised_again or Reason.CHANGED
        severity = alert.definition.severity(self._context, signal.subject, signal.severity)
        if (alert.severity, severity) == ("ticket", "page"):
            changed, reason = replace(changed, severity="page", paged_at=signal.at), Reason.SEVERITY_ROSE
        if changed.collapse and not alert.collapse:
            reason = Reason.COLLAPSED
        if reason is not Reason.CHANGED and not self._is_symptom(alert):
            changed = replace(changed, escalations=alert.escalations + 1)
        return replace(changed, reason=reason)

    def _clear(self, signal: Cleared, alert: Alert) -> None:
        if signal.well_since and self._has_time_for(signal):
            alert = diagnosis.sum_up(alert, signal.well_since, self._environment)
        elif self._due_for_figures(alert, signal.at - 1) and self._has_time_for(signal):
            # A backlog has skipped the steps in which a live run would have done this.
            alert = self._followed(alert, signal.at - 1)
        self._resolve(replace(alert, accepted_by=signal.by), signal.at, signal.reason)

    def _resolve(self, alert: Alert, at: int, reason: Reason) -> None:
        end = max(at, alert.fired_at)
        self._change(replace(alert, resolved_at=end, reason=reason, no_data=False), end)

    def _mark_no_data(self, model: str) -> None:
        """Marks the alerts that need a feed which has stopped, and unmarks the others."""
        alerts = self._of_model(model)
        stopped = {alert.definition.reports_stopped for alert in alerts}
        for alert in alerts:
            no_data = not stopped.isdisjoint(alert.definition.needs)
            if no_data != alert.no_data and not alert.definition.has_window:
                self._change(replace(alert, no_data=no_data))

    def _has_time_for(self, signal: Signal) -> bool:
        """In a storm, most segments of a model that has an alert get only the figures of their rule."""
        if not (signal.subject.segment and self._by_model[signal.subject.model]):
            return True
        self._diagnosed_members[signal.at] += 1
        return self._diagnosed_members[signal.at] <= _DIAGNOSES_IN_A_STEP

    # --- Time

    def _due_for_figures(self, alert: Alert, now: int) -> int | None:
        """Returns the time up to which its figures should reach by now, unless they do.

        These times depend on the alert alone, so a backlog gives the same figures as a live run.
        """
        step, age = self._context.step, now - alert.raised_at
        if not alert.rests_on_labels or age <= 0:
            return None
        steps = int(min(age * _FOLLOW_EVERY, DAY)) // step
        width = step * 2 ** max(steps.bit_length() - 1, 0)  # a power of two, so these times never go back
        due = alert.raised_at + floor(age, width)
        return due if due > alert.as_of else None

    def _followed(self, alert: Alert, now: int) -> Alert:
        due = self._due_for_figures(alert, now)
        return diagnosis.follow(alert, due, self._environment) if due else alert

    def _expire_until(self, now: int) -> None:
        """At each midnight, ends the alerts that no recovery would."""
        for midnight in range(ceil(self._now + 1, DAY), now + 1, DAY):
            for alert in list(self._open.values()):
                expires_at = alert.definition.expires_at(alert.facts)
                if expires_at is not None and expires_at <= midnight:
                    self._resolve(alert, midnight, Reason.EXPIRED)
                elif self._segment_has_ended(alert, midnight):
                    self._resolve(alert, midnight, Reason.ENDED)
        self._now = max(self._now, now)

    def _segment_has_ended(self, alert: Alert, now: int) -> bool:
        """A version or a season is over only if its model has gone on without it."""
        if alert.segment is None or now - alert.fired_at < _SEGMENT_HAS_ENDED:
            return False
        if alert.no_data and not alert.definition.has_window:  # The whole model is silent.
            return False

        def has_pairs(subject: Subject, seconds: int) -> bool:
            series = self._context.profiles.numbers[subject]
            return len(self._environment.past.pairs([series], now - seconds, now, Clock.JUDGED)) > 0

        return has_pairs(Subject(alert.model), DAY) and not has_pairs(alert.subject, _SEGMENT_HAS_ENDED)

    # --- Incidents

    def _model_hosts(self, alert: Alert) -> Iterator[Alert]:
        """Yields the open alerts whose incident a model's new alert may join, the best first."""
        for other in self._pages_of(alert.model):
            if other.kind == "model" or (
                other.definition.reports_stopped == "outcomes" and alert.rests_on_labels
            ):
                yield other
        newest_first = reversed(self._by_model[alert.model].values())
        latest = next((other for other in newest_first if other.kind == "model"), None)
        if latest and self._began_with(alert, latest):
            yield latest

    def _feed_hosts(self, alert: Alert) -> Iterator[Alert]:
        """Feeds that fail together are one incident for all the models that have the same channels."""
        route = self._environment.channels_of
        for other in reversed(self._open.values()):
            if other.fired_at < alert.began_at - alert.definition.onset_lag:
                return
            if other.kind == "feed" and (
                None in (alert.model, other.model) or route(alert) == route(replace(alert, model=other.model))
            ):
                yield other

    def _began_with(self, alert: Alert, other: Alert) -> bool:
        return alert.began_at <= other.fired_at + _STEPS_APART * self._context.step

    def _is_symptom(self, alert: Alert) -> bool:
        """Returns whether it follows from what has paged: a collapse, or defaults in place of outcomes."""
        pages = self._pages_of(alert.model)
        if any(page.collapse for page in pages):
            return True
        takes_defaults = self._context.profiles.settings(alert.model).default_outcome and not alert.collapse
        return bool(takes_defaults) and any(page.definition.reports_stopped == "outcomes" for page in pages)

    # --- The open alerts

    def _find(self, subject: Subject, rule: str) -> Alert | None:
        return self._by_model[subject.model].get((subject.segment, rule))

    def _of_model(self, model: str | None) -> list[Alert]:
        return list(self._by_model[model].values())

    def _pages_of(self, model: str | None) -> list[Alert]:
        """Returns the open pages about a whole model, in order of precedence."""
        found = (self._find(Subject(model), rule) for rule in RANKS)
        return [alert for alert in found if alert and alert.severity == "page"]

    def _change(self, alert: Alert, at: int | None = None) -> None:
        """Keeps an alert as it now is. Given a time, the change also goes into its history."""
        self._index(alert)
        self.changed[alert.id] = alert
        if at is not None:
            self.transitions.append(Transition(alert.id, at, alert.reason, alert.summary))

    def _index(self, alert: Alert) -> None:
        key = alert.segment, alert.rule
        if alert.resolved_at is None:
            self._open[alert.id] = self._by_model[alert.model][key] = alert
        else:
            del self._open[alert.id], self._by_model[alert.model][key]
