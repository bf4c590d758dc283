"""Takes blocks of steps through the rules, many series and many steps at a time."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from monitor.columns import Ints, starts
from monitor.counts import Cells
from monitor.errors import UsageError
from monitor.stats.drift import learning, windows
from monitor.stats.drift.baseline import mcc_of
from monitor.stats.drift.drop import DropRule
from monitor.stats.drift.findings import Finding
from monitor.stats.drift.scans import at_step
from monitor.stats.drift.slots import cells_of, seated
from monitor.stats.drift.state import BLANK, State, slots_in
from monitor.stats.drift.status import Status, read_status
from monitor.stats.drift.steps import LONGEST_STRETCH, Queue, margins_of
from monitor.stats.drift.stretch import Settings, Stretch
from monitor.stats.drift.undefined import PREDICTIONS, UndefinedRule

MIN_DROP = 0.05
FALSE_PAGES = 1.0
# Series × steps × classes judged at once: enough to hide NumPy's overhead, and few enough for the cache.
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
        """Judges a block of steps. More pairs for a step of an earlier block count as a further step."""
        pairs = pairs[pairs.n > 0]
        pairs = pairs[np.lexsort((pairs.at, pairs.series))]
        findings = []
        for series, state, cells in self._open(pairs):
            findings += self._run(series, state, cells)
            self._save(series, state)
        return sorted(findings, key=lambda finding: (finding.at, finding.series))

    def dump(self) -> dict[int, bytes]:
        """The records of the series that have changed since the last dump."""
        changed, self._changed = self._changed, set()
        return {series: self._records[series] for series in changed}

    def load(self, states: Mapping[int, bytes]) -> None:
        for record in states.values():
            slots_in(record)
        self._records.update(states)

    def status(self, series: int) -> Status:
        return read_status(self._records.get(series, BLANK))

    def relearn(self, series: int) -> None:
        """Starts a series afresh. Its open findings end without a word."""
        self._records[series] = BLANK
        self._changed.add(series)

    def pin(self, series: int, cells: Cells) -> None:
        """Makes the sum of these cells a series' baseline for good. Its open findings end without a word."""
        cells = cells.but(series=np.zeros_like(cells.series))
        ((_, state, slots),) = seated([self._records.get(series, BLANK)], cells)
        margins = margins_of(slots, slots.series, 1, len(state.labels))
        if mcc_of(margins[..., 0]) is None:
            raise UsageError("A baseline needs an MCC: give it pairs with two or more classes on each side.")
        learning.pin(state, margins, cells.at.min(), cells.at.max() + self._step)
        windows.empty(state, state.pinned)
        self._save(np.array([series]), state)

    def _make_room(self, series: Ints) -> None:
        missing = series.max(initial=0) + 1 - len(self._settings)
        if missing > 0:
            defaults = np.tile([MIN_DROP, FALSE_PAGES], (missing + len(self._settings), 1))
            self._settings = np.concatenate([self._settings, defaults])

    def _open(self, pairs: Cells) -> Iterator[tuple[Ints, State, Cells]]:
        """Groups of series of one width and about as many steps, with their cells."""
        if not len(pairs):
            return
        first = starts(pairs.series)
        series, pairs = pairs.series[first], pairs.but(series=np.cumsum(first) - 1)
        self._make_room(series)
        records = np.array([self._records.get(one, BLANK) for one in series.tolist()], object)
        steps = np.bincount(pairs.series, starts(pairs.series, pairs.at))
        depths = np.minimum(4 ** np.ceil(np.log2(steps) / 2), LONGEST_STRETCH).astype(np.int64)
        kinds = np.fromiter(map(len, records), np.int64) * 2 * LONGEST_STRETCH + depths
        for kind in np.unique(kinds):
            alike = np.flatnonzero(kinds == kind)
            cells = cells_of(kinds == kind, pairs)
            size = max(_BATCH // (slots_in(records[alike[0]]) * depths[alike[0]]), 1)
            for start in range(0, len(alike), size):
                batch = alike[start : start + size]
                theirs = cells[slice(*np.searchsorted(cells.series, [start, start + size]))]
                theirs = theirs.but(series=theirs.series - start)
                for members, state, slots in seated(records[batch].tolist(), theirs):
                    yield series[batch[members]], state, slots

    def _save(self, series: Ints, state: State) -> None:
        self._records.update(zip(series.tolist(), state.pack(), strict=True))
        self._changed.update(series.tolist())

    def _run(self, series: Ints, state: State, cells: Cells) -> list[Finding]:
        settings = Settings(series, *self._settings[series].T)
        queue = Queue(cells, self._step)
        state.first_at = np.where(state.progress[0] == 0, queue.next_at, state.first_at)
        findings = []
        while len(waiting := np.flatnonzero(queue.lengths)):
            room = max(2 * _BATCH // (len(waiting) * len(state.labels)), 1)
            part = state if len(waiting) == len(series) else state[waiting]
            steps = queue.peek(waiting, part, min(queue.lengths.max(), room, LONGEST_STRETCH))
            taken, found = self._judge(Stretch.of(settings[waiting], part, steps))
            if part is not state:
                state[waiting] = part
            queue.advance(waiting, taken)
            findings += found
        return findings

    def _judge(self, stretch: Stretch) -> tuple[Ints, list[Finding]]:
        """Takes each series as far as its first change. Returns the steps taken, and what was found."""
        state, steps = stretch.state, stretch.steps
        drop, undefined = DropRule(stretch), UndefinedRule(stretch)
        changes = drop.changes | undefined.changes
        last = (changes | steps.stop).argmax(axis=1)
        was_dropped, was_undefined = state.is_dropped, state.is_undefined

        taken = np.arange(changes.shape[1]) <= last[:, None]
        learning.gather(stretch, taken & ~changes & ~state.is_alerting[:, None])
        stretch.windows.keep(state, last)
        stretch.runs.keep(state, last)
        findings = undefined.keep(last) + drop.keep(last)
        state.progress = at_step(steps.progress, last)

        if findings:
            resolved = (was_dropped & ~state.is_dropped) | (was_undefined & ~state.is_undefined)
            windows.empty(state, resolved)
            # The first steps of a collapse would be most of what so young a series knows of its noise.
            learning.forget_noise(state, ~was_undefined & state.undefined[PREDICTIONS] & ~state.armed)
        due = np.flatnonzero((state.progress >= state.due).any(axis=0))
        if len(due):
            part = state if len(due) == len(last) else state[due]
            learning.refresh(part, drop.is_suspected(last)[due], stretch.settings.min_drop[due], self._step)
            if part is not state:
                state[due] = part
        return last + 1, findings
