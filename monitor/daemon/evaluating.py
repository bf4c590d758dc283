"""The leader's evaluation, as a job."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock

from monitor.config import Config
from monitor.core.times import floor
from monitor.daemon.leadership import Leadership
from monitor.evaluate.evaluator import Evaluator
from monitor.evaluate.retention import apply_retention
from monitor.store import outbox, progress
from monitor.store.database import Database
from monitor.store.leases import Lease, LeaseLost

# Between steps, folding rests this many times as long as it took: several batches fold as cheaply as one.
_REST = 10


class Evaluating:
    def __init__(self, config: Config, database: Database, leadership: Leadership) -> None:
        self._config, self._database, self._leadership = config, database, leadership
        self._open: tuple[Lease, Evaluator] | None = None
        self._rested_at = 0.0
        self._turn = Lock()

    def is_due(self, watermark: float | None) -> bool:
        """Whether a step has ended that is not evaluated yet."""
        opened = self._open
        evaluated_to = opened[1].evaluated_to if opened else None
        return watermark is not None and floor(watermark, self._config.step) > (evaluated_to or 0)

    def run(self, stopped: Callable[[], bool], evaluated: Callable[[], None]) -> None:
        if lease := self._leadership.lease:
            with self._turn, self._evaluator(lease) as evaluator:
                while not stopped() and self.is_due(self._complete_to()):
                    evaluator.advance(evaluator.apply_deltas(int(time.time())) or 0, stopped=stopped)
                    evaluated()
                    self._rested_at = time.monotonic() + 1
                if (started := time.monotonic()) >= self._rested_at:
                    evaluator.apply_deltas(int(time.time()))
                    self._rested_at = time.monotonic() + _REST * (time.monotonic() - started)

    def finish(self, *, caught_up: bool) -> None:
        """Before the daemon exits, so that what it has read shows in `status`."""
        if lease := self._leadership.lease:
            with self._turn, self._evaluator(lease) as evaluator:
                watermark = evaluator.apply_deltas(int(time.time()))
                if caught_up and watermark is not None:
                    evaluator.finish(watermark)
                else:
                    evaluator.save()

    def apply_retention(self) -> None:
        if self._leadership.lease:
            with suppress(LeaseLost), self._turn, self._leadership.write() as db:
                apply_retention(db, self._config, int(time.time()))
                outbox.prune(db, self._config.channels, time.time())

    def _complete_to(self) -> int | None:
        with self._database.read() as db:
            return progress.watermark(db)

    @contextmanager
    def _evaluator(self, lease: Lease) -> Iterator[Evaluator]:
        with self._database.read() as db:
            stored = progress.evaluated_to(db)  # behind the evaluator's, if a failover has lost commits
        if not self._open or self._open[0] is not lease or self._open[1].evaluated_to != stored:
            self._open = lease, Evaluator(self._database, lease, self._config)
        try:
            yield self._open[1]
        except LeaseLost as error:
            self._leadership.lose(error)
        except BaseException:
            self._open = None
            raise
