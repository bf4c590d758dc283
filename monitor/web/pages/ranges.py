"""The span of time that a model's page shows."""

from typing import NamedTuple

from monitor.alerts.alert import Alert
from monitor.core.counts import Clock
from monitor.core.errors import UsageError
from monitor.core.times import DAY, HOUR, ceil, floor, parse_duration, rfc3339
from monitor.query.periods import UTC, instant
from monitor.query.track import Track

_RANGES = {name: parse_duration(name) for name in ("5m", "1h", "6h", "24h", "7d", "30d", "90d", "1y")}
_FEWEST_STEPS = 30


class Range(NamedTuple):
    name: str | None  # None for one with ends of its own
    start: int
    end: int


def offered(track: Track, shown: str | None) -> list[str]:
    """Returns the range that is shown, and those that hold enough counts to be worth offering."""
    shortest = DAY if track.clock is Clock.PREDICTION else _FEWEST_STEPS * track.view.config.step
    names = (name for name, seconds in _RANGES.items() if seconds >= min(shortest, DAY) or name == shown)
    return [*names, "all"]


def is_widened(span: Range, resolution: int) -> bool:
    """Returns whether counts of this width make a short range noticeably longer."""
    return span.end - span.start < 24 * resolution and bool(span.start % resolution)


def chosen(track: Track, name: str, start: str, end: str) -> Range:
    """Returns the range asked for. The default is the last week, or everything if that is empty."""
    view, extent = track.view, track.extent()
    present = view.evaluated_to or ceil(view.now, HOUR)
    oldest, newest = extent or (present - HOUR, present)
    # Counts are there before the first step has ended, and a clock that runs fast stamps them ahead.
    present = max(present, oldest + view.config.step)
    if start or end:
        first = int(instant(start, view.now, UTC)) if start else oldest
        last = int(instant(end, view.now, UTC)) if end else present
        if first >= last:
            raise UsageError(f"The range from {rfc3339(first)} to {rfc3339(last)} is empty")
        return Range(None, max(first, HOUR), max(last, 2 * HOUR))
    if name not in ("", "all", *_RANGES):
        raise UsageError(f"{name[:60]!r} is not a range; give {', '.join(_RANGES)} or all")
    if not name:
        name = "7d" if newest > present - _RANGES["7d"] else "all"
    if name == "all":
        return Range(name, oldest, min(newest, present))
    return Range(name, max(present - _RANGES[name], oldest), present)


def showing(alert: Alert | None, present: int, step: int) -> str | None:
    """Returns the range in which a young alert is large enough to see."""
    if alert is None:
        return None
    least = max(3 * (present - alert.began_at), _FEWEST_STEPS * step)
    return next((name for name, seconds in _RANGES.items() if least <= seconds <= DAY), None)


def around(alert: Alert, present: int, step: int) -> Range:
    """Returns an alert's whole life, with enough on both sides to see what is usual."""
    ended = alert.resolved_at or max(present, alert.fired_at)
    margin = max(ended - alert.began_at, _FEWEST_STEPS * step)
    end = max(min(ended + margin, present), ended)
    return Range(None, max(floor(alert.began_at - 2 * margin, step), HOUR), ceil(end, step))
