"""An alert, as the database, the commands, the API and the channels know it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from monitor.core.profile import Subject
from monitor.core.times import rfc3339
from monitor.rules import RANKS, RULES
from monitor.rules.rule import Kind, Rule
from monitor.rules.signal import Json, Reason, Severity


@dataclass(frozen=True, kw_only=True)
class Alert:
    id: int = 0  # It is 0 only for `behind`, while the database is away.
    model: str | None  # None when it concerns the whole feed or the monitor
    segment: str | None = None  # `country=BR`
    rule: str
    severity: Severity
    began_at: int
    fired_at: int
    paged_at: int | None = None  # when it first had the severity `page`
    resolved_at: int | None = None
    reason: Reason = Reason.FIRED
    summary: str
    details: list[str] = field(default_factory=list)  # the diagnosis, a sentence each
    facts: Json = field(default_factory=dict)  # the figures behind those sentences
    before: Json | None = None
    since: Json | None = None
    no_data: bool = False  # It is open, with nothing new to judge it by.
    acknowledged_at: int | None = None
    acknowledged_by: str | None = None
    accepted_by: str | None = None  # who asked for the new baseline that ended it
    incident: str  # the key that it shares with the alerts of the same page
    escalations: int = 0  # how often it has called for its incident to be sent again
    tags: dict[str, str] = field(default_factory=dict)
    runbook: str | None = None
    url: str | None = None

    @property
    def definition(self) -> type[Rule[Any]]:
        """Its rule, which says how it behaves."""
        return RULES[self.rule]

    @property
    def kind(self) -> Kind:
        return self.definition.kind

    @property
    def subject(self) -> Subject:
        return Subject(self.model, self.segment)

    @property
    def collapse(self) -> bool:
        """Whether one predicted class is all that is left."""
        return bool(self.facts.get("collapse"))

    @property
    def rests_on_labels(self) -> bool:
        return "outcomes" in self.definition.needs

    @property
    def has_level(self) -> bool:
        """Whether a person can accept what it reports as usual, which ends it."""
        return self.definition.ends_with_baseline(self.subject, self.facts)

    @property
    def level_began_at(self) -> int:
        """When the level that it reports began, which is later than `began_at` once it has got worse."""
        worsened = self.facts.get("worsened")
        return _seconds(worsened["at"]) if worsened else self.began_at

    @property
    def raised_at(self) -> int:
        """When its rule last raised it."""
        return _seconds(self.facts["raised_at"]) if "raised_at" in self.facts else self.fired_at

    @property
    def as_of(self) -> int:
        """The time up to which its figures reach."""
        return _seconds(self.facts["as_of"]) if "as_of" in self.facts else self.raised_at

    @property
    def precedence(self) -> tuple[bool, bool, int, int]:
        return precedence_of(vars(self))

    @property
    def state(self) -> Literal["firing", "resolved"]:
        return "firing" if self.resolved_at is None else "resolved"

    @property
    def ending(self) -> Literal["resolved", "accepted", "ended"]:
        """How people are told of its end. Only a recovery is called resolved."""
        if self.reason is Reason.NEW_BASELINE:
            return "accepted"
        return "resolved" if self.reason is Reason.RECOVERED else "ended"

    def to_json(self) -> Json:
        times = {
            name: rfc3339(at) for name, at in vars(self).items() if name.endswith("_at") and at is not None
        }
        return vars(self) | times | {"reason": self.reason.value, "kind": self.kind, "state": self.state}


def precedence_of(alert: Json) -> tuple[bool, bool, int, int]:
    """Returns a sort key that puts first the alert which should speak for an incident."""
    return alert["severity"] != "page", alert["segment"] is not None, RANKS[alert["rule"]], alert["id"]


def _seconds(time: str) -> int:
    return int(datetime.fromisoformat(time).timestamp())


class Transition(NamedTuple):
    """A line of an alert's history."""

    alert: int
    at: int
    reason: Reason
    summary: str
