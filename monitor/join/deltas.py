"""From two resolutions of the same ids to the difference in the counts."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from monitor.core.catalog import NO_SERIES
from monitor.core.columns import Column, Ints
from monitor.core.counts import (
    UNLABELLED,
    Cells,
    Clock,
    Counts,
    Delays,
    Deltas,
    Flow,
    Overdue,
    Predictions,
    Scores,
    Traffic,
)
from monitor.core.times import HOUR, MICROSECONDS
from monitor.join.label_resolver import LabelResolver
from monitor.join.pairing import Pairs, Resolved
from monitor.join.rows import Rows
from monitor.stats.scores import band, quantise

C = TypeVar("C", bound=Counts)


def difference(rows: Rows, before: Resolved, after: Resolved, resolver: LabelResolver, step: int) -> Deltas:
    """Returns the deltas that take the counts from `before` to `after`."""
    old, new = before.pairs, after.pairs
    had = _progress(old, new.key)
    added, removed = _Side(rows, new, resolver, +1), _Side(rows, old, resolver, -1)
    first = np.flatnonzero((new.first_actual != UNLABELLED) & (had < _LABELLED))
    sides = added, removed
    return Deltas(
        by_label_time=_net([side.by_label_time(step) for side in sides]),
        by_prediction_time=_net([side.by_prediction_time() for side in sides]),
        overdue=Overdue.concat([*_overdue(rows, after, resolver, +1), *_overdue(rows, before, resolver, -1)]),
        first_labels=added.cells(first, added.labelled_at, new.first_actual, step),
        predictions=added.predictions(np.flatnonzero(had < _PREDICTED), step),
        scores=Scores.concat(scores for side in sides for scores in side.scores()).summed(HOUR),
        delays=added.delays(first, step),
        traffic=Traffic.concat(
            flow(kind, rows.at[outcomes], step, sign)
            for resolution, sign in ((after, +1), (before, -1))
            for kind, outcomes in (
                (Flow.LABELLED, resolution.labelled),
                (Flow.UNMATCHED, resolution.unmatched),
            )
        ).summed(),
        steps=[step],
    )


def _overdue(rows: Rows, resolved: Resolved, resolver: LabelResolver, sign: int) -> Iterator[Overdue]:
    """Yields the counts that move pairs from their labels back to those with which they settled."""
    if settled := resolved.settled:
        pairs = resolved.pairs[settled.pair]
        yield from _Side(rows, pairs, resolver, -sign).overdue(settled.settle)
        yield from _Side(rows, pairs.replace(actual=settled.actual), resolver, sign).overdue(settled.settle)


def _net(sides: list[Cells]) -> Cells:
    return Cells.concat(sides).summed() if all(map(len, sides)) else Cells.concat(sides)


def flow(kind: Flow, microseconds: Ints, step: int, n: int = 1) -> Traffic:
    at = microseconds // MICROSECONDS
    return Traffic(at, _same(kind, at), _same(n, at)).summed(step)


_PREDICTED, _LABELLED = 1, 2


def _progress(old: Pairs, keys: Ints) -> Ints:
    """Returns, for each key, whether it was new (0), only predicted, or already labelled."""
    progress = np.zeros(len(keys) + 1, np.int64)
    place = np.searchsorted(keys, old.key)
    kept = np.append(keys, -1)[place] == old.key
    progress[place[kept]] = np.where(old.first_actual[kept] == UNLABELLED, _PREDICTED, _LABELLED)
    return progress[:-1]


def _same(value: int, like: Column) -> Ints:
    return np.broadcast_to(np.int64(value), like.shape)


class _Side:
    """The counts of some pairs, to be added or subtracted."""

    def __init__(self, rows: Rows, pairs: Pairs, resolver: LabelResolver, sign: int) -> None:
        predictor = rows.origin[pairs.row]
        self.sign = sign
        self.predicted_at = rows.at[pairs.row] // MICROSECONDS
        self.labelled_at = pairs.labelled_at // MICROSECONDS
        self.actual = pairs.actual
        self.predicted = rows.label[pairs.row]
        self.score = rows.score[pairs.row]
        self.model = resolver.whole[predictor]
        # A shadow prediction counts under its version only.
        segments = np.where((self.model == NO_SERIES)[:, None], NO_SERIES, rows.segments[pairs.row])
        self.series = [self.model, resolver.version[predictor], *segments.T]

    def by_label_time(self, step: int) -> Cells:
        return self.cells(np.flatnonzero(self.actual != UNLABELLED), self.labelled_at, self.actual, step)

    def by_prediction_time(self) -> Cells:
        return self.cells(np.arange(len(self.actual)), self.predicted_at, self.actual, HOUR)

    def overdue(self, settle: Ints) -> list[Overdue]:
        every = np.arange(len(settle))
        keys: list[Column] = [settle, self.actual, self.predicted]
        return [self._count(Overdue, every, self.predicted_at, series, keys, HOUR) for series in self.series]

    def cells(self, chosen: Ints, at: Ints, actual: Ints, width: int) -> Cells:
        parts = (
            self._count(Cells, chosen, at, series, [actual, self.predicted], width) for series in self.series
        )
        return Cells.concat(parts)

    def predictions(self, chosen: Ints, step: int) -> Predictions:
        keys = [self.predicted, band(self.score)]
        return self._count(Predictions, chosen, self.predicted_at, self.model, keys, step)

    def delays(self, chosen: Ints, step: int) -> Delays:
        waited = np.maximum(self.labelled_at - self.predicted_at, 0).astype(np.float32)
        delay = (4 * np.log2(waited + 1)).astype(np.int32)
        return self._count(Delays, chosen, self.labelled_at, self.model, [delay], step)

    def scores(self) -> list[Scores]:
        scored = np.flatnonzero(~np.isnan(self.score) & (self.model != NO_SERIES))
        bins, excess = quantise(self.score[scored])
        made = Scores(
            self.predicted_at[scored],
            _same(Clock.PREDICTION, scored),
            self.model[scored],
            self.actual[scored],
            bins.astype(np.int64),
            _same(self.sign, scored),
            excess.astype(np.int64) * self.sign,
        )
        labelled = made.replace(at=self.labelled_at[scored], clock=_same(Clock.LABEL, scored))
        return [made, labelled[made.actual != UNLABELLED]]

    def _count(
        self, kind: type[C], chosen: Ints, at: Ints, series: Column, keys: list[Column], width: int
    ) -> C:
        chosen = chosen[series[chosen] != NO_SERIES]
        columns = [at, series, *keys]
        if len(chosen) < len(at):
            columns = [column[chosen] for column in columns]
        columns.append(_same(self.sign, chosen))
        return kind(*columns).summed(width)
