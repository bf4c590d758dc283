"""A model or a segment on one clock: its counts and scores, as its settings say to read them."""

from dataclasses import dataclass
from typing import Self, TypedDict

from monitor.core.columns import Ints
from monitor.core.counts import EVER, UNLABELLED, Cells, Clock, Resolution, Scores
from monitor.core.errors import UsageError
from monitor.core.profile import Profile
from monitor.core.times import HOUR
from monitor.query.measuring import BoundedMeasure, bounded
from monitor.query.periods import When, hours_between, period_of, time_zone
from monitor.query.view import View
from monitor.stats.labelled_scores import histograms
from monitor.stats.score_metrics import Histograms

_CLOCKS = {"prediction": Clock.PREDICTION, "label": Clock.LABEL}


class RangeOptions(TypedDict, total=False):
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
    def is_shadow(self) -> bool:
        return self.series != self.profile.series and self.series in self.view.profiles.shadows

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
        """Returns the settled part of a span. In the rest, labels still to come would look like a drop."""
        return start, max(start, min(end, self.settled_to))

    def span(self, scope: RangeOptions) -> tuple[int, int]:
        """Returns a range in whole hours. If left open, it covers all counts, even those with no time."""
        zone = time_zone(scope.get("tz", "UTC"))
        first, last = hours_between(scope.get("start"), scope.get("end"), self.view.now, zone)
        oldest, newest = self.view.counts.extent(self.series, self.clock) or (0, HOUR)
        if first is None:
            first = oldest if last is None else min(oldest, last - HOUR)
        return first, max(newest if last is None else last, first + HOUR)

    def cells(self, start: int, end: int, resolution: Resolution = Resolution.HOUR) -> Cells:
        """Returns the counts of a span. The prediction clock includes the predictions that have no label."""
        if self.clock is Clock.PREDICTION:
            return self.view.counts.pairs_and_unlabelled([self.series], start, end)
        return self.view.counts.pairs([self.series], start, end, self.clock, resolution)

    def labelled(self, cells: Cells) -> Cells:
        """Returns the pairs among these counts of its own, with the model's `default_outcome` applied."""
        actual = self.profile.with_default(cells.actual)
        return cells.replace(actual=actual)[actual != UNLABELLED]

    def measures(self, cells: Cells, periods: int = 1) -> list[BoundedMeasure]:
        """Returns a measure for each period. `cells.series` is the period."""
        if self.is_shadow:
            # The serving version's flags chose what was labelled, so its own classes cannot undo that.
            cells = self.labelled(cells)
        with_default = cells.replace(actual=self.profile.with_default(cells.actual))
        return bounded(self.view, with_default, [self.model] * periods)

    def scores(self, edges: Ints) -> Scores:
        """Returns the scores between these hours, with the number of each period in place of the series."""
        found = self.view.counts.scores(self.series, edges, self.clock)
        return found.replace(series=period_of(found.at, edges))

    def histograms(self, scores: Scores, periods: int = 1) -> Histograms:
        """Returns the labelled scores of each period. Without a positive class, there are none."""
        if self.profile.positive_label is None:
            return histograms(Scores.empty(), UNLABELLED, periods)
        with_default = scores.replace(actual=self.profile.with_default(scores.actual))
        return histograms(with_default, self.profile.positive_label, periods)
