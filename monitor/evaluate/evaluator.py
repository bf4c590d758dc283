"""Moves evaluation forward, a block of steps at a time: counts, then windows, snapshots and rules."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from monitor.catalog import Catalog
from monitor.columns import Ints, distinct
from monitor.config import Config
from monitor.config.values import Window
from monitor.counts import Cells, Clock, Counts
from monitor.evaluate import snapshots
from monitor.evaluate.block import Block, Readings
from monitor.evaluate.fold import fold
from monitor.evaluate.judge import Judge
from monitor.evaluate.past import StoredPast, coming_of_age
from monitor.evaluate.roster import Roster
from monitor.evaluate.timeline import Timeline
from monitor.evaluate.windows import SlidingWindow, sliding
from monitor.stats.mcc import summarise
from monitor.store import counts, ledgers, log, names, progress
from monitor.store import snapshots as stored_snapshots
from monitor.store.database import Connection, Database
from monitor.store.leases import Lease
from monitor.times import HOUR, ceil, floor

C = TypeVar("C", bound=Counts)

_COUNTS_IN_A_BLOCK = 500_000


class Evaluator:
    """What it holds in memory runs ahead of the database, so after any failure a new one must be made."""

    def __init__(
        self, database: Database, lease: Lease | None, config: Config, *, snapshots: bool = True
    ) -> None:
        self._database, self._lease, self._config, self._keeps_snapshots = database, lease, config, snapshots
        self._windows: dict[Window, SlidingWindow] = {}
        self._roster = Roster(config, Catalog())
        with database.read() as db:
            self.evaluated_to = progress.evaluated_to(db)
            self._judge = Judge(db, config, self._roster_for(db).catalog)

    def fold(self, now: int) -> int | None:
        """Adds the waiting deltas to the counts. Returns the time to which those are then complete."""
        with self._database.read() as db:
            complete_to, portions = progress.complete_to(db), log.waiting_deltas(db)
        for portion in portions:
            with self._database.write(self._lease) as db:
                deltas = log.take_deltas(db, portion)
                self._judge.catalog = self._roster_for(db).catalog
                fold(db, deltas, self.evaluated_to)
                late = deltas.by_label_time.between(0, self.evaluated_to or 0)
                late = late[~self._roster.settles[late.series]]
                for window in self._windows.values() if len(late) else ():
                    window.amend(late)
                for gap in deltas.gaps:
                    self._judge.gap(db, gap, now)
        return complete_to

    def advance(self, to: float, stopped: Callable[[], bool] = lambda: False) -> None:
        """Evaluates the steps that have ended by then."""
        until = floor(to, self._config.step)
        if until > (self.evaluated_to or 0):
            self._run(until, self._judge.announce, stopped)

    def finish(self, to: float) -> None:
        """For a run that ends: also evaluates the step under way, even if an earlier run did."""
        self._run(ceil(to, self._config.step), self._judge.announce)

    def finish_replay(self, to: int) -> None:
        self._run(to, self._judge.end_replay)

    def _run(
        self, until: int, conclude: Callable[[Connection], None], stopped: Callable[[], bool] = lambda: False
    ) -> None:
        until = max(until, self.evaluated_to or 0)
        with self._database.read() as db:
            waiting = [chunk for ledger in ledgers.WAITING for chunk in ledger.outline(db)]
        step = self._config.step
        since = self.evaluated_to or floor(min(waiting)[0] if waiting else until, step)
        start = since = min(since, until - step)
        ends = [ceil(end, step) for end in ledgers.cuts(waiting, _COUNTS_IN_A_BLOCK)]
        for end in sorted({end for end in ends if since < end < until} | {until}):
            if stopped():
                return
            with self._database.write(self._lease) as db:
                self._evaluate(db, start, end, since, until)
                if end == until:
                    self._publish(db, until)
                    conclude(db)
            start = end

    def _evaluate(self, db: Connection, start: int, end: int, since: int, until: int) -> None:
        step, roster = self._config.step, self._roster_for(db)
        first_step = floor(start, step)

        def due(waiting: C) -> C:
            return waiting.but(at=np.maximum(waiting.at, first_step)).summed(step)

        labelled = ledgers.WAITING_PAIRS.take(db, end)
        settled = coming_of_age(db, roster, self.evaluated_to or start, end)
        pairs = due(Cells.concat([labelled[~roster.settles[labelled.series]], settled]))
        predictions = due(ledgers.WAITING_PREDICTIONS.take(db, end))
        delays = due(ledgers.WAITING_DELAYS.take(db, end))
        traffic = due(ledgers.WAITING_TRAFFIC.take(db, end))
        counts.add(db, Clock.JUDGED, pairs, start)
        ledgers.PREDICTIONS.add(db, predictions)
        ledgers.DELAYS.add(db, delays.summed(HOUR))
        ledgers.TRAFFIC.add(db, traffic)

        floors = self._slide(db, start, end, since, until)
        self.evaluated_to = end
        progress.save_evaluated_to(db, end)
        self._judge.catalog = roster.catalog
        self._judge.review(db, Block(first_step, end, step, pairs, predictions, delays, traffic, floors))

    def _slide(self, db: Connection, start: int, end: int, since: int, until: int) -> Readings:
        """Moves every window to `end`, stores its snapshots, and returns what the floors need."""
        step, roster, past = self._config.step, self._roster, StoredPast(db, self._roster)
        readings = []
        for window, models in roster.shown.items():
            if window not in self._windows:
                self._windows[window] = sliding(window, step, start)
            timeline = self._windows[window].slide(past, roster.members(window), end)
            readings.append(_readings(timeline, roster.floored[window], start, end))
            if self._keeps_snapshots:
                times = snapshots.moments(start, end, step, max(timeline.cells, len(models)), since, until)
                for taken in snapshots.take(window.name, timeline, models, times, until, roster):
                    stored_snapshots.save(db, taken)
        floors = Readings.concat(readings)
        return floors[np.argsort(floors.series, kind="stable")]

    def _publish(self, db: Connection, at: int) -> None:
        for window, state in self._windows.items():
            ledgers.window(window.name).replace(db, state.content.of(self._roster.shown[window]))
        counts.forget(db, at)

    def _roster_for(self, db: Connection) -> Roster:
        if (catalog := names.refresh(db, self._roster.catalog)) is not self._roster.catalog:
            self._roster = Roster(self._config, catalog)
        return self._roster


def _readings(timeline: Timeline, series: Ints, start: int, end: int) -> Readings:
    if not len(series):
        return Readings.empty()
    changed, when = timeline.changes(start)
    wanted = np.isin(changed, series)
    series, at = np.append(changed[wanted], series), np.append(when[wanted], np.full(len(series), end))
    rows, _ = distinct(series, at)
    series, at = series[rows], at[rows]
    summaries = (
        (piece, summarise(matrices, interval=False)) for piece, matrices in timeline.matrices(series, at)
    )
    return Readings.concat(
        Readings(series[piece], at[piece], found.n, found.mcc) for piece, found in summaries
    )
