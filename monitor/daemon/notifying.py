"""The jobs that tell people: one for each channel, and the watch on the monitor itself."""

import time
from functools import partial

from monitor.alerts.watchdog import Watchdog
from monitor.config import Config
from monitor.core.times import MINUTE
from monitor.daemon.health import Health
from monitor.daemon.jobs import Jobs
from monitor.daemon.leadership import Leadership
from monitor.daemon.pulse import Pulse
from monitor.notify import channels
from monitor.notify.channels.heartbeat import Heartbeat
from monitor.notify.sender import Sender
from monitor.store import outbox
from monitor.store.database import Database

_LAST_TRIES = 10  # seconds


class Notifying:
    """Only the leader speaks, unless this worker knows of none that could: then nobody else may."""

    def __init__(self, config: Config, database: Database, leadership: Leadership, health: Health) -> None:
        self._database, self._leadership, self._health = database, leadership, health
        # They write under no lease: a page that its sender could not record would never be resolved.
        self._senders = {
            name: Sender(database, name, channel, database.write_briefly)
            for name, channel in channels.build(config.channels).items()
        }
        self._watchdog = Watchdog(database, config, self._senders, database.write_briefly)
        self._pulse = Pulse(config, database)
        self._limit, self._watched_at = config.model("*").behind.after, time.monotonic()
        self._healthy = False
        self._next_beat = 0.0
        self._heartbeat = Heartbeat(config.heartbeat_url) if config.heartbeat_url else None

    @property
    def owes(self) -> bool:
        """Whether people have been told something that only this object knows."""
        return self._watchdog.owes or any(sender.owes for sender in self._senders.values())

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
        sender.deliver(time.time(), from_outbox=self._leadership.lease is not None)

    def _beat(self, heartbeat: Heartbeat) -> None:
        if self._healthy and self._leadership.lease and time.monotonic() >= self._next_beat:
            self._next_beat = time.monotonic() + MINUTE
            heartbeat.beat(time.time())

    def _watch(self, jobs: Jobs) -> None:
        was_healthy, was_paused = self._healthy, time.monotonic() - self._watched_at > self._limit / 2
        if self._leadership.standing_by or was_paused:
            self._watchdog.stand_down(time.time())
        else:
            now, watermark, lag, stall = self._pulse.take()
            trouble = next(iter(self._health.errors), stall)
            self._healthy = self._watchdog.check(now, watermark, lag, trouble)
        self._watched_at = time.monotonic()
        if self.owes or self._healthy != was_healthy:
            self.wake(jobs)
