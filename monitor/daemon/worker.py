"""One worker: it reads on the calling thread, and leaves the rest to scheduled jobs."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from monitor.config import Config
from monitor.daemon.evaluating import Evaluating
from monitor.daemon.health import Health
from monitor.daemon.http import HttpServer
from monitor.daemon.jobs import Jobs
from monitor.daemon.leadership import HEARTBEAT, Leadership
from monitor.daemon.notifying import Notifying
from monitor.daemon.reading import OpenFeed, Reading
from monitor.errors import Unavailable, UsageError
from monitor.events import Batch
from monitor.ingest.feed import Feed
from monitor.store import progress
from monitor.store.database import Database
from monitor.times import MINUTE

if TYPE_CHECKING:
    from fastapi import FastAPI

log = logging.getLogger(__name__)

_NEED_A_RESTART = ("database", "cache_dir", "partitioned", "http")
_LONGEST_BACK_OFF = 5.0


class Worker:
    def __init__(
        self,
        config: Config,
        *,
        open_feed: OpenFeed = Feed,
        on_batch: Callable[[Batch], None] = lambda _: None,
    ) -> None:
        self.config = config
        self.database = Database(config.database)
        self.health = Health()
        self.http: HttpServer | None = None
        self._leadership = Leadership(self.database)
        self._open_feed, self._on_batch = open_feed, on_batch
        self._started = time.time()
        self._prepared = self._stopping = self._caught_up = False
        self._load: Callable[[], Config] | None = None

    def stop(self) -> None:
        """Safe in a signal handler. The batch under way is finished."""
        self._stopping = True

    def reload(self, load: Callable[[], Config]) -> None:
        """Safe in a signal handler."""
        self._load = load

    def run(self, *, until_caught_up: bool = False) -> None:
        with ExitStack() as cleanup:
            cleanup.callback(self.database.close)
            cleanup.callback(self._leadership.resign)
            if not until_caught_up:
                self.http = cleanup.enter_context(closing(HttpServer(self.config.http, self._app)))
            while not (self._stopping or self._caught_up):
                self._serve(until_caught_up)

    def _app(self) -> "FastAPI":
        from monitor.web.app import create_app
        from monitor.web.site import Site

        return create_app(Site(lambda: self.config, self.database, lambda: self.health.troubles))

    def _serve(self, until_caught_up: bool) -> None:
        """Until it is time to stop, or the configuration changes."""
        config, parts = self.config, (self.database, self._leadership)
        evaluating, notifying = Evaluating(config, *parts), Notifying(config, *parts, self.health)
        reading = Reading(config, *parts, self.health, self._open_feed)

        def interrupted() -> bool:
            return self._stopping or self._caught_up or self.config is not config

        with closing(Jobs(self.health)) as heart:
            heart.every(HEARTBEAT, "lead", self._keep_up)
            with closing(Jobs(self.health)) as jobs, closing(reading):
                jobs.every(1, "evaluate", lambda: evaluating.run(interrupted, lambda: notifying.wake(jobs)))
                jobs.every(5 * MINUTE, "tidy", evaluating.tidy)
                notifying.schedule(jobs)
                while not interrupted():
                    batch = self._read(reading)
                    self._caught_up = until_caught_up and self._has_caught_up(batch)
                    if batch and not self._caught_up and evaluating.is_due(batch.complete_to):
                        jobs.wake("evaluate")
                    heart.mind_the_clock()
                    jobs.mind_the_clock()
                    self._reload_if_asked()
            if self._caught_up:
                evaluating.finish(caught_up=True)
                evaluating.tidy()
                notifying.finish()
            else:
                with self.health.watching("evaluate", Unavailable):
                    evaluating.finish(caught_up=False)

    def _read(self, reading: Reading) -> Batch | None:
        """One step of reading, however long the database takes to allow it."""
        back_off = 0.25
        while not self._stopping:
            with self.health.watching("count", Unavailable):
                if not self._prepared:
                    self.database.prepare()
                    self._leadership.keep_up([])
                    self._prepared = True
                if batch := reading.step():
                    self._on_batch(batch)
                return batch
            back_off = min(2 * back_off, _LONGEST_BACK_OFF)
            self._sleep(back_off)
        return None

    def _keep_up(self) -> None:
        if self._prepared:
            self._leadership.keep_up(self.health.troubles)

    def _has_caught_up(self, batch: Batch | None) -> bool:
        if self._leadership.standing_by:
            with self.health.watching("count", Unavailable), self.database.read() as db:
                return (progress.complete_to(db) or 0) >= self._started
        return batch is not None and batch.complete_to is not None

    def _reload_if_asked(self) -> None:
        load, self._load = self._load, None
        if not load:
            return
        try:
            config = load()
        except UsageError as error:
            log.error("Keeping the last good configuration. %s", error, extra={"action": "reload_refused"})
            return
        kept = {key: getattr(self.config, key) for key in _NEED_A_RESTART}
        if changed := [key for key in kept if getattr(config, key) != kept[key]]:
            log.warning(
                "A change to %s needs a restart", ", ".join(changed), extra={"action": "restart_needed"}
            )
        self.config = config.model_copy(update=kept)
        log.info("The configuration has been reloaded", extra={"action": "reloaded"})

    def _sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self._stopping and time.monotonic() < until:
            time.sleep(0.1)
