"""What the rules have learnt and what has been sent, as bytes that only their owners read."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, delete, select

from monitor.store import bulk
from monitor.store.schema import announced, memories


def load(db: Connection, name: str, series: Iterable[int] | None = None) -> dict[int, bytes]:
    query = select(memories.c.series, memories.c.state).where(memories.c.name == name)
    if series is not None:
        query = query.where(bulk.among(db, memories.c.series, series))
    return {number: state for number, state in db.execute(query)}  # noqa: C416 (a result is not a mapping)


def save(db: Connection, name: str, states: Mapping[int, bytes]) -> None:
    """An empty state is forgotten."""
    kept = {series: state for series, state in states.items() if state}
    bulk.upsert(db, memories, [[name] * len(kept), list(kept), list(kept.values())])
    if forgotten := states.keys() - kept.keys():
        db.execute(
            delete(memories).where(memories.c.name == name, bulk.among(db, memories.c.series, forgotten))
        )


def load_announced(db: Connection) -> dict[str, bytes]:
    return {row.incident: row.state for row in db.execute(select(announced))}


def save_announced(db: Connection, incident: str, state: bytes | None) -> None:
    if state is None:
        db.execute(delete(announced).where(announced.c.incident == incident))
    else:
        bulk.upsert(db, announced, [[incident], [state]])
