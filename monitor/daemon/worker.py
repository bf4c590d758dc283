"""One worker: it reads on the calling thread, and leaves the rest to scheduled jobs."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, NamedTuple

from monitor.config import Config
from monitor.core.errors import Unavailable, UsageError
from monitor.core.events import Batch
from monitor.core.times import MINUTE
from monitor.daemon.evaluating import Evaluating
from monitor.daemon.health import Health
from monitor.daemon.http import HttpServer
from monitor.daemon.jobs import Jobs
from monitor.daemon.leadership import Leadership
from monitor.daemon.notifying import Notifying
from monitor.daemon.reading import OpenFeed, ShardReader
from monitor.notify import channels
from monitor.pipeline import Pipeline
from monitor.sources.feed import Feed
from monitor.store import intake, progress
from monitor.store.database import Database
from monitor.store.log import waiting_deltas

if TYPE_CHECKING:
    from fastapi import FastAPI

log = logging.getLogger(__name__)

_NEED_A_RESTART = ("database", "cache_dir", "partitioned", "http")
_SHORTEST_BACKOFF, _LONGEST_BACKOFF = 0.5, 5.0  # seconds


class Intervals(NamedTuple):
    """How often a worker does its recurring work, in seconds."""

    heartbeat: float = 2  # must be well under the lease's timeout
    listen_retry: float = 2  # while the HTTP address is taken


class Worker:
    def __init__(
        self,
        config: Config,
        *,
        open_feed: OpenFeed = Feed,
        on_batch: Callable[[Batch], None] = lambda _: None,
        intervals: Intervals | None = None,
    ) -> None:
        self.config = config
        self._intervals = intervals or Intervals()
        # Jobs queue for a locked SQLite file, and the one that pages must not wait long behind the others.
        self.database = Database(config.database, lock_wait=1.5)
        _validate(config)
        self.health = Health()
        self.http: HttpServer | None = None
        self._leadership = Leadership(self.database)
        self._open_feed, self._on_batch = open_feed, on_batch
        self._started = time.time()
        self._prepared = self._stopping = self._caught_up = False
        self._backoff = 0.0
        self._unapplied: set[int] | None = None
        self._load: Callable[[], Config] | None = None

    def stop(self) -> None:
        """Asks it to stop after the batch under way. Safe in a signal handler."""
        self._stopping = True

    def reload(self, load: Callable[[], Config]) -> None:
        """Asks it to change to the configuration that `load` returns. Safe in a signal handler."""
        self._load = load

    def run(self, *, until_caught_up: bool = False) -> None:
        with ExitStack() as cleanup:
            cleanup.callback(self.database.close)
            cleanup.callback(self._leadership.resign)
            if not until_caught_up:
                self.http = HttpServer(self.config.http, self._app, self._intervals.listen_retry)
                cleanup.callback(self.http.close)
            while not (self._stopping or self._caught_up):
                self._serve(until_caught_up)

    def _app(self) -> "FastAPI":
        from monitor.web.app import create_app
        from monitor.web.site import Site

        return create_app(Site(lambda: self.config, self.database, lambda: self.health.errors))

    def _serve(self, until_caught_up: bool) -> None:
        """Runs until it is time to stop, or the configuration changes."""
        config, database, leadership = self.config, self.database, self._leadership
        pipeline = Pipeline(database, config)
        reader = ShardReader(config, database, pipeline, leadership, self.health, self._open_feed)
        evaluating = Evaluating(config, database, pipeline, leadership)
        notifying = Notifying(config, database, leadership, self.health)
        retention_interval = min(5 * MINUTE, max(config.horizon / 10, 1))

        def interrupted() -> bool:
            return self._stopping or self._caught_up or self.config is not config

        # The leases have a scheduler of their own, so that they are renewed until the other work has ended.
        with closing(Jobs(self.health)) as lease_jobs:
            lease_jobs.every(self._intervals.heartbeat, "lead", self._renew_leases)
            lease_jobs.every(self._intervals.heartbeat, "hang up", self._leadership.hang_up_if_unanswered)
            with closing(reader), closing(Jobs(self.health)) as jobs:
                jobs.every(1, "evaluate", lambda: evaluating.run(interrupted, lambda: notifying.wake(jobs)))
                jobs.every(retention_interval, "tidy", evaluating.apply_retention)
                jobs.every(retention_interval, "sweep", self._sweep)
                notifying.schedule(jobs)
                reader.schedule(jobs)
                while not interrupted():
                    with self._backing_off():
                        batch = self._read(reader)
                        self._caught_up = until_caught_up and self._has_caught_up(batch)
                        if batch and not self._caught_up and pipeline.is_due(batch.watermark):
                            jobs.wake("evaluate")
                    lease_jobs.handle_clock_jump()
                    jobs.handle_clock_jump()
                    # A reload would forget the notifications that are not stored yet.
                    if not notifying.has_unrecorded:
                        self._reload_if_asked()
            self._finish(evaluating, notifying)

    def _finish(self, evaluating: Evaluating, notifying: Notifying) -> None:
        # A run that has caught up must end evaluated, so it tries until the database takes that.
        while self._caught_up and not self._stopping:
            with self._backing_off():
                evaluating.finish(caught_up=True)
                evaluating.apply_retention()
                notifying.finish()
                return
        with self.health.watching("evaluate", Unavailable):
            evaluating.finish(caught_up=False)

    @contextmanager
    def _backing_off(self) -> Iterator[None]:
        """Sleeps, twice as long each time, when the work inside finds the database or disk unavailable."""
        with self.health.watching("count", Unavailable):
            yield
        if not self.health.is_failing("count"):
            self._backoff = 0
            return
        self._backoff = min(max(2 * self._backoff, _SHORTEST_BACKOFF), _LONGEST_BACKOFF)
        until = time.monotonic() + self._backoff
        while not self._stopping and time.monotonic() < until:
            time.sleep(0.1)

    def _read(self, reader: ShardReader) -> Batch | None:
        if not self._prepared:
            self.database.prepare()
            self._leadership.renew([])
            self._prepared = True
        if batch := reader.read():
            self._on_batch(batch)
        return batch

    def _renew_leases(self) -> None:
        if self._prepared:
            self._leadership.renew(self.health.errors)

    def _sweep(self) -> None:
        if self._prepared:
            intake.sweep_cache(self.database, intake.cache_folder(self.config, self.database))

    def _has_caught_up(self, batch: Batch | None) -> bool:
        if self._leadership.lease and not self.config.partitioned:
            return batch is not None and batch.watermark is not None
        with self.database.read() as db:
            if (progress.watermark(db) or 0) < self._started:
                return False
            waiting = {number for portion in waiting_deltas(db) for number in portion}
        # The leader applies the deltas as it finishes. Any other worker waits until those that were
        # waiting when the shards caught up have been applied.
        self._unapplied = waiting if self._unapplied is None else self._unapplied & waiting
        return bool(self._leadership.lease) or not self._unapplied

    def _reload_if_asked(self) -> None:
        load, self._load = self._load, None
        if not load:
            return
        kept = {key: getattr(self.config, key) for key in _NEED_A_RESTART}
        try:
            config = load()
            _validate(config.model_copy(update=kept))
        except UsageError as error:
            log.error("Keeping the last good configuration. %s", error, extra={"action": "reload_refused"})
            return
        if changed := [key for key in kept if getattr(config, key) != kept[key]]:
            log.warning(
                "A change to %s needs a restart", ", ".join(changed), extra={"action": "restart_needed"}
            )
        self.config = config.model_copy(update=kept)
        log.info("The configuration has been reloaded", extra={"action": "reloaded"})


def _validate(config: Config) -> None:
    """Raises UsageError for settings that would otherwise stop a running worker."""
    channels.build(config)
    if config.kafka.tls:
        from monitor.sources.kafka.security import tls_context

        tls_context(config.kafka)
    config.check_partitioning()
