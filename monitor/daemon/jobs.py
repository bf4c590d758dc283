"""Recurring work, on APScheduler."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from monitor.daemon.health import Health

# Threads start only as needed. There must be one for every channel, since each may hang.
_MOST_THREADS = 200
# A failed job runs again this soon. That is well within a lease's timeout, so a leader outlives an outage.
_RETRY_SECONDS = 3


class Jobs:
    """A job that is late still runs, once. One that fails shows in the daemon's health until it succeeds."""

    def __init__(self, health: Health, wall_clock: Callable[[], float] = time.time) -> None:
        self._health, self._wall_clock = health, wall_clock
        self._last_time = wall_clock()
        self._executor = ThreadPoolExecutor(_MOST_THREADS)
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": self._executor},
            job_defaults={"misfire_grace_time": None, "coalesce": True},
        )
        self._scheduler.start()

    def every(self, seconds: float, name: str, work: Callable[[], object], *, at_once: bool = False) -> None:
        """Schedules the work, in place of any job of that name."""

        def run() -> None:
            with self._health.watching(name):
                work()
            if self._health.is_failing(name):
                self.wake(name, after=_RETRY_SECONDS)

        trigger = IntervalTrigger(seconds=seconds, timezone=UTC)
        self._scheduler.add_job(run, trigger, id=name, name=name, replace_existing=True)
        if at_once:
            self.wake(name)

    def remove(self, name: str) -> None:
        self._scheduler.remove_job(name)
        self._health.succeeded(name)

    def wake(self, name: str, after: float = 0) -> None:
        with suppress(JobLookupError):
            self._scheduler.modify_job(name, next_run_time=datetime.now(UTC) + timedelta(seconds=after))

    def handle_clock_jump(self) -> None:
        """Runs every job now if the wall clock was set back, since the scheduler would idle for as long."""
        now = self._wall_clock()
        if now < self._last_time:
            for job in self._scheduler.get_jobs():
                self.wake(job.id)
        self._last_time = now

    def close(self) -> None:
        """Waits for the jobs under way, and starts no more."""
        if self._scheduler.running:
            self._scheduler.pause()
            # The scheduler's own shutdown would hold a lock that these jobs need to wake others.
            self._executor.shutdown()
            self._scheduler.shutdown(wait=False)
