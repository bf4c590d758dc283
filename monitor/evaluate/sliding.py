"""Every model's windows, slid over the stored counts, with their snapshots and what the floors read."""

import numpy as np

from monitor.core.columns import Ints, distinct
from monitor.core.counts import Cells, Clock
from monitor.core.settings import Window
from monitor.evaluate import snapshots
from monitor.evaluate.block import Readings
from monitor.evaluate.roster import Roster
from monitor.evaluate.timeline import Timeline
from monitor.evaluate.windows import SlidingWindow, sliding
from monitor.stats.mcc import REASONS, Matrices, summarise, sums
from monitor.store import chunks, counts
from monitor.store.database import Connection
from monitor.store.snapshots import save


class Sliding:
    def __init__(self, step: int, takes_snapshots: bool) -> None:
        self._step, self._takes_snapshots = step, takes_snapshots
        self._windows: dict[Window, SlidingWindow] = {}

    def amend(self, late: Cells, roster: Roster) -> None:
        """Takes in changes by label time, which do not concern the models that settle."""
        self._amend(late[~roster.settles[late.series]])

    def slide(
        self, db: Connection, roster: Roster, judged: Cells, start: int, end: int, until: int
    ) -> Readings:
        """From `start` to `end`, in a run that goes on `until` then. `judged` has just been stored."""
        self._amend(judged[roster.settles[judged.series]])
        past, readings = _StoredPast(db, roster), []
        for window, models in roster.shown.items():
            if window not in self._windows:
                self._windows[window] = sliding(window, self._step, start)
            timeline = self._windows[window].slide(past, roster.members(window), end)
            readings.append(_readings(timeline, roster.floored[window], start, end))
            if self._takes_snapshots:
                times = snapshots.moments(timeline, len(models), self._step, start, end, until)
                for taken in snapshots.take(window.name, timeline, models, times, until, roster):
                    save(db, taken)
        floors = Readings.concat(readings)
        return floors[np.argsort(floors.series, kind="stable")]

    def publish(self, db: Connection, roster: Roster) -> None:
        held = {window.name: own.content.of(roster.shown[window]) for window, own in self._windows.items()}
        chunks.show_windows(db, held)

    def _amend(self, cells: Cells) -> None:
        for window in self._windows.values() if len(cells) else ():
            window.amend(cells)


class _StoredPast:
    """A model's pairs by label time or, under `settle`, as they came of age. Windows share what is read."""

    def __init__(self, db: Connection, roster: Roster) -> None:
        self._db, self._roster = db, roster
        self._steps: dict[tuple[Clock, int, int], Cells] = {}

    def steps(self, series: Ints, start: int, end: int) -> Cells:
        return Cells.concat(self._read(clock, start, end).of(own) for clock, own in self._by_clock(series))

    def hours(self, series: Ints, start: int, end: int) -> Cells:
        return Cells.concat(
            counts.hours(self._db, clock, own, start, end) for clock, own in self._by_clock(series)
        )

    def _read(self, clock: Clock, start: int, end: int) -> Cells:
        if (clock, start, end) not in self._steps:
            self._steps[clock, start, end] = chunks.STEPS[clock].read(self._db, start, end).summed()
        return self._steps[clock, start, end]

    def _by_clock(self, series: Ints) -> list[tuple[Clock, Ints]]:
        settles = self._roster.settles[series]
        split = (Clock.LABEL, series[~settles]), (Clock.JUDGED, series[settles])
        return [(clock, own) for clock, own in split if len(own)]


def _readings(timeline: Timeline, series: Ints, start: int, end: int) -> Readings:
    if not len(series):
        return Readings.empty()
    changed, when = timeline.changes(start)
    wanted = np.isin(changed, series)
    series, at = np.append(changed[wanted], series), np.append(when[wanted], np.full(len(series), end))
    rows, _ = distinct(series, at)
    series, at = series[rows], at[rows]
    pieces = timeline.matrices(series, at)
    return Readings.concat(_read(series[piece], at[piece], matrices) for piece, matrices in pieces)


def _read(series: Ints, at: Ints, matrices: Matrices) -> Readings:
    found = summarise(matrices, interval=False)
    wrong = sums(matrices.matrix, matrices.n * (matrices.actual != matrices.predicted), matrices.count)
    stuck = found.undefined == REASONS.index("one_predicted_class")
    return Readings(series, at, found.n, found.mcc, wrong * stuck)
