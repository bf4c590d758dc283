"""What a window held at any moment of a block, from what entered and left it."""

from collections.abc import Iterator

import numpy as np

from monitor.core.columns import Ints, distinct, spread, starts
from monitor.core.counts import Cells
from monitor.stats.mcc import Matrices

_TIME_BITS = 34  # five centuries of seconds
_CELLS_AT_ONCE = 500_000


class Timeline:
    def __init__(self, flows: Cells) -> None:
        """`flows.at` is when a count enters or, if negative, leaves. What was there already enters at 0."""
        self.flows = flows
        rows, cell = distinct(flows.series, flows.actual, flows.predicted)
        self._cells = flows[rows]
        key = cell << _TIME_BITS | flows.at
        order = np.argsort(key)
        self._key = key[order]
        self._running = np.concatenate([[0], np.cumsum(flows.n[order])])
        self._before_cell = self._running[np.flatnonzero(starts(cell[order]))]

    @property
    def cells(self) -> int:
        return len(self._cells)

    def changes(self, after: int) -> tuple[Ints, Ints]:
        """The series and times at which something entered or left."""
        moved = self.flows[self.flows.at > after]
        rows, _ = distinct(moved.series, moved.at)
        return moved.series[rows], moved.at[rows]

    def matrices(self, series: Ints, at: Ints) -> Iterator[tuple[slice, Matrices]]:
        """The matrix of each series at its time, in pieces of a bounded size."""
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
