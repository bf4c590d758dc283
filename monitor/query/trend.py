"""A model's MCC over a span, in periods as fine as its traffic allows, with its versions and segments."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Ints
from monitor.core.counts import Cells, Resolution
from monitor.core.times import DAY, HOUR, ceil, floor
from monitor.query.periods import choose_width, edges_of
from monitor.query.timeseries import SIGNIFICANT_PAIRS, Point, TimeSeries, points_of
from monitor.query.track import Track
from monitor.stats.limits import MetricLimit, values_of
from monitor.stats.mcc import Matrices
from monitor.stats.measure import Measure
from monitor.stats.releases import releases_over_time

_MOST_PERIODS, _FEWEST_PERIODS = 200, 24
_MOST_SEGMENT_ROWS = 150_000


class NamedRelease(NamedTuple):
    at: int
    version: str


class Segments(NamedTuple):
    worst: list[tuple[str, Point]]
    among: int
    start: int  # later than the span's, where there are too many counts to read at once


@dataclass(frozen=True)
class Trend:
    track: Track
    start: int
    end: int

    @cached_property
    def resolution(self) -> int:
        """The width in seconds of the counts that it is made from: a step if possible, or else an hour."""
        view = self.track.view
        by_step = self.end - self.start <= DAY and view.counts.has_steps(
            self.start, self.end, self.track.clock
        )
        return view.config.step if by_step else HOUR

    @cached_property
    def width(self) -> str:
        return choose_width(
            self._first,
            self.end,
            most=_MOST_PERIODS,
            resolution=self.resolution,
            pairs=self._pairs,
            fewest=_FEWEST_PERIODS,
        )

    @cached_property
    def points(self) -> list[Point]:
        return TimeSeries.of(self.track, self._edges, self._cells).points()

    def points_of(self, limit: MetricLimit) -> list[Point]:
        """Returns the points with a limit's metric in place of MCC, and with no interval."""
        profile, labels = self.track.profile, self.track.view.catalog.labels.numbers
        cells = TimeSeries.of(self.track, self._edges, self._pairs).cells.total()
        matrices = Matrices(len(self.points), cells.series, cells.actual, cells.predicted, cells.n)
        found, _ = values_of(limit, matrices, limit.label(labels, profile.positive_label), profile.costs)
        values = [value if np.isfinite(value) else None for value in found.tolist()]
        return [Point(*point[:3], v, v, v) for point, v in zip(self.points, values, strict=True)]

    @cached_property
    def total(self) -> Measure:
        cells = self._settled(self._cells)
        return self.track.measures(cells.replace(series=np.zeros_like(cells.series)))[0]

    @property
    def span(self) -> tuple[int, int]:
        """The time that its points cover."""
        return int(self._edges[0]), int(self._edges[-1])

    def releases(self) -> list[NamedRelease]:
        """Returns where a version first appeared, or took the lead again."""
        view = self.track.view
        versions = [] if self.track.segment else view.profiles.versions(self.track.model)
        if len(versions) < 2:
            return []
        found = releases_over_time(versions, self._read(versions, self.start), self._edges)
        return [NamedRelease(release.at, view.catalog.series[release.version].value) for release in found]

    def shadows(self) -> list[str]:
        """Returns the versions that have only ever predicted in the shadow, as segments."""
        return [name for name, number in self._segments.items() if number in self.track.view.profiles.shadows]

    def worst_segments(self, limit: int, *, quickly: bool = True) -> Segments:
        """Returns the segments whose intervals end lowest, so that a few unlucky pairs top no list.

        A shadow version is left out, since it is no part of the model's total.
        """
        shadows = self.track.view.profiles.shadows
        served = {name: number for name, number in self._segments.items() if number not in shadows}
        names, series = list(served), list(served.values())
        start = self._affordable_start() if quickly and self.resolution == HOUR else self.start
        cells = self._settled(self._read(series, start))
        points = points_of(
            cells.replace(series=np.searchsorted(series, cells.series)), [(start, self.end)] * len(series)
        )
        filled = [(name, point) for name, point in zip(names, points, strict=True) if point.n]
        worst = sorted(filled, key=lambda each: _rank(each[1], each[1].high))[:limit]
        return Segments(sorted(worst, key=lambda each: _rank(each[1], each[1].mcc)), len(filled), start)

    @cached_property
    def _segments(self) -> dict[str, int]:
        return {} if self.track.segment else self.track.view.segments(self.track.model)

    @cached_property
    def _cells(self) -> Cells:
        return self.track.cells(floor(self.start, self.resolution), self.end, self._buckets)

    @cached_property
    def _pairs(self) -> Cells:
        return self.track.labelled(self._cells)

    @property
    def _buckets(self) -> Resolution:
        return Resolution.STEP if self.resolution < HOUR else Resolution.HOUR

    @cached_property
    def _first(self) -> int:
        """The first time shown: the start of the span, or the model's first pair if that is later."""
        extent = self.track.extent()
        is_young = extent and extent[0] >= floor(self.start, HOUR) and len(self._pairs)
        return int(self._pairs.at.min()) if is_young else floor(self.start, self.resolution)

    @cached_property
    def _edges(self) -> Ints:
        end = max(min(ceil(self.end, self.resolution), self.track.view.evaluated_to or 0), self.end)
        return edges_of(self._first, end, self.width).clip(self._first, end)

    def _affordable_start(self) -> int:
        """Returns the earliest time from which the segments' counts are few enough to read for a page."""
        # Each cell of the model makes at most one row per segment, and at most one per pair and segment name.
        names = {self.track.view.catalog.series[number].segment for number in self._segments.values()}
        newest_first = self._pairs[np.argsort(-self._pairs.at)]
        rows = np.minimum(newest_first.n * len(names), len(self._segments)).cumsum()
        beyond = newest_first.at[rows > _MOST_SEGMENT_ROWS]
        return int(beyond[0]) if len(beyond) else self.start

    def _settled(self, cells: Cells) -> Cells:
        return cells[cells.at < self.track.settled_to]

    def _read(self, series: list[int], start: int) -> Cells:
        start = floor(start, self.resolution)
        return self.track.view.counts.pairs(series, start, self.end, self.track.clock, self._buckets)


def _rank(point: Point, figure: float | None) -> float:
    """Returns a sort key. A segment stuck on one class comes first, and any other without an MCC last."""
    if figure is not None:
        return figure
    return -2 if point.undefined == "one_predicted_class" and point.n >= SIGNIFICANT_PAIRS else 2
