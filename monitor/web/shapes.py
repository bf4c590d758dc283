"""The API's answers, as OpenAPI describes them. Those not here are typed by their queries."""

from typing import Any, Literal, TypedDict, get_type_hints

from monitor.alerts import alert, requests
from monitor.alerts.alert import Kind, Reason
from monitor.core.events import IngestCounters
from monitor.query.rejects import Rejects
from monitor.query.status import Daemon, ModelStatus
from monitor.stats.measure import Measure
from monitor.store.outbox import Health as ChannelHealth


class Error(TypedDict):
    error: str


class Probe(TypedDict):
    status: Literal["ok", "troubled"]
    troubles: list[str]


class Change(TypedDict):
    at: str
    reason: Reason
    summary: str


def _sent(name: str, record: type, **more: object) -> Any:
    """A record as JSON: its own fields, with times as text, and these."""
    fields = get_type_hints(record)
    times = {
        key: str if fields[key] is int else str | None for key in fields if key.endswith(("_at", "until"))
    }
    return TypedDict(name, fields | times | more)  # type: ignore[operator]


_ALERT = {
    "kind": Kind,
    "state": Literal["firing", "resolved"],
    "before": Measure | None,
    "since": Measure | None,
}

Alert: Any = _sent("Alert", alert.Alert, **_ALERT)
AlertInFull: Any = _sent("AlertInFull", alert.Alert, **_ALERT, history=list[Change])
Silence: Any = _sent("Silence", requests.Silence)


class Status(TypedDict):
    complete_to: str | None
    evaluated_to: str | None
    lag: int
    daemon: Daemon
    channels: dict[str, ChannelHealth]
    events: IngestCounters
    rejects: list[Rejects]
    models: list[ModelStatus]
    alerts: list[Alert]
