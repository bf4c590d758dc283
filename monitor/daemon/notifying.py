"""The jobs that tell people: one for each channel, and the watch on the monitor itself."""

import time
from functools import partial

from monitor.config import Config
from monitor.core.freshness import stops_evaluation
from monitor.core.times import MINUTE
from monitor.daemon.health import Health
from monitor.daemon.jobs import Jobs
from monitor.daemon.lag_probe import LagProbe
from monitor.daemon.leadership import Leadership
from monitor.evaluate.watchdog import Watchdog
from monitor.notify import channels
from monitor.notify.channels.heartbeat import Heartbeat
from monitor.notify.sender import Sender
from monitor.store import outbox
from monitor.store.database import Database
from monitor.store.intake import cache_folder

_LAST_TRIES = 10  # seconds


class Notifying:
    """Only the leader sends. A worker that knows of no live leader still watches, and pages `behind`."""

    def __init__(self, config: Config, database: Database, leadership: Leadership, health: Health) -> None:
        self._database, self._leadership, self._health = database, leadership, health
        self._senders = {
            name: Sender(database, name, channel) for name, channel in channels.build(config).items()
        }
        spool = cache_folder(config, database) / "behind.json"
        self._watchdog = Watchdog(database, config, self._senders, spool, time.time())
        self._limit, self._watched_at = self._watchdog.limit, time.monotonic()
        self._probe = LagProbe(database, config.step, self._limit, time.time())
        self._healthy = False
        self._next_beat = 0.0
        self._heartbeat = Heartbeat(config.heartbeat_url) if config.heartbeat_url else None

    @property
    def has_unrecorded(self) -> bool:
        """Whether people have been told something that only this object knows."""
        return self._watchdog.has_unrecorded or any(
            sender.has_unrecorded for sender in self._senders.values()
        )

    def schedule(self, jobs: Jobs) -> None:
        jobs.every(min(5, self._limit / 5), "watch", partial(self._watch, jobs))
        if self._heartbeat:
            jobs.every(5, "heartbeat", partial(self._beat, self._heartbeat))
        for name, sender in self._senders.items():
            jobs.every(2, f"send to {name}", partial(self._deliver, sender))

    def wake(self, jobs: Jobs) -> None:
        for name in self._senders:
            jobs.wake(f"send to {name}")

    def finish(self) -> None:
        """Ends a run with a few last tries. What a channel does not take waits for the next run."""
        deadline = time.time() + _LAST_TRIES
        while self._leadership.lease and time.time() < deadline:
            for sender in self._senders.values():
                sender.deliver(time.time())
            with self._database.read() as db:
                health = outbox.health(db, self._senders)
                if not any(health[name]["waiting"] for name in self._senders):
                    return
            time.sleep(0.2)

    def _deliver(self, sender: Sender) -> None:
        sender.deliver(time.time(), from_outbox=self._leadership.lease is not None)
        if sender.carried():
            self._watchdog.save_spool(time.time())

    def _beat(self, heartbeat: Heartbeat) -> None:
        if self._healthy and self._leadership.lease and time.monotonic() >= self._next_beat:
            self._next_beat = time.monotonic() + MINUTE
            heartbeat.beat(time.time())

    def _watch(self, jobs: Jobs) -> None:
        was_healthy, was_paused = self._healthy, time.monotonic() - self._watched_at > self._limit / 2
        if self._leadership.standing_by or was_paused:
            self._watchdog.stand_down(time.time())
        else:
            reading = self._probe.take(time.time())
            cause = next(filter(stops_evaluation, self._health.errors), reading.cause)
            self._healthy = self._watchdog.check(reading._replace(cause=cause))
        self._watched_at = time.monotonic()
        if self.has_unrecorded or self._healthy != was_healthy:
            self.wake(jobs)
