"""The main thread's work: the leader reads and counts every partition, and a standby keeps its index warm."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Protocol

from monitor.config import Config
from monitor.core.errors import Unavailable
from monitor.core.events import Batch, Position
from monitor.daemon.health import Health
from monitor.daemon.jobs import Jobs
from monitor.daemon.leadership import HEARTBEAT, Leadership
from monitor.store import intake, progress, sharding
from monitor.store.database import Database
from monitor.store.leases import Lease, LeaseLost

log = logging.getLogger(__name__)

WAIT = 0.5  # seconds that a step may idle, which is how long a signal may go unheeded


class Batches(Protocol):
    def next(self, timeout: float) -> Batch | None: ...
    def committed(self, batch: Batch) -> None: ...
    def close(self) -> None: ...


OpenFeed = Callable[[Config, Mapping[str, Position]], Batches]


class Reading:
    def __init__(
        self, config: Config, database: Database, leadership: Leadership, health: Health, open_feed: OpenFeed
    ) -> None:
        self._config, self._database, self._leadership = config, database, leadership
        self._health, self._open_feed = health, open_feed
        self._index = intake.open_index(config, intake.cache_folder(config, database))
        self._open: tuple[Lease, intake.Intake, Batches] | None = None
        self._follow_at = 0.0

    def schedule(self, jobs: Jobs) -> None:
        """Alone, it needs no job of its own."""

    def step(self) -> Batch | None:
        """Counts the next batch, if any. After a failure, the next step starts from what is stored."""
        lease = self._leadership.lease
        if self._open and self._open[0] is not lease:
            self.close()
        if not lease:
            self._stand_by()
            return None
        try:
            return self._count_next(lease)
        except LeaseLost as error:
            self._leadership.lose(error)
            return None
        except Unavailable:
            self.close()
            raise

    def close(self) -> None:
        if self._open:
            self._open[2].close()
        self._open = None

    def _count_next(self, lease: Lease) -> Batch | None:
        if not self._open:
            self._unite_shards(lease)
            counter = intake.Intake(self._database, lease, self._config, self._index)
            self._open = lease, counter, self._open_feed(self._config, counter.positions)
        _, counter, feed = self._open
        if batch := next_batch(feed, self._health):
            counter.count(batch, int(time.time()))
            feed.committed(batch)
        return batch

    def _unite_shards(self, lease: Lease) -> None:
        with self._database.read() as db:
            if not progress.numbered(db):
                return
        with self._database.write(lease) as db:
            sharding.unite(db, int(time.time()))
        log.info("The work is no longer partitioned", extra={"action": "united"})

    def _stand_by(self) -> None:
        self._health.succeeded("read")
        if time.monotonic() >= self._follow_at:
            with self._database.read() as db:
                intake.follow(db, self._index)
            self._follow_at = time.monotonic() + HEARTBEAT
        time.sleep(WAIT / 2)


def next_batch(feed: Batches, health: Health) -> Batch | None:
    try:
        batch = feed.next(WAIT)
    except Unavailable as error:
        health.failed("read", error)
        return None
    if batch:
        health.succeeded("read")
    return batch
