"""Who may write. Taking a lease raises its epoch, which shuts out whoever held it before."""

import os
import socket
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select, text, update

from monitor.errors import MonitorError
from monitor.store import bulk
from monitor.store.schema import leases

# Its holder evaluates and sends, and unless the work is partitioned, reads.
LEADER = "leader"
# A holder whose beat stands still for this many seconds is taken for dead.
SILENCE = 10


class LeaseLost(MonitorError):
    """Another worker or a rewind has taken over."""


class Lease(NamedTuple):
    name: str
    epoch: int
    holder: str | None
    beat: int  # rises while the holder lives
    seen_at: int | None = None  # by the holder's clock, so no takeover depends on it
    troubles: list[str] | None = None

    @property
    def is_abandoned(self) -> bool:
        """Whether it was released, or its holder was a process of this machine that is gone."""
        host, _, pid = (self.holder or "").rpartition(":")
        if host != socket.gethostname():
            return not self.holder
        try:
            os.kill(int(pid), 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False

    def is_alive(self, now: float) -> bool:
        """A guess for commands, which cannot wait to see the beat."""
        return not self.is_abandoned and now - (self.seen_at or 0) < 3 * SILENCE


def this_worker() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


_FENCE = (
    select(leases.c.epoch)
    .where(leases.c.name == bindparam("name"))
    .with_for_update(read=True, key_share=True)
)
_RENEW = update(leases).where(leases.c.name == bindparam("own")).values(beat=leases.c.beat + 1)
# A writer that froze inside a transaction holds its lock for ever, so its session is ended.
_END_WRITERS = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
    "WHERE datname = current_database() AND usename = current_user AND application_name = :name"
)


def fence(db: Connection, lease: Lease) -> None:
    """Holds the epoch still until this transaction ends."""
    if db.dialect.name == "postgresql":
        db.execute(text("SELECT set_config('application_name', :name, true)"), {"name": _session_name(lease)})
    if db.scalar(_FENCE, {"name": lease.name}) != lease.epoch:
        raise LeaseLost("Another worker, or a rewind, has taken over the database")


def look(db: Connection, name: str) -> Lease:
    row = db.execute(select(leases).where(leases.c.name == name)).first()
    return Lease._make(row) if row else Lease(name, 0, None, 0)


def take(db: Connection, seen: Lease, holder: str) -> Lease | None:
    """Takes a lease, unless someone else has since it was seen."""
    if db.dialect.name == "postgresql":
        db.execute(_END_WRITERS, {"name": _session_name(seen)})
    db.execute(bulk.insert(db, leases).values(name=seen.name, epoch=0, beat=0).on_conflict_do_nothing())
    taken = update(leases).where(leases.c.name == seen.name, leases.c.epoch == seen.epoch)
    row = db.execute(taken.values(epoch=seen.epoch + 1, holder=holder).returning(leases)).first()
    return Lease._make(row) if row else None


def renew(db: Connection, lease: Lease, now: int, troubles: list[str]) -> None:
    db.execute(_RENEW, {"own": lease.name, "seen_at": now, "troubles": troubles})


def release(db: Connection, lease: Lease) -> None:
    db.execute(update(leases).where(leases.c.name == lease.name).values(holder=None))


def _session_name(lease: Lease) -> str:
    return f"mcc-monitor {lease.name} {lease.epoch}"
