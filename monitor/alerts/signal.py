"""What a rule says at the end of a step. It opens, worsens or resolves an alert."""

from dataclasses import dataclass, field

from monitor.alerts.alert import Json, Reason, Rule, Severity, Subject


@dataclass(frozen=True)
class Signal:
    at: int
    subject: Subject
    rule: Rule

    @property
    def order(self) -> tuple[int, bool, int]:
        """Within a step, a cause goes before its symptoms, and a model before its segments."""
        return self.at, self.subject.segment is not None, self.rule.rank


@dataclass(frozen=True)
class Raised(Signal):
    """Something is wrong, or is now worse."""

    began_at: int
    severity: Severity  # unless the settings state another
    facts: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Cleared(Signal):
    reason: Reason = Reason.RECOVERED
    well_since: int | None = None  # where the rule can tell: it takes a while to be sure


@dataclass(frozen=True)
class NoData(Signal):
    """The rule has run out of data to judge by, or has some again."""

    no_data: bool
