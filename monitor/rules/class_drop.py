"""`class_drop`: one class's recall or precision has collapsed, which a model of many classes can hide."""

from collections.abc import Iterator, Mapping
from itertools import groupby

import numpy as np
from msgspec import Struct, field

from monitor.core.columns import Column, starts
from monitor.core.counts import Cells
from monitor.core.figures import counted
from monitor.core.times import DAY, HOUR, ceil, floor, rfc3339
from monitor.rules import wording
from monitor.rules.context import Context
from monitor.rules.rule import Inputs, Rule, RuleSettings
from monitor.rules.signal import Cleared, Json, Raised, Reason, Signal
from monitor.rules.wording import Case
from monitor.stats import class_rates
from monitor.stats.class_rates import RECALL, WATCH, Turn

_LOOK_BACK = 90 * DAY
_READ_AT_ONCE = 7 * DAY
_MOST_LISTED = 10


class Watches(dict[int, bytes]):
    """Each model's watches, as the bytes that are stored."""

    def __init__(self) -> None:
        self._changed: set[int] = set()

    def of(self, models: list[int]) -> Column:
        return np.frombuffer(b"".join(self.get(series, b"") for series in models), WATCH)

    def keep(self, watches: Column) -> None:
        firsts = np.flatnonzero(starts(watches["series"]))
        for series, own in zip(
            watches["series"][firsts].tolist(), np.split(watches, firsts)[1:], strict=True
        ):
            self[series] = own.tobytes()
            self._changed.add(series)

    def forget(self, series: int) -> None:
        if self.pop(series, None):
            self._changed.add(series)

    def load(self, states: Mapping[int, bytes]) -> None:
        self.update(states)

    def dump(self) -> dict[int, bytes]:
        changed, self._changed = self._changed, set()
        return {series: self.get(series, b"") for series in changed}


class CollapsedClass(Struct):
    label: int
    rate: int
    began_at: int
    victim: int  # The actual class behind the mistakes, which for a precision is another.
    facts: Json


class CollapsedClasses(Struct):
    """What a model's alert is about. The last one speaks for it."""

    classes: list[CollapsedClass] = field(default_factory=list)
    paged_at: int = 0


class ClassDrop(Rule[RuleSettings]):
    """It judges whole hours of the stored counts, so between two hours it neither works nor saves."""

    name = "class_drop"
    needs = ("predictions", "outcomes")
    has_baseline = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._watches, self._open = self.store(Watches()), self.state(CollapsedClasses, "open")

    def relearn(self, series: int, *, keep_collapse: bool) -> None:
        self._watches.forget(series)
        self._open.forget([series])

    def evaluate(self, inputs: Inputs) -> Iterator[Signal]:
        block = inputs.block
        start, end = floor(block.start, HOUR), floor(block.end, HOUR)
        if start == end or not (
            watched := self.context.profiles.catalog.models_with(class_rates.FEWEST_CLASSES)
        ):
            return
        first_whole = ceil(block.start, HOUR)
        own = block.pairs.between(first_whole, end).of(watched)
        pairs = Cells.concat([inputs.judged_hours(watched, start, first_whole), own])
        models = np.unique(pairs.series).tolist()
        for series in models:
            if series not in self._watches:
                yield from self._catch_up(series, start, inputs)
        watches = self._watches.of(models)
        # A run that ended inside an hour's last step has judged that hour already.
        pairs = pairs[
            (pairs.at >= start + HOUR) | ~np.isin(pairs.series, watches["series"][watches["seen_to"] > start])
        ]
        watches, turns = class_rates.observe(watches, pairs)
        self._watches.keep(watches)
        yield from self._report(turns, inputs)

    def _catch_up(self, series: int, start: int, inputs: Inputs) -> Iterator[Signal]:
        """Learns from the counts since a model's baseline began, as after an upgrade or a third class."""
        baseline = inputs.baseline(series, start)
        if not len(baseline):
            return
        if series in inputs.pinned:
            self._watches.keep(class_rates.pinned_to(baseline))
            return
        watches = np.empty(0, WATCH)
        for first in range(
            max(floor(int(baseline.at.min()), HOUR), start - _LOOK_BACK), start, _READ_AT_ONCE
        ):
            pairs = inputs.judged_hours([series], first, min(first + _READ_AT_ONCE, start))
            watches, _ = class_rates.observe(watches, pairs)
        self._watches.keep(watches)
        yield from self._report(
            [Turn(start + HOUR, watch) for watch in watches[watches["collapsed"]]], inputs
        )

    def _report(self, turns: list[Turn], inputs: Inputs) -> Iterator[Signal]:
        def place(turn: Turn) -> tuple[int, int]:
            return turn.at, int(turn.watch["series"])

        for (at, series), group in groupby(sorted(turns, key=place), place):
            own, state, subject = list(group), self._open.edit(series), self.context.subject(series)
            ended = {(turn.watch["label"], turn.watch["rate"]) for turn in own if not turn.watch["collapsed"]}
            state.classes = [known for known in state.classes if (known.label, known.rate) not in ended]
            new = [turn.watch for turn in own if turn.watch["collapsed"]]
            is_news = bool(new) and self._add(state, new, at, inputs)
            if state.classes:
                lead, reason = state.classes[-1], Reason.SPREAD if is_news else Reason.CHANGED
                yield Raised(at, subject, self.name, lead.began_at, "page", self._facts(state), reason=reason)
            else:
                self._open.forget([series])
                is_gone = all(turn.is_gone for turn in own)
                yield Cleared(at, subject, self.name, Reason.ENDED if is_gone else Reason.RECOVERED)

    def _add(self, state: CollapsedClasses, new: list[np.void], at: int, inputs: Inputs) -> bool:
        """Returns whether any is news. Classes that fell together are not, though proved at other times."""
        pairs = inputs.judged_hours([int(new[0]["series"])], min(int(w["began_at"]) for w in new), at)
        is_news = False
        for watch in sorted(new, key=lambda watch: (watch["rate"], -watch["usual"][1])):
            found = self._describe(watch, pairs)
            is_known = any(found.victim == known.victim for known in state.classes)
            if not (is_news or is_known) and watch["well_at"] >= state.paged_at:
                is_news, state.paged_at = True, at
                state.classes.append(found)
            else:
                state.classes.insert(0, found)
        return is_news

    def _describe(self, watch: np.void, pairs: Cells) -> CollapsedClass:
        label, rate, began_at = (int(watch[name]) for name in ("label", "rate", "began_at"))
        own, other = (pairs.actual, pairs.predicted) if rate == RECALL else (pairs.predicted, pairs.actual)
        chosen = (own == label) & (pairs.at >= began_at)
        mistakes = np.bincount(other[chosen], pairs.n[chosen], label + 1)
        cases, mistakes[label] = mistakes.sum(), 0
        commonest = int(mistakes.argmax())
        facts = {
            "class": self.context.label(label),
            "metric": "recall" if rate == RECALL else "precision",
            "since": rfc3339(began_at),
            "usual": 1 - float(class_rates.usual_rate(watch)),
        } | _figures(int(cases), int(mistakes.sum()), self.context.label(commonest), int(mistakes[commonest]))
        return CollapsedClass(label, rate, began_at, label if rate == RECALL else commonest, facts)

    def _facts(self, state: CollapsedClasses) -> Json:
        victims = list(dict.fromkeys(known.victim for known in reversed(state.classes)))
        named = [self.context.label(victim) for victim in victims[:_MOST_LISTED]]
        return {"collapsed": state.classes[-1].facts, "classes": named, "class_count": len(victims)}

    @classmethod
    def explains(cls, facts: Json, other: Json) -> bool:
        return "change" in other and other["change"]["class"] in facts["classes"]

    @classmethod
    def followed(cls, facts: Json, since: Json) -> Json | None:
        lead, labels = facts["collapsed"], since["labels"]
        if lead["class"] not in labels:
            return None
        place = labels.index(lead["class"])
        line = (
            since["matrix"][place] if lead["metric"] == "recall" else [row[place] for row in since["matrix"]]
        )
        wrong = {label: n for label, n in zip(labels, line, strict=True) if n and label != lead["class"]}
        if not wrong or sum(line) < lead["of"]:
            return None
        commonest = max(wrong, key=lambda label: wrong[label])
        return facts | {
            "collapsed": lead | _figures(sum(line), sum(wrong.values()), commonest, wrong[commonest])
        }

    @classmethod
    def summary(cls, case: Case) -> str:
        lead, others = case.facts["collapsed"], case.facts["class_count"] - 1
        now, usual = wording.rates(lead)
        own, other = f"class {lead['class']}", f"class {lead['confused_with']}"
        mostly = "mostly" if lead["confused_share"] > 0.5 else "most often"
        if lead["metric"] == "recall":
            what = f"mislabels {now} cases of {own}, usually {usual}, and takes them {mostly} for {other}"
        else:
            what = f"is wrong in {now} predictions of {own}, usually {usual}, which are {mostly} {other}"
        text = f"{case.who} {what}, since {case.time(lead['since'])}"
        return f"{text}; it also fails on {counted(others, 'other class')}" if others else text

    @classmethod
    def findings(cls, case: Case) -> Iterator[str]:
        lead, (_, *others) = case.facts["collapsed"], case.facts["classes"]
        was, now = f"{1 - lead['usual']:.2f}", f"{1 - lead['now']:.2f} on {lead['of']:,} cases"
        yield f"The {lead['metric']} of class {lead['class']} was {was}, and is {now}."
        if others:
            unnamed = case.facts["class_count"] - 1 - len(others)
            yield f"Also mislabelled: {', '.join(others)}{f' and {unnamed:,} more' if unnamed else ''}."


def _figures(cases: int, mistakes: int, commonest: str, its_mistakes: int) -> Json:
    share = its_mistakes / max(mistakes, 1)
    return {"now": mistakes / max(cases, 1), "of": cases, "confused_with": commonest, "confused_share": share}
