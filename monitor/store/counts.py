"""The writer and the one reader of counts.

Pairs are stored an hour wide, and also a step wide for the last two days. Callers ask for a span,
a clock and a resolution, and the reader stitches the two together.
"""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from monitor.core.columns import Ints
from monitor.core.counts import (
    EVER,
    Cells,
    Clock,
    Delays,
    Predictions,
    Resolution,
    Scores,
    Traffic,
    steps_begin,
)
from monitor.core.profile import Profiles
from monitor.core.times import DAY, HOUR, ceil, floor
from monitor.store import chunks, hours, progress, scores
from monitor.store.hours import SeriesIds

DELAYS_KEPT = 7 * DAY
_MOST_STEP_ROWS = 3_000_000


def add(db: Connection, clock: Clock, cells: Cells, evaluated_to: int | None) -> None:
    """Adds cells to their hours and, if they are recent, to their steps."""
    if clock in chunks.STEPS:
        chunks.STEPS[clock].add(db, cells.between(steps_begin(evaluated_to), EVER))
    hours.add(db, clock, cells)


def expire(db: Connection, evaluated_to: int) -> None:
    """Drops the steps and the delays that are past their retention."""
    for table in chunks.BY_THE_STEP:
        table.expire(db, steps_begin(evaluated_to))
    chunks.DELAYS.expire(db, evaluated_to - DELAYS_KEPT)


class CountReader:
    """Reads counts within one transaction. Rows come in no order, and a key may be in several.

    It keeps the chunks that it has unpacked, so make a new one after writing any counts.
    """

    def __init__(self, db: Connection, profiles: Profiles, evaluated_to: int | None) -> None:
        """`evaluated_to` decides which steps are still held, and which predictions have settled."""
        self._db, self._profiles, self._evaluated_to = db, profiles, evaluated_to or 0
        self._steps_begin = steps_begin(evaluated_to)
        self._chunks = chunks.ChunkCache(db)

    def pairs(
        self,
        series: SeriesIds,
        start: int = 0,
        end: int = EVER,
        clock: Clock | None = None,
        resolution: Resolution = Resolution.WIDEST,
    ) -> Cells:
        """Returns the pairs of a span, on this clock or else on each model's own.

        On the prediction clock, a prediction with no label takes its model's `default_outcome`, if any.
        """
        if start >= end or not len(series):
            return Cells.empty()
        if clock is None:
            numbers = np.asarray(series)
            settles = self._profiles.settles[numbers]
            by_clock = {Clock.LABEL: numbers[~settles], Clock.JUDGED: numbers[settles]}
            return Cells.concat(self.pairs(own, start, end, on, resolution) for on, own in by_clock.items())
        cells = self._stitched(series, start, end, clock, resolution)
        return self._profiles.labelled(cells) if clock is Clock.PREDICTION else cells

    def pairs_and_unlabelled(self, series: SeriesIds, start: int = 0, end: int = EVER) -> Cells:
        """Returns every prediction of the hours that begin in a span, with its label or with UNLABELLED."""
        return hours.read(self._db, Clock.PREDICTION, series, start, end)

    def has_steps(self, start: int, end: int, clock: Clock) -> bool:
        """Returns whether all of a span is held a step wide, in few enough rows to read for a page."""
        if clock not in chunks.STEPS or start < self._steps_begin:
            return False
        # The steps of all series are stored together, so all of them count.
        return self._chunks.rows(chunks.STEPS[clock], start, end) <= _MOST_STEP_ROWS

    def predictions(self, models: SeriesIds, start: int, end: int) -> Predictions:
        """Returns the predictions that the rules have seen, a step wide. They are held for two days."""
        return self._chunks.read(chunks.PREDICTIONS, start, end, models)

    def delays(self, models: SeriesIds, start: int = 0, end: int = EVER) -> Delays:
        """Returns how long the labels took that came in a span, an hour wide. They are held for a week."""
        return self._chunks.read(chunks.DELAYS, floor(start, HOUR), end, models)

    def traffic(self, start: int, end: int) -> Traffic:
        """Returns the feed's traffic, a step wide. It is held for two days."""
        return chunks.TRAFFIC.read(self._db, max(start, self._steps_begin), end)

    def scores(self, model: int, edges: Sequence[int] | Ints, clock: Clock) -> Scores:
        """Returns a model's scores between these whole hours. Each row's time lies in its own period."""
        unfiled = self._chunks.read(chunks.UNFILED_SCORES, int(edges[0]), int(edges[-1]), [model])
        if len(unfiled):
            unfiled = unfiled.between(progress.expired_to(self._db), EVER)
        filed = scores.filed_periods(self._db, clock, model, np.asarray(edges))
        return Scores.concat([filed, unfiled[unfiled.clock == clock]])

    def total_scores(self, models: SeriesIds) -> Scores:
        """Returns these models' scores over all time, with those that have no label."""
        unfiled = self._chunks.read(chunks.UNFILED_SCORES, 0, EVER, models)
        filed = scores.filed_totals(self._db, Clock.PREDICTION, np.asarray(models, np.int64))
        return Scores.concat([filed, unfiled[unfiled.clock == Clock.PREDICTION]])

    def totals(self) -> Cells:
        """Returns every prediction of every series over all time, with its label or with UNLABELLED."""
        return chunks.TOTALS.read(self._db).summed()

    def split_settled(self, totals: Cells) -> tuple[Cells, Cells]:
        """Splits totals into the predictions that have settled, labelled or not, and those too young."""
        young = Cells.concat(
            self.pairs_and_unlabelled(own, self._profiles.of(own[0]).settled_to(self._evaluated_to))
            for series in self._profiles.by_settle.values()
            if len(own := np.intersect1d(series, totals.series))
        )
        settled = Cells.concat([totals, young.replace(n=-young.n)]).total() if len(young) else totals
        return settled, young

    def window(self, name: str, models: SeriesIds) -> Cells:
        """Returns what a window held at the last evaluation."""
        return chunks.window(name).read(self._db).of(models)

    def extent(self, series: int, clock: Clock, start: int = 0) -> tuple[int, int] | None:
        """Returns the span of the hours from `start` on in which a series has counts, or None."""
        return hours.extent(self._db, clock, series, start)

    def _stitched(
        self, series: SeriesIds, start: int, end: int, clock: Clock, resolution: Resolution
    ) -> Cells:
        """Returns whole hours in the middle of the span, and steps on both sides of them."""
        if resolution is Resolution.HOUR:
            return hours.read(self._db, clock, series, start, end)
        held_from = self._steps_begin if clock in chunks.STEPS else EVER
        if start < held_from:
            start = floor(start, HOUR)
        if end < held_from:
            end = ceil(end, HOUR)
        if resolution is Resolution.STEP:
            hours_start, hours_end = start, max(start, min(end, held_from))
        else:
            hours_start = min(ceil(start, HOUR), end)
            hours_end = max(hours_start, end if end == EVER else floor(end, HOUR))
        steps = [
            self._chunks.read(chunks.STEPS[clock], first, last, series)
            for first, last in ((start, hours_start), (hours_end, end))
            if first < last
        ]
        return Cells.concat([hours.read(self._db, clock, series, hours_start, hours_end), *steps])
