"""The API's answers, as OpenAPI describes them. Those not here are typed by their queries."""

from typing import Any, Literal, TypedDict

from monitor.alerts.alert import Kind, Reason, Rule, Severity
from monitor.alerts.baseline_status import BaselineStatus
from monitor.events import Tally
from monitor.stats.measure import Measure
from monitor.store.outbox import Health as ChannelHealth


class Error(TypedDict):
    error: str


class Probe(TypedDict):
    status: Literal["ok", "troubled"]
    troubles: list[str]


class Alert(TypedDict):
    id: int
    model: str | None
    segment: str | None
    rule: Rule
    kind: Kind
    severity: Severity
    state: Literal["firing", "resolved"]
    reason: Reason
    began_at: str
    fired_at: str
    resolved_at: str | None
    summary: str
    details: list[str]
    facts: dict[str, Any]
    before: Measure | None
    since: Measure | None
    no_data: bool
    acknowledged_at: str | None
    acknowledged_by: str | None
    incident: str
    escalations: int
    tags: dict[str, str]
    runbook: str | None
    url: str | None


class Change(TypedDict):
    at: str
    reason: Reason
    summary: str


class AlertInFull(Alert):
    history: list[Change]


class Silence(TypedDict):
    id: int
    model: str
    segment: str | None
    rule: Rule | None
    until: str
    by: str | None
    comment: str | None


class Sample(TypedDict):
    at: str
    reason: str
    detail: str
    source: str
    offset: int
    excerpt: str


class Rejects(TypedDict):
    reason: str
    n: int
    samples: list[Sample]


class Model(TypedDict):
    model: str
    tags: dict[str, str]
    unlabelled: int
    provisional: int
    total: Measure
    windows: dict[str, Measure]
    baseline: BaselineStatus
    notes: list[str]


class Daemon(TypedDict):
    running: bool
    worker: str | None
    seen_at: str | None
    troubles: list[str]


class Status(TypedDict):
    complete_to: str | None
    evaluated_to: str | None
    lag: int
    daemon: Daemon
    channels: dict[str, ChannelHealth]
    events: Tally
    rejects: list[Rejects]
    models: list[Model]
    alerts: list[Alert]
