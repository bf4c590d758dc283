"""The leases that this worker holds, and those that it takes over when their holder's heartbeat stops."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from threading import RLock

from monitor.core.errors import Unavailable
from monitor.store import leases
from monitor.store.database import Connection, Database
from monitor.store.leases import LEADER, SILENCE, Lease, LeaseLost, Process, this_worker

log = logging.getLogger(__name__)

HEARTBEAT = 2  # seconds
_MOST_UNANSWERED = 8  # heartbeats; no wait for a lock lasts that long, but one for a frozen server would


class Holders:
    """Tells from repeated looks which leases are free. No two machines' clocks are compared."""

    def __init__(self) -> None:
        self.seen: dict[str, Lease] = {}
        self._first: Collection[Lease] | None = None  # as this worker found them
        self._still_since: dict[str, float] = {}
        self._neighbours: set[str | None] = set()  # holders once seen to be processes of this machine

    def observe(self, seen: dict[str, Lease]) -> None:
        for name, lease in seen.items():
            if lease != self.seen.get(name):
                self._still_since[name] = time.monotonic()
        self._first = list(seen.values()) if self._first is None else self._first
        self._neighbours &= {lease.holder for lease in seen.values()}
        self._neighbours |= {lease.holder for lease in seen.values() if not _seems_gone(lease)}
        self.seen = seen

    def reset_silence(self) -> None:
        """While the database is away, no holder can beat."""
        self._still_since = dict.fromkeys(self._still_since, time.monotonic())

    def is_free(self, lease: Lease) -> bool:
        if not lease.holder or time.monotonic() - self._still_since[lease.name] > SILENCE:
            return True
        # Containers can share a host name and not their processes. A holder that beat while gone is such.
        return _seems_gone(lease) and (lease.holder in self._neighbours or lease in (self._first or ()))


def _seems_gone(lease: Lease) -> bool:
    """In a container, a restarted worker has the very name of the one that died."""
    return lease.is_abandoned or lease.holder == this_worker()


class Leadership:
    def __init__(self, database: Database) -> None:
        self.heartbeat = HEARTBEAT
        self.held: dict[str, Lease] = {}
        self._database, self._holders = database, Holders()
        self._wanted = {LEADER}
        self._said_to_lead: bool | None = True  # at the start, it goes without saying
        self._lock = RLock()
        self._unanswered = 0

    @property
    def lease(self) -> Lease | None:
        """The leader's, if this worker leads."""
        return self.held.get(LEADER)

    @property
    def standing_by(self) -> bool:
        """Whether another worker leads, and is not known to be dead or frozen."""
        leader = self._holders.seen.get(LEADER)
        if self.lease or not leader:
            return False
        return not leader.is_abandoned and leader.process is not Process.FROZEN

    def renew(self, errors: list[str]) -> None:
        """Renews the leases that it holds, and takes those that it wants if they are free."""
        with self._lock:
            self._observe()
            if held := list(self.held.values()):
                with self._database.write_briefly() as db:
                    leases.renew(db, held, int(time.time()), errors)
            for name in sorted(self._wanted - self.held.keys()):
                self._try_to_take(self._holders.seen.get(name) or Lease(name, 0, None, 0))

    def hang_up_if_unanswered(self) -> None:
        """For another thread, at each heartbeat. It counts calls, so a pause of this process is no cause."""
        self._unanswered += bool(self._holders.seen)
        if self._unanswered > _MOST_UNANSWERED:
            self._unanswered = 0
            self._database.hang_up()

    def want(self, shards: Collection[int]) -> None:
        """Releases the leases of all other shards, which the caller no longer reads."""
        self._keep_only({LEADER, *map(leases.of_shard, shards)})

    def resign(self) -> None:
        with suppress(Unavailable):
            self._keep_only(set())

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that only the leader can commit."""
        if not (lease := self.lease):
            raise Unavailable("This worker does not lead")
        try:
            with self._database.write(lease) as db:
                yield db
        except LeaseLost as error:
            self.lose(error)
            raise

    def lose(self, loss: LeaseLost) -> None:
        with self._lock:
            if loss.lease and self.held.get(name := loss.lease.name) is loss.lease:
                del self.held[name]
                self._said_to_lead = None if name == LEADER else self._said_to_lead
                log.warning("%s (lease: %s)", loss, name, extra={"action": "lease_lost"})

    def _keep_only(self, wanted: set[str]) -> None:
        self._wanted = wanted
        if not self.held.keys() - wanted:
            return
        with self._lock, self._database.write_briefly() as db:
            for name in self.held.keys() - wanted:
                if lease := self.held.pop(name, None):
                    leases.release(db, lease)

    def _observe(self) -> None:
        try:
            with self._database.read() as db:
                seen = leases.look_at_all(db)
        except Unavailable:
            self._holders.reset_silence()
            raise
        self._holders.observe(seen)
        self._unanswered = 0
        for own in list(self.held.values()):
            if own.name not in seen or seen[own.name].epoch != own.epoch:
                self.lose(LeaseLost(own))

    def _try_to_take(self, seen: Lease) -> None:
        if self._holders.is_free(seen):
            with self._database.write_briefly() as db:
                # The wait for SQLite's lock may have been for the holder's own heartbeat.
                if taken := leases.look(db, seen.name) == seen and leases.take(db, seen, this_worker()):
                    leases.renew(db, [taken], int(time.time()), [])
            if taken:
                self.held[taken.name] = taken
        if seen.name == LEADER and bool(self.lease) != self._said_to_lead:
            self._said_to_lead = bool(self.lease)
            if self.lease:
                log.info("This worker now leads", extra={"action": "lease_taken"})
            else:
                leader = seen.holder or "that started with this one"
                said = "The worker %s leads; this one stands by to take its place"
                log.info(said, leader, extra={"action": "standing_by"})
