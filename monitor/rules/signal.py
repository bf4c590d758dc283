"""What a rule says at the end of a step. A signal opens, changes or resolves an alert."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from monitor.core.profile import Subject

Json = dict[str, Any]
Severity = Literal["page", "ticket"]


class Reason(StrEnum):
    """Why an alert last changed."""

    FIRED = "fired"
    DROP_DOUBLED = "drop_doubled"
    COLLAPSED = "collapsed"
    SPREAD = "spread"  # Another class has collapsed, or another limit is crossed.
    SEVERITY_ROSE = "severity_rose"
    CHANGED = "changed"
    RECOVERED = "recovered"
    REPLACED = "replaced"  # An alert of another rule took its place.
    ENDED = "ended"  # Its segment or class ended, while the model went on.
    EXPIRED = "expired"
    RETIRED = "retired"
    DELETED = "deleted"
    NEW_BASELINE = "new_baseline"
    REWOUND = "rewound"
    RULE_OFF = "rule_off"


@dataclass(frozen=True)
class Signal:
    at: int
    subject: Subject
    rule: str


@dataclass(frozen=True)
class Raised(Signal):
    """Something is wrong, or is now worse."""

    began_at: int
    severity: Severity  # The settings may state another.
    facts: Json = field(default_factory=dict)
    unless_open: str | None = None  # An open alert of this rule already says the same.
    reason: Reason | None = None  # What this means for an open alert, if not `Rule.when_raised_again`.


@dataclass(frozen=True)
class Cleared(Signal):
    reason: Reason = Reason.RECOVERED
    well_since: int | None = None  # This is earlier than `at`, since a rule takes a while to be sure.
    by: str | None = None  # This person accepted the new level.


@dataclass(frozen=True)
class NoData(Signal):
    """The rule has run out of data to judge by, or has some again."""

    no_data: bool


@dataclass(frozen=True)
class Retired(Signal):
    """A model is out of use, so all its alerts end."""
