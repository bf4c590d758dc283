"""Cuts each model's predictions into looks: whole periods that hold enough of them to judge."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from monitor.alerts.rules.memory import FEED
from monitor.columns import Ints, starts
from monitor.counts import Predictions
from monitor.times import floor

_STEPS = 60
_PREDICTIONS = 200


class Look(NamedTuple):
    series: int
    start: int
    at: int  # its end
    predictions: Predictions


class Looks:
    def __init__(self, step: int) -> None:
        self._period = _STEPS * step
        self._waiting = self._saved = Predictions.empty()

    def take(self, predictions: Predictions, start: int, end: int) -> list[Look]:
        if len(predictions):
            self._waiting = Predictions.concat([self._waiting, predictions]).summed(self._period)
        whole = floor(end, self._period)
        if whole <= start:
            return []
        ripe = self._waiting.at < whole
        ripe &= (
            np.bincount(self._waiting.series, self._waiting.n * ripe)[self._waiting.series] >= _PREDICTIONS
        )
        rows = np.flatnonzero(ripe)
        rows = rows[np.argsort(self._waiting.series[rows], kind="stable")]
        ready, left = self._waiting[rows], np.ones(len(ripe), bool)
        looks = []
        for run in _full_runs(ready):
            own, left[rows[run]] = ready[run], False
            looks.append(Look(int(own.series[0]), int(own.at[0]), int(own.at[-1]) + self._period, own))
        self._waiting = self._waiting[left]
        return looks

    def forget(self, series: Ints) -> None:
        self._waiting = self._waiting[~np.isin(self._waiting.series, series)]

    def load(self, states: Mapping[int, bytes]) -> None:
        if states:
            self._waiting = self._saved = Predictions.unpack(states[FEED])

    def dump(self) -> dict[int, bytes]:
        changed, self._saved = self._waiting is not self._saved, self._waiting
        return {FEED: self._waiting.pack()} if changed else {}


def _full_runs(rows: Predictions) -> Iterator[slice]:
    first = np.flatnonzero(starts(rows.series, rows.at))
    bounds = [*first.tolist(), len(rows)]
    periods = zip(rows.series[first].tolist(), np.add.reduceat(rows.n, first).tolist(), strict=True)
    model, start, held = None, 0, 0
    for i, (series, n) in enumerate(periods):
        if series != model:
            model, start, held = series, bounds[i], 0
        held += n
        if held >= _PREDICTIONS:
            yield slice(start, bounds[i + 1])
            start, held = bounds[i + 1], 0
