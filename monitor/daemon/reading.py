"""The main thread's work: the leader reads and counts every partition, and a standby keeps its index warm."""

import time
from collections.abc import Callable, Mapping
from typing import Protocol

from monitor import intake
from monitor.config import Config
from monitor.daemon.health import Health
from monitor.daemon.leadership import Leadership
from monitor.errors import Unavailable
from monitor.events import Batch, Position
from monitor.store.database import Database
from monitor.store.leases import Lease, LeaseLost

_WAIT = 0.5  # seconds that a step may idle, which is how long a signal may go unheeded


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
        except LeaseLost:
            self._leadership.lose(lease)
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
            counter = intake.Intake(self._database, lease, self._config, self._index)
            self._open = lease, counter, self._open_feed(self._config, counter.positions)
        _, counter, feed = self._open
        try:
            batch = feed.next(_WAIT)
        except Unavailable as error:
            self._health.failed("read", error)
            return None
        if batch:
            self._health.succeeded("read")
            counter.count(batch, int(time.time()))
            feed.committed(batch)
        return batch

    def _stand_by(self) -> None:
        self._health.succeeded("read")
        if self._leadership.standing_by:
            with self._database.read() as db:
                intake.follow(db, self._index)
        time.sleep(_WAIT)
