"""A rewind, in one transaction that shuts out any running worker."""

import secrets
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from monitor import intake
from monitor.config import Config
from monitor.core.catalog import Catalog
from monitor.core.errors import MonitorError
from monitor.evaluate.apply_deltas import add_to_counts
from monitor.evaluate.judge import Judge
from monitor.join.index import Run
from monitor.join.label_resolver import LabelResolver
from monitor.rewind.boundary import Serves, boundary
from monitor.rewind.rows import taken_back
from monitor.store import erase, leases, log, names, progress, savepoints, scores, sharding, sightings
from monitor.store.database import Connection, Database
from monitor.store.progress import WHOLE, Checkpoint
from monitor.store.savepoints import Savepoint


class Rewound(NamedTuple):
    events: int  # how many will be read again
    to: int | None  # when the newest batch that stays was read; None if none does
    held_by: str | None  # why that is later than was asked


def rewind(database: Database, config: Config, to: float, now: int, serves: Serves) -> Rewound:
    with database.write() as db:
        _shut_out_workers(db)
        read = progress.counters(db).read
        kept, savepoint, held_by = boundary(db, to, serves)
        if moved := [each for each in kept if each.batch < progress.latest_batch(db, each.shard)]:
            catalog = names.load(db)
            if any(each.batch for each in kept):
                _take_back(db, config, catalog, moved, intake.cache_folder(config, database), now)
                _restore_rules(db, config, catalog, savepoint, progress.catalog_sizes(kept))
            else:
                Judge(db, config, catalog).rewind(db, 0)
                erase.everything_read(db)
        return Rewound(read - progress.counters(db).read, max(each.at for each in kept) or None, held_by)


def _shut_out_workers(db: Connection) -> None:
    """Until this commits, they wait at their fences. Then they find the leases free, and start afresh."""
    if not (lease := leases.take(db, leases.look(db, leases.LEADER), leases.this_worker())):
        raise MonitorError("A worker took over the database just now; try again")
    for taken in (lease, *sharding.shut_out(db, leases.this_worker())):
        leases.release(db, taken)
    sightings.clear(db)


def _take_back(
    db: Connection, config: Config, catalog: Catalog, moved: list[Checkpoint], cache: Path, now: int
) -> None:
    for portion in log.waiting_deltas(db):
        add_to_counts(db, log.take_deltas(db, portion), progress.evaluated_to(db))
    for kept in moved:
        _take_back_shard(db, config, catalog, kept, cache, now)
    log.remove_samples(db, min(each.at for each in moved) + 1)
    scores.file(db)


def _take_back_shard(
    db: Connection, config: Config, catalog: Catalog, kept: Checkpoint, cache: Path, now: int
) -> None:
    shard, index = progress.shard(db, kept.shard), intake.open_index(config, cache, kept.shard)
    if kept.shard != WHOLE:
        intake.follow(db, whole := intake.open_index(config, cache))
        index.inherit(whole, shard.inherits_after)
    intake.follow(db, index, kept.shard)
    runs = index.inherited + index.runs
    _cut_runs(db, kept.shard, kept.batch)
    intake.follow(db, index, kept.shard)

    batch = kept.batch
    for deltas, carried in taken_back(runs, kept.batch, LabelResolver(catalog), config.step) if runs else ():
        add_to_counts(db, deltas, progress.evaluated_to(db))
        if len(carried):
            batch += 1
            log.save_run(db, kept.shard, index.add(carried, batch, now))
            index.compact()
    progress.keep_checkpoints(db, kept.shard, 0, kept.batch)
    if batch > kept.batch:
        progress.save_checkpoint(db, replace(kept, batch=batch))
    shard.first_offsets = {name: at for name, at in shard.first_offsets.items() if name in kept.positions}
    progress.save_shard(db, replace(shard, watermark=None))


def _cut_runs(db: Connection, shard: int, batch: int) -> None:
    for span in log.spans(db, shard):
        if span.last > batch:
            rows = log.rows(db, shard, span) if span.first <= batch else None
            log.remove_runs(db, shard, span.first, span.last)
            if rows and (left := rows[rows.batch <= batch]):
                shorter = span._replace(last=batch, token=secrets.token_hex(8), newest=int(left.at.max()))
                log.save_run(db, shard, Run(shorter, left))


def _restore_rules(
    db: Connection, config: Config, catalog: Catalog, savepoint: Savepoint, sizes: dict[str, int]
) -> None:
    """Evaluation goes back too, so that what is read again is judged at its own time."""
    Judge(db, config, catalog).rewind(db, savepoint.evaluated_to)
    erase.evaluation_since(db, savepoint.evaluated_to, sizes.get("series", 0))
    savepoints.restore(db, savepoint)
    names.truncate(db, sizes)
