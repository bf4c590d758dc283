"""An alert, as the database, the commands, the API and the channels know it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from monitor.core.times import rfc3339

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
        return _RANKS[self]

    @property
    def kind(self) -> Kind:
        return "monitor" if self is Rule.BEHIND else "feed" if self.rank < Rule.UNDEFINED.rank else "model"


_RANKS = {rule: rank for rank, rule in enumerate(Rule)}
# Those that compare a series with its own past.
AGAINST_BASELINE = [rule for rule in Rule if rule.kind == "model" and rule is not Rule.FLOOR]


class Reason(StrEnum):
    """Why an alert last changed."""

    FIRED = "fired"
    DROP_DOUBLED = "drop_doubled"
    COLLAPSED = "collapsed"
    SEVERITY_ROSE = "severity_rose"
    CHANGED = "changed"
    RECOVERED = "recovered"
    REPLACED = "replaced"  # by an alert of another rule
    ENDED = "ended"  # the segment, while its model went on
    EXPIRED = "expired"
    RETIRED = "retired"
    NEW_BASELINE = "new_baseline"
    REWOUND = "rewound"
    RULE_OFF = "rule_off"


class Subject(NamedTuple):
    """A model, one segment of it, or with neither, the feed as a whole."""

    model: str | None = None
    segment: str | None = None


@dataclass(frozen=True, kw_only=True)
class Alert:
    id: int = 0  # given when it is stored
    model: str | None  # None when it concerns the whole feed or the monitor
    segment: str | None = None  # `country=BR`
    rule: Rule
    severity: Severity
    began_at: int
    fired_at: int
    resolved_at: int | None = None
    reason: Reason = Reason.FIRED
    summary: str
    details: list[str] = field(default_factory=list)  # the diagnosis, a sentence each
    facts: Json = field(default_factory=dict)  # the figures behind those sentences
    before: Json | None = None
    since: Json | None = None
    no_data: bool = False  # open, with nothing new to judge it by
    acknowledged_at: int | None = None
    acknowledged_by: str | None = None
    incident: str  # the key that it shares with the alerts of the same page
    escalations: int = 0  # how often it has called for its incident to be sent again
    tags: dict[str, str] = field(default_factory=dict)
    runbook: str | None = None
    url: str | None = None

    @property
    def kind(self) -> Kind:
        return self.rule.kind

    @property
    def subject(self) -> Subject:
        return Subject(self.model, self.segment)

    @property
    def collapse(self) -> bool:
        """Whether one predicted class is all that is left."""
        return bool(self.facts.get("collapse"))

    @property
    def precedence(self) -> tuple[bool, bool, int, int]:
        return precedence_of(vars(self))

    @property
    def state(self) -> Literal["firing", "resolved"]:
        return "firing" if self.resolved_at is None else "resolved"

    def to_json(self) -> Json:
        times = {
            name: rfc3339(at) for name, at in vars(self).items() if name.endswith("_at") and at is not None
        }
        words = {"rule": self.rule.value, "reason": self.reason.value, "kind": self.kind, "state": self.state}
        return vars(self) | times | words


def precedence_of(alert: Json) -> tuple[bool, bool, int, int]:
    """A sort key that puts first the alert which should speak for an incident."""
    return alert["severity"] != "page", alert["segment"] is not None, _RANKS[alert["rule"]], alert["id"]


class Transition(NamedTuple):
    """A line of an alert's history."""

    alert: int
    at: int
    reason: Reason
    summary: str
