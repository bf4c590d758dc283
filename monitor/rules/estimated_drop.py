"""`estimated_drop`: going by their scores, the latest predictions will show a lower MCC once labelled."""

from collections.abc import Iterator
from itertools import groupby
from math import isnan

import numpy as np
from msgspec import Struct, field
from pydantic import Field

from monitor.core.times import DAY, floor
from monitor.rules.context import Context
from monitor.rules.rule import Inputs, LabelledScores, Rule, RuleSettings
from monitor.rules.shared.samples import Samples
from monitor.rules.shared.usual_range import UsualRange
from monitor.rules.signal import Cleared, Raised, Signal
from monitor.rules.wording import Case
from monitor.stats.estimate import Calibration, Unlabelled, estimate_from_bands
from monitor.stats.labelled_scores import learn_calibration

_LABELS_OF_EACH_CLASS = 200


class EstimatedDropSettings(RuleSettings):
    min: float = Field(0.05, gt=0, le=2)


class EstimateState(Struct):
    first_day: int = 0
    tried_on: int = 0  # the last day on which there were too few labels to calibrate
    usual: UsualRange = field(default_factory=UsualRange)


class StoredCalibration(Struct):
    """It is kept apart from the estimates, because it is large and written once."""

    packed: bytes = b""


class EstimatedDrop(Rule[EstimatedDropSettings]):
    name = "estimated_drop"
    settings_type = EstimatedDropSettings
    needs = ("predictions",)
    has_baseline = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._states = self.state(EstimateState)
        self._calibrations = self.state(StoredCalibration, "calibrations")

    def relearn(self, series: int, *, keep_collapse: bool) -> None:
        self._states.forget([series])
        self._calibrations.forget([series])

    def evaluate(self, inputs: Inputs) -> Iterator[Signal]:
        samples = inputs.samples
        scored = np.unique(samples.sample[samples.predictions.band > 0]).tolist()
        for series, own in groupby(scored, lambda number: samples.series[number]):
            positive = self.context.profiles.of(series).positive_label
            if not positive:
                continue
            ready = []
            for number in own:
                if series not in self._calibrations:
                    self._try_to_calibrate(series, positive, floor(samples.end[number], DAY), inputs.scores)
                if series in self._calibrations:
                    ready.append(number)
            if ready:
                yield from self._judge(series, positive, samples, ready)

    @classmethod
    def summary(cls, case: Case) -> str:
        low, high = case.facts["usual"]
        return (
            f"{case.who} is less sure of its predictions since {case.began}: "
            f"estimated MCC {case.facts['estimate']:.2f}, usually {low:.2f} to {high:.2f}"
        )

    @classmethod
    def advice(cls, case: Case) -> str:
        return "This is an estimate from scores alone. Labels have yet to confirm it."

    def _try_to_calibrate(self, series: int, positive: int, day: int, scores: LabelledScores) -> None:
        """Tries once a day, until enough labels have come."""
        state = self._states.edit(series)
        if not state.first_day:
            state.first_day = state.tried_on = day
        if day == state.tried_on:
            return
        state.tried_on = day
        if calibration := learn_calibration(
            scores(series, state.first_day, day), positive, _LABELS_OF_EACH_CLASS
        ):
            self._calibrations.edit(series).packed = calibration.pack()

    def _judge(self, series: int, positive: int, samples: Samples, numbers: list[int]) -> Iterator[Signal]:
        own = slice(*np.searchsorted(samples.sample, [numbers[0], numbers[-1] + 1]))
        rows, group = samples.predictions[own], samples.sample[own] - numbers[0]
        unlabelled = Unlabelled(int(group[-1]) + 1, group, rows.band, rows.predicted == positive, rows.n)
        estimates = estimate_from_bands(Calibration.unpack(self._calibrations[series].packed), unlabelled)
        subject, usual = self.context.subject(series), self._states.edit(series).usual
        least = self.settings(subject.model).min
        figures = zip(estimates.mcc.tolist(), estimates.noise.tolist(), strict=True)
        for sample, (mcc, noise) in enumerate(figures, numbers[0]):
            start, at = samples.start[sample], samples.end[sample]
            if isnan(mcc):
                continue
            if not usual.learnt:
                usual.learn({0: mcc}, start, at)
                continue
            turn = usual.judge({0: mcc}, start, noise=noise, least=least, rises=False)
            if turn and usual.outside:
                facts = {"estimate": mcc, "usual": [turn.low, turn.high]}
                yield Raised(at, subject, self.name, turn.since, "ticket", facts)
            elif turn:
                yield Cleared(at, subject, self.name)
