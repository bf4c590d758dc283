"""The API's answers, as OpenAPI describes them. Those not here are typed by their queries."""

from typing import Any, Literal, TypedDict, get_type_hints

from monitor.alerts import alert, requests
from monitor.core.events import IngestCounters
from monitor.query.alerts import ChannelHealth
from monitor.query.rejects import Rejects
from monitor.query.status import Daemon, ModelStatus
from monitor.rules import RULES
from monitor.rules.rule import Kind
from monitor.rules.signal import Reason
from monitor.stats.measure import Measure

RuleName: Any = Literal[tuple(RULES)]


class Error(TypedDict):
    error: str


class Probe(TypedDict):
    status: Literal["ok", "troubled"]
    troubles: list[str]


class HistoryLine(TypedDict):
    at: str
    reason: Reason
    summary: str


def _sent(name: str, record: type, **more: object) -> Any:
    """Returns the type of a record as JSON: its own fields, with times as text, and these."""
    fields = get_type_hints(record)
    times = {
        key: str if fields[key] is int else str | None for key in fields if key.endswith(("_at", "until"))
    }
    return TypedDict(name, fields | times | more)  # type: ignore[operator]


_ALERT = {
    "rule": RuleName,
    "kind": Kind,
    "state": Literal["firing", "resolved"],
    "before": Measure | None,
    "since": Measure | None,
}

Alert: Any = _sent("Alert", alert.Alert, **_ALERT)
AlertInFull: Any = _sent("AlertInFull", alert.Alert, **_ALERT, history=list[HistoryLine])
Silence: Any = _sent("Silence", requests.Silence)


class Status(TypedDict):
    complete_to: str | None
    evaluated_to: str | None
    lag: int | None
    daemon: Daemon
    channels: dict[str, ChannelHealth]
    events: IngestCounters
    warnings: list[str]
    rejects: list[Rejects]
    models: list[ModelStatus]
    alerts: list[Alert]
