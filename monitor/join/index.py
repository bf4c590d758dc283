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
from monitor.join.cache import Cache
from monitor.join.rows import Rows

# Smaller runs stay on the heap, and are merged in the database too.
LARGE = 50_000
_NAME = re.compile(r"(\d+)-(\d+)-(\w+)")

_LONG_RUN = 1_000_000
_AT_ONCE = 8192


class Span(NamedTuple):
    """What a run is, apart from its rows."""

    first: int  # batch
    last: int
    token: str  # tells it from a run of the same batches before a rewind or a restore
    generation: int  # when that began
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
        # From before the work was partitioned: older than any of its own, and only ever read.
        self.inherited: list[Run] = []
        self._cache = cache
        self._generation_length = horizon // 10

    def inherit(self, whole: "Index", after: int) -> None:
        self.inherited = [run for run in whole.runs if run.span.last > after]

    def generation(self, now: int) -> int:
        """The generation of a run written now."""
        newest = self.runs[-1].span.generation if self.runs else None
        if newest is not None and now - newest <= self._generation_length:
            return newest
        return max(now, self.inherited[-1].span.generation + 1) if self.inherited else now

    def find(self, high: Column, generation: int) -> tuple[Rows, Rows]:
        """The rows of ids whose hashes begin so (ascending): of older generations, and of this one."""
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
        """Once the newest run is stored: merges what is ripe, and moves it off the heap if it is large."""
        mergeable = self._mergeable()
        if sum(len(run.rows) for run in mergeable) < LARGE or self._cache.has_mapped(
            _name(span := _whole(mergeable))
        ):
            return
        rows = self._cache.read(_name(span)) or self._cache.write(
            _name(span), [run.rows for run in mergeable]
        )
        self.runs[-len(mergeable) :] = [Run(span, rows)]
        self._prune(_name(run.span) for run in mergeable)

    def is_stale(self) -> bool:
        """Whether a file of the cache has been deleted or damaged. `sync` rebuilds it."""
        return any(self._cache.is_stale(_name(run.span)) for run in self.runs)

    def sync(self, stored: Sequence[Span], fetch: Callable[[Span], Rows]) -> None:
        """Becomes the stored runs, fetching only those that neither memory nor the cache has."""
        self._cache.remove_unfinished()
        held = {_name(run.span): run.rows for run in self.runs if not self._cache.is_stale(_name(run.span))}
        self._cache.unmap_all_but(held)
        filed, newest = self._cache.names(), stored[-1].last if stored else 0
        known = {*held, *filed}
        firsts = {name.partition("-")[0] for name in known}
        self.runs = []
        while stored:
            for count, span in _longest_first(stored) if str(stored[0].first) in firsts else ():
                if _name(span) in known and (rows := held.get(_name(span)) or self._cache.read(_name(span))):
                    self.runs.append(Run(span, rows))
                    stored = stored[count:]
                    break
            else:
                self.runs.append(Run(stored[0], fetch(stored[0])))
                stored = stored[1:]
                self.compact()
        # A newer file is another worker's, of runs stored since these were listed.
        self._prune(name for name in filed if not (parts := _NAME.fullmatch(name)) or int(parts[2]) <= newest)

    def expire(self, before: int) -> list[Span]:
        """Drops the generations that were last written before then, and returns their runs."""
        spans = [run.span for run in self.inherited + self.runs]
        oldest_kept = next((span.generation for span in spans if span.written_at >= before), None)
        gone = [span for span in spans if oldest_kept is None or span.generation < oldest_kept]
        if gone:
            self.inherited = [run for run in self.inherited if run.span.last > gone[-1].last]
            self.runs = [run for run in self.runs if run.span.last > gone[-1].last]
            self._prune(map(_name, gone))
        return gone

    def _prune(self, names: Iterable[str]) -> None:
        """Removes these files, but for those in use."""
        used = {_name(run.span) for run in self.runs}
        self._cache.unmap_all_but(used)
        self._cache.remove(set(names) - used)

    def _mergeable(self) -> list[Run]:
        own = [run for run in self.runs if run.span.generation == self.runs[-1].span.generation]
        return own[ripe_for_merging([len(run.rows) for run in own]) :]


def sweep(cache: Cache, stored: Callable[[], Sequence[Span]]) -> None:
    """Removes the files of runs that are no longer stored, such as those of a shard that has moved on."""
    cache.remove_unfinished()
    # Listed first: a file is only made once its runs are stored.
    if names := cache.names():
        tokens = {span.token for span in stored()}
        cache.remove(name for name in names if name.rpartition("-")[2] not in tokens)


def _look_up(rows: Rows, wanted: Column) -> tuple[Column, Rows]:
    """Which of the wanted hashes a run has, and their rows."""
    first = places(rows.high, wanted)
    found = np.flatnonzero(rows.high.take(first, mode="clip") == wanted)
    first, wanted = first[found], wanted[found]
    # Most ids have one row in a run, which a glance at the next shows for less than a second search.
    end = first + 1
    more = np.flatnonzero(rows.high.take(end, mode="clip") == wanted)
    end[more] = np.searchsorted(rows.high, wanted[more], "right")
    return found, rows[spread(first, end - first)[1]]


def _whole(runs: Sequence[Run]) -> Span:
    return reduce(Span.through, (run.span for run in runs))


def _longest_first(stored: Sequence[Span]) -> list[tuple[int, Span]]:
    """The runs that merging could have made of the first stored ones, and how many went into each."""
    together = takewhile(lambda span: span.generation == stored[0].generation, stored)
    return list(enumerate(accumulate(together, Span.through), 1))[::-1]


def _name(span: Span) -> str:
    return f"{span.first}-{span.last}-{span.token}"


def places(hashes: Column, wanted: Column) -> Ints:
    """As `np.searchsorted`, which waits for memory at each step once a run outgrows the cache."""
    if len(hashes) < _LONG_RUN or len(wanted) < _AT_ONCE // 8:
        return np.searchsorted(hashes, wanted)
    return np.concatenate(
        [_guessed(hashes, wanted[i : i + _AT_ONCE]) for i in range(0, len(wanted), _AT_ONCE)]
    )


def _guessed(hashes: Column, wanted: Column) -> Ints:
    """Hashes are uniform, so a value says where it lies, and the value found there how far off that was."""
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
