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
    """Records that this shard has read these ids, whose hashes must be distinct."""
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
    """Keeps the newest sightings, those with the least hashes, and every stray.

    Every sample favours the least hashes, so those are the likeliest to meet a label that comes late.
    """
    harmless = _row.also_in.is_(None)
    db.execute(delete(sightings).where(harmless, _row.at < before))
    newest = select(_row.hash).order_by(_row.at.desc()).limit(_KEPT).correlate(None)
    least = select(_row.hash).order_by(_row.hash).limit(_KEPT).correlate(None)
    db.execute(delete(sightings).where(harmless, _row.hash.not_in(newest), _row.hash.not_in(least)))


def clear(db: Connection) -> None:
    db.execute(delete(sightings))
