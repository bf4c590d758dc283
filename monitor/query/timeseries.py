"""MCC over time: the one query behind a history, a chart and a sparkline."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from monitor.core.columns import Ints
from monitor.core.counts import EVER, UNLABELLED, Cells, Clock
from monitor.core.times import HOUR
from monitor.query.estimates import Estimate, ScoreEstimator
from monitor.query.measuring import BoundedMeasure
from monitor.query.periods import period_of
from monitor.query.track import Track
from monitor.stats.mcc import REASONS, Matrices, summarise, sums
from monitor.stats.measure import records
from monitor.stats.score_metrics import add_score_metrics

# With fewer pairs than this, an undefined MCC may be mere chance.
SIGNIFICANT_PAIRS = 30

_CELLS_AT_ONCE = 2_000_000
# A period has up to 2,300 rows of scores, and this many periods stay in the processor's cache.
_PERIODS_AT_ONCE = 64


class Point(NamedTuple):
    """The MCC of a span, without the rest of a measure."""

    start: int
    end: int
    n: int
    mcc: float | None
    low: float | None = None
    high: float | None = None
    undefined: str | None = None
    provisional: bool = False
    estimate: Estimate | None = None


def points_of(cells: Cells, spans: list[tuple[int, int]]) -> list[Point]:
    """Returns a point for each span. `cells.series` is the number of the span."""
    total = cells.total()
    summary = summarise(Matrices(len(spans), total.series, total.actual, total.predicted, total.n))
    rows = records({"n": summary.n, "mcc": summary.mcc, "low": summary.low, "high": summary.high})
    return [
        Point(*span, **row, undefined=REASONS[why])
        for span, row, why in zip(spans, rows, summary.undefined, strict=True)
    ]


@dataclass(frozen=True)
class TimeSeries:
    """A track's counts, divided into periods by edges."""

    track: Track
    edges: Ints
    cells: Cells  # as `Track.cells` gives them, with the number of each period in place of the series

    @classmethod
    def of(cls, track: Track, edges: Ints, cells: Cells) -> Self:
        """Returns the series of counts that have been read already, as they must be to choose a width."""
        inside = cells.between(int(edges[0]), int(edges[-1]))
        return cls(track, edges, inside.replace(series=period_of(inside.at, edges)))

    @classmethod
    def read(cls, track: Track, edges: Ints) -> Self:
        """Returns the series between these whole hours."""
        # With many classes, a year's hourly cells would not fit in memory at once.
        stride = max(_CELLS_AT_ONCE // (len(track.profile.classes) + 1) ** 2, 24) * HOUR
        oldest, newest = track.view.counts.extent(track.series, track.clock, int(edges[0])) or (EVER, 0)
        end = min(newest, int(edges[-1]))
        parts = (
            cls.of(track, edges, track.cells(start, min(start + stride, end))).cells.total()
            for start in range(oldest, end, stride)
        )
        return cls(track, edges, Cells.concat(parts).total())

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def predictions(self) -> Ints:
        return sums(self.cells.series, self.cells.n, len(self))

    @property
    def unlabelled(self) -> Ints:
        return sums(self.cells.series, self.cells.n * (self.cells.actual == UNLABELLED), len(self))

    @property
    def provisional(self) -> list[bool]:
        """For each period, whether it is younger than the model's `settle`."""
        provisional: list[bool] = (self.edges[1:] > self.track.settled_to).tolist()
        return provisional

    def points(self) -> list[Point]:
        """Returns each period's MCC, with an estimate if it waits for labels."""
        points = points_of(self.track.labelled(self.cells), list(pairwise(self.edges.tolist())))
        if self.track.clock is not Clock.PREDICTION:
            return points
        estimates = self._estimates()
        return [
            point._replace(provisional=provisional, estimate=estimates.get(place))
            for place, (point, provisional) in enumerate(zip(points, self.provisional, strict=True))
        ]

    def measures(self, *, scores: bool) -> tuple[list[BoundedMeasure], dict[int, Estimate]]:
        """Returns each period's full measure. With `scores`, it adds score metrics and finds estimates."""
        track, estimates = self.track, {}
        measures = track.measures(self.cells, len(self))
        if not (scores and track.may_have_scores):
            return measures, {}
        estimator = ScoreEstimator(track)
        for first in range(0, len(self), _PERIODS_AT_ONCE):
            part = self._part(first, first + _PERIODS_AT_ONCE)
            if not len(part.cells) or not len(bins := track.scores(part.edges)):
                continue
            add_score_metrics(measures[first : first + len(part)], track.histograms(bins, len(part)))
            for place, estimate in estimator.estimates(part.cells, bins, part.edges).items():
                estimates[first + place] = estimate
        return measures, estimates

    def _estimates(self) -> dict[int, Estimate]:
        """Returns the estimates by period. Scores are read only from the first period that waits."""
        waiting = np.flatnonzero(self.unlabelled)
        if not len(waiting) or not self.track.may_have_scores:
            return {}
        first = int(waiting[0])
        hours = (self.edges + HOUR - 1) // HOUR * HOUR
        bins = self.track.scores(hours[first:])
        return ScoreEstimator(self.track).estimates(
            self.cells, bins.replace(series=bins.series + first), hours
        )

    def _part(self, first: int, end: int) -> Self:
        own = self.cells[(self.cells.series >= first) & (self.cells.series < end)]
        return type(self)(self.track, self.edges[first : end + 1], own.replace(series=own.series - first))
