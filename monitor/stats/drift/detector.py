"""Takes blocks of steps through the rules, many series and many steps at a time."""

from collections.abc import Iterator, Mapping
from copy import deepcopy

import numpy as np
from numpy.typing import ArrayLike

from monitor.core.columns import Ints, starts
from monitor.core.counts import Cells
from monitor.core.errors import UsageError
from monitor.stats.drift import learning
from monitor.stats.drift.evidence import SeriesSettings, Stretch, empty_windows, mcc_of
from monitor.stats.drift.learning import LearningStatus, read_status
from monitor.stats.drift.rules import DropRule, Finding, UndefinedRule
from monitor.stats.drift.state import (
    BLANK,
    MIX,
    MODEL,
    PREDICTIONS,
    STEPS,
    SeriesState,
    assign_slots,
    cells_of,
    slots_in,
)
from monitor.stats.drift.steps import StepQueue, at_step, margins_of

MIN_DROP = 0.05
FALSE_PAGES = 1.0
# Series × steps × classes evaluated at once: enough to hide NumPy's overhead, and few enough for the cache.
_BATCH = 8_192


class Detector:
    """Watches series of confusion counts, in steps of `step` seconds.

    Between blocks a series is nothing but its record, so one that is dumped and loaded goes on unchanged.
    """

    def __init__(self, step: int) -> None:
        self._step = step
        self._records: dict[int, bytes] = {}
        self._changed: set[int] = set()
        self._settings = np.empty((0, 2))

    def configure(
        self, series: ArrayLike, min_drop: ArrayLike = MIN_DROP, false_pages: ArrayLike = FALSE_PAGES
    ) -> None:
        """Sets the least drop worth a finding, and the false ones allowed a year. Neither is dumped."""
        series = np.asarray(series, np.int64)
        self._make_room(series)
        self._settings[series, 0], self._settings[series, 1] = min_drop, false_pages

    def observe(self, pairs: Cells) -> list[Finding]:
        """Evaluates a block of steps. More pairs for a step of an earlier block count as a further step."""
        pairs = pairs[pairs.n > 0]
        pairs = pairs[np.lexsort((pairs.at, pairs.series))]
        findings = []
        for series, state, cells in self._open(pairs):
            findings += self._run(series, state, cells)
            self._save(series, state)
        return sorted(findings, key=lambda finding: (finding.at, finding.series))

    def dump(self) -> dict[int, bytes]:
        """Returns the records of the series that have changed since the last dump."""
        changed, self._changed = self._changed, set()
        return {series: self._records[series] for series in changed}

    def load(self, states: Mapping[int, bytes]) -> None:
        for record in states.values():
            slots_in(record)
        self._records.update(states)

    def status(self, series: int) -> LearningStatus:
        return read_status(self._records.get(series, BLANK))

    def relearn(self, series: int, *, keep_undefined: bool = False) -> None:
        """Starts a series afresh. Its open findings end, and that is not reported.

        With `keep_undefined`, an open `undefined` stays open instead, until the series varies again. Its
        pairs teach nothing, and raise no drop.
        """
        state = SeriesState.unpack([self._records.get(series, BLANK)]) if keep_undefined else None
        if state is not None and state.is_undefined[0]:
            fresh = SeriesState.unpack([BLANK]).widened(len(state.labels))
            fresh.carry_undefined(state)
            self._save(np.array([series]), fresh)
        else:
            self._records[series] = BLANK
            self._changed.add(series)

    def pin(self, series: int, cells: Cells, *, keep_undefined: bool = False) -> None:
        """Makes the sum of these cells a series' baseline for good. Open findings end as in `relearn`."""
        cells = cells.replace(series=np.zeros_like(cells.series))
        ((_, state, slots),) = assign_slots([self._records.get(series, BLANK)], cells)
        margins = margins_of(slots, slots.series, 1, len(state.labels))
        if mcc_of(margins[..., 0]) is None:
            raise UsageError(
                "A baseline needs an MCC: give it pairs with two or more classes on each side, "
                "and a label that both sides use."
            )
        before = deepcopy(state)
        learning.pin(state, margins, cells.at.min(), cells.at.max() + self._step)
        empty_windows(state, state.pinned)
        if keep_undefined and before.is_undefined[0]:
            state.carry_undefined(before)
        self._save(np.array([series]), state)

    def _make_room(self, series: Ints) -> None:
        missing = series.max(initial=0) + 1 - len(self._settings)
        if missing > 0:
            defaults = np.tile([MIN_DROP, FALSE_PAGES], (missing + len(self._settings), 1))
            self._settings = np.concatenate([self._settings, defaults])

    def _open(self, pairs: Cells) -> Iterator[tuple[Ints, SeriesState, Cells]]:
        """Yields batches of series of one width: their numbers, their state, and their cells by slot."""
        if not len(pairs):
            return
        first = starts(pairs.series)
        series, pairs = pairs.series[first], pairs.replace(series=np.cumsum(first) - 1)
        self._make_room(series)
        records = np.array([self._records.get(one, BLANK) for one in series.tolist()], object)
        lengths = np.fromiter(map(len, records), np.int64)
        for length in np.unique(lengths):
            alike, cells = np.flatnonzero(lengths == length), cells_of(lengths == length, pairs)
            size = max(_BATCH // slots_in(records[alike[0]]), 1)
            for start in range(0, len(alike), size):
                batch = alike[start : start + size]
                theirs = cells[slice(*np.searchsorted(cells.series, [start, start + size]))]
                theirs = theirs.replace(series=theirs.series - start)
                for members, state, slots in assign_slots(records[batch].tolist(), theirs):
                    yield series[batch[members]], state, slots

    def _save(self, series: Ints, state: SeriesState) -> None:
        self._records.update(zip(series.tolist(), state.pack(), strict=True))
        self._changed.update(series.tolist())

    def _run(self, series: Ints, state: SeriesState, cells: Cells) -> list[Finding]:
        settings = SeriesSettings(series, *self._settings[series].T)
        queue = StepQueue(cells, self._step)
        state.first_at = np.where(state.progress[STEPS] == 0, queue.next_at, state.first_at)
        findings = []
        while queue.lengths.any():
            # A stretch ends where the baseline is due to be refreshed.
            reach = np.minimum(queue.lengths, np.maximum(state.due[STEPS] - state.progress[STEPS], 1))
            for chosen, depth in _batches(reach, _BATCH // len(state.labels)):
                with state.part(chosen) as part:
                    stretch = Stretch.of(settings[chosen], part, queue.peek(chosen, part, depth))
                    taken, found = _evaluate(stretch)
                queue.advance(chosen, taken)
                findings += found
        return findings


def _batches(reach: Ints, room: int) -> Iterator[tuple[Ints, int]]:
    """Yields series that have about as many steps to go, and how many, so that little is padding."""
    reach = np.minimum(reach, max(room, 1))
    order = np.argsort(-reach, kind="stable")[: np.count_nonzero(reach)]
    while len(order):
        depth = int(reach[order[0]])
        size = max(room // depth, 1)
        yield np.sort(order[:size]), depth
        order = order[size:]


def _evaluate(stretch: Stretch) -> tuple[Ints, list[Finding]]:
    """Takes each series as far as its first change. Returns the steps taken, and what was found."""
    state, steps = stretch.state, stretch.steps
    drop, undefined = DropRule(stretch), UndefinedRule(stretch)
    changes = drop.changes | undefined.changes
    last = (changes | steps.stop).argmax(axis=1)
    was_dropped, was_undefined = state.dropped.copy(), state.is_undefined

    taken = np.arange(changes.shape[1]) <= last[:, None]
    learning.gather(stretch, taken, changes)
    stretch.windows.advance(state, last)
    stretch.runs.advance(state, last)
    findings = undefined.advance(last) + drop.advance(last)
    state.progress = at_step(steps.progress, last)

    if findings:
        is_over = (was_dropped[MODEL] & ~state.dropped[MODEL]) | (was_dropped[MIX] & ~state.is_dropped)
        empty_windows(state, is_over | (was_undefined & ~state.is_undefined))
        # Before a series is armed, the first steps of a collapse would dominate what it knows of its noise.
        learning.forget_noise(state, ~was_undefined & state.undefined[PREDICTIONS] & ~state.armed)
    due = np.flatnonzero((state.progress >= state.due).any(axis=0))
    if len(due):
        with state.part(due) as part:
            suspected, min_drop = drop.is_suspected(last)[due], stretch.settings.min_drop[due]
            learning.refresh(part, suspected, min_drop, steps.seconds)
    return last + 1, findings
