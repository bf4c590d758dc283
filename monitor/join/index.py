"""The join's memory: a few sorted runs of rows.

Runs written within a tenth of the horizon make a generation. When a batch touches an id, what still matters
of it is carried into the newest generation. So an id is forgotten whole, by dropping the oldest.
"""

import secrets
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from monitor.columns import Column, ripe_for_merging, spread, starts
from monitor.join.cache import Cache
from monitor.join.rows import Rows

# Smaller runs stay on the heap, and are merged in the database too.
LARGE = 50_000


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
        self._cache = cache
        self._generation_length = horizon // 10

    def generation(self, now: int) -> int:
        """The generation of a run written now."""
        newest = self.runs[-1].span.generation if self.runs else None
        return newest if newest is not None and now - newest <= self._generation_length else now

    def find(self, high: Column, generation: int) -> tuple[Rows, Rows]:
        """The rows of ids whose hashes begin so (ascending): of older generations, and of this one."""
        wanted = high[starts(high)]
        older: list[Rows] = []
        current: list[Rows] = []
        for began, runs in groupby(reversed(self.runs), lambda run: run.span.generation):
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
        ripe = self._ripe()
        if all(len(run.rows) < LARGE for run in ripe):
            merged = Rows.concat(run.rows for run in ripe).sorted() if len(ripe) > 1 else rows
            self.runs[-len(ripe) :] = [Run(_whole(ripe), merged)]
        return self.runs[-1]

    def settle(self) -> None:
        """Once the newest run is stored: merges what is ripe, and moves it off the heap if it is large."""
        ripe = self._ripe()
        if sum(len(run.rows) for run in ripe) >= LARGE and not self._cache.holds(_name(span := _whole(ripe))):
            self.runs[-len(ripe) :] = [Run(span, self._cache.write(_name(span), [run.rows for run in ripe]))]
            if len(ripe) > 1:
                self._cache.remove([_name(run.span) for run in ripe])

    def follow(self, stored: Sequence[Span], fetch: Callable[[Span], Rows]) -> None:
        """Becomes the stored runs, fetching only those that neither memory nor the cache has."""
        held = {_name(run.span): run.rows for run in self.runs}
        ends: dict[str, list[str]] = {}
        for name in {*held, *self._cache.names()}:
            ends.setdefault(name.partition("-")[0], []).append(name)
        self.runs = []
        while stored:
            names = ends.get(str(stored[0].first), [])
            for count, span in _longest_first(stored) if names else ():
                if _name(span) in names and (rows := held.get(_name(span)) or self._cache.read(_name(span))):
                    self.runs.append(Run(span, rows))
                    stored = stored[count:]
                    break
            else:
                self.runs.append(Run(stored[0], fetch(stored[0])))
                stored = stored[1:]
                self.settle()
        self._cache.remove(self._cache.names() - {_name(run.span) for run in self.runs})

    def forget(self, before: int) -> list[Span]:
        """Drops the generations that were last written before then, and returns their runs."""
        young = (run.span.generation for run in self.runs if run.span.written_at >= before)
        oldest_kept = next(young, None)
        gone = [run.span for run in self.runs if oldest_kept is None or run.span.generation < oldest_kept]
        self.runs = self.runs[len(gone) :]
        self._cache.remove(map(_name, gone))
        return gone

    def _ripe(self) -> list[Run]:
        own = [run for run in self.runs if run.span.generation == self.runs[-1].span.generation]
        return own[ripe_for_merging([len(run.rows) for run in own]) :]


def _look_up(rows: Rows, wanted: Column) -> tuple[Column, Rows]:
    """Which of the wanted hashes a run has, and their rows."""
    first = np.searchsorted(rows.high, wanted)
    found = np.flatnonzero(rows.high.take(first, mode="clip") == wanted)
    lengths = np.searchsorted(rows.high, wanted[found], "right") - first[found]
    return found, rows[spread(first[found], lengths)[1]]


def _whole(runs: Sequence[Run]) -> Span:
    return reduce(Span.through, (run.span for run in runs))


def _longest_first(stored: Sequence[Span]) -> list[tuple[int, Span]]:
    """The runs that merging could have made of the first stored ones, and how many went into each."""
    return list(enumerate(accumulate(stored, Span.through), 1))[::-1]


def _name(span: Span) -> str:
    return f"{span.first}-{span.last}-{span.token}"
