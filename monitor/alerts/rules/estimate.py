"""`estimated_drop`: going by their scores, the latest predictions will show a lower MCC once labelled."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import dropwhile, groupby
from math import isnan

import numpy as np
from msgspec import Struct, field

from monitor.alerts.alert import Rule
from monitor.alerts.rules.looks import Looks
from monitor.alerts.rules.memory import Memory
from monitor.alerts.rules.usual import Usual
from monitor.alerts.signal import Cleared, Raised, Signal
from monitor.alerts.watchlist import Watchlist
from monitor.counts import Scores
from monitor.stats.estimate import Calibration, Unlabelled, calibrate, estimate_from_bands
from monitor.stats.score_metrics import Histograms
from monitor.times import DAY, floor

# A model's labelled scores from one time to another.
LabelledScores = Callable[[int, int, int], Scores]

_LABELS_OF_EACH_CLASS = 200


class Outlook(Struct):
    first_day: int = 0
    tried_on: int = 0  # the last day on which there were too few labels to calibrate
    usual: Usual = field(default_factory=Usual)


class Calibrated(Struct):
    """Kept apart from the outlook, because it is large and written once."""

    packed: bytes = b""


class Estimator:
    def __init__(self, watchlist: Watchlist) -> None:
        self.watchlist = watchlist
        self.memory = Memory(Outlook)
        self.calibrations = Memory(Calibrated)

    def review(self, looks: Looks, scores: LabelledScores) -> Iterator[Signal]:
        scored = np.unique(looks.look[looks.predictions.band > 0]).tolist()
        for series, numbers in groupby(scored, looks.series.__getitem__):
            subject = self.watchlist.subjects[series]
            name = self.watchlist.positive(subject.model or "")
            positive = self.watchlist.catalog.labels.numbers.get(name or "")
            if positive and self.watchlist.watches(subject, Rule.ESTIMATED_DROP):
                waiting = partial(self._lacks_calibration, series, positive, looks, scores)
                if ready := list(dropwhile(waiting, numbers)):
                    yield from self._judge(series, positive, looks, ready)

    def _lacks_calibration(
        self, series: int, positive: int, looks: Looks, scores: LabelledScores, look: int
    ) -> bool:
        """It is made once, on the first day by which enough labels have come."""
        if series in self.calibrations:
            return False
        outlook, day = self.memory.edit(series), floor(looks.end[look], DAY)
        if not outlook.first_day:
            outlook.first_day = outlook.tried_on = day
        if day == outlook.tried_on:
            return True
        outlook.tried_on = day
        bins = scores(series, outlook.first_day, day)
        is_positive = bins.actual == positive
        if min(bins.n[is_positive].sum(), bins.n[~is_positive].sum()) < _LABELS_OF_EACH_CLASS:
            return True
        calibration = calibrate(
            Histograms(1, np.zeros_like(bins.n), bins.bin, is_positive, bins.n, bins.excess)
        )
        if calibration:
            self.calibrations.edit(series).packed = calibration.pack()
        return not calibration

    def _judge(self, series: int, positive: int, looks: Looks, numbers: list[int]) -> Iterator[Signal]:
        own = slice(*np.searchsorted(looks.look, [numbers[0], numbers[-1] + 1]))
        rows, group = looks.predictions[own], looks.look[own] - numbers[0]
        unlabelled = Unlabelled(int(group[-1]) + 1, group, rows.band, rows.predicted == positive, rows.n)
        estimates = estimate_from_bands(Calibration.unpack(self.calibrations[series].packed), unlabelled)
        subject, usual = self.watchlist.subjects[series], self.memory.edit(series).usual
        least = self.watchlist.settings_of(series).estimated_drop.min
        for look, (mcc, noise) in enumerate(
            zip(estimates.mcc.tolist(), estimates.noise.tolist(), strict=True), numbers[0]
        ):
            start, at = looks.start[look], looks.end[look]
            if isnan(mcc):
                continue
            if not usual.learnt:
                usual.learn({0: mcc}, start, at)
            elif turn := usual.judge({0: mcc}, start, noise=noise, least=least, rises=False):
                facts = {"estimate": mcc, "usual": [turn.low, turn.high]}
                raised = Raised(at, subject, Rule.ESTIMATED_DROP, turn.since, "ticket", facts)
                yield raised if usual.outside else Cleared(at, subject, Rule.ESTIMATED_DROP)
