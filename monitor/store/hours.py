"""The hourly counts. A row holds one cell for eight hours, a column each, since a key outweighs a count.

The hours are plain columns so that the database itself adds to them, and the view `mcc_counts` reads them.
A further sum for each cell would be another table of this shape, with rows only for the series that have it.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from sqlalchemy import (
    BigInteger,
    Connection,
    MetaData,
    Select,
    Table,
    Text,
    cast,
    delete,
    func,
    or_,
    select,
    tuple_,
    update,
)

from monitor.core.columns import Ints, distinct
from monitor.core.counts import EVER, Cells, Clock
from monitor.core.times import HOUR, ceil, floor
from monitor.store import bulk, splitting
from monitor.store.schema import HOURS_A_ROW, column, counts, key

SeriesIds = Sequence[int] | Ints

_PERIOD = HOURS_A_ROW * HOUR
_HOURS = [counts.c[f"n{hour}"] for hour in range(HOURS_A_ROW)]
_KEYS = counts.c.period, counts.c.series, counts.c.actual, counts.c.predicted
_IS_EMPTY = [hour == 0 for hour in _HOURS]
_FEW_SERIES = 200


def add(db: Connection, clock: Clock, cells: Cells) -> None:
    hourly = cells.summed(HOUR)
    for piece in hourly.cut(200_000):
        period, hour = np.divmod(piece.at // HOUR, HOURS_A_ROW)
        rows, row = distinct(period, piece.series, piece.actual, piece.predicted)
        added = np.zeros((HOURS_A_ROW, len(rows)), np.int64)
        added[hour, row] = piece.n
        used = np.flatnonzero(added.any(axis=1)).tolist()
        keys = [own[rows].tolist() for own in (period * _PERIOD, piece.series, piece.actual, piece.predicted)]
        columns = [[int(clock)] * len(rows), *keys, *added[used].tolist()]
        bulk.upsert(db, _with_only(*used), columns, add=True)
    for lowered in _parts(db, np.unique(hourly.at[hourly.n < 0] // _PERIOD) * _PERIOD):
        in_periods = bulk.among(db, counts.c.period, lowered)
        db.execute(delete(counts).where(counts.c.clock == int(clock), in_periods, *_IS_EMPTY))


def read(db: Connection, clock: Clock, series: SeriesIds, start: int = 0, end: int = EVER) -> Cells:
    """Returns the counts of the hours that begin in a span. Outside the store, use a CountReader."""
    start = ceil(start, HOUR)
    if start >= end or not len(series):
        return Cells.empty()
    hours = sorted(at % _PERIOD // HOUR for at in range(start, min(end, start + _PERIOD), HOUR))
    in_span = counts.c.period.between(floor(start, _PERIOD), end - 1)
    found = Cells.concat(_read(db, clock, some, in_span, hours) for some in _parts(db, series))
    return found.between(start, end)


def extent(db: Connection, clock: Clock, series: int, start: int) -> tuple[int, int] | None:
    """Returns the span of the hours from `start` on in which a series has counts, or None."""
    own = counts.c.series == series, counts.c.clock == int(clock), counts.c.period >= start
    ends = (select(end(counts.c.period)).where(*own).scalar_subquery() for end in (func.min, func.max))
    periods = [floor(start, _PERIOD), *(at for at in db.execute(select(*ends)).one() if at is not None)]
    found = _read(db, clock, [series], counts.c.period.in_(periods), range(HOURS_A_ROW)).between(start, EVER)
    return (int(found.at.min()), int(found.at.max()) + HOUR) if len(found) else None


def newest(db: Connection) -> int:
    """Returns about when the newest prediction was made, and no later than that."""
    return db.scalar(select(func.max(counts.c.period)).where(counts.c.clock == int(Clock.PREDICTION))) or 0


def remove_since(db: Connection, clock: Clock, hour: int) -> None:
    on_clock, cut = counts.c.clock == int(clock), counts.c.period == floor(hour, _PERIOD)
    db.execute(update(counts).where(on_clock, cut).values(dict.fromkeys(_HOURS[hour % _PERIOD // HOUR :], 0)))
    db.execute(delete(counts).where(on_clock, cut, *_IS_EMPTY))
    db.execute(delete(counts).where(on_clock, counts.c.period > hour))


def remove_before(db: Connection, midnight: int) -> None:
    """Removes a period at a time, so that no statement is long."""
    for clock in Clock:
        old = counts.c.clock == int(clock), counts.c.period < midnight
        while (period := db.scalar(select(func.min(counts.c.period)).where(*old))) is not None:
            db.execute(delete(counts).where(*old, counts.c.period == period))


def _parts(db: Connection, numbers: SeriesIds) -> list[SeriesIds]:
    return (
        [numbers[first:end] for first, end in splitting.ranges(db, 0, len(numbers))] if len(numbers) else []
    )


def _read(
    db: Connection, clock: Clock, series: SeriesIds, when: bulk.Condition, hours: Sequence[int]
) -> Cells:
    place, on_clock = (counts.c.period, counts.c.series), counts.c.clock == int(clock)
    wanted: bulk.Condition = when & bulk.among(db, counts.c.series, series)
    if db.dialect.name == "sqlite" and len(series) <= _FEW_SERIES:
        # SQLite would rather read these periods of every series than use an index that lacks the counts.
        wanted = tuple_(*place).in_(select(*place).where(on_clock, wanted).correlate(None))
    listed = db.execute(_as_text(*hours).where(on_clock, wanted)).one()
    period, own, actual, predicted, *by_hour = (
        np.fromstring(text or "", np.int64, sep=",") for text in listed
    )
    n = np.array(by_hour)
    hour, row = np.nonzero(n)
    return Cells(
        period[row] + HOUR * np.array(hours)[hour], own[row], actual[row], predicted[row], n[hour, row]
    )


@cache
def _as_text(*hours: int) -> Select[*tuple[Any, ...]]:
    """Returns a query for one row of lists, which is fetched far faster than a row for each cell."""
    wanted = [_HOURS[hour] for hour in hours]
    query = select(*(func.aggregate_strings(cast(own, Text), ",") for own in (*_KEYS, *wanted)))
    return query if len(wanted) == HOURS_A_ROW else query.where(or_(*(own != 0 for own in wanted)))


@cache
def _with_only(*hours: int) -> Table:
    """Returns the table without its other hours, so that a live step writes a single count a row."""
    keys = (key(own.name, type(own.type)) for own in counts.primary_key)
    return Table(counts.name, MetaData(), *keys, *(column(_HOURS[hour].name, BigInteger) for hour in hours))
