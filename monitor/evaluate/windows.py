"""Sliding windows over many series: add what enters, subtract what leaves."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from monitor.core.columns import Ints, Mask, distinct, spread, starts
from monitor.core.counts import STEPS_KEPT, Cells, Resolution, steps_begin
from monitor.core.settings import Window
from monitor.core.times import HOUR, floor
from monitor.stats.mcc import Matrices

_TIME_BITS = 34  # five centuries of seconds
_CELLS_AT_ONCE = 500_000
_NEVER = -1


class WindowHistory:
    """What a window held at any moment of a block, from what entered and left it."""

    def __init__(self, flows: Cells) -> None:
        """`flows.at` is when a count enters or, if negative, leaves. What was there already enters at 0."""
        self.flows = flows
        rows, cell = distinct(flows.series, flows.actual, flows.predicted)
        self._cells = flows[rows]
        # With each cell's flows in time order, its count at any time is a difference of running sums.
        key = cell << _TIME_BITS | flows.at
        order = np.argsort(key)
        self._key = key[order]
        self._running = np.concatenate([[0], np.cumsum(flows.n[order])])
        self._before_cell = self._running[np.flatnonzero(starts(cell[order]))]

    @property
    def cells(self) -> int:
        return len(self._cells)

    def has_held(self, series: Ints) -> Mask:
        """Marks the series whose window held anything at some moment."""
        return np.isin(series, self._cells.series)

    def changes(self, after: int) -> tuple[Ints, Ints]:
        """Returns the series and times at which something entered or left."""
        moved = self.flows[self.flows.at > after]
        rows, _ = distinct(moved.series, moved.at)
        return moved.series[rows], moved.at[rows]

    def matrices(self, series: Ints, at: Ints) -> Iterator[tuple[slice, Matrices]]:
        """Yields the matrix of each series at its time, in pieces of a bounded size."""
        first = np.searchsorted(self._cells.series, series)
        lengths = np.searchsorted(self._cells.series, series, "right") - first
        cuts = np.flatnonzero(starts(np.cumsum(lengths) // _CELLS_AT_ONCE)).tolist()
        for piece in map(slice, cuts, [*cuts[1:], len(series)]):
            matrix, cell = spread(first[piece], lengths[piece])
            reached = np.searchsorted(self._key, cell << _TIME_BITS | at[piece][matrix], "right")
            n = self._running[reached] - self._before_cell[cell]
            matrix, cell, n = matrix[n != 0], cell[n != 0], n[n != 0]
            count = piece.stop - piece.start
            yield piece, Matrices(count, matrix, self._cells.actual[cell], self._cells.predicted[cell], n)


class Past(Protocol):
    """The stored pairs that windows are made of, on each model's own clock."""

    def pairs(self, series: Ints, start: int, end: int, *, resolution: Resolution) -> Cells: ...


class SlidingWindow(Protocol):
    content: Cells

    def amend(self, cells: Cells) -> None:
        """Takes in late pairs and corrections. Later counts are left until the window slides over them."""

    def slide(self, past: Past, series: Ints, end: int) -> WindowHistory: ...


def sliding_window(window: Window, step: int, end: int) -> SlidingWindow:
    return TimeWindow(window.seconds, step, end) if window.seconds else PairWindow(window.pairs, step, end)


class TimeWindow:
    """The last so many seconds. A window that reaches back beyond the steps starts on the hour."""

    def __init__(self, seconds: int, step: int, end: int) -> None:
        self.content = Cells.empty()
        self._seconds, self._step, self._end = seconds, step, end
        self._hourly = seconds > STEPS_KEPT
        self._series = np.empty(0, np.int64)

    def amend(self, cells: Cells) -> None:
        inside = cells.between(self._start(self._end), self._end)
        self.content = Cells.concat([self.content, inside.of(self._series)]).total()

    def slide(self, past: Past, series: Ints, end: int) -> WindowHistory:
        start, new_series = self._start(self._end), np.setdiff1d(series, self._series)
        of_new_series = past.pairs(new_series, start, self._end, resolution=Resolution.WIDEST)
        held = Cells.concat([self.content, of_new_series]).total()
        entering = _steps(past, series, self._end, end)
        if self._hourly:
            leaving = past.pairs(series, start, self._start(end), resolution=Resolution.HOUR)
        else:
            leaving = _steps(past, series, start, self._start(end))
        last_held = leaving.at + self._seconds + (HOUR - 1 if self._hourly else 0)
        flows = Cells.concat(
            [
                held,
                entering.replace(at=_step_end(entering.at, self._step)),
                leaving.replace(at=_step_end(last_held, self._step), n=-leaving.n),
            ]
        )
        self.content, self._series, self._end = flows.total(), series, end
        return WindowHistory(flows)

    def _start(self, end: int) -> int:
        return floor(end - self._seconds, HOUR if self._hourly else 1)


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

    def slide(self, past: Past, series: Ints, end: int) -> WindowHistory:
        if len(series) != len(self._series) or self._has_run_short():
            self._load(past, series)
        entering = past.pairs(series, self._end, end, resolution=Resolution.STEP)
        buckets = Cells.concat([self._buckets, entering]).summed()
        enters = np.where(buckets.at < self._end, 0, _step_end(buckets.at, self._step))
        leaves = _displaced_at(buckets, enters, self._pairs)
        leaving = buckets.replace(at=leaves, n=-buckets.n)[leaves != _NEVER]
        flows = Cells.concat([buckets.replace(at=enters), leaving])
        # Twice the pairs are held, so that a few withdrawn labels do not force a reload.
        spare = _displaced_at(buckets, enters, 2 * self._pairs) != _NEVER
        np.maximum.at(self._held_from, buckets.series[spare], buckets.at[spare] + 1)
        self.content, self._buckets, self._end = flows.total(), buckets[~spare], end
        return WindowHistory(flows)

    def _has_run_short(self) -> bool:
        held = np.bincount(self._buckets.series, self._buckets.n, len(self._held_from))
        return bool(((held < self._pairs) & (self._held_from > 0)).any())

    def _load(self, past: Past, series: Ints) -> None:
        self._series, self._held_from = series, np.zeros(series.max() + 1, np.int64)
        self._hourly_before = steps_begin(self._end)
        recent = _steps(past, series, self._hourly_before, self._end)
        plenty = np.bincount(recent.series, recent.n, len(self._held_from)) >= self._pairs
        self._held_from[plenty] = self._hourly_before
        older = past.pairs(series[~plenty[series]], 0, self._hourly_before, resolution=Resolution.HOUR)
        self._buckets = Cells.concat([older, recent])


def _steps(past: Past, series: Ints, start: int, end: int) -> Cells:
    """Returns the pairs of each step, summed so that a pair and its correction cancel."""
    return past.pairs(series, start, end, resolution=Resolution.STEP).summed()


def _step_end(at: Ints, step: int) -> Ints:
    return (at // step + 1) * step


def _displaced_at(cells: Cells, enters: Ints, pairs: int) -> Ints:
    """Returns for each cell when the later buckets of its series come to hold that many pairs."""
    rows, bucket = distinct(cells.series, cells.at)
    running = np.cumsum(np.bincount(bucket, cells.n).astype(np.int64))
    displacing = np.searchsorted(running, running + pairs)
    series_number = np.append(np.cumsum(starts(cells.series[rows])), 0)
    own = series_number[displacing] == series_number[:-1]
    return np.where(own, enters[rows].take(displacing, mode="clip"), _NEVER)[bucket]
