"""`estimated_drop`: going by their scores, the latest predictions will show a lower MCC once labelled."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import dropwhile, groupby
from math import isnan

import numpy as np
from msgspec import Struct, field

from monitor.alerts.alert import Rule
from monitor.alerts.signal import Cleared, Raised, Signal
from monitor.alerts.subjects import Subjects
from monitor.core.counts import Scores
from monitor.core.times import DAY, floor
from monitor.rules.memory import Memory
from monitor.rules.samples import Samples
from monitor.rules.usual_range import UsualRange
from monitor.stats.estimate import Calibration, Unlabelled, calibrate, estimate_from_bands
from monitor.stats.score_metrics import Histograms

# A model's labelled scores from one time to another.
LabelledScores = Callable[[int, int, int], Scores]

_LABELS_OF_EACH_CLASS = 200


class Estimates(Struct):
    first_day: int = 0
    tried_on: int = 0  # the last day on which there were too few labels to calibrate
    usual: UsualRange = field(default_factory=UsualRange)


class Calibrated(Struct):
    """Kept apart from the estimates, because it is large and written once."""

    packed: bytes = b""


class Estimator:
    def __init__(self, subjects: Subjects) -> None:
        self.subjects = subjects
        self.memory = Memory(Estimates)
        self.calibrations = Memory(Calibrated)

    def review(self, samples: Samples, scores: LabelledScores) -> Iterator[Signal]:
        scored = np.unique(samples.sample[samples.predictions.band > 0]).tolist()
        for series, numbers in groupby(scored, samples.series.__getitem__):
            name = self.subjects.positive(self.subjects[series].model or "")
            if positive := self.subjects.catalog.labels.numbers.get(name or ""):
                waiting = partial(self._lacks_calibration, series, positive, samples, scores)
                if ready := list(dropwhile(waiting, numbers)):
                    yield from self._judge(series, positive, samples, ready)

    def _lacks_calibration(
        self, series: int, positive: int, samples: Samples, scores: LabelledScores, sample: int
    ) -> bool:
        """It is made once, on the first day by which enough labels have come."""
        if series in self.calibrations:
            return False
        estimates, day = self.memory.edit(series), floor(samples.end[sample], DAY)
        if not estimates.first_day:
            estimates.first_day = estimates.tried_on = day
        if day == estimates.tried_on:
            return True
        estimates.tried_on = day
        bins = scores(series, estimates.first_day, day)
        is_positive = bins.actual == positive
        if min(bins.n[is_positive].sum(), bins.n[~is_positive].sum()) < _LABELS_OF_EACH_CLASS:
            return True
        calibration = calibrate(
            Histograms(1, np.zeros_like(bins.n), bins.bin, is_positive, bins.n, bins.excess)
        )
        if calibration:
            self.calibrations.edit(series).packed = calibration.pack()
        return not calibration

    def _judge(self, series: int, positive: int, samples: Samples, numbers: list[int]) -> Iterator[Signal]:
        own = slice(*np.searchsorted(samples.sample, [numbers[0], numbers[-1] + 1]))
        rows, group = samples.predictions[own], samples.sample[own] - numbers[0]
        unlabelled = Unlabelled(int(group[-1]) + 1, group, rows.band, rows.predicted == positive, rows.n)
        estimates = estimate_from_bands(Calibration.unpack(self.calibrations[series].packed), unlabelled)
        subject, usual = self.subjects[series], self.memory.edit(series).usual
        least = self.subjects.settings_of(series).estimated_drop.min
        for sample, (mcc, noise) in enumerate(
            zip(estimates.mcc.tolist(), estimates.noise.tolist(), strict=True), numbers[0]
        ):
            start, at = samples.start[sample], samples.end[sample]
            if isnan(mcc):
                continue
            if not usual.learnt:
                usual.learn({0: mcc}, start, at)
            elif turn := usual.judge({0: mcc}, start, noise=noise, least=least, rises=False):
                facts = {"estimate": mcc, "usual": [turn.low, turn.high]}
                raised = Raised(at, subject, Rule.ESTIMATED_DROP, turn.since, "ticket", facts)
                yield raised if usual.outside else Cleared(at, subject, Rule.ESTIMATED_DROP)
