"""A model's MCC over a span, in periods as fine as its traffic allows, with its versions and segments."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.core.catalog import NO_SERIES
from monitor.core.columns import Ints
from monitor.core.counts import Cells, Resolution
from monitor.core.times import DAY, HOUR, ceil, floor
from monitor.query.estimates import estimates
from monitor.query.periods import WIDTHS, edges_of
from monitor.query.points import TELLING_PAIRS, Point, is_steady, points_of
from monitor.query.track import Track
from monitor.stats.mcc import sums
from monitor.stats.measure import Measure

_MOST_PERIODS, _FEWEST_PERIODS = 200, 24
_MOST_SEGMENT_ROWS = 150_000


class Release(NamedTuple):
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
        """The width of the counts that it is made from: a step where they are still held so, or an hour."""
        view = self.track.view
        by_step = self.end - self.start <= DAY and view.counts.has_steps(
            self.start, self.end, self.track.clock
        )
        return view.config.step if by_step else HOUR

    @cached_property
    def width(self) -> str:
        span, cells = self.end - self._first, self._cells
        whole = [name for name, seconds in WIDTHS.items() if seconds % self.resolution == 0]
        names = [name for name in whole if span / WIDTHS[name] <= _MOST_PERIODS] or whole[-1:]
        for name, wider in pairwise(names):
            if span / WIDTHS[wider] < _FEWEST_PERIODS or is_steady(cells, self._first, WIDTHS[name]):
                return name
        return names[-1]

    @cached_property
    def points(self) -> list[Point]:
        cells, edges, settled_to = self._cells, self._edges, self.track.settled_to
        points = points_of(cells.replace(series=self._period(cells)), list(pairwise(edges.tolist())))
        expected = estimates(self.track, edges + -edges % HOUR)
        return [
            point._replace(provisional=point.end > settled_to, estimate=expected.get(place))
            for place, point in enumerate(points)
        ]

    @cached_property
    def total(self) -> Measure:
        cells = self._settled(self._cells)
        return self.track.measures(cells.replace(series=0 * cells.series))[0]

    @property
    def span(self) -> tuple[int, int]:
        """What its points cover."""
        return int(self._edges[0]), int(self._edges[-1])

    def releases(self) -> list[Release]:
        """Where a version first appeared, or took the lead again."""
        catalog, series = self.track.view.catalog, sorted(self._versions(shadow=False))
        cells = self._read(series if len(series) > 1 else [], self.start)
        if not len(cells):
            return []
        place = self._period(cells) * len(series) + np.searchsorted(series, cells.series)
        pairs = sums(place, cells.n, (len(self._edges) - 1) * len(series)).reshape(-1, len(series))
        periods = np.flatnonzero(pairs.any(axis=1))
        leaders, seen = pairs[periods].argmax(axis=1), pairs.cumsum(axis=0) > 0
        found = {(p, v) for p, v in np.argwhere(seen[1:] > seen[:-1]) + np.array([1, 0]) if p > periods[0]}
        for turn in np.flatnonzero(np.diff(leaders)) + 1:
            # A new version takes the lead soon after it appears, which is no second release.
            if (pairs[periods[turn - 1], leaders[turn]] == 0) or leaders[turn] in leaders[:turn]:
                found.add((periods[turn], leaders[turn]))
        return [Release(int(self._edges[p]), catalog.series[series[v]].value) for p, v in sorted(found)]

    def shadows(self) -> list[str]:
        """The versions that have only ever predicted in the shadow, as segments."""
        series = self._versions(shadow=True) - self._versions(shadow=False)
        return [name for name, number in self._segments.items() if number in series]

    def worst_segments(self, limit: int, *, quickly: bool = True) -> Segments:
        """Those that are surely lowest, so that a handful of unlucky pairs does not top the list."""
        names, series = list(self._segments), list(self._segments.values())
        start = self._affordable_start() if quickly and self.resolution == HOUR else self.start
        cells = self._settled(self._read(series, start))
        points = points_of(
            cells.replace(series=np.searchsorted(series, cells.series)), [(start, self.end)] * len(series)
        )
        filled = [(name, point) for name, point in zip(names, points, strict=True) if point.n]
        worst = sorted(filled, key=lambda each: _badness(each[1], each[1].high))[:limit]
        return Segments(sorted(worst, key=lambda each: _badness(each[1], each[1].mcc)), len(filled), start)

    @cached_property
    def _segments(self) -> dict[str, int]:
        return {} if self.track.segment else self.track.view.segments(self.track.model)

    @cached_property
    def _cells(self) -> Cells:
        return self._read([self.track.series], self.start)

    @cached_property
    def _first(self) -> int:
        """The time before a model was born is left out, and any other without pairs is shown."""
        born = self.track.extent()
        is_young = born and born[0] >= floor(self.start, HOUR) and len(self._cells)
        return int(self._cells.at.min()) if is_young else floor(self.start, self.resolution)

    @cached_property
    def _edges(self) -> Ints:
        end = max(min(ceil(self.end, self.resolution), self.track.view.evaluated_to or 0), self.end)
        return edges_of(self._first, end, self.width).clip(self._first, end)

    def _affordable_start(self) -> int:
        """A cell of the model's is a row for each of its segments, and at most one a pair and name."""
        names = {self.track.view.catalog.series[number].segment for number in self._segments.values()}
        newest_first = self._cells[np.argsort(-self._cells.at)]
        rows = np.minimum(newest_first.n * len(names), len(self._segments)).cumsum()
        beyond = newest_first.at[rows > _MOST_SEGMENT_ROWS]
        return int(beyond[0]) if len(beyond) else self.start

    def _versions(self, *, shadow: bool) -> set[int]:
        own = (p for p in self.track.view.catalog.predictors if p.model == self.track.series)
        return {predictor.version for predictor in own if predictor.shadow == shadow} - {NO_SERIES}

    def _period(self, cells: Cells) -> Ints:
        return (np.searchsorted(self._edges, cells.at, "right") - 1).clip(0)

    def _settled(self, cells: Cells) -> Cells:
        return cells[cells.at < self.track.settled_to]

    def _read(self, series: list[int], start: int) -> Cells:
        resolution = Resolution.STEP if self.resolution < HOUR else Resolution.HOUR
        start = floor(start, self.resolution)
        return self.track.view.counts.pairs(series, start, self.end, self.track.clock, resolution)


def _badness(point: Point, figure: float | None) -> float:
    """A segment that is given one class whatever happens is worst. Any other without an MCC is last."""
    if figure is not None:
        return figure
    return -2 if point.undefined == "one_predicted_class" and point.n >= TELLING_PAIRS else 2
