"""Moves evaluation forward, a block of steps at a time: counts, then windows, snapshots and rules."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

import numpy as np

from monitor.config import Config
from monitor.core.counts import Cells, Clock, Counts
from monitor.core.profile import Profiles
from monitor.core.times import HOUR, ceil, floor
from monitor.evaluate.alerting import Alerting
from monitor.evaluate.apply_deltas import add_to_counts, enqueue
from monitor.evaluate.settling import Settling
from monitor.evaluate.sliding import Sliding
from monitor.rules.block import Block
from monitor.store import bucket_width, chunks, counts, log, names, progress, savepoints, settings, splitting
from monitor.store.database import Connection, Database
from monitor.store.leases import Lease

C = TypeVar("C", bound=Counts)

_COUNTS_IN_A_BLOCK = 500_000


class Evaluator:
    """Applies deltas and evaluates steps. Its memory runs ahead of the database, so a failure spoils it.

    For a database that will be thrown away, `lasting=False` spares snapshots, savepoints and settings.
    """

    def __init__(
        self, database: Database, lease: Lease | None, config: Config, *, lasting: bool = True
    ) -> None:
        self._database, self._lease, self._config, self._lasting = database, lease, config, lasting
        self._applied: dict[int, int] = {}  # the last batch of each shard
        self._saved_hour = 0
        self._settings_are_stored = not lasting
        with database.read() as db:
            self.evaluated_to = progress.evaluated_to(db)
            self._bucket_width, self._settling = bucket_width.current(db), Settling(db)
            self._profiles = Profiles(config.model, names.load(db))
            self._alerting = Alerting(db, config, self._profiles)
        self._sliding = Sliding(config, self._profiles, takes_snapshots=lasting)

    def apply_deltas(self, now: int) -> int | None:
        """Adds the waiting deltas to the counts. Returns the time to which those are then complete."""
        self._store_settings()
        with self._database.read() as db:
            watermark, portions = progress.watermark(db), log.waiting_deltas(db)
            self._applied = progress.latest_batches(db)
        for portion in portions:
            with self._database.write(self._lease) as db:
                self._apply_portion(db, portion, now)
        return watermark

    def advance(self, to: float, stopped: Callable[[], bool] = lambda: False) -> None:
        """Evaluates the steps that have ended by then."""
        until = floor(to, self._config.step)
        if until > (self.evaluated_to or 0):
            self._run(until, stopped, replay=False)
            if until // HOUR != self._saved_hour:
                self._saved_hour = until // HOUR
                self.save()

    def finish(self, to: float, *, replay: bool = False) -> None:
        """Ends a run by also evaluating the step under way, even if an earlier run did."""
        until = max(ceil(to, self._config.step), self.evaluated_to or 0)
        self._run(until, lambda: False, replay=replay)
        self.save()

    def save(self) -> None:
        """Leaves a point that a rewind can return to."""
        if self._lasting and self._applied and self.evaluated_to:
            with self._database.write(self._lease) as db:
                savepoints.save(db, self.evaluated_to, self._applied)

    def _store_settings(self) -> None:
        """Stores the settings once, so that commands need no configuration file to agree with this run."""
        if not self._settings_are_stored:
            with self._database.write(self._lease) as db:
                settings.save(db, self._config.to_stored())
            self._settings_are_stored = True

    def _apply_portion(self, db: Connection, portion: list[int], now: int) -> None:
        deltas = log.take_deltas(db, portion)
        self._follow_catalog(db)
        labelled = add_to_counts(db, deltas, self.evaluated_to)
        if (fitted := bucket_width.current(db)) != self._bucket_width:
            self._bucket_width = fitted
            self._sliding.reset()
        self._sliding.amend(labelled.between(0, self.evaluated_to or 0))
        enqueue(db, deltas)
        self._settling.enqueue_late(db, self._profiles, deltas)
        self._alerting.report_gaps(db, deltas.gaps, now)

    def _run(self, until: int, stopped: Callable[[], bool], *, replay: bool) -> None:
        for start, end in pairwise(self._block_edges(until)):
            if stopped():
                return
            with self._database.write(self._lease) as db:
                self._follow_catalog(db)
                block = self._block(db, start, end, until)
                self._alerting.evaluate(db, block, notify=end == until and not replay)
                if end == until:
                    self._sliding.publish(db)
                    counts.expire(db, until)
                    if replay:
                        self._alerting.end_replay(db)

    def _block_edges(self, until: int) -> list[int]:
        """Returns the edges of blocks that fit in memory. The first run begins with the oldest counts."""
        with self._database.read() as db:
            waiting = [chunk for table in chunks.WAITING for chunk in table.outline(db)]
            most = splitting.size(db, _COUNTS_IN_A_BLOCK)
        step = self._config.step
        oldest = min((first for first, _, _ in waiting), default=until)
        start = min(self.evaluated_to or floor(oldest, step), until - step)
        cuts = {ceil(cut, step) for cut in chunks.cuts(waiting, most)}
        return [start, *sorted(cut for cut in cuts if start < cut < until), until]

    def _block(self, db: Connection, start: int, end: int, until: int) -> Block:
        """Takes what is due, records that the rules have seen it, and slides the windows."""
        step, profiles = self._config.step, self._profiles

        def due(waiting: C) -> C:
            return waiting.replace(at=np.maximum(waiting.at, start)).summed(step)

        labelled = chunks.WAITING_PAIRS.take(db, end)
        settled = self._settling.due(db, profiles, start, end)
        pairs = due(Cells.concat([labelled[~profiles.settles[labelled.series]], settled]))
        predictions = due(chunks.WAITING_PREDICTIONS.take(db, end))
        delays = due(chunks.WAITING_DELAYS.take(db, end))
        traffic = due(chunks.WAITING_TRAFFIC.take(db, end))
        excess = due(chunks.WAITING_EXCESS.take(db, end))
        counts.add(db, Clock.JUDGED, pairs, start)
        chunks.PREDICTIONS.add(db, predictions)
        chunks.DELAYS.add(db, delays.summed(HOUR))
        chunks.TRAFFIC.add(db, traffic)

        floors = self._sliding.slide(db, pairs, start, end, until, self._alerting.out_of_use(start))
        self.evaluated_to = end
        progress.save_evaluated_to(db, end)
        return Block(floor(start, step), end, step, pairs, predictions, delays, traffic, floors, excess)

    def _follow_catalog(self, db: Connection) -> None:
        if (catalog := names.refresh(db, self._profiles.catalog)) is not self._profiles.catalog:
            self._profiles = Profiles(self._config.model, catalog)
            self._sliding.use(self._profiles)
            self._alerting.use(self._profiles)
