"""The settings with which the counts were last evaluated. A rewind leaves them as they are."""

from typing import Any

from sqlalchemy import Connection, select

from monitor.store import bulk
from monitor.store.schema import settings


def load(db: Connection) -> dict[str, Any] | None:
    """Returns the stored settings, or None if no daemon or replay has stored any yet."""
    stated: dict[str, Any] | None = db.scalar(select(settings.c.stated))
    return stated


def save(db: Connection, stated: dict[str, Any]) -> None:
    row = bulk.insert(db, settings).values(id=1, stated=stated)
    db.execute(row.on_conflict_do_update(index_elements=["id"], set_={"stated": row.excluded.stated}))
