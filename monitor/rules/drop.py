"""`drop`: MCC is below its baseline by more than noise explains, and the model is the cause."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import BeforeValidator, Field

from monitor.core.times import DAY, YEAR
from monitor.rules import wording
from monitor.rules.rule import Inputs, Rule, SegmentRuleSettings
from monitor.rules.shared.baselines import loss_so_far, signals_of_loss
from monitor.rules.signal import Json, Reason, Signal
from monitor.rules.wording import Case

_PERIODS = {"year": YEAR, "quarter": YEAR / 4, "month": YEAR / 12, "week": 7 * DAY, "day": DAY}


def _per_year(value: object) -> float:
    number, _, period = str(value).lower().partition("/")
    try:
        return float(number) * YEAR / _PERIODS[period.strip() or "year"]
    except (KeyError, ValueError):
        raise ValueError(f"{value!r} is not a rate; give one such as 1/year, 2/month or 1/week") from None


class DropSettings(SegmentRuleSettings):
    min: float = Field(0.05, gt=0, le=2)
    false_pages: Annotated[float, BeforeValidator(_per_year), Field(gt=0, le=10_000)] = 1


class Drop(Rule[DropSettings]):
    name = "drop"
    settings_type = DropSettings
    needs = ("predictions", "outcomes")
    has_baseline = True
    when_raised_again = Reason.DROP_DOUBLED
    pages_when_fresh = True

    def evaluate(self, inputs: Inputs) -> Iterator[Signal]:
        return signals_of_loss(self.context, inputs.findings, self.name, "page")

    @classmethod
    def followed(cls, facts: Json, since: Json) -> Json | None:
        return loss_so_far(facts, since)

    @classmethod
    def summary(cls, case: Case) -> str:
        if case.since and case.since["undefined"] == "one_actual_class":
            what = "has had outcomes of only one class, so part of their feed may have stopped"
        else:
            what = wording.mistakes(case) or "has got worse"
        return f"{case.who} {what}: {wording.fall(case)}"

    @classmethod
    def findings(cls, case: Case) -> Iterator[str]:
        change = case.facts.get("change")
        if change and not change["positive"]:
            yield f"It takes class {change['class']} for class {change['taken_for']} more than it did."
