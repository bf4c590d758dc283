"""Counts batches: each is joined, and then committed in one transaction that only appends."""

import logging
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import xxhash

from monitor.config import Config
from monitor.core.catalog import Catalog
from monitor.core.errors import MonitorError
from monitor.core.events import Batch, Position
from monitor.join.cache import Cache
from monitor.join.index import Index, Span, sweep
from monitor.join.joiner import Joined, Joiner
from monitor.store import log, names, progress
from monitor.store.database import Connection, Database
from monitor.store.leases import Lease, LeaseLost

_ALL = "all"


def cache_folder(config: Config, database: Database) -> Path:
    """Each database has its own, so that two monitors never remove each other's files."""
    if database.file and not config.cache_dir:
        return database.file.with_name(f"{database.file.name}.cache")
    name = str(database.file.resolve()) if database.file else database.name
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "mcc-monitor")
    base = config.cache_dir or Path(os.environ.get("MCC_MONITOR_CACHE_DIR") or usual)
    return base.expanduser() / f"join-{xxhash.xxh3_64_hexdigest(os.fsencode(name))}"


def open_index(config: Config, cache_dir: Path, shard: int = progress.WHOLE) -> Index:
    return Index(Cache(cache_dir / str(shard if shard != progress.WHOLE else _ALL)), config.horizon)


def sweep_cache(database: Database, cache_dir: Path) -> None:
    def stored(shard: int) -> list[Span]:
        with database.read() as db:
            return log.spans(db, shard)

    for folder in cache_dir.glob("*/"):
        if folder.name == _ALL or folder.name.isdecimal():
            sweep(Cache(folder), partial(stored, progress.WHOLE if folder.name == _ALL else int(folder.name)))


def follow(db: Connection, index: Index, shard: int = progress.WHOLE) -> None:
    index.sync(log.spans(db, shard), lambda span: log.rows(db, shard, span))


class Intake:
    """What it holds in memory runs ahead of the database, so after any failure a new one must be made."""

    def __init__(
        self,
        database: Database,
        lease: Lease | None,
        config: Config,
        index: Index,
        shard: int = progress.WHOLE,
        catalog: Catalog | None = None,
    ) -> None:
        self._database, self._lease, self._config, self._index = database, lease, config, index
        with database.read() as db:
            if shard == progress.WHOLE and progress.numbered(db):
                raise MonitorError(
                    f"The work on {database.name} is partitioned, so only its workers can add to it. "
                    "Name another database, or run the daemon once with `partitioned: false`"
                )
            self._shard = progress.shard(db, shard)
            self._checkpoint = progress.latest(db, shard)
            self.use(catalog or names.load(db))
            follow(db, index, shard)

    def use(self, catalog: Catalog) -> None:
        """After a StaleCatalog, this is all that it takes to count the batch again."""
        self._catalog, self._joiner = catalog, Joiner(self._config, catalog, self._index)
        # No event need ever bring the label that a settled prediction takes by default.
        for model in self._config.models:
            if default := self._config.model(model).default_outcome:
                catalog.labels.number(default)

    @property
    def positions(self) -> dict[str, Position]:
        return self._checkpoint.positions

    def count(self, batch: Batch, now: int) -> None:
        self._mend_cache()
        number = self._checkpoint.batch + 1
        joined = (
            self._joiner.join(batch.pieces, number, now, self._shard.newest_forgotten)
            if batch.pieces
            else None
        )
        # Rows, counts and positions share a transaction, so a crash keeps all or none.
        with self._database.write(self._lease) as db:
            if progress.latest_batch(db, self._shard.shard) != self._checkpoint.batch:
                raise LeaseLost(
                    self._lease, "The database has gone back in time, as after a restore or a failover"
                )
            names.save(db, self._catalog)
            if joined:
                self._append(db, joined, number, now)
            if batch.gaps:
                log.add_gaps(db, batch.gaps)
            self._move_on(db, batch, joined, now)
            if batch.watermark is not None:
                self._shard.watermark = int(batch.watermark)
                self._forget(db, self._shard.watermark - self._config.horizon)
            self._shard.lag = batch.lag
            progress.save_shard(db, self._shard)
        if joined:
            self._index.compact()

    def declare_complete(self, to: int) -> None:
        """For a replay, which forgets nothing."""
        self._shard.watermark = max(to, self._shard.watermark or 0)
        with self._database.write(self._lease) as db:
            progress.save_shard(db, self._shard)

    def _mend_cache(self) -> None:
        if self._index.is_stale():
            said = "Files in the cache folder were deleted or changed; making them again from the database"
            logging.getLogger(__name__).warning(said, extra={"action": "cache_rebuilt"})
            with self._database.read() as db:
                follow(db, self._index, self._shard.shard)

    def _append(self, db: Connection, joined: Joined, number: int, now: int) -> None:
        if len(joined.rows):
            log.save_run(db, self._shard.shard, self._index.add(joined.rows, number, now))
        log.add_deltas(db, joined.deltas)
        log.add_samples(db, joined.rejects, now)

    def _move_on(self, db: Connection, batch: Batch, joined: Joined | None, now: int) -> None:
        last = self._checkpoint
        positions = {
            name: at for name, at in (last.positions | batch.positions).items() if name not in batch.dropped
        }
        if not joined and positions == last.positions:
            return
        for piece in batch.pieces:
            if piece.source in positions and len(piece.offset):
                self._shard.first_offsets.setdefault(piece.source, int(piece.offset.min()))
        for source in batch.dropped:
            self._shard.first_offsets.pop(source, None)
        sizes = names.sizes(self._catalog)
        self._checkpoint = replace(
            last, batch=last.batch + 1, at=now, positions=positions, catalog_sizes=sizes
        )
        if joined:
            self._checkpoint.counters.add(joined.counters)
        progress.save_checkpoint(db, self._checkpoint)

    def _forget(self, db: Connection, before: int) -> None:
        if gone := self._index.expire(before):
            shard = self._shard
            shard.newest_forgotten = max(shard.newest_forgotten or 0, *(span.newest for span in gone))
            shard.forgotten_batch = max(shard.forgotten_batch, gone[-1].last)
            shard.inherits_after = gone[-1].last
            log.remove_runs(db, shard.shard, 0, gone[-1].last)
            progress.keep_checkpoints(db, shard.shard, shard.forgotten_batch, self._checkpoint.batch)
