"""What is remembered of events: fixed-width rows, sorted by the hash of their id."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from monitor.core.catalog import NO_SERIES
from monitor.core.columns import Column, Ints, Table


@dataclass(frozen=True)
class Rows(Table):
    high: NDArray[np.uint64]
    low: NDArray[np.uint64]
    at: Ints  # microseconds
    origin: NDArray[np.int32]  # the number of a prediction's predictor, or `~` that of an outcome's labeller
    label: NDArray[np.int32]  # UNLABELLED on an outcome that withdraws its label
    score: NDArray[np.float32]
    batch: NDArray[np.int32]  # the one that brought it, for a rewind
    segments: NDArray[np.int32]  # series, in as many columns as the fullest row needs

    @classmethod
    def empty(cls, width: int = 0) -> Self:
        kinds = np.uint64, np.uint64, np.int64, np.int32, np.int32, np.float32, np.int32
        columns: list[Column] = [*(np.empty(0, kind) for kind in kinds), np.empty((0, width), np.int32)]
        return cls(*columns)

    @classmethod
    def concat(cls, tables: Iterable[Self]) -> Self:
        parts = list(tables)
        width = max((part.width for part in parts), default=0)
        return super().concat(part.widened(width) for part in parts)

    @property
    def width(self) -> int:
        return int(self.segments.shape[1])

    def widened(self, width: int) -> Self:
        if width == self.width:
            return self
        return self.replace(
            segments=np.pad(self.segments, [(0, 0), (0, width - self.width)], constant_values=NO_SERIES)
        )

    def order(self) -> Ints:
        """Returns the order by id that keeps each id's rows as they came."""
        # With the row's number in the hash's low bits, a plain sort is stable, and three times as fast.
        numbers = np.uint64(2 ** len(self).bit_length() - 1)
        packed = np.sort(self.high & ~numbers | np.arange(len(self), dtype=np.uint64))
        alike = np.flatnonzero(packed[1:] ^ packed[:-1] <= numbers)
        order: Ints = (packed & numbers).view(np.int64)
        left, right = order[alike], order[alike + 1]
        if (self.high[left] != self.high[right]).any() or (self.low[left] != self.low[right]).any():
            # Two ids share the high bits, which happens to about one large batch in a hundred.
            tied = np.union1d(alike, alike + 1)
            order[tied] = order[tied][np.lexsort((self.low[order[tied]], self.high[order[tied]]))]
        return order

    def sorted(self) -> Self:
        return self[self.order()]


def side_by_side(runs: Sequence[Rows], size: int) -> Iterator[list[Rows]]:
    """Yields each run's part of one range of ids at a time. A range has about `size` rows in all."""
    pieces = sum(map(len, runs)) // size + 1
    edges = np.arange(pieces, dtype=np.uint64) * np.uint64((2**64 - 1) // pieces)
    cuts = [pairwise([*np.searchsorted(run.high, edges).tolist(), len(run)]) for run in runs]
    for spans in zip(*cuts, strict=True):
        yield [run[slice(*span)] for run, span in zip(runs, spans, strict=True)]
