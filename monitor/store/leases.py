"""Who may write. Taking a lease raises its epoch, which shuts out whoever held it before."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select, text, update

from monitor.errors import MonitorError
from monitor.store import bulk
from monitor.store.schema import leases


class LeaseLost(MonitorError):
    """Another worker or a rewind has taken over."""


class Lease(NamedTuple):
    name: str
    epoch: int
    holder: str | None
    beat: int  # rises while the holder lives


_FENCE = (
    select(leases.c.epoch)
    .where(leases.c.name == bindparam("name"))
    .with_for_update(read=True, key_share=True)
)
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
    return Lease(*row) if row else Lease(name, 0, None, 0)


def take(db: Connection, seen: Lease, holder: str) -> Lease | None:
    """Takes a lease, unless someone else has since it was seen."""
    if db.dialect.name == "postgresql":
        db.execute(_END_WRITERS, {"name": _session_name(seen)})
    db.execute(bulk.insert(db, leases).values(name=seen.name, epoch=0, beat=0).on_conflict_do_nothing())
    taken = update(leases).where(leases.c.name == seen.name, leases.c.epoch == seen.epoch)
    row = db.execute(taken.values(epoch=seen.epoch + 1, holder=holder).returning(leases)).first()
    return Lease(*row) if row else None


def renew(db: Connection, lease: Lease) -> None:
    db.execute(update(leases).where(leases.c.name == lease.name).values(beat=leases.c.beat + 1))


def release(db: Connection, lease: Lease) -> None:
    db.execute(update(leases).where(leases.c.name == lease.name).values(holder=None))


def _session_name(lease: Lease) -> str:
    return f"mcc-monitor {lease.name} {lease.epoch}"
