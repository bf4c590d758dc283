"""From sparse cells to dense steps. A series has only the steps that bring it pairs."""

from dataclasses import dataclass

import numpy as np

from monitor.core.columns import Floats, Ints, Mask, spread, starts
from monitor.core.counts import Cells
from monitor.stats.drift.scans import running
from monitor.stats.drift.state import State


@dataclass(frozen=True)
class Steps:
    """The next steps of some series, as (series, step). Short rows are padded with their last step."""

    seconds: int  # the length of a step
    at: Ints
    n: Floats
    margins: Floats  # (margin, class, series, step)
    progress: Ints  # as in `State`
    stop: Mask  # the step after which a series has no more, or is due to refresh its baseline


class Queue:
    """The steps that each series has yet to be judged on."""

    def __init__(self, cells: Cells, seconds: int) -> None:
        """`cells` are sorted by series and time. Series are numbered from 0, and classes by slot."""
        self._cells, self._seconds = cells, seconds
        first_cell = np.flatnonzero(starts(cells.series, cells.at))
        self._first_cell = np.append(first_cell, len(cells))
        self._at = cells.at[first_cell]
        self._n = np.add.reduceat(cells.n, first_cell)
        self._next = np.flatnonzero(starts(cells.series[first_cell]))
        self._end = np.append(self._next[1:], len(first_cell))

    @property
    def lengths(self) -> Ints:
        return np.asarray(self._end - self._next)

    @property
    def next_at(self) -> Ints:
        return self._at[self._next]

    def peek(self, series: Ints, state: State, most: int) -> Steps:
        last = self._end[series, None] - 1
        step = np.minimum(self._next[series, None] + np.arange(most), last)
        at, n = self._at[step], self._n[step]
        progress = np.stack(
            [
                running(np.add, np.ones_like(n), state.progress[0]),
                running(np.add, n, state.progress[1]),
                running(np.maximum, at + self._seconds - state.first_at[:, None], state.progress[2]),
            ]
        )
        stop = (step == last) | (progress >= state.due[..., None]).any(axis=0)
        stop[:, -1] = True
        used = np.s_[..., : stop.argmax(axis=1).max() + 1]
        margins = self._margins(step[used], len(state.labels))
        return Steps(self._seconds, at[used], n[used].astype(float), margins, progress[used], stop[used])

    def advance(self, series: Ints, steps: Ints) -> None:
        self._next[series] += steps

    def _margins(self, step: Ints, slots: int) -> Floats:
        first = self._first_cell[step.ravel()]
        place, cell = spread(first, self._first_cell[step.ravel() + 1] - first)
        cells = self._cells[cell]
        return margins_of(cells, place, step.size, slots).reshape(3, slots, *step.shape)


def margins_of(cells: Cells, place: Ints, places: int, slots: int) -> Floats:
    """The hits, actual and predicted counts of each class, summed in each cell's place."""
    sums = (
        (cells.actual, cells.n * (cells.actual == cells.predicted)),
        (cells.actual, cells.n),
        (cells.predicted, cells.n),
    )
    counts = [np.bincount(slot * places + place, n, slots * places) for slot, n in sums]
    return np.stack(counts).reshape(3, slots, places).astype(float, copy=False)
