"""A model or a segment on one clock: its counts and scores, as its settings say to read them."""

from dataclasses import dataclass
from typing import Self, TypedDict

import numpy as np

from monitor.core.columns import Ints
from monitor.core.counts import EVER, UNLABELLED, Cells, Clock, Resolution, Scores
from monitor.core.errors import UsageError
from monitor.core.profile import Profile
from monitor.core.times import HOUR
from monitor.query.measuring import BoundedMeasure, bounded
from monitor.query.periods import When, hours_between, time_zone
from monitor.query.view import View
from monitor.stats.score_metrics import Histograms

_CLOCKS = {"prediction": Clock.PREDICTION, "label": Clock.LABEL}
_CELLS_AT_ONCE = 2_000_000


class Scope(TypedDict, total=False):
    """The range that a question is about."""

    start: When
    end: When
    tz: str
    clock: str


@dataclass(frozen=True)
class Track:
    view: View
    series: int
    clock: Clock

    @classmethod
    def named(cls, view: View, model: str, segment: str | None = None, clock: str = "prediction") -> Self:
        if clock.lower() not in _CLOCKS:
            raise UsageError(f"{clock[:60]!r} is not a clock; give prediction or label")
        series, asked = view.series(model, segment), _CLOCKS[clock.lower()]
        # By label, it is shown as its windows and alerts see it.
        return cls(view, series, view.profiles.of(series).clock if asked is Clock.LABEL else asked)

    @property
    def profile(self) -> Profile:
        return self.view.profiles.of(self.series)

    @property
    def model(self) -> str:
        return self.profile.name

    @property
    def segment(self) -> str | None:
        return self.view.profiles.subjects[self.series].segment

    @property
    def settled_to(self) -> int:
        """The hour from which figures are provisional."""
        if self.clock is not Clock.PREDICTION:
            return EVER
        return self.profile.settled_to(self.view.evaluated_to or 0)

    @property
    def may_have_scores(self) -> bool:
        has_positive = self.profile.positive_label is not None
        return has_positive and not self.segment and self.clock is not Clock.JUDGED

    def extent(self) -> tuple[int, int] | None:
        """Returns the span of its counts, less the events that have no time, which lie in hour 0."""
        return self.view.counts.extent(self.series, self.clock, start=HOUR)

    def settled(self, start: int, end: int) -> tuple[int, int]:
        """The part of a span that a total may cover, lest labels still to come look like a drop."""
        return start, max(start, min(end, self.settled_to))

    def span(self, scope: Scope) -> tuple[int, int]:
        """A range in whole hours. Left open, it takes in all the counts, also those with no times."""
        zone = time_zone(scope.get("tz", "UTC"))
        first, last = hours_between(scope.get("start"), scope.get("end"), self.view.now, zone)
        oldest, newest = self.view.counts.extent(self.series, self.clock) or (0, HOUR)
        if first is None:
            first = oldest if last is None else min(oldest, last - HOUR)
        return first, max(newest if last is None else last, first + HOUR)

    def cells(self, edges: Ints) -> Cells:
        """Returns the counts between these hours, with the number of each period in place of the series.

        On the prediction clock, they include the predictions that have no label.
        """
        reader = self.view.counts

        def summed(start: int, end: int) -> Cells:
            if self.clock is Clock.PREDICTION:
                found = reader.pairs_and_unlabelled([self.series], start, end)
            else:
                found = reader.pairs([self.series], start, end, self.clock, Resolution.HOUR)
            return found.replace(series=np.searchsorted(edges, found.at, "right") - 1).total()

        # With many classes, a year's hourly cells would not fit in memory at once.
        stride = max(_CELLS_AT_ONCE // (len(self.profile.classes) + 1) ** 2, 24) * HOUR
        oldest, newest = reader.extent(self.series, self.clock, int(edges[0])) or (EVER, 0)
        starts = range(oldest, min(newest, edges[-1]), stride)
        return Cells.concat(summed(at, min(at + stride, int(edges[-1]))) for at in starts).total()

    def measures(self, cells: Cells, count: int = 1) -> list[BoundedMeasure]:
        """Of `count` periods. `cells.series` is the period."""
        return bounded(
            self.view, cells.replace(actual=self.profile.with_default(cells.actual)), [self.model] * count
        )

    def scores(self, edges: Ints) -> Scores:
        """As `cells`. Only whole models have any."""
        found = self.view.counts.scores(self.series, edges, self.clock)
        return found.replace(series=np.searchsorted(edges, found.at, "right") - 1)

    def histograms(self, scores: Scores, count: int = 1) -> Histograms:
        """The labelled scores of `count` periods. Without a positive class, there are none."""
        actual = self.profile.with_default(scores.actual)
        counted = (actual != UNLABELLED) & (self.profile.positive_label is not None)
        positive = actual == self.profile.positive_label
        return Histograms(
            count, scores.series, scores.bin, positive, scores.n * counted, scores.excess * counted
        )
