"""The leases that this worker holds, and those that it takes over when their holder's heartbeat stops."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from threading import RLock

from monitor.core.errors import Unavailable
from monitor.store import leases
from monitor.store.database import Connection, Database
from monitor.store.leases import LEADER, LEASE_TIMEOUT, Lease, LeaseLost, Process, this_worker

log = logging.getLogger(__name__)

# No wait for a lock lasts this many heartbeats, but a wait for a frozen server would.
_MOST_UNANSWERED = 8


class FailureDetector:
    """Tells which leases are free by watching their heartbeats. No two machines' clocks are compared."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.seen: dict[str, Lease] = {}
        self._clock = clock
        self._seen_at_start: list[Lease] | None = None
        self._unchanged_since: dict[str, float] = {}
        self._local_holders: set[str | None] = set()  # not known to be gone when first seen

    def observe(self, seen: dict[str, Lease]) -> None:
        for name, lease in seen.items():
            if lease != self.seen.get(name):
                self._unchanged_since[name] = self._clock()
        if self._seen_at_start is None:
            self._seen_at_start = list(seen.values())
        self._local_holders &= {lease.holder for lease in seen.values()}
        self._local_holders |= {lease.holder for lease in seen.values() if not _seems_gone(lease)}
        self.seen = seen

    def restart_timeouts(self) -> None:
        """Gives every holder its full timeout again, since none can renew while the database is down."""
        self._unchanged_since = dict.fromkeys(self._unchanged_since, self._clock())

    def is_free(self, lease: Lease) -> bool:
        if not lease.holder or self._clock() - self._unchanged_since[lease.name] > LEASE_TIMEOUT:
            return True
        if not _seems_gone(lease):
            return False
        # Containers can share a host name without seeing each other's processes. So a missing process
        # counts only if it was seen before, or if its lease has not been renewed since this worker started.
        return lease.holder in self._local_holders or lease in (self._seen_at_start or ())


def _seems_gone(lease: Lease) -> bool:
    # In a container, a restarted worker has the same host name and process id as the one that died.
    return lease.is_abandoned or lease.holder == this_worker()


class Leadership:
    def __init__(self, database: Database, clock: Callable[[], float] = time.monotonic) -> None:
        self.held: dict[str, Lease] = {}
        self._database = database
        self._detector = FailureDetector(clock)
        self._wanted = {LEADER}
        # What the log last said, or None if it must say again. A worker that leads at once logs nothing.
        self._logged_as_leader: bool | None = True
        self._lock = RLock()
        self._unanswered = 0

    @property
    def lease(self) -> Lease | None:
        """The leader's lease, if this worker leads."""
        return self.held.get(LEADER)

    @property
    def standing_by(self) -> bool:
        """Whether another worker leads, and is not known to be dead or frozen."""
        leader = self._detector.seen.get(LEADER)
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
                seen = self._detector.seen.get(name) or Lease(name, 0, None, 0)
                if self._detector.is_free(seen):
                    self._try_to_take(seen)
                if name == LEADER:
                    self._log_role(seen)

    def hang_up_if_unanswered(self) -> None:
        """Breaks the connections once `renew` has had no answer for too long.

        Call it at each heartbeat, from another thread. It counts calls and not seconds, so that a pause of
        this process is not blamed on the database.
        """
        if self._detector.seen:
            self._unanswered += 1
        if self._unanswered > _MOST_UNANSWERED:
            self._unanswered = 0
            self._database.hang_up()

    def want(self, shards: Collection[int]) -> None:
        """Asks for these shards' leases at the next renewal, and releases those of all other shards."""
        self._keep_only({LEADER, *map(leases.of_shard, shards)})

    def resign(self) -> None:
        with suppress(Unavailable):
            self._keep_only(set())

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Opens a transaction that only the leader can commit."""
        lease = self.lease
        if not lease:
            raise Unavailable("This worker does not lead")
        try:
            with self._database.write(lease) as db:
                yield db
        except LeaseLost as error:
            self.lose(error)
            raise

    def lose(self, loss: LeaseLost) -> None:
        """Forgets the lost lease, unless it has been taken again since."""
        with self._lock:
            lease = loss.lease
            if not lease or self.held.get(lease.name) is not lease:
                return
            del self.held[lease.name]
            if lease.name == LEADER:
                self._logged_as_leader = None
            log.warning("%s (lease: %s)", loss, lease.name, extra={"action": "lease_lost"})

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
            self._detector.restart_timeouts()
            raise
        self._detector.observe(seen)
        self._unanswered = 0
        for own in list(self.held.values()):
            if own.name not in seen or seen[own.name].epoch != own.epoch:
                self.lose(LeaseLost(own))

    def _try_to_take(self, seen: Lease) -> None:
        with self._database.write_briefly() as db:
            # The wait for SQLite's lock may have been for the holder's own heartbeat.
            if leases.look(db, seen.name) != seen:
                return
            taken = leases.take(db, seen, this_worker())
            if not taken:
                return
            leases.renew(db, [taken], int(time.time()), [])
        self.held[taken.name] = taken

    def _log_role(self, seen: Lease) -> None:
        leads = self.lease is not None
        if leads == self._logged_as_leader:
            return
        self._logged_as_leader = leads
        if leads:
            log.info("This worker now leads", extra={"action": "lease_taken"})
        else:
            leader = seen.holder or "that started with this one"
            said = "The worker %s leads; this one stands by to take its place"
            log.info(said, leader, extra={"action": "standing_by"})
