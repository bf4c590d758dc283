"""What a rewind takes away, and what deleting a model does."""

from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import Connection, delete, update

from monitor.core.catalog import Catalog
from monitor.core.columns import Ints
from monitor.core.counts import EVER, Clock, steps_begin
from monitor.core.times import HOUR
from monitor.store import bucket_width, bulk, chunks, hours, log, names, progress, schema, splitting
from monitor.store.savepoints import hour_under_way
from monitor.store.schema import rule_states


def everything_read(db: Connection) -> None:
    """Deletes all but the alerts, the outbox, the settings and what people have asked for."""
    read = schema.shards, schema.checkpoints, schema.runs, schema.deltas, schema.rejects
    counted = schema.chunks, schema.counts, schema.scores, schema.bucket_width
    for table in (*read, *counted, schema.snapshots, schema.evaluation, schema.savepoints, rule_states):
        db.execute(delete(table))
    names.truncate(db, dict.fromkeys(names.sizes(Catalog()), 0))


def evaluation_since(db: Connection, at: int, series_kept: int) -> None:
    """Deletes what was evaluated after a time, so that evaluation can go on from there."""
    hour, snapshots = hour_under_way(at), schema.snapshots
    db.execute(delete(snapshots).where((snapshots.c.at > at) | (snapshots.c.series >= series_kept)))
    db.execute(update(schema.evaluation).values(downsampled_to=0))
    hours.remove_since(db, Clock.JUDGED, hour)
    for table in chunks.SEEN:
        table.rewrite(db, lambda seen: seen.between(0, hour))

    # The windows will reach steps that have expired since, so the hours stand in for them.
    needed, held = steps_begin(at), steps_begin(progress.evaluated_to(db))
    if needed >= held:
        return
    for clock, steps in chunks.STEPS.items():
        steps.rewrite(db, lambda cells: cells.between(held, EVER))
        hourly = hours.read(db, clock, np.arange(series_kept), needed, held)
        steps.add(db, hourly)
        if clock is Clock.LABEL and len(hourly):
            bucket_width.widen(db, int(hourly.at.max()) + HOUR, HOUR)


def series(db: Connection, numbers: Ints) -> None:
    """Deletes all that is counted or learnt of these series, and all that waits to be."""
    if not len(numbers):
        return

    def without(counts: Any) -> Any:
        return counts[~np.isin(counts.series, numbers)]

    for portion in log.waiting_deltas(db):
        deltas = log.take_deltas(db, portion)
        left = {name: without(own) for name, own in vars(deltas).items() if hasattr(own, "series")}
        log.add_deltas(db, replace(deltas, **left))
    for chunked in chunks.by_series(db):
        chunked.rewrite(db, without)
    for table in (schema.counts, schema.scores, schema.snapshots, rule_states):
        for first, end in splitting.ranges(db, 0, len(numbers)):
            db.execute(delete(table).where(bulk.among(db, table.c.series, numbers[first:end])))
