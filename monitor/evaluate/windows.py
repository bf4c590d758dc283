"""Sliding windows over many series: add what enters, subtract what leaves."""

from typing import Protocol

import numpy as np

from monitor.core.columns import Ints, distinct, starts
from monitor.core.counts import STEPS_KEPT, Cells, steps_begin
from monitor.core.settings import Window
from monitor.core.times import HOUR, floor
from monitor.evaluate.timeline import Timeline


class Past(Protocol):
    """The stored counts that windows are made of."""

    def steps(self, series: Ints, start: int, end: int) -> Cells: ...
    def hours(self, series: Ints, start: int, end: int) -> Cells: ...


class SlidingWindow(Protocol):
    content: Cells

    def amend(self, cells: Cells) -> None:
        """Takes in late pairs and corrections. Later counts are left until the window slides over them."""

    def slide(self, past: Past, series: Ints, end: int) -> Timeline: ...


def sliding(window: Window, step: int, end: int) -> SlidingWindow:
    return TimeWindow(window.seconds, step, end) if window.seconds else PairWindow(window.pairs, step, end)


class TimeWindow:
    """The last so many seconds. One longer than counts are kept by the step starts on the hour."""

    def __init__(self, seconds: int, step: int, end: int) -> None:
        self.content = Cells.empty()
        self._seconds, self._step, self._end = seconds, step, end
        self._hourly = seconds > STEPS_KEPT
        self._series = np.empty(0, np.int64)

    def amend(self, cells: Cells) -> None:
        inside = cells.between(self._start(self._end), self._end)
        self.content = Cells.concat([self.content, inside.of(self._series)]).total()

    def slide(self, past: Past, series: Ints, end: int) -> Timeline:
        held = Cells.concat([self.content, self._sum(past, np.setdiff1d(series, self._series))]).total()
        entering = past.steps(series, self._end, end)
        leaving = (past.hours if self._hourly else past.steps)(
            series, self._start(self._end), self._start(end)
        )
        last_held = leaving.at + self._seconds + (HOUR - 1 if self._hourly else 0)
        flows = Cells.concat(
            [
                held,
                entering.replace(at=_step_end(entering.at, self._step)),
                leaving.replace(at=_step_end(last_held, self._step), n=-leaving.n),
            ]
        )
        self.content, self._series, self._end = flows.total(), series, end
        return Timeline(flows)

    def _start(self, end: int) -> int:
        return floor(end - self._seconds, HOUR if self._hourly else 1)

    def _sum(self, past: Past, series: Ints) -> Cells:
        """Afresh, from whole hours as far as they reach, which are fewer."""
        start, end = self._start(self._end), self._end
        first, last = -floor(-start, HOUR), floor(end, HOUR)
        if first > last:
            return past.steps(series, start, end)
        return Cells.concat(
            [past.steps(series, start, first), past.hours(series, first, last), past.steps(series, last, end)]
        )


class PairWindow:
    """The latest buckets that hold at least so many pairs."""

    def __init__(self, pairs: int, step: int, end: int) -> None:
        self.content = Cells.empty()
        self._pairs, self._step, self._end = pairs, step, end
        self._series = np.empty(0, np.int64)
        self._buckets = Cells.empty()  # of each series, all from `_held_from` on
        self._held_from = np.empty(0, np.int64)
        self._hourly_before = 0

    def amend(self, cells: Cells) -> None:
        late = cells.between(0, self._end).of(self._series)
        late = late.replace(at=np.where(late.at < self._hourly_before, late.at // HOUR * HOUR, late.at))
        self._buckets = Cells.concat([self._buckets, late[late.at >= self._held_from[late.series]]]).summed()

    def slide(self, past: Past, series: Ints, end: int) -> Timeline:
        if len(series) != len(self._series) or self._has_run_short():
            self._load(past, series)
        buckets = Cells.concat([self._buckets, past.steps(series, self._end, end)]).summed()
        enters = np.where(buckets.at < self._end, 0, _step_end(buckets.at, self._step))
        leaves = _displaced_at(buckets, enters, self._pairs)
        leaving = buckets.replace(at=leaves, n=-buckets.n)[leaves != _NEVER]
        flows = Cells.concat([buckets.replace(at=enters), leaving])
        # Twice the pairs are held, so that a few withdrawn labels need no reading.
        spare = _displaced_at(buckets, enters, 2 * self._pairs) != _NEVER
        np.maximum.at(self._held_from, buckets.series[spare], buckets.at[spare] + 1)
        self.content, self._buckets, self._end = flows.total(), buckets[~spare], end
        return Timeline(flows)

    def _has_run_short(self) -> bool:
        held = np.bincount(self._buckets.series, self._buckets.n, len(self._held_from))
        return bool(((held < self._pairs) & (self._held_from > 0)).any())

    def _load(self, past: Past, series: Ints) -> None:
        self._series, self._held_from = series, np.zeros(series.max() + 1, np.int64)
        self._hourly_before = steps_begin(self._end)
        recent = past.steps(series, self._hourly_before, self._end).summed()
        plenty = np.bincount(recent.series, recent.n, len(self._held_from)) >= self._pairs
        self._held_from[plenty] = self._hourly_before
        self._buckets = Cells.concat([past.hours(series[~plenty[series]], 0, self._hourly_before), recent])


_NEVER = -1


def _step_end(at: Ints, step: int) -> Ints:
    return (at // step + 1) * step


def _displaced_at(cells: Cells, enters: Ints, pairs: int) -> Ints:
    """For each cell, when the later buckets of its series come to hold that many pairs."""
    rows, bucket = distinct(cells.series, cells.at)
    running = np.cumsum(np.bincount(bucket, cells.n).astype(np.int64))
    displacing = np.searchsorted(running, running + pairs)
    series_number = np.append(np.cumsum(starts(cells.series[rows])), 0)
    own = series_number[displacing] == series_number[:-1]
    return np.where(own, enters[rows].take(displacing, mode="clip"), _NEVER)[bucket]
