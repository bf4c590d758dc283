"""Which worker leads. The others stand by, and take over when its heartbeat stops."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from monitor.errors import Unavailable
from monitor.store import leases
from monitor.store.database import Connection, Database
from monitor.store.leases import LEADER, SILENCE, Lease, LeaseLost, this_worker

log = logging.getLogger(__name__)

HEARTBEAT = 2  # seconds


class Leadership:
    def __init__(self, database: Database) -> None:
        self.lease: Lease | None = None
        self.standing_by = False  # another worker has been seen to lead
        self._database = database
        self._beat: tuple[int, int] | None = None
        self._beat_since = 0.0

    def keep_up(self, troubles: list[str]) -> None:
        """Renews the lease, or takes it if it is free."""
        if lease := self.lease:
            with suppress(LeaseLost), self.write() as db:
                leases.renew(db, lease, int(time.time()), troubles)
        if not self.lease:
            self._contend()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that only the leader can commit."""
        if not (lease := self.lease):
            raise Unavailable("This worker does not lead")
        try:
            with self._database.write(lease) as db:
                yield db
        except LeaseLost:
            self.lose(lease)
            raise

    def lose(self, lease: Lease) -> None:
        if self.lease is lease:
            self.lease, self.standing_by, self._beat = None, True, (lease.epoch, -1)
            log.warning("Another worker, or a rewind, has taken over", extra={"action": "lease_lost"})

    def resign(self) -> None:
        if lease := self.lease:
            with suppress(Unavailable, LeaseLost), self.write() as db:
                leases.release(db, lease)
            self.lease = None

    def _contend(self) -> None:
        try:
            with self._database.read() as db:
                seen = leases.look(db, LEADER)
        except Unavailable:
            self._beat_since = time.monotonic()  # the leader cannot beat either
            raise
        # In a container, a restarted worker has the very name of the one that died.
        own_past = self._beat is None and seen.holder == this_worker()
        if (seen.epoch, seen.beat) != self._beat and not own_past:
            self._beat, self._beat_since = (seen.epoch, seen.beat), time.monotonic()
        if seen.is_abandoned or own_past or time.monotonic() - self._beat_since > SILENCE:
            with self._database.write() as db:
                if taken := leases.take(db, seen, this_worker()):
                    leases.renew(db, taken, int(time.time()), [])
            if taken and self.standing_by:
                log.info("This worker now leads", extra={"action": "lease_taken"})
            self.lease, self.standing_by = taken, not taken
        elif not self.standing_by:
            self.standing_by = True
            log.info("The worker %s leads; this one stands by", seen.holder, extra={"action": "standing_by"})
