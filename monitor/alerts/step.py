"""The alert step: the state, the signals, the silences and the time in; a new state and notifications out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from monitor.alerts import incidents
from monitor.alerts.alert import Alert, Transition
from monitor.alerts.environment import Environment
from monitor.alerts.incidents import Firing, Incident
from monitor.alerts.lifecycle import Lifecycle
from monitor.alerts.requests import Silence
from monitor.core.notification import Notification
from monitor.core.times import DAY
from monitor.rules.signal import Signal


@dataclass(frozen=True)
class AlertState:
    # By id, in the order that they fired: the open alerts, and those whose resolve has yet to be queued.
    alerts: Mapping[int, Alert]
    incidents: Mapping[str, Incident]  # By key: those that a channel has been told of.
    now: int  # the end of the latest step
    live_since: int  # when the daemon first reached the present, or 0

    @property
    def open(self) -> list[Alert]:
        return [alert for alert in self.alerts.values() if alert.resolved_at is None]


class StepResult(NamedTuple):
    state: AlertState
    changed: list[Alert]
    transitions: list[Transition]
    notifications: list[Notification]
    unacknowledged: list[str]  # These incidents paged again, so whoever was looking must say so again.


def step(
    state: AlertState,
    signals: Iterable[Signal],
    silences: Sequence[Silence],
    now: int,
    environment: Environment,
    *,
    notify: bool = True,
) -> StepResult:
    """Applies signals, which are in time order, and returns what the channels must then be told.

    Inside a backlog `notify` is false, so that an alert which comes and goes there is never sent.
    """
    lifecycle = Lifecycle(state.alerts, state.now, environment)
    for signal in signals:
        lifecycle.apply(signal)
    lifecycle.advance(now)
    alerts = {**state.alerts, **lifecycle.changed}
    state = replace(state, alerts=alerts, now=max(state.now, now))

    notifications: list[Notification] = []
    unacknowledged: list[str] = []
    if notify:
        state = replace(state, live_since=state.live_since or state.now)
        state, notifications, unacknowledged = _notify(state, silences, environment)
    changed = list(lifecycle.changed.values())
    return StepResult(_without_ended(state), changed, lifecycle.transitions, notifications, unacknowledged)


def _notify(
    state: AlertState, silences: Sequence[Silence], environment: Environment
) -> tuple[AlertState, list[Notification], list[str]]:
    members: dict[str, list[Alert]] = {key: [] for key in state.incidents}
    for alert in sorted(state.open, key=lambda alert: alert.precedence):
        members.setdefault(alert.incident, []).append(alert)
    told, notifications, unacknowledged = {}, [], []
    for key, own in members.items():
        firing = _tell_all(state.incidents.get(key, Incident()), own, state, silences, environment)
        notifications += firing.notifications
        if firing.clears_acknowledgement:
            unacknowledged.append(key)
        if own and (firing.incident.channels or firing.incident.parts):
            told[key] = firing.incident
    return replace(state, incidents=told), notifications, unacknowledged


def _tell_all(
    incident: Incident,
    members: list[Alert],
    state: AlertState,
    silences: Sequence[Silence],
    environment: Environment,
) -> Firing:
    """Tells each filtered channel of its own part of an incident, and the other channels of the whole."""
    silenced = {alert.id for alert in members if _is_silenced(alert, silences, state.live_since)}
    taken: dict[str, set[int]] = defaultdict(set)
    for alert in members:
        for name in environment.channels_of(alert):
            taken[name].add(alert.id)

    def tell(told: Incident, own: list[Alert], channels: Iterable[str]) -> Firing:
        told, resolves = incidents.resolve(told, own, state.alerts, state.now)
        if not (unsilenced := [alert for alert in own if alert.id not in silenced]):
            return Firing(told, resolves)
        routed = {name for name in channels if taken[name] - silenced}
        acknowledged = any(alert.acknowledged_at for alert in own)
        firing = incidents.fire(told, unsilenced, routed, acknowledged, state.now, environment.context.step)
        return firing._replace(notifications=resolves + firing.notifications)

    rest, parts = incidents.split(incident, environment.filtered)
    apart = parts.keys() | (taken.keys() & environment.filtered)
    whole = tell(rest, members, taken.keys() - apart)
    notifications = list(whole.notifications)
    for name in sorted(apart):
        part = parts.get(name, Incident())
        # An alert that has paged the channel stays in its part, even if the routing has changed since.
        numbers = taken[name] | incidents.unresolved([part])
        own = [alert for alert in members if alert.id in numbers]
        firing = tell(part, own, [name])
        notifications += firing.notifications
        # A part with no alert left is over, so its next ticket is no straggler and need not wait.
        parts[name] = firing.incident if own else replace(firing.incident, quiet_until=0)
    after = replace(whole.incident, parts=parts) if parts else whole.incident
    # Only a new object is stored again.
    return Firing(incident if after == incident else after, notifications, whole.clears_acknowledgement)


def _is_silenced(alert: Alert, silences: Sequence[Silence], live_since: int) -> bool:
    """Returns whether a person silenced it, or its model had stopped before the monitor was first started."""
    if any(silence.covers(alert.model, alert.segment, alert.rule) for silence in silences):
        return True
    has_stopped = alert.no_data or alert.definition.reports_stopped == "predictions"
    is_urgent = alert.kind == "model" and alert.severity == "page"
    return has_stopped and not is_urgent and alert.fired_at < live_since - DAY


def _without_ended(state: AlertState) -> AlertState:
    awaited = incidents.unresolved(state.incidents.values())
    kept = {n: alert for n, alert in state.alerts.items() if alert.resolved_at is None or n in awaited}
    return replace(state, alerts=kept)
