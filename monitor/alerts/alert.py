"""An alert, as the database, the commands, the API and the channels know it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from monitor.times import rfc3339

Json = dict[str, Any]
Kind = Literal["model", "feed", "monitor"]
Severity = Literal["page", "ticket"]


class Rule(StrEnum):
    """In order of precedence: of alerts that are equally urgent, the first explains the others."""

    BEHIND = "behind"
    GAP = "gap"
    REJECTS = "rejects"
    NO_PREDICTIONS = "no_predictions"
    UNMATCHED = "unmatched"
    NO_OUTCOMES = "no_outcomes"
    UNDEFINED = "undefined"
    DROP = "drop"
    FLOOR = "floor"
    PREDICTION_SHIFT = "prediction_shift"
    ESTIMATED_DROP = "estimated_drop"
    CLASS_MIX = "class_mix"

    @property
    def rank(self) -> int:
        return list(Rule).index(self)

    @property
    def kind(self) -> Kind:
        return "monitor" if self is Rule.BEHIND else "feed" if self.rank < Rule.UNDEFINED.rank else "model"


@dataclass(frozen=True, kw_only=True)
class Alert:
    id: int
    model: str | None  # None when it concerns the whole feed or the monitor
    segment: str | None = None  # `country=BR`
    rule: Rule
    severity: Severity
    began_at: int
    fired_at: int
    resolved_at: int | None = None
    reason: str = "fired"  # of its latest change
    summary: str
    details: list[str] = field(default_factory=list)  # the diagnosis, a sentence each
    facts: Json = field(default_factory=dict)  # the figures behind those sentences
    before: Json | None = None
    since: Json | None = None
    no_data: bool = False  # open, with nothing new to judge it by
    acknowledged_at: int | None = None
    acknowledged_by: str | None = None
    incident: int | None = None  # the id of the alert whose page it shares, or its own
    tags: dict[str, str] = field(default_factory=dict)
    runbook: str | None = None
    url: str | None = None

    @property
    def kind(self) -> Kind:
        return self.rule.kind

    @property
    def state(self) -> Literal["firing", "resolved"]:
        return "firing" if self.resolved_at is None else "resolved"

    def to_json(self) -> Json:
        times = {
            name: rfc3339(at) for name, at in vars(self).items() if name.endswith("_at") and at is not None
        }
        return vars(self) | times | {"rule": self.rule.value, "kind": self.kind, "state": self.state}
