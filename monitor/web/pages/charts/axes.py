"""Scales and their ticks. Places are in percent, so a chart stretches to any width and its text does not."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from math import ceil, floor, log10
from typing import NamedTuple
from zoneinfo import ZoneInfo

from monitor.core.times import DAY, HOUR, MINUTE, YEAR
from monitor.query.periods import WIDTHS, choose_width, edges_of

_MOST_TICKS = 8

Place = tuple[float, float]


class Tick(NamedTuple):
    place: float
    label: str


class Tip(NamedTuple):
    """What the pointer or the keyboard shows between two places."""

    left: float
    right: float
    lines: list[str]


@dataclass(frozen=True)
class Scale:
    """Maps values to percent. `first` lies at the left or top, and `last` at the right or bottom."""

    first: float
    last: float

    def __call__(self, value: float) -> float:
        share = (value - self.first) / ((self.last - self.first) or 1)
        return round(100 * min(max(share, 0), 1), 2)


def round_values(low: float, high: float, most: int = 5) -> list[float]:
    """Returns evenly spaced round values that reach to both ends or just past them."""
    least = (high - low or 1) / most
    magnitude = 10 ** floor(log10(least))
    # The small margins keep a rounding error from costing a whole step.
    step = next(magnitude * m for m in (1, 2, 5, 10) if magnitude * m >= least * 0.999)
    first = floor(low / step + 1e-9)
    last = max(ceil(high / step - 1e-9), first + 1)
    return [round(i * step, 12) for i in range(first, last + 1)]


def time_ticks(x: Scale, zone: ZoneInfo) -> list[Tick]:
    start, end = int(x.first), int(x.last)
    width = choose_width(start, end, most=_MOST_TICKS)
    if width in ("week", "month") and (end - start) / WIDTHS[width] < 3:
        width = "day" if width == "week" else "week"
    times = [at for at in edges_of(start, end, width, zone).tolist() if start <= at <= end]
    times = times[:: ceil(len(times) / _MOST_TICKS) or 1]
    # Edges are whole UTC hours, so in a half-hour zone a day's falls just before it.
    nudge = HOUR - 1 if WIDTHS[width] >= DAY else 0
    return [Tick(x(at), _time_label(datetime.fromtimestamp(at + nudge, zone), WIDTHS[width])) for at in times]


def _time_label(local: datetime, seconds: int) -> str:
    if seconds >= 30 * DAY:
        return f"{local:%Y}" if seconds >= YEAR else f"{local:%b %Y}"
    if seconds >= DAY or not (local.hour or local.minute or local.second):
        return f"{local.day} {local:%b}"
    return f"{local:%H:%M}" if seconds >= MINUTE else f"{local:%H:%M:%S}"


def path(places: Iterable[Place]) -> str:
    joined = " ".join(f"{x:g},{y:g}" for x, y in places)
    return joined and f"M{joined}"
