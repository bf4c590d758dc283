"""`undefined`: there is no MCC, because one class is all that is left or the two sides share no label."""

from collections.abc import Iterator

from monitor.core.counts import UNLABELLED
from monitor.core.profile import Subject
from monitor.core.times import DAY
from monitor.rules.rule import Inputs, Rule, SegmentRuleSettings
from monitor.rules.signal import Cleared, Json, Raised, Signal
from monitor.rules.wording import Case
from monitor.stats.drift import Change, Finding

# A model that is stuck on one class may still make a few stray predictions in a day.
_MOST_STRAYS = 10


class Undefined(Rule[SegmentRuleSettings]):
    name = "undefined"
    settings_type = SegmentRuleSettings
    needs = ("predictions", "outcomes")
    has_baseline = True

    def evaluate(self, inputs: Inputs) -> Iterator[Signal]:
        for found in inputs.findings:
            if found.rule != self.name:
                continue
            subject = self.context.subject(found.series)
            if found.change is Change.RESOLVED:
                yield Cleared(found.at, subject, self.name)
            elif not (found.always and subject.segment):
                yield self._raised(found, subject, self._others_lack_labels(found, inputs))

    def _others_lack_labels(self, found: Finding, inputs: Inputs) -> bool:
        """Returns whether the model predicts other classes too, which have just had no labels so far."""
        if not found.always or found.reason not in ("one_predicted_class", "one_class"):
            return False
        if self.context.profiles.of(found.series).default_label != UNLABELLED:
            return False  # Every prediction that is judged has a label.
        made = inputs.predictions([found.series], found.at - DAY, found.at)
        return int(made.n[made.predicted != found.label].sum()) > _MOST_STRAYS

    def _raised(self, found: Finding, subject: Subject, others_lack_labels: bool) -> Raised:
        collapse = found.reason == "one_predicted_class" or (found.reason == "one_class" and not found.always)
        collapse &= not others_lack_labels
        facts = {
            "undefined": found.reason,
            "label": None if found.label is None else self.context.label(found.label),
            "pairs": found.pairs,
            "always": found.always,
            "collapse": collapse,
            "others_lack_labels": others_lack_labels,
        }
        return Raised(found.at, subject, self.name, found.onset, "page" if collapse else "ticket", facts)

    @classmethod
    def ends_with_baseline(cls, subject: Subject, facts: Json) -> bool:
        """A segment may rightly come to hold one class. For a whole model, that is no level to accept."""
        return subject.segment is not None

    @classmethod
    def followed(cls, facts: Json, since: Json) -> Json | None:
        return facts | {"pairs": since["n"]} if since["undefined"] == facts["undefined"] else None

    @classmethod
    def summary(cls, case: Case) -> str:
        label, pairs = f"class {case.facts['label']}", f"{case.facts['pairs']:,}"
        what = {
            "one_predicted_class": f"has predicted only {label} for {pairs} labelled cases",
            "one_actual_class": f"has had outcomes of only {label} for {pairs} cases",
            "one_class": f"has predicted only {label} for {pairs} cases, "
            "and their outcomes are of one class too",
            "label_mismatch": "has no label in common between its predictions and its outcomes",
        }[case.facts["undefined"]]
        if case.facts.get("others_lack_labels"):
            what = f"has labels only for its predictions of {label}, {pairs} so far"
        return f"{case.who} {what}: MCC is undefined since {case.began}"

    @classmethod
    def advice(cls, case: Case) -> str | None:
        if case.facts.get("others_lack_labels"):
            return "It predicts other classes too. If their labels are only slower, this resolves by itself."
        if case.facts["undefined"] == "label_mismatch":
            return "Map one side's spellings to the other's under the model's `labels`."
        if case.facts["undefined"] != "one_actual_class":
            return None
        if case.facts["always"]:
            return (
                "If only one class is reported, or first labels change, set `settle` and `default_outcome`."
            )
        return "The model may be well: check that whatever reports the other outcomes still runs."
