"""Who may write. Taking a lease raises its epoch, which shuts out whoever held it before."""

import os
import socket
from collections.abc import Collection, Iterable
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, select, text, tuple_, update

from monitor.core.errors import MonitorError
from monitor.core.freshness import SideError
from monitor.store import bulk
from monitor.store.schema import leases

# Its holder evaluates and sends, and unless the work is partitioned, reads.
LEADER = "leader"
# A holder that does not renew its lease for this many seconds is taken for dead.
LEASE_TIMEOUT = 8


class LeaseLost(MonitorError):
    """Another worker or a rewind has taken over."""

    def __init__(
        self, lease: "Lease | None", why: str = "Another worker, or a rewind, has taken over"
    ) -> None:
        super().__init__(why)
        self.lease = lease


class Process(Enum):
    """What this machine knows of a holder."""

    ELSEWHERE = auto()
    RUNNING = auto()
    FROZEN = auto()
    GONE = auto()


class Lease(NamedTuple):
    name: str
    epoch: int
    holder: str | None
    beat: int  # rises at each renewal
    seen_at: int | None = None  # by the holder's clock, so no takeover depends on it
    errors: list[str] | None = None

    @property
    def process(self) -> Process:
        host, _, pid = (self.holder or "").rpartition(":")
        return _process(int(pid)) if host == socket.gethostname() else Process.ELSEWHERE

    @property
    def is_abandoned(self) -> bool:
        """Whether it was released, or its holder was a process of this machine that is gone."""
        return not self.holder or self.process is Process.GONE

    def is_alive(self, now: float) -> bool:
        """Guesses from the time of the last renewal, for commands, which cannot wait for the next."""
        return not self.is_abandoned and now - (self.seen_at or 0) < 3 * LEASE_TIMEOUT


def this_worker() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def of_shard(number: int) -> str:
    return f"shard {number}"


def _process(pid: int) -> Process:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return Process.GONE if isinstance(error, ProcessLookupError) else Process.RUNNING
    # A killed process still takes signals until its parent reaps it.
    with suppress(OSError):
        # The state is the letter after the command's name, which is in brackets.
        _, _, after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")
        state = after_name[:1]
        return {b"Z": Process.GONE, b"T": Process.FROZEN}.get(state, Process.RUNNING)
    return Process.RUNNING


_FENCE = (
    select(leases.c.epoch)
    .where(leases.c.name == bindparam("name"))
    .with_for_update(read=True, key_share=True)
)
_RENEW = (
    update(leases)
    .where(tuple_(leases.c.name, leases.c.epoch).in_(bindparam("held", expanding=True)))
    .values(beat=leases.c.beat + 1)
)
# The name lets a successor find this session. The lock timeout keeps a frozen worker from blocking this one.
# The table's number tells this monitor's sessions from those of a monitor in another schema.
_SESSION_NAME = ":name || ' of ' || 'leases'::regclass::oid"
_NAME_SESSION = text(
    f"SELECT set_config('application_name', {_SESSION_NAME}, true), set_config('lock_timeout', '10s', true)"
)
# A writer that froze inside a transaction holds its lock for ever, so its session is ended.
_END_WRITERS = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
    f"WHERE datname = current_database() AND usename = current_user AND application_name = {_SESSION_NAME}"
)


def fence(db: Connection, lease: Lease) -> None:
    """Raises LeaseLost if the epoch has moved on. Otherwise it cannot move until this transaction ends."""
    if db.dialect.name == "postgresql":
        db.execute(_NAME_SESSION, {"name": _session_name(lease)})
    if db.scalar(_FENCE, {"name": lease.name}) != lease.epoch:
        raise LeaseLost(lease)


def look(db: Connection, name: str) -> Lease:
    row = db.execute(select(leases).where(leases.c.name == name)).first()
    return _lease(row) if row else Lease(name, 0, None, 0)


def look_at_all(db: Connection) -> dict[str, Lease]:
    return {row.name: _lease(row) for row in db.execute(select(leases))}


def take(db: Connection, seen: Lease, holder: str) -> Lease | None:
    """Takes a lease, unless someone else has since it was seen."""
    if db.dialect.name == "postgresql":
        db.execute(_END_WRITERS, {"name": _session_name(seen)})
    db.execute(bulk.insert(db, leases).values(name=seen.name, epoch=0, beat=0).on_conflict_do_nothing())
    taken = update(leases).where(leases.c.name == seen.name, leases.c.epoch == seen.epoch)
    row = db.execute(taken.values(epoch=seen.epoch + 1, holder=holder).returning(leases)).first()
    return _lease(row) if row else None


def renew(db: Connection, held: Collection[Lease], now: int, errors: list[str]) -> None:
    """Renews the leases, except those that have been taken over."""
    keys = [(lease.name, lease.epoch) for lease in held]
    stored = [{"side": each} if isinstance(each, SideError) else each for each in errors]
    db.execute(_RENEW, {"held": keys, "seen_at": now, "errors": stored})


def release(db: Connection, lease: Lease) -> None:
    own = leases.c.name == lease.name, leases.c.epoch == lease.epoch
    db.execute(update(leases).where(*own).values(holder=None))


def _lease(row: Iterable[Any]) -> Lease:
    name, epoch, holder, beat, seen_at, stored = row
    errors = stored and [each if isinstance(each, str) else SideError(each["side"]) for each in stored]
    return Lease(name, epoch, holder, beat, seen_at, errors)


def _session_name(lease: Lease) -> str:
    return f"mcc-monitor {lease.name} {lease.epoch}"
