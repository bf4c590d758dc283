"""Score bins, filed by model for each hour, each UTC day and all time, so that a long span is few reads."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import zstandard
from sqlalchemy import Connection, delete, select

from monitor.core.columns import Ints, starts
from monitor.core.counts import EVER, Clock, Scores
from monitor.core.times import DAY, HOUR
from monitor.store import bulk, chunks, splitting
from monitor.store.schema import scores

_BINS_AT_ONCE = 400_000
_MODELS_AT_ONCE = 200


def file(db: Connection) -> None:
    """Files the scores that wait in chunks. To rewrite a model's bins for every batch would cost too much."""
    for end in [*chunks.cuts(chunks.UNFILED_SCORES.outline(db), splitting.size(db, _BINS_AT_ONCE)), EVER]:
        _file(db, chunks.UNFILED_SCORES.take(db, end))


def _file(db: Connection, unfiled: Scores) -> None:
    group = unfiled.series // splitting.size(db, _MODELS_AT_ONCE)
    for number in np.flatnonzero(np.bincount(group)):
        added = unfiled[group == number]
        for width in (HOUR, DAY, EVER):
            added = added.summed(width)
            series, times = np.flatnonzero(np.bincount(added.series)), added.at[starts(added.at)]
            taken = delete(scores).where(*_keys(db, width, series, times))
            filed = _unpack(db.execute(taken.returning(*_COLUMNS)))
            _write(db, width, Scores.concat([filed, added]).summed(width) if len(filed) else added)


def filed_totals(db: Connection, clock: Clock, series: Ints) -> Scores:
    return _read(db, EVER, clock, series, np.zeros(1, np.int64))


def filed_periods(db: Connection, clock: Clock, series: int, edges: Ints) -> Scores:
    """Returns a model's filed scores between these hours, a day wide where no edge cuts the day."""
    hours = np.arange(edges[0], edges[-1], HOUR)
    days = hours // DAY * DAY
    whole = np.searchsorted(edges, days, "right") == np.searchsorted(edges, days + DAY - 1, "right")
    model = np.array([series])
    return Scores.concat(
        [_read(db, DAY, clock, model, np.unique(days[whole])), _read(db, HOUR, clock, model, hours[~whole])]
    )


_COLUMNS = scores.c.at, scores.c.clock, scores.c.series, scores.c.bins


def _keys(db: Connection, width: int, series: Ints, times: Ints) -> list[bulk.Condition]:
    # One model's run of days is the usual question, and is much quicker to prepare without lists.
    if len(series) == 1 and (np.diff(times) == width).all():
        wanted = [scores.c.series == int(series[0]), scores.c.at.between(int(times[0]), int(times[-1]))]
    else:
        wanted = [bulk.among(db, scores.c.series, series), bulk.among(db, scores.c.at, times)]
    return [scores.c.width == width, *wanted]


def _read(db: Connection, width: int, clock: Clock, series: Ints, times: Ints) -> Scores:
    if not len(times):
        return Scores.empty()
    query = select(*_COLUMNS).where(scores.c.clock == int(clock), *_keys(db, width, series, times))
    return _unpack(db.execute(query).all())


def _unpack(rows: Iterable[Sequence[Any]]) -> Scores:
    filed = list(rows)
    if not filed:
        return Scores.empty()
    decompress = zstandard.ZstdDecompressor().decompress
    bins = [np.frombuffer(decompress(blob[1:]), f"<i{blob[0]}").reshape(4, -1) for *_, blob in filed]
    keys = np.repeat(np.array([row[:-1] for row in filed]).T, [part.shape[1] for part in bins], axis=1)
    return Scores(*keys, *np.concatenate(bins, axis=1, dtype=np.int64))


def _write(db: Connection, width: int, summed: Scores) -> None:
    first = np.flatnonzero(starts(summed.at, summed.clock, summed.series))
    # A blob's first byte is the size of its numbers.
    size = 4 if np.abs([summed.n, summed.excess]).max(initial=0) < 2**31 else 8
    bins = np.array([summed.actual, summed.bin, summed.n, summed.excess], f"<i{size}")
    compress = zstandard.ZstdCompressor(1).compress
    blobs = [
        bytes([size]) + compress(bins[:, a:b].tobytes()) for a, b in pairwise([*first.tolist(), len(summed)])
    ]
    keys = [column[first].tolist() for column in (summed.series, summed.clock, summed.at)]
    bulk.upsert(db, scores, [[width] * len(first), *keys, blobs])
