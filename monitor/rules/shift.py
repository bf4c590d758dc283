"""`prediction_shift`: the mix of predicted classes leaves its range, or one class is all that is left."""

from collections.abc import Iterator
from math import sin, sqrt
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.alerts.alert import Json, Rule
from monitor.alerts.signal import Cleared, Raised, Signal
from monitor.alerts.subjects import Subjects
from monitor.core.columns import distinct
from monitor.core.counts import Cells, Predictions
from monitor.rules.memory import Memory
from monitor.rules.samples import Samples
from monitor.rules.usual_range import UsualRange
from monitor.stats.drift import Change, Detector, Finding

# On the arcsine scale, where noise is the same at every share: 50% to 55%, or 1% to 2.2%.
_LEAST_SHIFT = 0.05
# Where labels are prompt, `undefined` has this long to tell of a collapse first, with more to say.
_STEPS_FOR_LABELS = 3


class Collapse(Struct):
    began_at: int
    due: int | None  # None once it has been raised
    facts: Json


class Mix(Struct):
    usual: UsualRange = field(default_factory=UsualRange)
    collapse: Collapse | None = None
    recovered_at: int = 0


class Sample(NamedTuple):
    series: int
    start: int
    at: int  # its end
    n: int
    angles: dict[int, float]  # by label: the arcsine of the root of its share


class Shifts:
    def __init__(self, subjects: Subjects, period: int) -> None:
        self.subjects = subjects
        self.memory = Memory(Mix)
        # Shown predictions as if all were right, its test for undefined MCC finds runs of one class.
        self.runs = Detector(period)

    def review(self, short_samples: Predictions, samples: Samples, end: int) -> Iterator[Signal]:
        as_pairs = Cells(
            short_samples.at,
            short_samples.series,
            short_samples.predicted,
            short_samples.predicted,
            short_samples.n,
        )
        runs = [found for found in self.runs.observe(as_pairs.summed()) if found.rule == Rule.UNDEFINED.value]
        events: list[Finding | Sample] = [*runs, *_mixes(samples)]
        for event in sorted(events, key=lambda event: event.at):
            mix = self.memory.edit(event.series)
            yield from self._raise_if_due(event.series, mix, event.at - 1)
            yield from self._sample(mix, event) if isinstance(event, Sample) else self._run(mix, event)
        for series, mix in self.memory.items():
            if mix.collapse:
                yield from self._raise_if_due(series, mix, end)

    def _run(self, mix: Mix, found: Finding) -> Iterator[Signal]:
        if found.change is Change.RESOLVED and mix.collapse:
            if not mix.collapse.due:
                mix.usual.outside, mix.usual.against = False, []
                yield Cleared(found.at, self.subjects[found.series], Rule.PREDICTION_SHIFT)
            mix.collapse, mix.recovered_at = None, found.at
        elif found.change is Change.BEGAN and found.label is not None and not found.always:
            facts = {"collapse": True, "label": self.subjects.catalog.labels[found.label], "n": found.pairs}
            mix.collapse = Collapse(
                found.onset, found.at + _STEPS_FOR_LABELS * self.subjects.config.step, facts
            )

    def _raise_if_due(self, series: int, mix: Mix, now: int) -> Iterator[Signal]:
        if (collapse := mix.collapse) and collapse.due and collapse.due <= now:
            subject = self.subjects[series]
            yield Raised(
                collapse.due, subject, Rule.PREDICTION_SHIFT, collapse.began_at, "page", collapse.facts
            )
            self.memory.edit(series)
            collapse.due = None

    def _sample(self, mix: Mix, sample: Sample) -> Iterator[Signal]:
        if mix.collapse or sample.start < mix.recovered_at:
            return
        if not mix.usual.learnt:
            mix.usual.learn(sample.angles, sample.start, sample.at)
        elif turn := mix.usual.judge(
            sample.angles, sample.start, noise=0.5 / sqrt(sample.n), least=_LEAST_SHIFT
        ):
            subject = self.subjects[sample.series]
            if mix.usual.outside:
                share, low, high = (sin(angle) ** 2 for angle in (turn.value, turn.low, turn.high))
                facts = {
                    "label": self.subjects.catalog.labels[turn.key],
                    "share": share,
                    "usual": [low, high],
                }
                yield Raised(sample.at, subject, Rule.PREDICTION_SHIFT, turn.since, "ticket", facts)
            else:
                yield Cleared(sample.at, subject, Rule.PREDICTION_SHIFT)


def _mixes(samples: Samples) -> list[Sample]:
    rows, group = distinct(samples.sample, samples.predictions.predicted)
    sample, made = samples.sample[rows], np.bincount(group, samples.predictions.n)
    n = np.bincount(sample, made)
    mixes = [
        Sample(*row, {}) for row in zip(samples.series, samples.start, samples.end, n.tolist(), strict=True)
    ]
    labels, angles = samples.predictions.predicted[rows], np.arcsin(np.sqrt(made / n[sample]))
    for number, label, angle in zip(sample.tolist(), labels.tolist(), angles.tolist(), strict=True):
        mixes[number].angles[label] = angle
    return mixes
