"""`prediction_shift`: the mix of predicted classes leaves its range, or one class is all that is left."""

from collections.abc import Iterator
from math import sin, sqrt
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.core.columns import distinct
from monitor.core.counts import Cells
from monitor.core.profile import Subject
from monitor.rules.context import Context
from monitor.rules.rule import Inputs, Rule, RuleSettings
from monitor.rules.shared.samples import SHORT_SAMPLE_STEPS, Samples
from monitor.rules.shared.usual_range import UsualRange
from monitor.rules.signal import Cleared, Json, Raised, Signal
from monitor.rules.undefined import Undefined
from monitor.rules.wording import Case
from monitor.stats.drift import Change, Detector, Finding

# On the arcsine scale, where noise is the same at every share: 50% to 55%, or 1% to 2.2%.
_LEAST_SHIFT = 0.05
# Where labels are prompt, `undefined` has this long to tell of a collapse first, with more to say.
_STEPS_FOR_LABELS = 3


class Collapse(Struct):
    began_at: int
    due: int | None  # None once it has been raised
    facts: Json


class ShiftState(Struct):
    usual: UsualRange = field(default_factory=UsualRange)
    collapse: Collapse | None = None
    recovered_at: int = 0


class _Mix(NamedTuple):
    """The classes that a model predicted in one sample."""

    series: int
    start: int
    at: int  # its end
    n: int
    angles: dict[int, float]  # by label: the arcsine of the root of its share


class PredictionShift(Rule[RuleSettings]):
    name = "prediction_shift"
    needs = ("predictions",)
    has_baseline = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._states = self.state(ShiftState)
        # Shown predictions as if all were right, the test for an undefined MCC finds runs of one class.
        self._runs = self.store(Detector(SHORT_SAMPLE_STEPS * context.step), "runs")

    def relearn(self, series: int, *, keep_collapse: bool) -> None:
        state = self._states.get(series)
        self._states.forget([series])
        self._runs.relearn(series, keep_undefined=keep_collapse)
        if keep_collapse and state and state.collapse:
            self._states.edit(series).collapse = state.collapse

    def evaluate(self, inputs: Inputs) -> Iterator[Signal]:
        made = inputs.short_samples
        as_pairs = Cells(made.at, made.series, made.predicted, made.predicted, made.n)
        runs = [found for found in self._runs.observe(as_pairs.summed()) if found.rule == Undefined.name]
        events: list[Finding | _Mix] = [*runs, *_mixes(inputs.samples)]
        for event in sorted(events, key=lambda event: event.at):
            state = self._states.edit(event.series)
            yield from self._raise_if_due(event.series, state, event.at - 1)
            if isinstance(event, _Mix):
                yield from self._judge_mix(state, event)
            else:
                yield from self._note_run(state, event)
        for series, state in self._states.items():
            if state.collapse:
                yield from self._raise_if_due(series, state, inputs.block.end)

    @classmethod
    def ends_with_baseline(cls, subject: Subject, facts: Json) -> bool:
        return not facts.get("collapse")

    @classmethod
    def summary(cls, case: Case) -> str:
        label = f"class {case.facts['label']}"
        if case.facts.get("collapse"):
            run = f"{case.facts['n']:,} times running"
            return f"{case.who} has predicted only {label}, {run}, since {case.began}"
        share, low, high = (f"{100 * part:.3g}%" for part in (case.facts["share"], *case.facts["usual"]))
        return f"{case.who} predicts {label} for {share} of cases since {case.began}, usually {low} to {high}"

    def _note_run(self, state: ShiftState, found: Finding) -> Iterator[Signal]:
        if found.change is Change.RESOLVED and state.collapse:
            if not state.collapse.due:
                state.usual.outside, state.usual.against = False, []
                yield Cleared(found.at, self.context.subject(found.series), self.name)
            state.collapse, state.recovered_at = None, found.at
        elif found.change is Change.BEGAN and found.label is not None and not found.always:
            facts = {"collapse": True, "label": self.context.label(found.label), "n": found.pairs}
            state.collapse = Collapse(found.onset, found.at + _STEPS_FOR_LABELS * self.context.step, facts)

    def _raise_if_due(self, series: int, state: ShiftState, now: int) -> Iterator[Signal]:
        collapse = state.collapse
        if collapse and collapse.due and collapse.due <= now:
            subject = self.context.subject(series)
            yield Raised(collapse.due, subject, self.name, collapse.began_at, "page", collapse.facts)
            self._states.edit(series)
            collapse.due = None

    def _judge_mix(self, state: ShiftState, mix: _Mix) -> Iterator[Signal]:
        if state.collapse or mix.start < state.recovered_at:
            return
        if not state.usual.learnt:
            state.usual.learn(mix.angles, mix.start, mix.at)
            return
        turn = state.usual.judge(mix.angles, mix.start, noise=0.5 / sqrt(mix.n), least=_LEAST_SHIFT)
        if turn and state.usual.outside:
            share, low, high = (sin(angle) ** 2 for angle in (turn.value, turn.low, turn.high))
            facts = {"label": self.context.label(turn.key), "share": share, "usual": [low, high]}
            yield Raised(mix.at, self.context.subject(mix.series), self.name, turn.since, "ticket", facts)
        elif turn:
            yield Cleared(mix.at, self.context.subject(mix.series), self.name)


def _mixes(samples: Samples) -> list[_Mix]:
    rows, group = distinct(samples.sample, samples.predictions.predicted)
    sample, made = samples.sample[rows], np.bincount(group, samples.predictions.n)
    n = np.bincount(sample, made)
    mixes = [
        _Mix(*row, {}) for row in zip(samples.series, samples.start, samples.end, n.tolist(), strict=True)
    ]
    labels, angles = samples.predictions.predicted[rows], np.arcsin(np.sqrt(made / n[sample]))
    for number, label, angle in zip(sample.tolist(), labels.tolist(), angles.tolist(), strict=True):
        mixes[number].angles[label] = angle
    return mixes
