"""The main thread's work under `partitioned`: reading the shards that the consumer group gives it."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress

from monitor.config import Config
from monitor.core.errors import Unavailable, UsageError
from monitor.core.events import Batch
from monitor.daemon.health import Health
from monitor.daemon.jobs import Jobs
from monitor.daemon.leadership import Leadership
from monitor.daemon.reading import WAIT, next_batch
from monitor.join.index import Index
from monitor.shards import Shards
from monitor.sources.feed import Feed
from monitor.sources.kafka.group import Group, Share
from monitor.store import leases, progress, sharding
from monitor.store.database import Database
from monitor.store.leases import Lease, LeaseLost
from monitor.store.progress import WHOLE

log = logging.getLogger(__name__)


class Sharing:
    def __init__(self, config: Config, database: Database, leadership: Leadership, health: Health) -> None:
        self._config, self._database, self._leadership, self._health = config, database, leadership, health
        self._group = Group(config)
        self._refusal: UsageError | None = None
        self._count = 0  # of all shards, once the database has them
        self._warm: dict[int, Index] = {}
        self._leases: dict[int, Lease] = {}
        self._reading: tuple[Shards, Feed] | None = None

    def schedule(self, jobs: Jobs) -> None:
        jobs.every(1, "group", self._attend, at_once=True)

    def step(self) -> Batch | None:
        """Counts the next batch, if any. After a failure, the next step starts from what is stored."""
        if self._refusal:
            raise self._refusal
        try:
            self._follow_the_group()
            if self._reading:
                return self._count_next(*self._reading)
            self._health.succeeded("read")
            time.sleep(WAIT)
        except LeaseLost as error:
            self._leadership.lose(error)
            self._shut()
        except Unavailable:
            self._shut()
            raise
        return None

    def close(self) -> None:
        """Once its job has ended."""
        self._shut()
        with suppress(Unavailable):
            self._leadership.want(())
        self._group.close()

    def _count_next(self, shards: Shards, feed: Feed) -> Batch | None:
        batch = next_batch(feed, self._health)
        # Also swept away, once every shard has forgotten it.
        if shards.indexes[WHOLE].is_stale():
            self._shut()
            return None
        if batch:
            shards.count(batch, int(time.time()))
            feed.committed(batch)
        return batch

    def _attend(self) -> None:
        """A worker that is cut off from the database stays away, so that its shards go to the others."""
        try:
            if not self._health.misses_the_database:
                self._group.attend()
        except UsageError as refusal:
            self._refusal = refusal

    def _follow_the_group(self) -> None:
        self._count = self._count or self._shard_count()
        # Should there be more partitions than shards, reading any of these finds that, and stops.
        given = self._group.shards.intersection(range(self._count))
        if self._leases.keys() - given:
            self._shut()
        self._leadership.want(given)
        held = {n: lease for n in sorted(given) if (lease := self._leadership.held.get(leases.of_shard(n)))}
        if held != self._leases:
            self._shut()
            self._open(held)

    def _shard_count(self) -> int:
        """Only the leader splits the work, so no worker that reads every partition can still commit."""
        with self._database.read() as db:
            count = len(progress.numbered(db))
        if not count and self._leadership.lease and (count := self._group.count or 0):
            with self._leadership.write() as db:
                sharding.split(db, count, int(time.time()))
            log.info("The work is now partitioned, in %d shards", count, extra={"action": "partitioned"})
        return count

    def _open(self, held: Mapping[int, Lease]) -> None:
        # Only now that it holds the leases is it sure that the shards stay.
        with self._database.read() as db:
            self._count = len(progress.numbered(db))
        if not held or max(held) >= self._count:
            self._warm = {}
            return
        shards = Shards(self._database, held, self._config, self._warm)
        feed = Feed(self._config, shards.positions, Share(set(held), self._count, self._group))
        if shards.indexes.keys() != self._warm.keys():
            listed = ", ".join(map(str, held))
            log.info("Reading the shards %s, of %d", listed, self._count, extra={"action": "shards_taken"})
        self._reading, self._leases, self._warm = (shards, feed), dict(held), shards.indexes

    def _shut(self) -> None:
        if self._reading:
            self._reading[1].close()
        self._reading, self._leases = None, {}
