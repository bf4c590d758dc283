"""Alerts, silences, baselines and channels, as the pages and the commands show them."""

from monitor.alerts.alert import Alert
from monitor.alerts.baseline_status import BaselineStatus, baseline_statuses
from monitor.alerts.requests import Silence
from monitor.query.view import View
from monitor.store import alerts, incidents, outbox, requests
from monitor.store.outbox import Health as ChannelHealth

__all__ = ["BaselineStatus", "ChannelHealth"]


def open_alerts(view: View) -> list[Alert]:
    """Returns the open alerts in outline, without their diagnoses."""
    return incidents.open_alerts(view.db)


def alerts_in_full(view: View, *, open_only: bool) -> list[Alert]:
    return alerts.find(view.db, open_only=open_only)


def alerts_during(view: View, model: str, span: tuple[int, int], most_incidents: int) -> list[Alert]:
    """Returns the alerts of a model's newest incidents in a span, in outline."""
    return incidents.newest(view.db, model, span, most_incidents)


def with_diagnoses(view: View, outlines: list[Alert]) -> list[Alert]:
    return alerts.find(view.db, ids=[alert.id for alert in outlines])


def count_open_incidents(view: View) -> int:
    return incidents.count_open(view.db)


def silences(view: View) -> list[Silence]:
    """Returns the silences that are in force."""
    return requests.silences_at(view.db, int(view.now))


def channel_health(view: View) -> dict[str, ChannelHealth]:
    return outbox.health(view.db, view.config.channel_names)


def baselines(view: View, series: list[int]) -> list[BaselineStatus]:
    return baseline_statuses(view.db, view.catalog, series)


def has_baseline(baseline: BaselineStatus) -> bool:
    """Returns whether there is a level that a drop would be measured from."""
    return baseline["state"] not in ("learning", "retired")


def baseline_mcc(baseline: BaselineStatus) -> float | None:
    return baseline["mcc"] if has_baseline(baseline) else None
