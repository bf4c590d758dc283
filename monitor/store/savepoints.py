"""Copies of all that the rules know, for a rewind to return to."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import zstandard
from sqlalchemy import Connection, Integer, delete, func, insert, literal_column, select, true

from monitor.core.counts import Cells, Clock
from monitor.core.times import DAY, HOUR, floor
from monitor.store import chunks, counts, progress, schema
from monitor.store.schema import rule_states, savepoints

_NEWEST_KEPT = 10
# In the middle of a backlog, so much waits for the rules that a copy would not be worth its size.
_MOST_WAITING = 1_000_000
_COPIED = (
    (rule_states, list(rule_states.c), true()),
    (schema.chunks, list(schema.chunks.c)[1:], chunks.WAITING_OR_SHOWN),
)


class Savepoint(NamedTuple):
    id: int | None  # None before the rules have seen anything
    evaluated_to: int
    batches: dict[int, int]  # the last of each shard that the rules' counts include

    def batch_of(self, shard: int) -> int:
        """Returns a shard's last batch. Numbers keep rising when `partitioned` changes the shards."""
        return self.batches.get(shard, max(self.batches.values(), default=0))


def save(db: Connection, evaluated_to: int, batches: dict[int, int]) -> None:
    if sum(size for table in chunks.WAITING for *_, size in table.outline(db)) > _MOST_WAITING:
        return
    parts = list(_encoded(db, evaluated_to))
    compressor = zstandard.ZstdCompressor(1).compressobj(size=sum(map(len, parts)))
    state = b"".join([*map(compressor.compress, parts), compressor.flush()])
    same = [each.id for each in newest_first(db) if each.batches == batches and each.id]
    db.execute(delete(savepoints).where(savepoints.c.id.in_(same)))
    db.execute(insert(savepoints), {"evaluated_to": evaluated_to, "batches": batches, "state": state})


def _encoded(db: Connection, evaluated_to: int) -> Iterator[bytes]:
    """Yields the MessagePack of `[tables, judged]` a row at a time, so that only one copy is in memory."""
    yield _array_of(2) + _array_of(len(_COPIED))
    for _, columns, which in _COPIED:
        stored = db.execute(select(*columns).where(which).execution_options(yield_per=1000))
        rows = [msgspec.msgpack.encode(tuple(row)) for row in stored]
        yield _array_of(len(rows))
        yield from rows
    judged = chunks.STEPS[Clock.JUDGED].read(db, hour_under_way(evaluated_to)).summed(HOUR)
    yield msgspec.msgpack.encode(judged.pack())


def _array_of(length: int) -> bytes:
    return b"\xdd" + length.to_bytes(4)


def hour_under_way(evaluated_to: int) -> int:
    """Returns the hour that may still gain pairs, since a run that ends can evaluate its last step again."""
    return floor(evaluated_to - 1, HOUR)


def newest_first(db: Connection) -> list[Savepoint]:
    query = select(savepoints.c.id, savepoints.c.evaluated_to, savepoints.c.batches)
    rows = db.execute(query.order_by(savepoints.c.id.desc()))
    return [Savepoint(id, at, {int(shard): n for shard, n in batches.items()}) for id, at, batches in rows]


def restore(db: Connection, savepoint: Savepoint) -> None:
    """Puts a savepoint back. What the rules have seen from its hour on must have been erased."""
    db.execute(delete(savepoints).where(savepoints.c.id > (savepoint.id or 0)))
    for table, _, which in _COPIED:
        db.execute(delete(table).where(which))
    progress.save_evaluated_to(db, savepoint.evaluated_to)
    if state := db.scalar(select(savepoints.c.state).where(savepoints.c.id == savepoint.id)):
        tables, judged = msgspec.msgpack.decode(zstandard.decompress(state), type=tuple[list[Any], bytes])
        for (table, columns, _), rows in zip(_COPIED, tables, strict=True):
            if rows:
                db.execute(
                    insert(table), [{c.name: v for c, v in zip(columns, row, strict=True)} for row in rows]
                )
        counts.add(db, Clock.JUDGED, Cells.unpack(judged), savepoint.evaluated_to)


def downsample(db: Connection, evaluated_to: int, horizon: int) -> None:
    """Leaves the newest few, one an hour for a day, and one a day for the horizon."""
    at, id = savepoints.c.evaluated_to, savepoints.c.id
    kept = list(db.scalars(select(id).order_by(id.desc()).limit(_NEWEST_KEPT)))
    for width, span in ((HOUR, DAY), (DAY, horizon + DAY)):
        kept += db.scalars(
            select(func.min(id))
            .where(at > evaluated_to - span)
            .group_by(at // literal_column(str(width), Integer))
        )
    db.execute(delete(savepoints).where(id.not_in(kept)))
