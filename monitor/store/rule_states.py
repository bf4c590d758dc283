"""What the rules have learnt, by name and series, as bytes that only their owners read."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, delete, select

from monitor.store import bulk
from monitor.store.schema import rule_states


def load(db: Connection, name: str, series: Iterable[int] | None = None) -> dict[int, bytes]:
    query = select(rule_states.c.series, rule_states.c.state).where(rule_states.c.name == name)
    if series is not None:
        query = query.where(bulk.among(db, rule_states.c.series, series))
    return {row.series: row.state for row in db.execute(query)}


def save(db: Connection, name: str, states: Mapping[int, bytes]) -> None:
    """Stores these states. One that is empty is forgotten."""
    kept = {series: state for series, state in states.items() if state}
    bulk.upsert(db, rule_states, [[name] * len(kept), list(kept), list(kept.values())])
    if forgotten := states.keys() - kept.keys():
        own = rule_states.c.name == name, bulk.among(db, rule_states.c.series, forgotten)
        db.execute(delete(rule_states).where(*own))
