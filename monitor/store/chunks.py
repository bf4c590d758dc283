"""Counts that only the monitor reads, kept as chunks of columns: a step of 10,000 series is one row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select

from monitor.core.columns import Ints, ripe_for_merging, spread
from monitor.core.counts import (
    EVER,
    Cells,
    Clock,
    Counts,
    Delays,
    Excess,
    Overdue,
    Predictions,
    Scores,
    Traffic,
)
from monitor.store import bulk
from monitor.store.schema import chunks

C = TypeVar("C", bound=Counts)
S = TypeVar("S", Cells, Predictions, Delays, Scores)

_CHUNK_ROWS = 100_000
_MOST_CACHED_ROWS = 8_000_000
_CHUNKS_A_QUERY = 16
# Sorting a chunk costs about as much as scanning it this many times.
_SCANS_BEFORE_SORTING = 8
_READ = select(chunks.c.counts).where(
    chunks.c.name == bindparam("name"),
    chunks.c.last >= bindparam("start"),
    chunks.c.first < bindparam("end"),
)
_EXTENTS = select(chunks.c.id, chunks.c.first, chunks.c.last, chunks.c.size).where(
    chunks.c.name == bindparam("name")
)
_BLOBS = select(chunks.c.id, chunks.c.counts).where(chunks.c.id.in_(bindparam("ids", expanding=True)))


@dataclass(frozen=True)
class ChunkTable(Generic[C]):
    """Counts of one kind, stored under one name."""

    name: str
    kind: type[C]

    def add(self, db: Connection, counts: C) -> None:
        """Stores counts, merged with the newest small chunks so that chunks stay few."""
        if not len(counts):
            return
        newest = select(chunks.c.id, chunks.c.size).where(self._own, chunks.c.size < _CHUNK_ROWS // 2)
        small = db.execute(newest.order_by(chunks.c.id)).all()
        first_merged = ripe_for_merging([*(chunk.size for chunk in small), len(counts)])
        if merged := [chunk.id for chunk in small[first_merged:]]:
            counts = self.kind.concat([self._remove(db, bulk.among(db, chunks.c.id, merged)), counts])
        self.append(db, counts.summed())

    def append(self, db: Connection, counts: C) -> None:
        """Stores counts as they are, merged with nothing."""
        for chunk in counts.cut(_CHUNK_ROWS):
            span = {"first": int(chunk.at.min()), "last": int(chunk.at.max())}
            db.execute(
                insert(chunks), {"name": self.name, "size": len(chunk), "counts": chunk.pack(), **span}
            )

    def read(self, db: Connection, start: int = 0, end: int = EVER) -> C:
        """Returns the counts of a span. A key may be in several rows."""
        if start >= end:
            return self.kind.empty()
        blobs = db.scalars(_READ, {"name": self.name, "start": start, "end": end})
        return self.kind.concat(self.kind.unpack(blob).between(start, end) for blob in blobs)

    def each(self, db: Connection) -> Iterator[C]:
        """Yields one chunk at a time."""
        for number in db.scalars(select(chunks.c.id).where(self._own)).all():
            yield self.kind.unpack(db.execute(_BLOBS, {"ids": [number]}).one().counts)

    def take(self, db: Connection, end: int = EVER) -> C:
        """Removes the counts from before `end`, and returns them."""
        counts = self._remove(db, chunks.c.first < end)
        self.append(db, counts.between(end, EVER))
        return counts.between(0, end)

    def rewrite(self, db: Connection, change: Callable[[C], C]) -> None:
        for number in db.scalars(select(chunks.c.id).where(self._own)).all():
            self.append(db, change(self._remove(db, chunks.c.id == number)))

    def expire(self, db: Connection, before: int) -> None:
        """Drops the chunks that hold nothing newer."""
        db.execute(delete(chunks).where(self._own, chunks.c.last < before))

    def outline(self, db: Connection) -> list[tuple[int, int, int]]:
        """Returns each chunk's first and last time, and its size."""
        query = select(chunks.c.first, chunks.c.last, chunks.c.size).where(self._own)
        return [(first, last, size) for first, last, size in db.execute(query)]

    @property
    def _own(self) -> ColumnElement[bool]:
        return chunks.c.name == self.name

    def _remove(self, db: Connection, which: ColumnElement[bool]) -> C:
        removed = db.scalars(delete(chunks).where(self._own, which).returning(chunks.c.counts))
        return self.kind.unpack(*removed)


class _Extent(NamedTuple):
    id: int
    first: int
    last: int
    size: int


class _Unpacked(Generic[S]):
    """A chunk in memory. One that is asked for often is sorted by series, and then searched."""

    def __init__(self, counts: S) -> None:
        self.counts: S = counts
        self._scans = 0

    def select(self, start: int, end: int, series: Ints) -> S:
        self._scans += 1
        if self._scans < _SCANS_BEFORE_SORTING:
            in_span = self.counts.between(start, end)
            return in_span[np.isin(in_span.series, series)]
        if self._scans == _SCANS_BEFORE_SORTING:
            self.counts = self.counts[np.argsort(self.counts.series, kind="stable")]
        first = np.searchsorted(self.counts.series, series)
        lengths = np.searchsorted(self.counts.series, series, "right") - first
        _, rows = spread(first, lengths)
        return self.counts[rows].between(start, end)


class ChunkCache:
    """Unpacks each chunk once, however many series are asked for in turn. It does not see later writes."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._extents: dict[str, list[_Extent]] = {}
        self._unpacked: dict[int, _Unpacked[Any]] = {}  # the least recently used first
        self._cached_rows = 0

    def read(self, table: ChunkTable[S], start: int, end: int, series: Sequence[int] | Ints) -> S:
        """Returns these series' counts in a span."""
        if start >= end or not len(series):
            return table.kind.empty()
        wanted = np.unique(series)
        return table.kind.concat(chunk.select(start, end, wanted) for chunk in self._load(table, start, end))

    def rows(self, table: ChunkTable[Any], start: int, end: int) -> int:
        """Returns how many rows reading a span would unpack."""
        return sum(chunk.size for chunk in self._overlapping(table, start, end))

    def _overlapping(self, table: ChunkTable[Any], start: int, end: int) -> list[_Extent]:
        if table.name not in self._extents:
            self._extents[table.name] = [
                *map(_Extent._make, self._db.execute(_EXTENTS, {"name": table.name}))
            ]
        return [chunk for chunk in self._extents[table.name] if chunk.last >= start and chunk.first < end]

    def _load(self, table: ChunkTable[S], start: int, end: int) -> Iterator[_Unpacked[S]]:
        ids = [chunk.id for chunk in self._overlapping(table, start, end)]
        for first in range(0, len(ids), _CHUNKS_A_QUERY):
            some = ids[first : first + _CHUNKS_A_QUERY]
            if missing := [number for number in some if number not in self._unpacked]:
                for number, blob in self._db.execute(_BLOBS, {"ids": missing}):
                    self._unpacked[number] = chunk = _Unpacked(table.kind.unpack(blob))
                    self._cached_rows += len(chunk.counts)
            for number in some:
                # Inserting it again marks it as the most recently used.
                self._unpacked[number] = chunk = self._unpacked.pop(number)
                yield chunk
            while self._cached_rows > _MOST_CACHED_ROWS:
                oldest = next(iter(self._unpacked))
                self._cached_rows -= len(self._unpacked.pop(oldest).counts)


def cuts(outline: list[tuple[int, int, int]], size: int) -> list[int]:
    """Returns times that cut these chunks into parts of about `size` rows, which fit in memory."""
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
WAITING_EXCESS = ChunkTable("waiting excess", Excess)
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
# Kept after their hours are judged, since a rewind may have those judged again.
OVERDUE = ChunkTable("overdue labels", Overdue)
UNFILED_SCORES = ChunkTable("unfiled scores", Scores)

_WINDOWS = chunks.c.name.startswith("window ")
WAITING_OR_SHOWN = chunks.c.name.startswith("waiting ") | _WINDOWS


def window(name: str) -> ChunkTable[Cells]:
    """Returns the table of what a window held at the last evaluation."""
    return ChunkTable(f"window {name}", Cells)


def by_series(db: Connection) -> list[ChunkTable[Any]]:
    """Returns every table whose counts belong to series."""
    windows = db.scalars(select(chunks.c.name).where(_WINDOWS).distinct())
    tables = [
        *WAITING,
        WAITING_SETTLED,
        WAITING_EXCESS,
        *BY_THE_STEP,
        DELAYS,
        TOTALS,
        OVERDUE,
        UNFILED_SCORES,
    ]
    return [
        *(own for own in tables if own.kind is not Traffic),
        *(ChunkTable(name, Cells) for name in windows),
    ]


def save_windows(db: Connection, held: Mapping[str, Cells]) -> None:
    db.execute(delete(chunks).where(_WINDOWS))
    for name, cells in held.items():
        window(name).add(db, cells)
