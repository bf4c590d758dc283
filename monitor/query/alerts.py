"""Alerts, incidents, silences and channels, as the pages and the commands show them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from monitor.alerts.alert import Alert, Transition
from monitor.alerts.requests import Silence
from monitor.core.times import rfc3339
from monitor.query.view import NotFound, View
from monitor.rules import rule_named
from monitor.rules.signal import Json
from monitor.store import alerts, outbox, requests
from monitor.store.outbox import ChannelHealth

__all__ = ["ChannelHealth"]


class AlertGroup(NamedTuple):
    """The alerts of one incident, with the one that speaks for it first."""

    alerts: list[Alert]

    @property
    def leader(self) -> Alert:
        return self.alerts[0]

    @property
    def fired_at(self) -> int:
        return min(alert.fired_at for alert in self.alerts)

    @property
    def resolved_at(self) -> int | None:
        """It lasts as long as any alert of its leader's severity."""
        ends = [alert.resolved_at for alert in self.alerts if alert.severity == self.leader.severity]
        return None if None in ends else max(filter(None, ends))


def alert(view: View, number: int) -> Alert:
    if found := alerts.get(view.db, number):
        return found
    raise NotFound(f"There is no alert {number}. `mcc-monitor alerts --all` lists them")


def history(view: View, number: int) -> list[Transition]:
    return alerts.history(view.db, number)


def with_history(view: View, number: int) -> Json:
    found = alert(view, number)
    changes = [
        {"at": rfc3339(change.at), "reason": change.reason, "summary": change.summary}
        for change in history(view, number)
    ]
    return found.to_json() | {"history": changes}


def alerts_in_full(
    view: View,
    *,
    open_only: bool,
    model: str | None = None,
    rule: str | None = None,
    limit: int | None = None,
) -> list[Alert]:
    """Returns alerts, oldest first. It refuses a typo, since an empty list says that all is well."""
    if rule is not None:
        rule_named(rule)
    found = alerts.find(view.db, open_only=open_only, model=model, rule=rule, limit=limit)
    if model is not None and not found and model not in view.config.models:
        view.series(model)
    return found


def open_alerts(view: View) -> list[Alert]:
    """Returns the open alerts in outline, without their diagnoses."""
    return alerts.open_outlines(view.db)


def alerts_during(view: View, model: str, span: tuple[int, int], most_incidents: int) -> list[Alert]:
    """Returns the alerts of a model's newest incidents in a span, in outline."""
    return alerts.newest_outlines(view.db, model, span, most_incidents)


def with_diagnoses(view: View, outlines: list[Alert]) -> list[Alert]:
    return alerts.find(view.db, ids=[alert.id for alert in outlines])


def grouped(members: Iterable[Alert]) -> list[AlertGroup]:
    """Returns alerts by incident: open pages first, then open tickets, and otherwise the newest."""
    by_key = defaultdict(list)
    for member in sorted(members, key=lambda alert: (alert.state, alert.precedence)):
        by_key[member.incident].append(member)

    def order(group: AlertGroup) -> tuple[bool, bool, int]:
        is_over = group.leader.state == "resolved"
        return is_over, not is_over and group.leader.severity == "ticket", -group.fired_at

    return sorted(map(AlertGroup, by_key.values()), key=order)


def incidents(
    view: View,
    model: str | None = None,
    span: tuple[int, int] | None = None,
    *,
    segment: str | None = None,
    limit: int,
    skip: int = 0,
) -> list[AlertGroup]:
    """Returns the newest incidents. Given a segment, they hold only its alerts."""
    return grouped(alerts.newest_outlines(view.db, model, span, limit, skip, segment))


def others_in_incident(view: View, one: Alert) -> list[Alert]:
    (group,) = grouped(alerts.incident_outlines(view.db, one.incident))
    return [member for member in group.alerts if member.id != one.id]


def count_open_incidents(view: View) -> int:
    return alerts.count_open_incidents(view.db)


def silences(view: View) -> list[Silence]:
    """Returns the silences that are in force."""
    return requests.silences_at(view.db, int(view.now))


def silence_of(one: Alert, in_force: Iterable[Silence]) -> Silence | None:
    return next((each for each in in_force if each.covers(one.model, one.segment, one.rule)), None)


def channel_health(view: View) -> dict[str, ChannelHealth]:
    return outbox.health(view.db, view.config.channel_names)
