"""How far the monitor sees: counts that nothing evaluates leave it as blind as events that nothing reads."""

import time
from contextlib import suppress

from monitor.alerts.behind import Reading
from monitor.config import Config
from monitor.core.errors import MonitorError
from monitor.core.times import floor, rfc3339
from monitor.store import leases, progress
from monitor.store.database import Connection, Database


class Pulse:
    def __init__(self, config: Config, database: Database) -> None:
        self._database, self._step = database, config.step
        self._patience = config.model("*").behind.after / 2
        self._last = Reading(0, None, 0, None)
        self._evaluated_to: int | None = None
        self._evaluation_moved_at = time.time()

    def take(self) -> Reading:
        """While the database is away or has no tables yet, what was last seen."""
        with suppress(MonitorError), self._database.read() as db:
            self._last = self._look(db, time.time())
        return self._last._replace(now=time.time())

    def _look(self, db: Connection, now: float) -> Reading:
        watermark, evaluated_to = progress.watermark(db), progress.evaluated_to(db)
        if evaluated_to and evaluated_to > now + self._step + self._patience:
            return Reading(
                now, None, 0, f"the clock was set back, and nothing is judged before {rfc3339(evaluated_to)}"
            )
        is_due = watermark is not None and floor(watermark, self._step) > (evaluated_to or 0)
        if not is_due or evaluated_to != self._evaluated_to:
            self._evaluated_to, self._evaluation_moved_at = evaluated_to, now
        if now - self._evaluation_moved_at > self._patience:
            return Reading(now, self._evaluation_moved_at, 0, "evaluation has stalled")
        return Reading(now, watermark, progress.lag(db), self._unread_shard(db, now))

    def _unread_shard(self, db: Connection, now: float) -> str | None:
        for shard in progress.numbered(db):
            if now - (shard.watermark or 0) > self._patience:
                lease = leases.look(db, leases.of_shard(shard.shard))
                if not lease.is_alive(now):
                    return f"no worker reads the shard {shard.shard}"
                if lease.errors:
                    return f"on {lease.holder}, {lease.errors[0]}"
        return None
