"""Reads that cover many models at once, and whose size does not depend on their classes."""

from collections.abc import Sequence

from sqlalchemy import Connection, case, func, select

from monitor.counts import UNLABELLED, Clock
from monitor.store import bulk
from monitor.store.counts import SeriesIds
from monitor.store.schema import counts, snapshots


def predictions_since(db: Connection, series: SeriesIds, start: int) -> dict[int, tuple[int, int]]:
    """For each series: the predictions made from that hour on, and those of them that have a label."""
    labelled = case((counts.c.actual != UNLABELLED, counts.c.n), else_=0)
    query = select(counts.c.series, func.sum(counts.c.n), func.sum(labelled)).where(
        counts.c.clock == int(Clock.PREDICTION),
        counts.c.hour >= start,
        bulk.among(db, counts.c.series, series),
    )
    return {
        number: (int(made), int(met)) for number, made, met in db.execute(query.group_by(counts.c.series))
    }


def snapshot_mccs(
    db: Connection, window: str, series: SeriesIds, times: Sequence[int]
) -> list[tuple[int, int, float | None]]:
    """Series, time and MCC of those snapshots that hold pairs."""
    query = select(snapshots.c.series, snapshots.c.at, snapshots.c.mcc).where(
        bulk.among(db, snapshots.c.at, times),
        bulk.among(db, snapshots.c.series, series),
        snapshots.c.window_name == window,
        snapshots.c.n > 0,
    )
    return [(number, at, mcc) for number, at, mcc in db.execute(query).all()]
