"""Alerts as people were paged for them: an incident at a time."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from monitor.alerts.alert import Alert, Rule
from monitor.query.view import View
from monitor.store import alerts as stored_alerts
from monitor.store import incidents as stored


class Incident(NamedTuple):
    alerts: list[Alert]  # the one that speaks for it first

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


def grouped(alerts: Iterable[Alert]) -> list[Incident]:
    """Open pages first, then open tickets, and otherwise the newest."""
    by_key = defaultdict(list)
    for alert in sorted(alerts, key=lambda alert: (alert.state, alert.precedence)):
        by_key[alert.incident].append(alert)

    def order(incident: Incident) -> tuple[str, int]:
        leader = incident.leader
        return leader.severity if leader.state == "firing" else "~", -incident.fired_at

    return sorted(map(Incident, by_key.values()), key=order)


def incidents(
    view: View, model: str | None = None, span: tuple[int, int] | None = None, *, limit: int, skip: int = 0
) -> list[Incident]:
    return grouped(stored.newest(view.db, model, span, limit, skip))


def listed_alerts(
    view: View, *, open_only: bool, model: str | None, rule: Rule | None, limit: int | None = None
) -> list[Alert]:
    """A mistyped model is refused, since an empty list would say that all is well."""
    found = stored_alerts.find(view.db, open_only=open_only, model=model, rule=rule, limit=limit)
    if model is not None and not found and model not in view.config.models:
        view.series(model)
    return found
