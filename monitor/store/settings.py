"""The settings with which the counts were last evaluated. A rewind leaves them as they are."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select

from monitor.store import bulk
from monitor.store.schema import settings, settling_models


class SettlingModel(NamedTuple):
    name: str
    settle: int
    default_outcome: str | None


def load(db: Connection) -> dict[str, Any] | None:
    """Returns the stored settings, or None if no daemon or replay has stored any yet."""
    stated: dict[str, Any] | None = db.scalar(select(settings.c.stated))
    return stated


def save(db: Connection, stated: dict[str, Any]) -> None:
    row = bulk.insert(db, settings).values(id=1, stated=stated)
    db.execute(row.on_conflict_do_update(index_elements=["id"], set_={"stated": row.excluded.stated}))


def load_settling(db: Connection) -> set[SettlingModel]:
    return set(map(SettlingModel._make, db.execute(select(settling_models))))


def save_settling(db: Connection, models: set[SettlingModel]) -> None:
    db.execute(delete(settling_models))
    if models:
        db.execute(insert(settling_models), [model._asdict() for model in models])
