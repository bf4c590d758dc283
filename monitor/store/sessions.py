"""The dashboard's sessions that were signed out. Each is kept until its cookie would have expired."""

from sqlalchemy import Connection, delete, select

from monitor.store import bulk
from monitor.store.schema import ended_sessions


def end(db: Connection, session: str, until: int, now: float) -> None:
    db.execute(delete(ended_sessions).where(ended_sessions.c.until < int(now)))
    db.execute(bulk.insert(db, ended_sessions).values(id=session, until=until).on_conflict_do_nothing())


def has_ended(db: Connection, session: str) -> bool:
    return db.scalar(select(ended_sessions.c.id).where(ended_sessions.c.id == session)) is not None
