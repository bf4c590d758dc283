"""When each row that states no time was first read, for as long as its file is watched.

Such a row takes its file's time, so in an export that is written again it would seem new once the join has
forgotten its id. Given its first time back, it is known to be too late.
"""

from dataclasses import dataclass, replace

import numpy as np
import xxhash
from sqlalchemy import Connection

from monitor.core.columns import Column, Ints
from monitor.core.counts import EVER, Counts
from monitor.core.events import Events, Variant
from monitor.core.times import MICROSECONDS
from monitor.join.index import Index
from monitor.store.chunks import ChunkTable

_MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class FirstReads(Counts):
    """The two halves of the fingerprints of rows."""

    high: Ints
    low: Ints
    n: Ints


def table(source: str) -> ChunkTable[FirstReads]:
    return ChunkTable(f"undated {source}", FirstReads)


def backdate(db: Connection, piece: Events, index: Index, forgotten: int | None) -> tuple[Events, FirstReads]:
    """Returns the piece with the first times of rows that may be forgotten, and the rows that are new."""
    if piece.default_at is None or not len(rows := np.flatnonzero(piece.at == piece.default_at)):
        return piece, FirstReads.empty()
    prints = _fingerprints(piece)[rows]
    first = _first_times(db, piece.source, prints) if piece.read_before else np.full(len(rows), EVER)
    new = first == EVER
    high, low = (half.astype(np.int64) for half in np.divmod(prints[new], np.uint64(2**32)))
    fresh = FirstReads(piece.at[rows[new]] // MICROSECONDS, high, low, np.ones_like(low))
    old = first <= (-1 if forgotten is None else forgotten // MICROSECONDS)
    if not old.any():
        return piece, fresh
    # A remembered id's outcome keeps its new time, since it may be a return to an earlier label.
    remembered = np.concatenate([found.high for found in index.find(np.sort(piece.high[rows[old]]), 0)])
    predicts = np.array([isinstance(origin, Variant) for origin in piece.origin.values])[piece.origin.codes]
    old &= predicts[rows] | ~np.isin(piece.high[rows], remembered)
    at = piece.at.copy()
    at[rows[old]] = first[old] * MICROSECONDS
    return replace(piece, at=at), fresh


def _fingerprints(piece: Events) -> Column:
    """Returns a hash of each row's id, origin and answer. A score stands for the label that it decides."""
    origin, label = (
        np.array([xxhash.xxh3_64_intdigest(ascii(value).encode()) for value in values], np.uint64)[codes]
        for codes, values in (
            (piece.origin.codes, [tuple(origin) for origin in piece.origin.values]),
            (piece.label.codes, piece.label.values),
        )
    )
    answer = np.where(np.isnan(piece.score), label, piece.score.view(np.uint32))
    prints: Column = (piece.low ^ origin) * _MIX + answer
    return prints


def _first_times(db: Connection, source: str, prints: Column) -> Ints:
    """Returns when each of these was first read, or EVER. It holds one chunk in memory at a time."""
    wanted, place = np.unique(prints, return_inverse=True)
    first = np.full(len(wanted), EVER)
    for known in table(source).each(db):
        own = known.high.astype(np.uint64) << np.uint64(32) | known.low.astype(np.uint64)
        where = np.searchsorted(wanted, own)
        found = wanted.take(where, mode="clip") == own
        np.minimum.at(first, where[found], known.at[found])
    return first[place]
