"""Confusion counts: an hour wide for good, and a step wide for the last two days."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, delete, select

from monitor.columns import Ints
from monitor.counts import Cells, Clock, Delays
from monitor.store import bulk, ledgers, progress
from monitor.store.schema import counts
from monitor.times import DAY, HOUR, ceil, floor

STEPS_KEPT = 2 * DAY
DELAYS_KEPT = 7 * DAY

SeriesIds = Sequence[int] | Ints


def steps_begin(evaluated_to: int | None) -> int:
    """From when counts are still held a step wide."""
    return floor((evaluated_to or 0) - STEPS_KEPT, HOUR)


def add(db: Connection, clock: Clock, cells: Cells, evaluated_to: int | None) -> None:
    if clock in ledgers.STEPS:
        ledgers.STEPS[clock].add(db, cells.between(steps_begin(evaluated_to), ledgers.EVER))
    hours = cells.summed(HOUR)
    for piece in hours.cut(200_000):
        columns = [column.tolist() for column in piece.columns()]
        bulk.upsert(db, counts, [[int(clock)] * len(piece), *columns], add=True)
    if len(lowered := np.unique(hours.at[hours.n < 0])):
        emptied = counts.c.clock == int(clock), bulk.among(db, counts.c.hour, lowered), counts.c.n == 0
        db.execute(delete(counts).where(*emptied))


def hours(db: Connection, clock: Clock, series: SeriesIds, start: int = 0, end: int = ledgers.EVER) -> Cells:
    """The hours that begin from `start` and before `end`."""
    if ceil(start, HOUR) >= end or not len(series):
        return Cells.empty()
    query = select(counts.c.hour, counts.c.series, counts.c.actual, counts.c.predicted, counts.c.n).where(
        counts.c.clock == int(clock),
        counts.c.hour >= start,
        counts.c.hour < end,
        bulk.among(db, counts.c.series, series),
    )
    return Cells(*bulk.integers(db, query))


def steps(db: Connection, clock: Clock, series: SeriesIds, start: int, end: int) -> Cells:
    cells = ledgers.STEPS[clock].read(db, start, end) if len(series) else Cells.empty()
    return cells[np.isin(cells.series, series)]


def between(db: Connection, clock: Clock, series: SeriesIds, start: int, end: int) -> Cells:
    """The counts of a span, as wide as they come. An edge too old to be told by the step widens to its hour."""
    fine = steps_begin(progress.evaluated_to(db)) if clock in ledgers.STEPS else ledgers.EVER
    start = start if start >= fine else floor(start, HOUR)
    end = end if end >= fine else ceil(end, HOUR)
    first, last = min(ceil(start, HOUR), end), floor(end, HOUR)
    edges = [(start, first), (max(first, last), end)]
    parts = [steps(db, clock, series, *edge) for edge in edges if edge[0] < edge[1]]
    return Cells.concat([hours(db, clock, series, first, last), *parts])


def totals(db: Connection) -> Cells:
    """Every series over all time, with its unlabelled predictions."""
    return ledgers.TOTALS.read(db).summed()


def delays(db: Connection, series: SeriesIds, start: int = 0, end: int = ledgers.EVER) -> Delays:
    """How long the labels took that came in these hours of the last week. Only whole models have any."""
    counted = ledgers.DELAYS.read(db, floor(start, HOUR), end)
    return counted[np.isin(counted.series, series)]


def forget(db: Connection, evaluated_to: int) -> None:
    for ledger in (*ledgers.STEPS.values(), ledgers.PREDICTIONS, ledgers.TRAFFIC):
        ledger.forget(db, steps_begin(evaluated_to))
    ledgers.DELAYS.forget(db, evaluated_to - DELAYS_KEPT)
