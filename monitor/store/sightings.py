"""A sample of ids with their shards. One id in two shards shows that the topics are not co-partitioned."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from monitor.store import bulk
from monitor.store.schema import sightings

_KEPT = 10_000
_row = sightings.c


class Stray(NamedTuple):
    """An id that has turned up in two shards."""

    shard: int
    also_in: int
    first_seen: int


def record(db: Connection, shard: int, hashes: list[int], now: int) -> None:
    """The hashes are distinct."""
    rows: list[Mapping[str, int]] = [{"hash": each, "shard": shard, "at": now} for each in hashes]
    statement = bulk.insert(db, sightings).values(rows)
    db.execute(
        statement.on_conflict_do_update(
            index_elements=["hash"], set_={"also_in": shard}, where=_row.shard != shard
        )
    )


def first_stray(db: Connection) -> Stray | None:
    query = select(_row.shard, _row.also_in, _row.at).where(_row.also_in.is_not(None))
    row = db.execute(query.order_by(_row.at).limit(1)).first()
    return Stray._make(row) if row else None


def downsample(db: Connection, before: int) -> None:
    """Keeps the newest, and for labels that come late the least hashes, which every sample favours."""
    harmless = _row.also_in.is_(None)
    db.execute(delete(sightings).where(harmless, _row.at < before))
    kept = (select(_row.hash).order_by(by).limit(_KEPT).correlate(None) for by in (_row.at.desc(), _row.hash))
    db.execute(delete(sightings).where(harmless, *map(_row.hash.not_in, kept)))


def clear(db: Connection) -> None:
    db.execute(delete(sightings))
