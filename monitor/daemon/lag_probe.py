"""Measures how far behind the monitor is, in reading and in evaluation alike."""

from contextlib import suppress

from monitor.core.errors import MonitorError
from monitor.core.freshness import is_step_due, stops_evaluation
from monitor.core.times import rfc3339
from monitor.rules.behind import LagReading
from monitor.store import leases, progress
from monitor.store.database import Connection, Database


class LagProbe:
    def __init__(self, database: Database, step: int, limit: float, now: float) -> None:
        self._database, self._step = database, step
        self._stalled_after = limit / 2
        self._last = LagReading(0, None, 0, None)
        self._evaluated_to: int | None = None
        self._evaluation_moved_at = now

    def take(self, now: float) -> LagReading:
        """Returns a reading. While the database is unavailable or has no tables, that is the last one."""
        with suppress(MonitorError), self._database.read() as db:
            self._last = self._look(db, now)
        return self._last._replace(now=now)

    def _look(self, db: Connection, now: float) -> LagReading:
        watermark, evaluated_to = progress.watermark(db), progress.evaluated_to(db)
        if evaluated_to and evaluated_to > now + self._step + self._stalled_after:
            return LagReading(
                now, None, 0, f"the clock was set back, and nothing is judged before {rfc3339(evaluated_to)}"
            )
        is_due = is_step_due(watermark, evaluated_to, self._step)
        if not is_due or evaluated_to != self._evaluated_to:
            self._evaluated_to, self._evaluation_moved_at = evaluated_to, now
        if now - self._evaluation_moved_at > self._stalled_after:
            return LagReading(now, self._evaluation_moved_at, 0, "evaluation has stalled")
        return LagReading(now, watermark, progress.lag(db), self._unread_shard(db, now))

    def _unread_shard(self, db: Connection, now: float) -> str | None:
        for shard in progress.numbered(db):
            if now - (shard.watermark or 0) > self._stalled_after:
                lease = leases.look(db, leases.of_shard(shard.shard))
                if not lease.is_alive(now):
                    return f"no worker reads the shard {shard.shard}"
                for error in filter(stops_evaluation, lease.errors or ()):
                    return f"on {lease.holder}, {error}"
        return None
