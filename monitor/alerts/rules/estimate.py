"""`estimated_drop`: going by their scores, the latest predictions will show a lower MCC once labelled."""

from collections.abc import Callable, Iterator
from math import isnan

import numpy as np
from msgspec import Struct, field

from monitor.alerts.alert import Rule
from monitor.alerts.rules.looks import Look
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

    def review(self, looks: list[Look], scores: LabelledScores) -> Iterator[Signal]:
        for look in looks:
            subject = self.watchlist.subjects[look.series]
            if not (look.predictions.band.any() and self.watchlist.watches(subject, Rule.ESTIMATED_DROP)):
                continue
            name = self.watchlist.positive(self.watchlist.catalog.series[look.series].model)
            positive = self.watchlist.catalog.labels.numbers.get(name) if name else None
            if positive and (calibration := self._calibration(look, positive, scores)):
                yield from self._judge(look, positive, calibration)

    def _calibration(self, look: Look, positive: int, scores: LabelledScores) -> Calibration | None:
        """It is made once, on the first day by which enough labels have come."""
        outlook, day = self.memory.edit(look.series), floor(look.at, DAY)
        if look.series in self.calibrations:
            return Calibration.unpack(self.calibrations[look.series].packed)
        if not outlook.first_day:
            outlook.first_day = outlook.tried_on = day
        if day == outlook.tried_on:
            return None
        outlook.tried_on = day
        bins = scores(look.series, outlook.first_day, day)
        is_positive = bins.actual == positive
        if min(bins.n[is_positive].sum(), bins.n[~is_positive].sum()) < _LABELS_OF_EACH_CLASS:
            return None
        calibration = calibrate(
            Histograms(1, np.zeros_like(bins.n), bins.bin, is_positive, bins.n, bins.excess)
        )
        if calibration:
            self.calibrations.edit(look.series).packed = calibration.pack()
        return calibration

    def _judge(self, look: Look, positive: int, calibration: Calibration) -> Iterator[Signal]:
        rows, usual = look.predictions, self.memory[look.series].usual
        unlabelled = Unlabelled(1, np.zeros_like(rows.n), rows.band, rows.predicted == positive, rows.n)
        estimate = estimate_from_bands(calibration, unlabelled)
        mcc, noise = float(estimate.mcc[0]), float(estimate.noise[0])
        least = self.watchlist.settings_of(look.series).estimated_drop.min
        if isnan(mcc):
            return
        if not usual.learnt:
            usual.learn({0: mcc}, look.start, look.at)
        elif turn := usual.judge({0: mcc}, look.start, noise=noise, least=least, rises=False):
            subject = self.watchlist.subjects[look.series]
            if usual.outside:
                facts = {"estimate": mcc, "usual": [turn.low, turn.high]}
                yield Raised(look.at, subject, Rule.ESTIMATED_DROP, turn.since, "ticket", facts)
            else:
                yield Cleared(look.at, subject, Rule.ESTIMATED_DROP)
