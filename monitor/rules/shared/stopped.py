"""What `no_predictions` and `no_outcomes` have in common."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from monitor.core.settings import Duration
from monitor.core.times import format_duration
from monitor.rules.rule import Inputs, Rule, RuleSettings
from monitor.rules.signal import Cleared, Raised, Severity, Signal
from monitor.rules.wording import Case


class StoppedSettings(RuleSettings):
    expect_every: Annotated[Duration, Field(gt=0)] | None = None


class StoppedRule(Rule[StoppedSettings]):
    settings_type = StoppedSettings
    kind = "feed"

    def evaluate(self, inputs: Inputs) -> Iterator[Signal]:
        for change in inputs.feed_changes:
            if change.feed != self.reports_stopped:
                continue
            subject = self.context.subject(change.series)
            if change.event == "stopped":
                severity: Severity = "page" if change.started and not change.sparse else "ticket"
                yield Raised(change.at, subject, self.name, change.since, severity, change.facts)
            elif change.event == "resumed":
                yield Cleared(change.at, subject, self.name)

    @classmethod
    def summary(cls, case: Case) -> str:
        wait = format_duration(case.at - case.began_at)
        if case.facts["started"]:
            return f"{case.who} has had no {cls.reports_stopped} for {wait}, since {case.began}"
        return f"{case.who} has had no {cls.reports_stopped} at all, after {wait} of waiting"

    @classmethod
    def findings(cls, case: Case) -> Iterator[str]:
        if longest := case.facts.get("longest_silence"):
            yield f"Its longest silence in recent weeks was {format_duration(longest)}."
