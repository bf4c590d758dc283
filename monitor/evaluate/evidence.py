"""The stored past, as the diagnosis of one block's alerts asks for it."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from monitor.core.catalog import Catalog
from monitor.core.columns import spread
from monitor.core.counts import Cells, Clock, Delays, Predictions, Scores, steps_begin
from monitor.core.times import HOUR, ceil, floor
from monitor.evaluate.block import Block
from monitor.rules.all_rules import AllRules
from monitor.store import chunks, counts, scores
from monitor.store.chunks import ChunkTable
from monitor.store.database import Connection

C = TypeVar("C", Cells, Predictions, Delays)


def cells_of(catalog: Catalog, series: int, named: list[tuple[str, str, int]]) -> Cells:
    """Cells whose labels are text, less those with a label that no event has had."""
    numbers = catalog.labels.numbers
    rows = [(0, series, numbers[a], numbers[p], n) for a, p, n in named if a in numbers and p in numbers]
    return Cells(*np.array(rows, np.int64).reshape(-1, 5).T)


class StoredEvidence:
    """The block itself is the finest record of its own steps. In a storm, each hour is read only once."""

    def __init__(self, db: Connection, block: Block, catalog: Catalog, rules: AllRules) -> None:
        self._db, self._block, self._catalog, self._rules = db, block, catalog, rules
        self._hour: Callable[[ChunkTable[Any], int], Any] = lru_cache(16)(self._read_hour)
        self._sorted: dict[type, Any] = {}
        self._scores_are_filed = False

    def baseline(self, series: int, before: int) -> Cells:
        if pin := self._rules.pins.get(series):
            return cells_of(self._catalog, series, pin.cells)
        status = self._rules.quality.detector.status(series)
        return self.pairs([series], status.learnt_from or 0, min(status.learnt_to or 0, before))

    def pairs(self, series: list[int], start: int, end: int, clock: Clock = Clock.JUDGED) -> Cells:
        if clock is not Clock.JUDGED:
            return self._stored(clock, series, start, end)
        seam = start if start >= self._block.start else ceil(self._block.start, HOUR)
        own = self._of_block(self._block.pairs, series, seam, end)
        return Cells.concat([self._stored(clock, series, start, min(seam, end)), own])

    def predictions(self, model: int, start: int, end: int) -> Predictions:
        earlier = self._steps(chunks.PREDICTIONS, [model], start, min(end, self._block.start))
        return Predictions.concat([earlier, self._of_block(self._block.predictions, [model], start, end)])

    def delays(self, model: int, start: int, end: int) -> Delays:
        """The stored ones are an hour wide, and hold the block's too."""
        if start >= self._block.start:
            return self._of_block(self._block.delays, [model], start, end)
        return self._steps(chunks.DELAYS, [model], floor(start, HOUR), end)

    def scores(self, model: int, start: int, end: int) -> Scores:
        if not self._scores_are_filed:
            scores.file(self._db)  # or each model would unpack the unfiled ones of all
            self._scores_are_filed = True
        return scores.periods(self._db, Clock.LABEL, model, np.array([start, end]))

    def _stored(self, clock: Clock, series: list[int], start: int, end: int) -> Cells:
        if start >= end or not series:
            return Cells.empty()
        fine = steps_begin(self._block.end)
        start, end = start if start >= fine else floor(start, HOUR), end if end >= fine else ceil(end, HOUR)
        first = min(ceil(start, HOUR), end)
        last = max(floor(end, HOUR), first)
        edges = (self._steps(chunks.STEPS[clock], series, *edge) for edge in ((start, first), (last, end)))
        return Cells.concat([counts.hours(self._db, clock, series, first, last), *edges])

    def _steps(self, table: ChunkTable[C], series: list[int], start: int, end: int) -> C:
        hours = range(floor(start, HOUR), end, HOUR) if start < end else ()
        return table.kind.concat(_of(self._hour(table, hour), series).between(start, end) for hour in hours)

    def _read_hour(self, table: ChunkTable[C], hour: int) -> C:
        return _by_series(table.read(self._db, hour, hour + HOUR))

    def _of_block(self, counted: C, series: list[int], start: int, end: int) -> C:
        if type(counted) not in self._sorted:
            self._sorted[type(counted)] = _by_series(counted)
        found: C = _of(self._sorted[type(counted)], series).between(start, end)
        return found


def _by_series(counted: C) -> C:
    return counted[np.argsort(counted.series, kind="stable")]


def _of(by_series: C, series: list[int]) -> C:
    first = np.searchsorted(by_series.series, series)
    return by_series[spread(first, np.searchsorted(by_series.series, series, "right") - first)[1]]
