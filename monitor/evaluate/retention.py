"""Housekeeping that keeps the database from growing under steady traffic."""

from monitor.config import Config
from monitor.evaluate.snapshots import kept_by_the_step
from monitor.store import progress, savepoints, scores, sharding, sightings, snapshots
from monitor.store.database import Connection


def apply_retention(db: Connection, config: Config, now: int) -> None:
    scores.file(db)
    sharding.drop_forgotten_past(db)
    sightings.downsample(db, now - config.horizon)
    if evaluated_to := progress.evaluated_to(db):
        snapshots.downsample(db, evaluated_to - kept_by_the_step(config.step))
        savepoints.downsample(db, evaluated_to, config.horizon)
    saved = {batch for savepoint in savepoints.newest_first(db) for batch in savepoint.batches.values()}
    progress.downsample_checkpoints(db, now, saved)
