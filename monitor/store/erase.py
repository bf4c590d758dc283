"""What a rewind deletes."""

import numpy as np
from sqlalchemy import Connection, delete

from monitor.catalog import Catalog
from monitor.columns import Ints
from monitor.counts import Clock, Traffic
from monitor.store import bulk, ledgers, names, schema
from monitor.store.alert_tables import memories


def everything_read(db: Connection) -> None:
    """Leaves the alerts, the outbox and what people have asked for."""
    read = schema.shards, schema.checkpoints, schema.runs, schema.deltas, schema.rejects
    derived = schema.chunks, schema.counts, schema.scores, schema.snapshots, schema.evaluation, memories
    for table in (*read, *derived):
        db.execute(delete(table))
    names.truncate(db, dict.fromkeys(names.sizes(Catalog()), 0))


def judgement(db: Connection, series: Ints, since: int, unnamed: Ints) -> None:
    """What the rules saw of these series, and their snapshots since then. The `unnamed` lose them all."""
    counts, snapshots = schema.counts, schema.snapshots
    db.execute(
        delete(counts).where(counts.c.clock == int(Clock.JUDGED), bulk.among(db, counts.c.series, series))
    )
    db.execute(delete(snapshots).where(snapshots.c.at > since, bulk.among(db, snapshots.c.series, series)))
    db.execute(delete(snapshots).where(bulk.among(db, snapshots.c.series, unnamed)))
    for ledger in ledgers.of_the_rules(db):
        ledger.rewrite(db, lambda rows: rows[~np.isin(rows.series, series)])
    ledgers.WAITING_TRAFFIC.replace(db, Traffic.empty())
