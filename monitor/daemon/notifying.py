"""The jobs that tell people: one for each channel, and the watch on the monitor itself."""

import time
from contextlib import suppress
from functools import partial

from monitor.alerts import channels
from monitor.alerts.channels.heartbeat import Heartbeat
from monitor.alerts.sender import Sender
from monitor.alerts.watchdog import Watchdog
from monitor.config import Config
from monitor.daemon.health import Health
from monitor.daemon.jobs import Jobs
from monitor.daemon.leadership import Leadership
from monitor.errors import Unavailable
from monitor.store import outbox, progress
from monitor.store.database import Database
from monitor.times import MINUTE

_LAST_TRIES = 10  # seconds


class Notifying:
    """A worker that has never reached the database tells people too, since nobody else may."""

    def __init__(self, config: Config, database: Database, leadership: Leadership, health: Health) -> None:
        self._database, self._leadership, self._health = database, leadership, health
        self._senders = {
            name: Sender(database, name, channel, leadership.write)
            for name, channel in channels.build(config.channels).items()
        }
        self._watchdog = Watchdog(database, config, self._senders, leadership.write)
        self._complete_to: int | None = None
        self._lag = 0
        self._healthy = False
        self._next_beat = 0.0
        self._heartbeat = Heartbeat(config.heartbeat_url) if config.heartbeat_url else None

    def schedule(self, jobs: Jobs) -> None:
        jobs.every(5, "watch", self._watch)
        if self._heartbeat:
            jobs.every(5, "heartbeat", partial(self._beat, self._heartbeat))
        for name, sender in self._senders.items():
            jobs.every(2, f"send to {name}", partial(self._deliver, sender))

    def wake(self, jobs: Jobs) -> None:
        for name in self._senders:
            jobs.wake(f"send to {name}")

    def finish(self) -> None:
        """For a run that ends. What a channel does not take now waits in the outbox for the next."""
        deadline = time.time() + _LAST_TRIES
        while self._leadership.lease and time.time() < deadline:
            for sender in self._senders.values():
                sender.deliver(time.time())
            with self._database.read() as db:
                if not any(outbox.first(db, name) for name in self._senders):
                    return
            time.sleep(0.2)

    def _deliver(self, sender: Sender) -> None:
        if not self._leadership.standing_by:
            sender.deliver(time.time())

    def _beat(self, heartbeat: Heartbeat) -> None:
        if self._healthy and self._leadership.lease and time.monotonic() >= self._next_beat:
            self._next_beat = time.monotonic() + MINUTE
            heartbeat.beat(time.time())

    def _watch(self) -> None:
        if self._leadership.standing_by:
            return
        if self._leadership.lease:
            self._look_at_progress()
        self._healthy = self._watchdog.check(
            time.time(), self._complete_to, self._lag, next(iter(self._health.troubles), None)
        )

    def _look_at_progress(self) -> None:
        with suppress(Unavailable), self._database.read() as db:
            self._lag = progress.lag(db)
            # Counts that nothing evaluates leave the monitor just as blind.
            if not self._health.ails("evaluate"):
                self._complete_to = progress.complete_to(db)
