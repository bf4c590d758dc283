"""`class_mix`: MCC fell only because the mix of outcomes changed."""

from collections.abc import Iterator

from monitor.rules import wording
from monitor.rules.rule import Inputs, Rule, SegmentRuleSettings
from monitor.rules.shared.baselines import loss_so_far, signals_of_loss
from monitor.rules.signal import Json, Signal
from monitor.rules.wording import Case


class ClassMix(Rule[SegmentRuleSettings]):
    name = "class_mix"
    settings_type = SegmentRuleSettings
    needs = ("predictions", "outcomes")
    has_baseline = True
    blames_class_mix = True

    def evaluate(self, inputs: Inputs) -> Iterator[Signal]:
        return signals_of_loss(self.context, inputs.findings, self.name, "ticket")

    @classmethod
    def followed(cls, facts: Json, since: Json) -> Json | None:
        return loss_so_far(facts, since)

    @classmethod
    def summary(cls, case: Case) -> str:
        what = "sees another mix of classes"
        if change := case.facts.get("change"):
            now, usual = wording.rates(change)
            what = f"sees {wording.cases(change)} in {now} outcomes, usually {usual}"
        return f"{case.who} {what}: {wording.fall(case)}"
