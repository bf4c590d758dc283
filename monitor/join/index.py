"""The join's memory: a few sorted runs of rows.

Runs written within a tenth of the horizon make a generation. When a batch touches an id, its rows that still
matter are copied into the newest generation. Dropping the oldest generation thus expires ids whole.
"""

import re
import secrets
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import accumulate, groupby, takewhile
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Column, Ints, ripe_for_merging, spread, starts
from monitor.core.times import MICROSECONDS
from monitor.join.cache import Cache
from monitor.join.rows import Rows

# Smaller runs stay on the heap, and are merged in the database too.
LARGE = 50_000
_NAME = re.compile(r"(\d+)-(\d+)-(\w+)")

_GENERATIONS = 10  # in a horizon
_LONG_RUN = 1_000_000
_AT_ONCE = 8192


class Span(NamedTuple):
    """A run's metadata: the batches that it covers, and when it was written."""

    first: int  # batch
    last: int
    token: str  # tells it apart from a run of the same batches before a rewind or a restore
    generation: int  # the time at which its generation began
    written_at: int
    newest: int  # the time of its newest event, in microseconds

    def through(self, later: "Span") -> "Span":
        return later._replace(first=self.first, newest=max(self.newest, later.newest))


class Run(NamedTuple):
    span: Span
    rows: Rows


class Index:
    def __init__(self, cache: Cache, horizon: int) -> None:
        self.runs: list[Run] = []
        # These runs are from before the work was partitioned. They are older, and are only read.
        self.inherited: list[Run] = []
        self._cache = cache
        self._horizon, self.generation_length = horizon, horizon // _GENERATIONS

    def inherit(self, whole: "Index", after: int) -> None:
        self.inherited = [run for run in whole.runs if run.span.last > after]

    def generation(self, now: int) -> int:
        """Returns the generation of a run that is written now."""
        newest = self.runs[-1].span.generation if self.runs else None
        if newest is not None and now - newest <= self.generation_length:
            return newest
        return max(now, self.inherited[-1].span.generation + 1) if self.inherited else now

    def find(self, high: Column, generation: int) -> tuple[Rows, Rows]:
        """Returns the rows with these sorted hash prefixes: those of older generations, and of this one."""
        wanted = high[starts(high)]
        older: list[Rows] = []
        current: list[Rows] = []
        for began, runs in groupby(reversed(self.inherited + self.runs), lambda run: run.span.generation):
            missing = np.ones(len(wanted), bool)
            for run in runs:
                found, rows = _look_up(run.rows, wanted)
                missing[found] = False
                (current if began == generation else older).append(rows)
            wanted = wanted[missing]
        return Rows.concat(reversed(older)), Rows.concat(reversed(current))

    def add(self, rows: Rows, batch: int, now: int) -> Run:
        """Adds a batch's rows. Returns the run to store, which replaces any within its batches."""
        span = Span(batch, batch, secrets.token_hex(8), self.generation(now), now, int(rows.at.max()))
        self.runs.append(Run(span, rows))
        mergeable = self._mergeable()
        if all(len(run.rows) < LARGE for run in mergeable):
            merged = Rows.concat(run.rows for run in mergeable).sorted() if len(mergeable) > 1 else rows
            self.runs[-len(mergeable) :] = [Run(_whole(mergeable), merged)]
        return self.runs[-1]

    def compact(self) -> None:
        """Merges the newest runs into a mapped file, if they are large. Call it once they are stored."""
        mergeable = self._mergeable()
        if sum(len(run.rows) for run in mergeable) < LARGE:
            return
        span = _whole(mergeable)
        if self._cache.has_mapped(_name(span)):
            return
        rows = self._cache.read(_name(span)) or self._cache.write(
            _name(span), [run.rows for run in mergeable]
        )
        self.runs[-len(mergeable) :] = [Run(span, rows)]
        self._prune(_name(run.span) for run in mergeable)

    def is_stale(self) -> bool:
        """Returns whether a file of the cache has been deleted or damaged. `sync` rebuilds it."""
        return any(self._cache.is_stale(_name(run.span)) for run in self.runs)

    def sync(self, stored: Sequence[Span], fetch: Callable[[Span], Rows]) -> None:
        """Replaces the runs with the stored ones, fetching only those that memory and the cache lack."""
        self._cache.remove_unfinished()
        held = {_name(run.span): run.rows for run in self.runs if not self._cache.is_stale(_name(run.span))}
        self._cache.unmap_all_but(held)
        filed, newest = self._cache.names(), stored[-1].last if stored else 0
        known = {*held, *filed}
        firsts = {name.partition("-")[0] for name in known}
        self.runs = []
        while stored:
            candidates = _longest_first(stored) if str(stored[0].first) in firsts else []
            for count, span in candidates:
                if _name(span) in known and (rows := held.get(_name(span)) or self._cache.read(_name(span))):
                    self.runs.append(Run(span, rows))
                    stored = stored[count:]
                    break
            else:
                self.runs.append(Run(stored[0], fetch(stored[0])))
                stored = stored[1:]
                self.compact()
        # A newer file belongs to another worker, and holds runs that were stored after this listing.
        self._prune(name for name in filed if not (parts := _NAME.fullmatch(name)) or int(parts[2]) <= newest)

    def outlived(self) -> int:
        """Returns a time that a horizon has followed, by the evidence of the runs and not of the clock.

        That is a horizon of event time, or as many generations as fill one.
        """
        spans = [run.span for run in self.inherited + self.runs]
        newest_event = max((span.newest for span in spans), default=0) // MICROSECONDS
        older = sorted({span.generation for span in spans})[:-_GENERATIONS]
        return max([newest_event - self._horizon, *older])

    def expire(self, before: int) -> list[Span]:
        """Drops the generations that were last written before that time, and returns their spans."""
        spans = [run.span for run in self.inherited + self.runs]
        oldest_kept = next((span.generation for span in spans if span.written_at >= before), None)
        gone = [span for span in spans if oldest_kept is None or span.generation < oldest_kept]
        if gone:
            self.inherited = [run for run in self.inherited if run.span.last > gone[-1].last]
            self.runs = [run for run in self.runs if run.span.last > gone[-1].last]
            self._prune(map(_name, gone))
        return gone

    def _prune(self, names: Iterable[str]) -> None:
        """Removes these files, except those in use."""
        used = {_name(run.span) for run in self.runs}
        self._cache.unmap_all_but(used)
        self._cache.remove(set(names) - used)

    def _mergeable(self) -> list[Run]:
        own = [run for run in self.runs if run.span.generation == self.runs[-1].span.generation]
        return own[ripe_for_merging([len(run.rows) for run in own]) :]


def sweep(cache: Cache, stored: Callable[[], Sequence[Span]]) -> None:
    """Removes the files of runs that are no longer stored, such as those of a shard that has moved on."""
    cache.remove_unfinished()
    # The files are listed before the runs, because a file is only made once its runs are stored.
    if names := cache.names():
        tokens = {span.token for span in stored()}
        cache.remove(name for name in names if name.rpartition("-")[2] not in tokens)


def _look_up(rows: Rows, wanted: Column) -> tuple[Column, Rows]:
    """Returns which of the wanted hashes a run has, and their rows."""
    first = places(rows.high, wanted)
    found = np.flatnonzero(rows.high.take(first, mode="clip") == wanted)
    first, wanted = first[found], wanted[found]
    # Most ids have one row in a run. Looking at the next row is cheaper than a second search.
    end = first + 1
    more = np.flatnonzero(rows.high.take(end, mode="clip") == wanted)
    end[more] = np.searchsorted(rows.high, wanted[more], "right")
    return found, rows[spread(first, end - first)[1]]


def _whole(runs: Sequence[Run]) -> Span:
    return reduce(Span.through, (run.span for run in runs))


def _longest_first(stored: Sequence[Span]) -> list[tuple[int, Span]]:
    """Returns the runs that merging the first stored ones could have made, and how many went into each."""
    together = takewhile(lambda span: span.generation == stored[0].generation, stored)
    return list(enumerate(accumulate(together, Span.through), 1))[::-1]


def _name(span: Span) -> str:
    return f"{span.first}-{span.last}-{span.token}"


def places(hashes: Column, wanted: Column) -> Ints:
    """Returns what `np.searchsorted` does, but faster for a run that outgrows the processor's cache."""
    if len(hashes) < _LONG_RUN or len(wanted) < _AT_ONCE // 8:
        return np.searchsorted(hashes, wanted)
    return np.concatenate(
        [_guessed(hashes, wanted[i : i + _AT_ONCE]) for i in range(0, len(wanted), _AT_ONCE)]
    )


def _guessed(hashes: Column, wanted: Column) -> Ints:
    """Searches by interpolation, which works because hashes are uniform.

    A hash gives an estimate of its place, and the hash found there corrects it. A short binary search
    finishes, and the rare misses get a full one.
    """
    density = len(hashes) / 2.0**64
    place: Ints = (wanted * density).astype(np.int64)
    for _ in range(3):
        place += ((wanted - hashes.take(place, mode="clip")).view(np.int64) * density).astype(np.int64)
    place -= 16
    for stride in (16, 8, 4, 2, 1):
        place += stride * (hashes.take(place + stride - 1, mode="clip") < wanted)
    missed = (hashes.take(place - 1, mode="clip") >= wanted) | (hashes.take(place, mode="clip") < wanted)
    place[missed] = np.searchsorted(hashes, wanted[missed])
    return place
