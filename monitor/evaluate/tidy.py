"""Housekeeping that keeps the database level under steady traffic."""

from monitor.config import Config
from monitor.evaluate.snapshots import kept_by_the_step
from monitor.store import progress, scores, sharding, sightings, snapshots
from monitor.store.database import Connection


def tidy(db: Connection, config: Config, now: int) -> None:
    scores.file(db)
    progress.thin_checkpoints(db, now)
    sharding.drop_forgotten_past(db)
    sightings.thin(db, now - config.horizon)
    if evaluated_to := progress.evaluated_to(db):
        snapshots.thin(db, evaluated_to - kept_by_the_step(config.step))
