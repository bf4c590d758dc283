"""Counts batches when the work is partitioned: each shard's part goes to an intake of its own."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from monitor.config import Config
from monitor.core.errors import UsageError
from monitor.core.events import Batch, Position
from monitor.join.index import Index
from monitor.store import intake, names, progress, sharding, sightings
from monitor.store.database import Database
from monitor.store.leases import Lease
from monitor.store.progress import WHOLE

# Of a shard's batch, the ids with the least hashes, so that two shards tend to sample the same ones.
_SAMPLED = 16


class Shards:
    """Like an intake, it must be made anew after any failure. It reuses the `warm` indexes."""

    def __init__(
        self, database: Database, leases: Mapping[int, Lease], config: Config, warm: Mapping[int, Index]
    ) -> None:
        self._database, self._leases = database, leases
        folder = intake.cache_folder(config, database)
        self.indexes = {n: warm.get(n) or intake.open_index(config, folder, n) for n in (WHOLE, *leases)}
        with database.read() as db:
            catalog = names.load(db)
            intake.follow(db, self.indexes[WHOLE])
            for number in leases:
                self.indexes[number].inherit(self.indexes[WHOLE], progress.shard(db, number).inherits_after)
        self._intakes = {
            number: intake.Intake(database, lease, config, self.indexes[number], number, catalog)
            for number, lease in leases.items()
        }

    @property
    def positions(self) -> dict[str, Position]:
        return {source: at for each in self._intakes.values() for source, at in each.positions.items()}

    def count(self, batch: Batch, now: int) -> None:
        parts = {number: _part(batch, number) for number in self._intakes}
        first = min(parts)
        parts[first] = replace(parts[first], lag=batch.lag)
        self._look_for_strays(self._leases[first], parts, now)
        for number, part in parts.items():
            self._count(number, part, now)

    def _count(self, number: int, part: Batch, now: int) -> None:
        """Workers number new names without asking each other. Whoever commits second does it again."""
        while True:
            with suppress(names.StaleCatalog):
                return self._intakes[number].count(part, now)
            with self._database.read() as db:
                catalog = names.load(db)
            for each in self._intakes.values():
                each.use(catalog)

    def _look_for_strays(self, lease: Lease, parts: Mapping[int, Batch], now: int) -> None:
        with self._database.write(lease) as db:
            for number, part in parts.items():
                if hashes := _sample(part):
                    sightings.note(db, number, hashes, now)
            stray = sightings.stray(db)
        if stray:
            raise UsageError(
                f"The topics are not co-partitioned: one id is in the partitions {stray.shard} and "
                f"{stray.also_in}, so its events would never meet. Set `partitioned: false`. To turn it on "
                "again, every producer must key events by their id and use the same partitioner "
                "(for librdkafka beside Java or kafka-python, partitioner=murmur2_random)"
            )


def _part(batch: Batch, number: int) -> Batch:
    def is_own(source: str) -> bool:
        return sharding.number_of(source) == number

    return Batch(
        pieces=[piece for piece in batch.pieces if is_own(piece.source)],
        positions={source: at for source, at in batch.positions.items() if is_own(source)},
        watermark=batch.watermark,
        gaps=[gap for gap in batch.gaps if is_own(gap.source)],
    )


def _sample(part: Batch) -> list[int]:
    hashes = np.concatenate([np.empty(0, np.int64), *(piece.low.view(np.int64) for piece in part.pieces)])
    least = np.partition(hashes, _SAMPLED)[:_SAMPLED] if len(hashes) > _SAMPLED else hashes
    return sorted(set(least.tolist()))
