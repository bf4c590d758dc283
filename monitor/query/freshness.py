"""Whether the stored figures describe the present."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from monitor.core.freshness import STALE_AFTER, delay, stops_evaluation
from monitor.core.times import rfc3339
from monitor.query.view import View
from monitor.rules.behind import behind_after
from monitor.store import leases, progress


class Daemon(TypedDict):
    running: bool
    worker: str | None
    seen_at: str | None
    troubles: list[str]
    stale: bool  # it is not running, cannot read, count or evaluate, or is behind


class Freshness(NamedTuple):
    daemon: Daemon
    watermark: int | None
    lag: int | None  # None if none is known while the daemon cannot read, count or evaluate
    behind: bool

    @property
    def is_fresh(self) -> bool:
        return not self.daemon["stale"]


def freshness(view: View, own_errors: Sequence[str] = ()) -> Freshness:
    """Returns how current the figures are.

    `own_errors` are this process's. It knows of them before its next heartbeat, and even if it cannot write.
    """
    every = leases.look_at_all(view.db)
    held = {name: lease for name, lease in every.items() if lease.is_alive(view.now)}
    leader, running = every.get(leases.LEADER), leases.LEADER in held
    errors = [error for lease in held.values() for error in lease.errors or ()]
    # A standby's errors say nothing of the worker that does the work.
    if any(lease.holder == leases.this_worker() for lease in held.values()):
        errors += own_errors
    is_blocked = any(map(stops_evaluation, errors))
    watermark = progress.watermark(view.db)
    behind = _delay(view, watermark) > min(STALE_AFTER, behind_after(view.config.model))
    daemon = Daemon(
        running=running,
        worker=leader.holder if leader else None,
        seen_at=rfc3339(leader.seen_at) if leader and leader.seen_at else None,
        troubles=list(dict.fromkeys(map(str, errors))),
        stale=not running or is_blocked or behind,
    )
    lag = progress.lag(view.db)
    return Freshness(daemon, watermark, None if is_blocked and not lag else lag, behind)


def why_blind(view: View) -> list[str]:
    """Returns what stops any worker or, failing that, that the counts are further behind than they may be."""
    held = (lease for lease in leases.look_at_all(view.db).values() if lease.is_alive(view.now))
    if stopping := {error for lease in held for error in lease.errors or () if stops_evaluation(error)}:
        return sorted(stopping)
    if (watermark := progress.watermark(view.db)) is None:
        return ["The sources have not been read to their end yet"]
    if _delay(view, watermark) > behind_after(view.config.model):
        return [f"The monitor is behind: its counts are complete to {rfc3339(watermark)}"]
    return []


def _delay(view: View, watermark: int | None) -> float:
    return delay(view.now, watermark, view.evaluated_to, view.config.step)


def is_leader(view: View) -> bool:
    """Returns whether this process is the worker that evaluates."""
    return leases.look(view.db, leases.LEADER).holder == leases.this_worker()
