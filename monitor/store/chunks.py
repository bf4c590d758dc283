"""Counts that only the monitor reads, kept as chunks of columns: a step of 10,000 series is one row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select

from monitor.core.columns import ripe_for_merging
from monitor.core.counts import Cells, Clock, Counts, Delays, Predictions, Scores, Traffic
from monitor.store import bulk
from monitor.store.schema import chunks

C = TypeVar("C", bound=Counts)

EVER = 2**40
_CHUNK_ROWS = 100_000
_READ = select(chunks.c.counts).where(
    chunks.c.name == bindparam("name"),
    chunks.c.last >= bindparam("start"),
    chunks.c.first < bindparam("end"),
)


@dataclass(frozen=True)
class ChunkTable(Generic[C]):
    name: str
    kind: type[C]

    def add(self, db: Connection, counts: C) -> None:
        if not len(counts):
            return
        newest = select(chunks.c.id, chunks.c.size).where(self._own, chunks.c.size < _CHUNK_ROWS // 2)
        small = db.execute(newest.order_by(chunks.c.id)).all()
        merged = [chunk.id for chunk in small[ripe_for_merging([*(c.size for c in small), len(counts)]) :]]
        if merged:
            counts = self.kind.concat([self._remove(db, bulk.among(db, chunks.c.id, merged)), counts])
        self.append(db, counts.summed())

    def append(self, db: Connection, counts: C) -> None:
        """As they are, merged with nothing."""
        for chunk in counts.cut(_CHUNK_ROWS):
            span = {"first": int(chunk.at.min()), "last": int(chunk.at.max())}
            db.execute(
                insert(chunks), {"name": self.name, "size": len(chunk), "counts": chunk.pack(), **span}
            )

    def read(self, db: Connection, start: int = 0, end: int = EVER) -> C:
        """The counts of these times. A key may be in several rows."""
        if start >= end:
            return self.kind.empty()
        blobs = db.scalars(_READ, {"name": self.name, "start": start, "end": end})
        return self.kind.concat(self.kind.unpack(blob).between(start, end) for blob in blobs)

    def take(self, db: Connection, end: int = EVER) -> C:
        """Removes the counts from before `end`, and returns them."""
        counts = self._remove(db, chunks.c.first < end)
        self.append(db, counts.between(end, EVER))
        return counts.between(0, end)

    def rewrite(self, db: Connection, change: Callable[[C], C]) -> None:
        for number in db.scalars(select(chunks.c.id).where(self._own)).all():
            self.append(db, change(self._remove(db, chunks.c.id == number)))

    def forget(self, db: Connection, before: int) -> None:
        """Drops the chunks that hold nothing newer."""
        db.execute(delete(chunks).where(self._own, chunks.c.last < before))

    def outline(self, db: Connection) -> list[tuple[int, int, int]]:
        """Each chunk's first and last time, and its size."""
        query = select(chunks.c.first, chunks.c.last, chunks.c.size).where(self._own)
        return [(first, last, size) for first, last, size in db.execute(query)]

    @property
    def _own(self) -> ColumnElement[bool]:
        return chunks.c.name == self.name

    def _remove(self, db: Connection, which: ColumnElement[bool]) -> C:
        removed = db.scalars(delete(chunks).where(self._own, which).returning(chunks.c.counts))
        return self.kind.unpack(*removed)


def cuts(outline: list[tuple[int, int, int]], size: int) -> list[int]:
    """Times that cut these chunks into parts of about so many rows, which are safe to hold in memory."""
    ordered = sorted(outline)
    parts = np.cumsum([rows for _, _, rows in ordered]) // size
    return [ordered[number + 1][0] for number in np.flatnonzero(np.diff(parts))]


# What the rules have yet to see.
WAITING_PAIRS = ChunkTable("waiting pairs", Cells)
WAITING_PREDICTIONS = ChunkTable("waiting predictions", Predictions)
WAITING_DELAYS = ChunkTable("waiting delays", Delays)
WAITING_TRAFFIC = ChunkTable("waiting traffic", Traffic)
WAITING: list[ChunkTable[Any]] = [WAITING_PAIRS, WAITING_PREDICTIONS, WAITING_DELAYS, WAITING_TRAFFIC]
WAITING_SETTLED = ChunkTable("waiting changes to settled hours", Cells)
# The recent past, a step wide.
STEPS = {Clock.LABEL: ChunkTable("steps by label", Cells), Clock.JUDGED: ChunkTable("steps judged", Cells)}
PREDICTIONS = ChunkTable("predictions", Predictions)
TRAFFIC = ChunkTable("traffic", Traffic)
BY_THE_STEP: list[ChunkTable[Any]] = [*STEPS.values(), PREDICTIONS, TRAFFIC]
# The last week, an hour wide.
DELAYS = ChunkTable("delays", Delays)
SEEN: list[ChunkTable[Any]] = [STEPS[Clock.JUDGED], PREDICTIONS, TRAFFIC, DELAYS]
# Every series over all time, with its unlabelled predictions.
TOTALS = ChunkTable("totals", Cells)
UNFILED_SCORES = ChunkTable("unfiled scores", Scores)

_WINDOWS = chunks.c.name.startswith("window ")
WAITING_OR_SHOWN = chunks.c.name.startswith("waiting ") | _WINDOWS


def window(name: str) -> ChunkTable[Cells]:
    """What a window held at the last evaluation."""
    return ChunkTable(f"window {name}", Cells)


def show_windows(db: Connection, held: Mapping[str, Cells]) -> None:
    db.execute(delete(chunks).where(_WINDOWS))
    for name, cells in held.items():
        window(name).add(db, cells)
