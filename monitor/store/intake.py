"""Counts batches: each is joined, and then committed in one transaction for each shard.

Without `partitioned` there is one shard, `WHOLE`, which takes every partition.
"""

import logging
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import xxhash

from monitor.config import Config
from monitor.core.catalog import Catalog
from monitor.core.counts import EVER
from monitor.core.errors import MonitorError, UsageError
from monitor.core.events import Batch, Events, Position
from monitor.core.times import MINUTE
from monitor.join import id_samples
from monitor.join.cache import Cache
from monitor.join.index import LARGE, Index, Span, sweep
from monitor.join.joiner import Joined, Joiner
from monitor.join.rows import side_by_side
from monitor.store import chunks, log, names, progress, sharding, sightings, undated
from monitor.store.database import Connection, Database
from monitor.store.leases import Lease, LeaseLost
from monitor.store.progress import WHOLE

_FOLDER_OF_WHOLE = "all"
_SAMPLED_IDS = 16  # of each shard's part of a batch


def cache_folder(config: Config, database: Database) -> Path:
    """Returns this database's own folder, so that two monitors never remove each other's files."""
    if database.file and not config.cache_dir:
        return database.file.with_name(f"{database.file.name}.cache")
    name = str(database.file.resolve()) if database.file else database.name
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "mcc-monitor")
    base = config.cache_dir or Path(os.environ.get("MCC_MONITOR_CACHE_DIR") or usual)
    return base.expanduser() / f"join-{xxhash.xxh3_64_hexdigest(os.fsencode(name))}"


def sweep_cache(database: Database, cache_dir: Path) -> None:
    """Removes the cached files of runs that the database no longer holds."""

    def stored(shard: int) -> list[Span]:
        with database.read() as db:
            return log.spans(db, shard)

    for folder in cache_dir.glob("*/"):
        if folder.name == _FOLDER_OF_WHOLE:
            sweep(Cache(folder), partial(stored, WHOLE))
        elif folder.name.isdecimal():
            sweep(Cache(folder), partial(stored, int(folder.name)))


class Indexes:
    """The join index of each shard. They outlive an `Intake`, since loading one can take long."""

    def __init__(self, config: Config, cache_dir: Path) -> None:
        self._horizon, self._cache_dir = config.horizon, cache_dir
        self._by_shard: dict[int, Index] = {}

    def __getitem__(self, shard: int) -> Index:
        if shard not in self._by_shard:
            folder = self._cache_dir / (_FOLDER_OF_WHOLE if shard == WHOLE else str(shard))
            self._by_shard[shard] = Index(Cache(folder), self._horizon)
        return self._by_shard[shard]

    def sync(self, db: Connection, shards: Collection[int]) -> None:
        """Makes these shards' indexes equal what is stored. A numbered shard inherits the runs of `WHOLE`."""
        self._sync_own_runs(db, WHOLE)
        for shard in shards:
            if shard != WHOLE:
                self[shard].inherit(self[WHOLE], progress.shard(db, shard).inherits_after)
                self._sync_own_runs(db, shard)

    def stale(self) -> set[int]:
        """Returns the shards of which a cached file has been deleted or damaged."""
        return {shard for shard, index in self._by_shard.items() if index.is_stale()}

    def keep_only(self, shards: Collection[int]) -> None:
        self._by_shard = {shard: index for shard, index in self._by_shard.items() if shard in shards}

    def _sync_own_runs(self, db: Connection, shard: int) -> None:
        self[shard].sync(log.spans(db, shard), partial(log.rows, db, shard))


class Intake:
    """Counts batches into the given shards, each under its lease.

    What it holds in memory runs ahead of the database, so after any failure a new one must be made.
    """

    def __init__(
        self, database: Database, leases: Mapping[int, Lease | None], config: Config, indexes: Indexes
    ) -> None:
        self._database, self._leases, self._indexes = database, leases, indexes
        with database.read() as db:
            if WHOLE in leases and progress.numbered(db):
                raise MonitorError(
                    f"The work on {database.name} is partitioned, so only its workers can add to it. "
                    "Name another database, or run the daemon once with `partitioned: false`"
                )
            self._writers = {
                shard: _ShardWriter(db, database, lease, config, shard, indexes[shard])
                for shard, lease in leases.items()
            }
            self._load_catalog(db)
            indexes.sync(db, leases)

    @property
    def positions(self) -> dict[str, Position]:
        """The position in each source after the last committed batch."""
        return {source: at for writer in self._writers.values() for source, at in writer.positions.items()}

    def count(self, batch: Batch, now: int) -> None:
        self._rebuild_stale_cache()
        if WHOLE in self._writers:
            parts = {WHOLE: batch}
        else:
            parts = _split_by_shard(batch, self._writers)
            self._check_co_partitioning(parts, now)
        for shard, part in parts.items():
            self._commit(self._writers[shard], part, now)

    def set_watermark(self, to: int) -> None:
        """Raises the watermark and expires no id, as a replay needs."""
        for writer in self._writers.values():
            writer.set_watermark(to)

    def _commit(self, writer: "_ShardWriter", part: Batch, now: int) -> None:
        # Workers number new names without asking each other, so whoever commits second must join again.
        while True:
            try:
                return writer.commit(part, now)
            except names.StaleCatalog:
                with self._database.read() as db:
                    self._load_catalog(db)

    def _load_catalog(self, db: Connection) -> None:
        catalog = names.load(db)
        for writer in self._writers.values():
            writer.use_catalog(catalog)

    def _rebuild_stale_cache(self) -> None:
        stale = self._indexes.stale()
        if not stale:
            return
        # The runs that numbered shards inherit are swept once all have expired them, which is no fault.
        if stale & self._writers.keys():
            said = "Files in the cache folder were deleted or changed; making them again from the database"
            logging.getLogger(__name__).warning(said, extra={"action": "cache_rebuilt"})
        with self._database.read() as db:
            self._indexes.sync(db, self._writers)

    def _check_co_partitioning(self, parts: Mapping[int, Batch], now: int) -> None:
        with self._database.write(self._leases[min(parts)]) as db:
            for shard, part in parts.items():
                if hashes := _sample_ids(part):
                    sightings.record(db, shard, hashes, now)
            stray = sightings.first_stray(db)
        if stray:
            raise UsageError(
                f"The topics are not co-partitioned: one id is in the partitions {stray.shard} and "
                f"{stray.also_in}, so its events would never meet. Set `partitioned: false`. To turn it on "
                "again, every producer must key events by their id and use the same partitioner "
                "(for librdkafka beside Java or kafka-python, partitioner=murmur2_random)"
            )


class _ShardWriter:
    """Joins and commits the batches of one shard."""

    def __init__(
        self,
        db: Connection,
        database: Database,
        lease: Lease | None,
        config: Config,
        shard: int,
        index: Index,
    ) -> None:
        self._database, self._lease, self._config, self._index = database, lease, config, index
        self._shard = progress.shard(db, shard)
        self._checkpoint = progress.latest(db, shard)

    @property
    def positions(self) -> dict[str, Position]:
        return self._checkpoint.positions

    def use_catalog(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._joiner = Joiner(self._config, catalog, self._index)
        # A default outcome needs a number even if no event ever brings that label.
        for model in self._config.models:
            if default := self._config.model(model).default_outcome:
                catalog.labels.number(default)

    def commit(self, batch: Batch, now: int) -> None:
        """Raises StaleCatalog before it changes anything, so the batch can be given again."""
        # Rows that are stored as several runs take a number for each, and the batch has the last.
        rows = sum(len(piece.at) for piece in batch.pieces)
        runs = min(self._database.splitting.parts, max(rows // LARGE, 1))
        number = self._checkpoint.batch + runs
        joined = None
        pieces, first_reads = self._backdated(batch.pieces)
        if pieces:
            joined = self._joiner.join(pieces, number, now, self._shard.newest_forgotten)
        # Rows, counts and positions share a transaction, so a crash keeps all or none.
        with self._database.write(self._lease) as db:
            if progress.latest_batch(db, self._shard.shard) != self._checkpoint.batch:
                raise LeaseLost(
                    self._lease, "The database has gone back in time, as after a restore or a failover"
                )
            names.save(db, self._catalog)
            if joined:
                self._append(db, joined, range(number - runs + 1, number + 1), now)
            for source, rows_read in first_reads:
                undated.table(source).add(db, rows_read)
            for source in batch.dropped:
                undated.table(source).expire(db, EVER)
            if batch.gaps:
                log.add_gaps(db, batch.gaps)
            self._save_checkpoint(db, batch, joined, number, now)
            if batch.watermark is not None:
                self._expire(db, self._move_watermark(int(batch.watermark)))
            self._shard.lag = batch.lag
            progress.save_shard(db, self._shard)
        if joined:
            self._index.compact()

    def set_watermark(self, to: int) -> None:
        self._shard.watermark = max(to, self._shard.watermark or 0)
        with self._database.write(self._lease) as db:
            progress.save_shard(db, self._shard)

    def _backdated(self, pieces: list[Events]) -> tuple[list[Events], list[tuple[str, undated.FirstReads]]]:
        if all(piece.default_at is None for piece in pieces):
            return pieces, []
        with self._database.read() as db:
            done = [
                undated.backdate(db, piece, self._index, self._shard.newest_forgotten) for piece in pieces
            ]
        return [piece for piece, _ in done], [(piece.source, fresh) for piece, fresh in done]

    def _append(self, db: Connection, joined: Joined, numbers: range, now: int) -> None:
        parts = side_by_side([joined.rows], len(joined.rows) // len(numbers) + 1)
        for number, (rows,) in zip(numbers, parts, strict=False):
            if len(rows):
                log.save_run(db, self._shard.shard, self._index.add(rows, number, now))
        log.add_deltas(db, joined.deltas)
        chunks.WAITING_EXCESS.append(db, joined.excess)
        log.add_samples(db, joined.rejects, now)

    def _save_checkpoint(
        self, db: Connection, batch: Batch, joined: Joined | None, number: int, now: int
    ) -> None:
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
        self._checkpoint = replace(last, batch=number, at=now, positions=positions, catalog_sizes=sizes)
        if joined:
            self._checkpoint.counters.add(joined.counters)
            forget_before = now - self._config.horizon
            self._checkpoint.id_samples = id_samples.updated(last.id_samples, joined.id_news, forget_before)
        progress.save_checkpoint(db, self._checkpoint)

    def _move_watermark(self, to: int) -> int:
        """Returns the time before which ids may now be forgotten.

        A clock that jumps looks like a long outage. So for a horizon after either, the events must agree.
        """
        shard, before = self._shard, to - self._config.horizon
        if to - (shard.watermark or 0) > max(self._index.generation_length, MINUTE):
            shard.leapt_at = to
        shard.watermark = to
        return min(before, self._index.outlived()) if before < (shard.leapt_at or 0) else before

    def _expire(self, db: Connection, before: int) -> None:
        expired = self._index.expire(before)
        if not expired:
            return
        shard, last_batch = self._shard, expired[-1].last
        shard.newest_forgotten = max(shard.newest_forgotten or 0, *(span.newest for span in expired))
        shard.forgotten_batch = max(shard.forgotten_batch, last_batch)
        shard.inherits_after = last_batch
        log.remove_runs(db, shard.shard, 0, last_batch)
        progress.keep_checkpoints(db, shard.shard, shard.forgotten_batch, self._checkpoint.batch)


def _split_by_shard(batch: Batch, shards: Collection[int]) -> dict[int, Batch]:
    def part(shard: int) -> Batch:
        def is_own(source: str) -> bool:
            return sharding.number_of(source) == shard

        return Batch(
            pieces=[piece for piece in batch.pieces if is_own(piece.source)],
            positions={source: at for source, at in batch.positions.items() if is_own(source)},
            watermark=batch.watermark,
            # The shards' lags are summed, so only one of them carries this worker's.
            lag=batch.lag if shard == min(shards) else 0,
            gaps=[gap for gap in batch.gaps if is_own(gap.source)],
        )

    return {shard: part(shard) for shard in shards}


def _sample_ids(part: Batch) -> list[int]:
    """Returns the least hashes of the ids, so that two shards tend to sample the same ones."""
    if not part.pieces:
        return []
    hashes = np.concatenate([piece.low.view(np.int64) for piece in part.pieces])
    if len(hashes) > _SAMPLED_IDS:
        hashes = np.partition(hashes, _SAMPLED_IDS)[:_SAMPLED_IDS]
    return sorted(set(hashes.tolist()))
