"""What a rewind deletes."""

import numpy as np
from sqlalchemy import Connection, delete, update

from monitor.core.catalog import Catalog
from monitor.core.counts import Clock, steps_begin
from monitor.core.times import HOUR
from monitor.store import counts, grain, ledgers, names, progress, schema
from monitor.store.alert_tables import memories
from monitor.store.savepoints import hour_under_way


def everything_read(db: Connection) -> None:
    """Leaves the alerts, the outbox and what people have asked for."""
    read = schema.shards, schema.checkpoints, schema.runs, schema.deltas, schema.rejects
    counted = schema.chunks, schema.counts, schema.scores, schema.grain
    for table in (*read, *counted, schema.snapshots, schema.evaluation, schema.savepoints, memories):
        db.execute(delete(table))
    names.truncate(db, dict.fromkeys(names.sizes(Catalog()), 0))


def evaluation_since(db: Connection, at: int, series_kept: int) -> None:
    """Leaves the counts as evaluation needs them to go on from that earlier time."""
    hour, snapshots = hour_under_way(at), schema.snapshots
    db.execute(delete(snapshots).where((snapshots.c.at > at) | (snapshots.c.series >= series_kept)))
    db.execute(update(schema.evaluation).values(thinned_to=0))
    db.execute(
        delete(schema.counts).where(schema.counts.c.clock == int(Clock.JUDGED), schema.counts.c.hour >= hour)
    )
    for ledger in ledgers.SEEN:
        ledger.rewrite(db, lambda seen: seen.between(0, hour))

    # Steps that were forgotten since are within the windows' reach again, and their hours stand in.
    needed, held = steps_begin(at), steps_begin(progress.evaluated_to(db))
    for clock, steps in ledgers.STEPS.items() if needed < held else ():
        steps.rewrite(db, lambda cells: cells.between(held, ledgers.EVER))
        steps.add(db, hours := counts.hours(db, clock, np.arange(series_kept), needed, held))
        if clock is Clock.LABEL and len(hours):
            grain.widen(db, int(hours.at.max()) + HOUR, HOUR)
