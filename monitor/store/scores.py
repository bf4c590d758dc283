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
from monitor.store import bulk, chunks, progress, splitting
from monitor.store.schema import scores

_BINS_AT_ONCE = 400_000
_MODELS_AT_ONCE = 200
_BIN_RANGE = 2**16


def file(db: Connection) -> None:
    """Files the scores that wait in chunks. To rewrite a model's bins for every batch would cost too much."""
    for end in [*chunks.cuts(chunks.UNFILED_SCORES.outline(db), splitting.size(db, _BINS_AT_ONCE)), EVER]:
        _file(db, chunks.UNFILED_SCORES.take(db, end))


def _file(db: Connection, unfiled: Scores) -> None:
    group = unfiled.series // splitting.size(db, _MODELS_AT_ONCE)
    expired_to = progress.expired_to(db)
    for number in np.flatnonzero(np.bincount(group)):
        summed = unfiled[group == number]
        for width in (HOUR, DAY, EVER):
            summed = summed.summed(width)
            added = summed if width == EVER else summed.between(expired_to, EVER)
            series, times = np.flatnonzero(np.bincount(added.series)), added.at[starts(added.at)]
            taken = delete(scores).where(*_keys(db, width, series, times))
            filed = _unpack(db.execute(taken.returning(*_COLUMNS)))
            _write(db, width, Scores.concat([filed, added]).summed(width) if len(filed) else added)


def remove_before(db: Connection, models: Ints, midnight: int) -> None:
    """Removes these models' hours and days. Their totals stay."""
    old = scores.c.width.in_([HOUR, DAY]), scores.c.clock.in_(map(int, Clock)), scores.c.at < midnight
    for first, end in splitting.ranges(db, 0, len(models)):
        db.execute(delete(scores).where(*old, bulk.among(db, scores.c.series, models[first:end])))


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
    parts = [np.frombuffer(decompress(blob[1:]), np.uint8).reshape(blob[0], 4, -1) for *_, blob in filed]
    lengths = [part.shape[2] for part in parts]
    edges = np.cumsum([0, *lengths])
    planes = np.zeros((max(map(len, parts)), 4, edges[-1]), np.uint8)
    for part, (start, end) in zip(parts, pairwise(edges.tolist()), strict=True):
        planes[: len(part), :, start:end] = part
    numbers = np.zeros((4, edges[-1], 8), np.uint8)
    for byte, column in np.argwhere(planes.max(axis=2)):
        numbers[column, :, byte] = planes[byte, column]
    actual, bins, n, excess = numbers.view("<i8")[:, :, 0]
    bins[edges[1:-1]] -= np.add.reduceat(bins, edges[:-1])[:-1]
    np.cumsum(bins, out=bins)
    bins &= _BIN_RANGE - 1
    at, clock, series = np.repeat(np.array([row[:-1] for row in filed]).T, lengths, axis=1)
    return Scores(at, clock, series, actual, bins, n, excess)


def _write(db: Connection, width: int, summed: Scores) -> None:
    """Writes a blob for each period: how many bytes its numbers have, and then those bytes, compressed.

    All the lowest bytes come first, and a bin is stored as the step from the last, which compresses well.
    """
    first = np.flatnonzero(starts(summed.at, summed.clock, summed.series))
    steps = np.diff(summed.bin, prepend=0) & (_BIN_RANGE - 1)
    steps[first] = summed.bin[first]
    numbers = np.array([summed.actual, steps, summed.n, summed.excess], "<i8")
    size = (int(numbers.view("<u8").max(initial=1)).bit_length() + 7) // 8
    planes = numbers.view(np.uint8).reshape(4, -1, 8).transpose(2, 0, 1)[:size]
    compress = zstandard.ZstdCompressor(1).compress
    blobs = [
        bytes([size]) + compress(planes[:, :, a:b].tobytes())
        for a, b in pairwise([*first.tolist(), len(summed)])
    ]
    keys = [column[first].tolist() for column in (summed.series, summed.clock, summed.at)]
    bulk.upsert(db, scores, [[width] * len(first), *keys, blobs])
