"""Confusion counts: an hour wide for good, and a step wide for the last two days."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, Text, cast, delete, func, select, tuple_

from monitor.core.columns import Ints
from monitor.core.counts import Cells, Clock, Delays, steps_begin
from monitor.core.times import DAY, HOUR, ceil, floor
from monitor.store import bulk, chunks, progress
from monitor.store.schema import counts

DELAYS_KEPT = 7 * DAY
_FEW_SERIES = 200

SeriesIds = Sequence[int] | Ints

# One row of lists is fetched in half the time of a row for each cell, and in a fraction of the memory.
_COLUMNS_AS_TEXT = select(
    *(
        func.aggregate_strings(cast(counts.c[name], Text), ",")
        for name in ("hour", "series", "actual", "predicted", "n")
    )
)


def add(db: Connection, clock: Clock, cells: Cells, evaluated_to: int | None) -> None:
    if clock in chunks.STEPS:
        chunks.STEPS[clock].add(db, cells.between(steps_begin(evaluated_to), chunks.EVER))
    hours = cells.summed(HOUR)
    for piece in hours.cut(200_000):
        columns = [column.tolist() for column in piece.columns()]
        bulk.upsert(db, counts, [[int(clock)] * len(piece), *columns], add=True)
    if len(lowered := np.unique(hours.at[hours.n < 0])):
        emptied = counts.c.clock == int(clock), bulk.among(db, counts.c.hour, lowered), counts.c.n == 0
        db.execute(delete(counts).where(*emptied))


def hours(db: Connection, clock: Clock, series: SeriesIds, start: int = 0, end: int = chunks.EVER) -> Cells:
    """The hours that begin from `start` and before `end`."""
    if ceil(start, HOUR) >= end or not len(series):
        return Cells.empty()
    place, on_clock = (counts.c.hour, counts.c.series), counts.c.clock == int(clock)
    wanted: bulk.Condition = (
        (counts.c.hour >= start) & (counts.c.hour < end) & bulk.among(db, counts.c.series, series)
    )
    if db.dialect.name == "sqlite" and len(series) <= _FEW_SERIES:
        # SQLite would rather read these hours of every series than use an index that lacks `n`.
        wanted = tuple_(*place).in_(select(*place).where(on_clock, wanted).correlate(None))
    listed = db.execute(_COLUMNS_AS_TEXT.where(on_clock, wanted)).one()
    return Cells(*(np.fromstring(column or "", np.int64, sep=",") for column in listed))


def steps(db: Connection, clock: Clock, series: SeriesIds, start: int, end: int) -> Cells:
    return chunks.STEPS[clock].read(db, start, end).of(series) if len(series) else Cells.empty()


def between(db: Connection, clock: Clock, series: SeriesIds, start: int, end: int) -> Cells:
    """The counts of a span, as wide as they come. An edge over two days old widens to its hour."""
    fine = steps_begin(progress.evaluated_to(db)) if clock in chunks.STEPS else chunks.EVER
    start = start if start >= fine else floor(start, HOUR)
    end = end if end >= fine else ceil(end, HOUR)
    first, last = min(ceil(start, HOUR), end), floor(end, HOUR)
    edges = [(start, first), (max(first, last), end)]
    parts = [steps(db, clock, series, *edge) for edge in edges if edge[0] < edge[1]]
    return Cells.concat([hours(db, clock, series, first, last), *parts])


def newest_hour(db: Connection, clock: Clock, series: int) -> int | None:
    newest: int | None = db.scalar(
        select(func.max(counts.c.hour)).where(counts.c.series == series, counts.c.clock == int(clock))
    )
    return newest


def extent(db: Connection, clock: Clock, series: int, start: int = 0) -> tuple[int, int] | None:
    """The first and the last hour from `start` on in which a series has counts."""
    own = counts.c.series == series, counts.c.clock == int(clock), counts.c.hour >= start
    ends = (select(end(counts.c.hour)).where(*own).scalar_subquery() for end in (func.min, func.max))
    first, last = db.execute(select(*ends)).one()
    return None if first is None else (first, last)


def totals(db: Connection) -> Cells:
    """Every series over all time, with its unlabelled predictions."""
    return chunks.TOTALS.read(db).summed()


def delays(db: Connection, series: SeriesIds, start: int = 0, end: int = chunks.EVER) -> Delays:
    """How long the labels took that came in these hours of the last week. Only whole models have any."""
    return chunks.DELAYS.read(db, floor(start, HOUR), end).of(series)


def forget(db: Connection, evaluated_to: int) -> None:
    for table in chunks.BY_THE_STEP:
        table.forget(db, steps_begin(evaluated_to))
    chunks.DELAYS.forget(db, evaluated_to - DELAYS_KEPT)
