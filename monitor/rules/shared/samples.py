"""Gathers each model's predictions into samples: whole periods that hold enough of them to judge."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from monitor.core.columns import Ints, spread, starts
from monitor.core.counts import Predictions
from monitor.core.times import floor
from monitor.rules.state import WHOLE_FEED

SHORT_SAMPLE_STEPS = 5


@dataclass(frozen=True)
class Samples:
    """In order of model and time."""

    series: list[int]
    start: list[int]
    end: list[int]
    predictions: Predictions
    sample: Ints  # of each row of the predictions


class Sampler:
    def __init__(self, period: int, least: int) -> None:
        self.period, self._least = period, least
        self._waiting = self._saved = Predictions.empty()

    def take(self, predictions: Predictions, start: int, end: int) -> Samples:
        """Adds a block's predictions, and returns the samples that are complete at its end."""
        if len(predictions):
            self._waiting = Predictions.concat([self._waiting, predictions]).summed(self.period)
        waiting, whole = self._waiting, floor(end, self.period)
        if whole <= start or not len(waiting):
            return Samples([], [], [], Predictions.empty(), np.empty(0, np.int64))
        complete = waiting.at < whole
        complete &= np.bincount(waiting.series, waiting.n * complete)[waiting.series] >= self._least
        rows = np.flatnonzero(complete)
        rows = rows[np.argsort(waiting.series[rows], kind="stable")]
        first, stop = self._cut(waiting[rows])
        sample, taken = spread(first, stop - first)
        self._waiting = waiting[np.bincount(rows[taken], minlength=len(waiting)) == 0]
        first, last = rows[first], rows[stop - 1]
        times = waiting.at[first].tolist(), (waiting.at[last] + self.period).tolist()
        return Samples(waiting.series[first].tolist(), *times, waiting[rows[taken]], sample)

    def forget(self, series: int) -> None:
        self._waiting = self._waiting[self._waiting.series != series]

    def load(self, states: Mapping[int, bytes]) -> None:
        if states:
            self._waiting = self._saved = Predictions.unpack(states[WHOLE_FEED])

    def dump(self) -> dict[int, bytes]:
        changed, self._saved = self._waiting is not self._saved, self._waiting
        return {WHOLE_FEED: self._waiting.pack()} if changed else {}

    def _cut(self, rows: Predictions) -> tuple[Ints, Ints]:
        """Returns where each sample's rows begin and end. Rows after a model's last sample go on waiting."""
        bounds = np.append(np.flatnonzero(starts(rows.series, rows.at)), len(rows))
        before = np.append(0, rows.n.cumsum())[bounds]
        if (np.diff(before) >= self._least).all():
            return bounds[:-1], bounds[1:]
        # For each period, the one after the sample that would begin with it, and after its model's last.
        series = rows.series[bounds[:-1]]
        following = np.searchsorted(before, before[:-1] + self._least).tolist()
        next_model = np.searchsorted(series, series, "right").tolist()
        cuts, period = [], 0
        while period < len(series):
            if following[period] <= next_model[period]:
                cuts.append((period, following[period]))
            period = min(following[period], next_model[period])
        first, stop = bounds[np.array(cuts, np.int64).reshape(-1, 2).T]
        return first, stop
