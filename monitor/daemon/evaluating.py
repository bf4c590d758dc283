"""The leader's jobs on the pipeline: applying deltas, evaluating, and retention."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

from monitor.config import Config
from monitor.daemon.leadership import Leadership
from monitor.pipeline import Pipeline
from monitor.store import outbox, progress
from monitor.store.database import Database
from monitor.store.leases import Lease, LeaseLost

# Between steps, applying deltas pauses this many times as long as it took, since many cost as little as one.
_PAUSE_FACTOR = 10


class Evaluating:
    """Each method does nothing unless this worker leads, and only one runs at a time."""

    def __init__(
        self, config: Config, database: Database, pipeline: Pipeline, leadership: Leadership
    ) -> None:
        self._config, self._database = config, database
        self._pipeline, self._leadership = pipeline, leadership
        self._paused_until = 0.0
        self._lock = Lock()

    def run(self, stopped: Callable[[], bool], on_evaluated: Callable[[], None]) -> None:
        """Evaluates the steps that are due. Between steps, it keeps the counts fresh for queries."""
        if lease := self._leadership.lease:
            with self._leading(lease):
                while not stopped() and self._pipeline.is_due(self._watermark()):
                    self._pipeline.step(now=int(time.time()), stopped=stopped)
                    on_evaluated()
                    self._paused_until = time.monotonic() + 1
                started = time.monotonic()
                if started >= self._paused_until:
                    self._pipeline.apply_deltas(int(time.time()))
                    ended = time.monotonic()
                    self._paused_until = ended + _PAUSE_FACTOR * (ended - started)

    def finish(self, *, caught_up: bool) -> None:
        """Runs before the daemon exits, so that what it has read shows in `status`."""
        if lease := self._leadership.lease:
            with self._leading(lease):
                if caught_up:
                    self._pipeline.step(now=int(time.time()), final=True)
                else:
                    self._pipeline.apply_deltas(int(time.time()))
                    self._pipeline.save()

    def apply_retention(self) -> None:
        if lease := self._leadership.lease:
            with self._leading(lease):
                self._pipeline.apply_retention(int(time.time()))
                with self._database.write(lease) as db:
                    outbox.prune(db, self._config.channels, time.time())

    def _watermark(self) -> int | None:
        with self._database.read() as db:
            return progress.watermark(db)

    @contextmanager
    def _leading(self, lease: Lease) -> Iterator[None]:
        with self._lock:
            self._pipeline.lead(lease)
            try:
                yield
            except LeaseLost as error:
                self._leadership.lose(error)
