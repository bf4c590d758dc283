"""The chart of MCC over time. A stretch where MCC is undefined is hatched, and has no line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from monitor.alerts.alert import Alert
from monitor.core.figures import compact, counted, figure
from monitor.query.estimates import Estimate
from monitor.query.periods import UTC
from monitor.query.timeseries import SIGNIFICANT_PAIRS, Point
from monitor.query.trend import NamedRelease
from monitor.stats.limits import MetricLimit
from monitor.web.pages import words
from monitor.web.pages.charts.axes import Place, Scale, Tick, Tip, path, round_values, time_ticks

# With a narrower range of MCC, noise would fill the chart.
_LEAST_RANGE = 0.4
_THINNEST = 0.5
_ROOM_FOR_A_LABEL = 9


class Box(NamedTuple):
    left: float
    width: float


@dataclass(frozen=True)
class Timeline:
    points: Sequence[Point]
    start: int
    end: int
    baseline: float | None = None
    alerts: Sequence[Alert] = ()
    releases: Sequence[NamedRelease] = ()
    zone: ZoneInfo = UTC
    limit: MetricLimit | None = None  # The points are then of its metric.

    @property
    def is_mcc(self) -> bool:
        return self.limit is None or self.limit.key == "mcc"

    @property
    def name(self) -> str:
        name = self.limit.words if self.limit else "MCC"
        return name[0].upper() + name[1:]

    @property
    def guide(self) -> float | None:
        """The level of the dashed line. A cost is a sum, so a window's limit says nothing of a period."""
        if self.limit is None:
            return self.baseline
        return None if self.limit.metric in ("cost", "chi2") else self.limit.floor

    @cached_property
    def x(self) -> Scale:
        return Scale(self.start, self.end)

    @cached_property
    def y(self) -> Scale:
        return Scale(self._levels[-1], self._levels[0])

    @property
    def x_ticks(self) -> list[Tick]:
        return time_ticks(self.x, self.zone)

    @property
    def y_ticks(self) -> list[Tick]:
        digits = next((d for d in range(1, 6) if all(abs(round(v, d) - v) < 1e-9 for v in self._levels)), 6)
        return [
            Tick(self.y(level), figure(level, digits) if level < 100 else compact(level))
            for level in self._levels
        ]

    @property
    def line(self) -> str:
        return "".join(path(self._trace(run, "mcc")) for run in self._runs)

    @property
    def band(self) -> str:
        return "".join(
            path(self._trace(run, "high") + self._trace(run, "low")[::-1]) + "Z" for run in self._runs
        )

    @property
    def estimate(self) -> str:
        return "".join(path(self._trace(run, "mcc")) for run in _adjoining(self._estimates))

    @property
    def provisional(self) -> Box | None:
        """The provisional stretch. It has no line, since the labels still to come would make it sag."""
        young = [point for point in self.points if point.provisional]
        return self._box(young[0].start, young[-1].end) if young else None

    @cached_property
    def undefined(self) -> list[tuple[Box, bool]]:
        """Each undefined stretch, and whether it holds enough pairs to mean something."""
        stretches = _adjoining([point for point in self._settled if point.n and point.mcc is None])
        return [
            (self._box(run[0].start, run[-1].end), sum(point.n for point in run) >= SIGNIFICANT_PAIRS)
            for run in stretches
        ]

    @property
    def bars(self) -> str:
        """The pairs in each period. One burst is cut off, rather than flatten all the others."""
        pairs = [point.n for point in self.points if point.n] or [1]
        height = Scale(min(max(pairs), 1.5 * float(np.quantile(pairs, 0.9))), 0)
        return bars([(self.x(p.start), self.x(p.end), height(p.n)) for p in self.points if p.n])

    @property
    def alerted(self) -> list[tuple[Box, Alert]]:
        spans = [(alert.began_at, alert.resolved_at or self.end, alert) for alert in self.alerts]
        return [(self._box(a, b), alert) for a, b, alert in spans if a < self.end and b > self.start]

    @property
    def marks(self) -> list[Tick]:
        """The releases. Where several crowd each other, only the last is named."""
        places = [self.x(release.at) for release in self.releases]
        return [
            Tick(place, release.version if following - place >= _ROOM_FOR_A_LABEL else "")
            for release, place, following in zip(self.releases, places, [*places[1:], 999], strict=False)
        ]

    @property
    def tips(self) -> list[Tip]:
        return [Tip(self.x(p.start), self.x(p.end), list(self._describe(p))) for p in self.points]

    def _describe(self, point: Point) -> Iterator[str]:
        yield words.mcc(point) if self.is_mcc else f"{self.name} {figure(point.mcc, 3)}"
        if point.estimate:
            yield f"Estimated from scores: {words.mcc(_estimated(point, point.estimate))}"
        yield words.stretch(point.start, point.end, self.zone)
        if point.n:
            yield counted(point.n, "pair")
        yield from (f"Version {r.version} came in" for r in self.releases if point.start <= r.at < point.end)

    @cached_property
    def _levels(self) -> list[float]:
        """The levels of the axis. They cover every MCC, and every interval that is not unusually wide."""
        drawn = [*self._settled, *self._estimates]
        rows = np.array([(p.low, p.mcc, p.high) for p in drawn if p.mcc is not None], float)
        values = [] if self.guide is None else [self.guide]
        if len(rows):
            low, mcc, high = rows.T
            values += [
                mcc.min(),
                mcc.max(),
                *np.nan_to_num([np.quantile(low, 0.1), np.quantile(high, 0.9)], nan=mcc[0]),
            ]
        bottom, top = (min(values), max(values)) if values else (0, 1)
        if self.limit and not self.is_mcc:
            # A rate may be a few in a thousand, and a cost thousands, so the axis starts at 0.
            return round_values(min(bottom, 0), max(top, 0) or 1, most=5)
        spare = max(_LEAST_RANGE - (top - bottom), 0.04) / 2
        top = min(top + spare, 1)
        return round_values(
            max(min(bottom - spare, top - _LEAST_RANGE), -1), top, most=6 if top - bottom > 0.5 else 3
        )

    @cached_property
    def _settled(self) -> list[Point]:
        return [point for point in self.points if not point.provisional]

    @cached_property
    def _estimates(self) -> list[Point]:
        return [_estimated(point, point.estimate) for point in self.points if point.estimate]

    @cached_property
    def _runs(self) -> list[list[Point]]:
        return _adjoining([point for point in self._settled if point.mcc is not None])

    def _trace(self, run: list[Point], name: str) -> list[Place]:
        """Returns a line through the middle of each period, which runs level to the two ends."""
        times = [run[0].start, *((point.start + point.end) / 2 for point in run), run[-1].end]
        heights = [self.y(getattr(point, name)) for point in (run[0], *run, run[-1])]
        return list(zip(map(self.x, times), heights, strict=True))

    def _box(self, start: float, end: float) -> Box:
        width = max(round(self.x(end) - self.x(start), 2), _THINNEST)
        return Box(min(self.x(start), 100 - width), width)


def bars(each: list[tuple[float, float, float]]) -> str:
    """Returns the path of bars, each given by its left, right and top."""
    return "".join(
        f"M{left:g},100V{top:g}H{right - (right - left) / 6:.2f}V100Z" for left, right, top in each
    )


def _estimated(point: Point, estimate: Estimate) -> Point:
    return Point(point.start, point.end, point.n, **estimate)


def _adjoining(points: list[Point]) -> list[list[Point]]:
    """Splits points into runs that have no gap."""
    runs: list[list[Point]] = []
    for point in points:
        if runs and runs[-1][-1].end == point.start:
            runs[-1].append(point)
        else:
            runs.append([point])
    return runs
