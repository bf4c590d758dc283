"""Housekeeping that keeps the database from growing under steady traffic."""

import numpy as np

from monitor.config import Config
from monitor.core.times import DAY, floor
from monitor.evaluate.snapshots import kept_by_the_step
from monitor.store import chunks, hours, names, progress, savepoints, scores, sharding, sightings, snapshots
from monitor.store.database import Connection


def apply_retention(db: Connection, config: Config, now: int) -> None:
    scores.file(db)
    sharding.drop_forgotten_past(db)
    sightings.downsample(db, now - config.horizon)
    if evaluated_to := progress.evaluated_to(db):
        snapshots.downsample(db, evaluated_to - kept_by_the_step(config.step))
        savepoints.downsample(db, evaluated_to, config.horizon)
        if config.retention:
            # It goes by the newest prediction too, so that a clock which leaps ahead takes no history.
            _expire_history(db, floor(min(evaluated_to, hours.newest(db)) - config.retention, DAY))
    saved = {batch for savepoint in savepoints.newest_first(db) for batch in savepoint.batches.values()}
    progress.downsample_checkpoints(db, now, saved)


def _expire_history(db: Connection, midnight: int) -> None:
    if midnight > progress.expired_to(db):
        hours.remove_before(db, midnight)
        chunks.OVERDUE.expire(db, midnight)
        scores.remove_before(db, np.fromiter(names.load(db).models.values(), np.int64), midnight)
        snapshots.remove_before(db, midnight)
        progress.save_expired_to(db, midnight)
