"""Snapshots: what the monitor knew of each model's windows at the end of a step."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, delete, func, select, update

from monitor.core.columns import Column, Floats, Ints, Table
from monitor.core.times import DAY, HOUR
from monitor.store import bulk, splitting
from monitor.store.schema import evaluation, snapshots


@dataclass(frozen=True)
class Snapshots(Table):
    """Rows in the order of the table's columns. A count of -1 or a NaN is stored as NULL."""

    at: Ints
    series: Ints
    window_name: Column
    n: Ints
    tp: Ints
    fp: Ints
    fn: Ints
    tn: Ints
    mcc: Floats
    mcc_low: Floats
    mcc_high: Floats
    undefined: Column
    cells: Column


def save(db: Connection, taken: Snapshots) -> None:
    bulk.upsert(db, snapshots, [_nullable(column).tolist() for column in taken.columns()])


def _nullable(column: Column) -> Column:
    if column.dtype == object:
        return column
    absent = np.isnan(column) if column.dtype.kind == "f" else column < 0
    return np.where(absent, None, column) if absent.any() else column  # type: ignore[call-overload]


def hourly(
    db: Connection, series: int, window: str, start: int, end: int
) -> list[tuple[int, int, float | None]]:
    """Returns the time, pairs and MCC of each snapshot on the hour. `start` must be on the hour too."""
    query = select(snapshots.c.at, snapshots.c.n, snapshots.c.mcc).where(
        bulk.among(db, snapshots.c.at, range(start, end + 1, HOUR)),
        snapshots.c.series == series,
        snapshots.c.window_name == window,
    )
    return [(at, n, mcc) for at, n, mcc in db.execute(query.order_by(snapshots.c.at))]


def downsample(db: Connection, before: int) -> None:
    """Deletes the snapshots before a time that are not on the hour."""
    at = snapshots.c.at
    done = db.scalar(select(evaluation.c.downsampled_to)) or db.scalar(select(func.min(at))) or before
    for start, end in splitting.ranges(db, done, before):
        db.execute(delete(snapshots).where(at >= start, at < end, at % HOUR != 0))
    db.execute(update(evaluation).values(downsampled_to=before))


def remove_before(db: Connection, before: int) -> None:
    """Removes a day at a time, so that no statement is long."""
    at = snapshots.c.at
    while (oldest := db.scalar(select(func.min(at)).where(at < before))) is not None:
        db.execute(delete(snapshots).where(at < min(oldest + DAY, before)))
