"""The main thread's work: reading and counting the shards that this worker holds.

Without `partitioned` there is one shard, which the leader holds. With it, a consumer group shares them out.
"""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Protocol

from monitor.config import Config
from monitor.core.errors import Unavailable, UsageError
from monitor.core.events import Batch, Position
from monitor.daemon.health import Health
from monitor.daemon.jobs import Jobs
from monitor.daemon.leadership import Leadership
from monitor.pipeline import Pipeline
from monitor.sources.feed import Feed
from monitor.store import leases, progress, sharding
from monitor.store.database import Database
from monitor.store.leases import Lease, LeaseLost
from monitor.store.progress import WHOLE

log = logging.getLogger(__name__)

_LONGEST_WAIT = 0.5  # seconds for a batch, which is also how long a signal may go unheeded
_WARM_UP_INTERVAL = 2  # seconds between a standby's reads of the leader's new runs


class BatchFeed(Protocol):
    def next(self, timeout: float) -> Batch | None: ...
    def committed(self, batch: Batch) -> None: ...
    def close(self) -> None: ...


OpenFeed = Callable[[Config, Mapping[str, Position]], BatchFeed]


class Assignment(Protocol):
    """Decides which shards this worker reads."""

    def schedule(self, jobs: Jobs) -> None: ...

    def held(self) -> dict[int, Lease]:
        """Returns the shards to read now, with their leases."""

    def prepare(self, held: Mapping[int, Lease]) -> bool:
        """Readies the database for these shards. Returns whether they can be read."""

    def open_feed(self, held: Mapping[int, Lease], positions: Mapping[str, Position]) -> BatchFeed: ...

    def close(self) -> None: ...


class ShardReader:
    def __init__(
        self,
        config: Config,
        database: Database,
        pipeline: Pipeline,
        leadership: Leadership,
        health: Health,
        open_feed: OpenFeed,
    ) -> None:
        self._config, self._pipeline = config, pipeline
        self._leadership, self._health = leadership, health
        self._assignment: Assignment
        if config.partitioned:
            self._assignment = _GroupAssignment(config, database, leadership, health)
        else:
            self._assignment = _LeaderAssignment(config, database, leadership, open_feed)
        self._held: dict[int, Lease] = {}
        self._feed: BatchFeed | None = None
        self._warm_up_at = 0.0

    def schedule(self, jobs: Jobs) -> None:
        self._assignment.schedule(jobs)

    def read(self) -> Batch | None:
        """Counts the next batch, if any. After a failure, the next call starts from what is stored."""
        try:
            held = self._assignment.held()
            if held != self._held or not self._feed:
                self._open(held)
            if self._feed:
                return self._count_next(self._feed)
            self._stand_by()
        except LeaseLost as error:
            self._leadership.lose(error)
            self._close_feed()
        except Unavailable:
            self._close_feed()
            raise
        return None

    def close(self) -> None:
        """Stops reading. The scheduled jobs must have ended."""
        self._close_feed()
        self._assignment.close()

    def _open(self, held: dict[int, Lease]) -> None:
        self._close_feed()
        self._held = held if held and self._assignment.prepare(held) else {}
        self._pipeline.assign_shards(self._held)
        if self._held:
            self._feed = self._assignment.open_feed(self._held, self._pipeline.positions())

    def _close_feed(self) -> None:
        feed, self._feed = self._feed, None
        if feed:
            feed.close()

    def _count_next(self, feed: BatchFeed) -> Batch | None:
        try:
            batch = feed.next(_LONGEST_WAIT)
        except Unavailable as error:
            self._health.failed("read", error)
            return None
        if batch:
            # Before the count, so that no figure shows as current while a part is missing.
            if batch.stalls:
                self._health.failed("read", Unavailable(". ".join(batch.stalls)))
            else:
                self._health.succeeded("read")
            self._pipeline.count(batch, int(time.time()))
            # Kafka's copy of the offsets only feeds lag tools. A restart goes by the stored positions.
            feed.committed(batch)
        return batch

    def _stand_by(self) -> None:
        self._health.succeeded("read")
        if not self._config.partitioned and time.monotonic() >= self._warm_up_at:
            self._pipeline.warm_up()
            self._warm_up_at = time.monotonic() + _WARM_UP_INTERVAL
        time.sleep(_LONGEST_WAIT / 2)


class _LeaderAssignment:
    """The leader reads every partition as one shard, and the others stand by."""

    def __init__(
        self, config: Config, database: Database, leadership: Leadership, open_feed: OpenFeed
    ) -> None:
        self._config, self._database = config, database
        self._leadership, self._open_feed = leadership, open_feed

    def schedule(self, jobs: Jobs) -> None:
        """Needs no job beyond the renewal of the leader's lease."""

    def held(self) -> dict[int, Lease]:
        lease = self._leadership.lease
        return {WHOLE: lease} if lease else {}

    def prepare(self, held: Mapping[int, Lease]) -> bool:
        with self._database.read() as db:
            was_partitioned = bool(progress.numbered(db))
        if was_partitioned:
            with self._database.write(held[WHOLE]) as db:
                sharding.unite(db, int(time.time()))
            log.info("The work is no longer partitioned", extra={"action": "united"})
        return True

    def open_feed(self, held: Mapping[int, Lease], positions: Mapping[str, Position]) -> BatchFeed:
        return self._open_feed(self._config, positions)

    def close(self) -> None:
        """Keeps the leader's lease, which the last evaluation still needs."""


class _GroupAssignment:
    """The consumer group says which shards this worker should read, and the leases say which it may."""

    def __init__(self, config: Config, database: Database, leadership: Leadership, health: Health) -> None:
        # Imported here, so that a daemon that reads only files never loads the Kafka client.
        from monitor.sources.kafka.group import Group

        self._config, self._database = config, database
        self._leadership, self._health = leadership, health
        self._group = Group(config)
        self._refusal: UsageError | None = None
        self._shard_count = 0  # until the database has been split
        self._logged_shards: set[int] = set()

    def schedule(self, jobs: Jobs) -> None:
        jobs.every(1, "group", self._attend, at_once=True)

    def held(self) -> dict[int, Lease]:
        if self._refusal:
            raise self._refusal
        self._shard_count = self._shard_count or self._stored_count() or self._split()
        # If there are more partitions than shards, opening the feed finds that and stops the worker.
        given = self._group.shards.intersection(range(self._shard_count))
        self._leadership.want(given)
        found = {shard: self._leadership.held.get(leases.of_shard(shard)) for shard in sorted(given)}
        held = {shard: lease for shard, lease in found.items() if lease}
        if not held:
            self._logged_shards = set()
        return held

    def prepare(self, held: Mapping[int, Lease]) -> bool:
        # Another worker may have united the shards before this one held their leases.
        self._shard_count = self._stored_count()
        return max(held) < self._shard_count

    def open_feed(self, held: Mapping[int, Lease], positions: Mapping[str, Position]) -> BatchFeed:
        from monitor.sources.kafka.group import Share

        feed = Feed(self._config, positions, Share(set(held), self._shard_count, self._group))
        if held.keys() != self._logged_shards:
            self._logged_shards = set(held)
            listed = ", ".join(map(str, held))
            said = "Reading the shards %s, of %d"
            log.info(said, listed, self._shard_count, extra={"action": "shards_taken"})
        return feed

    def close(self) -> None:
        with suppress(Unavailable):
            self._leadership.want(())
        self._group.close()

    def _attend(self) -> None:
        # A worker that is cut off from the database stops attending, so that its shards go to the others.
        if self._health.is_database_unavailable:
            return
        try:
            self._group.attend()
        except UsageError as refusal:
            self._refusal = refusal  # This is a job's thread, and only the main one can stop the worker.

    def _stored_count(self) -> int:
        with self._database.read() as db:
            return len(progress.numbered(db))

    def _split(self) -> int:
        """Splits the work into shards, if this worker can. Returns their number, or 0."""
        count = self._group.count
        # Only the leader may split, so that no worker that reads every partition can still commit.
        if not count or not self._leadership.lease:
            return 0
        with self._leadership.write() as db:
            sharding.split(db, count, int(time.time()))
        log.info("The work is now partitioned, in %d shards", count, extra={"action": "partitioned"})
        return count
