"""A model or a segment on one clock: its counts and scores, as its settings say to read them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypedDict

import numpy as np

from monitor.config.models import Model
from monitor.core.columns import Ints
from monitor.core.counts import UNLABELLED, Cells, Clock, Scores
from monitor.core.errors import UsageError
from monitor.core.labels import positive_among
from monitor.core.times import HOUR
from monitor.evaluate.settling import settled_to
from monitor.query.measuring import BoundedMeasure, bounded
from monitor.query.periods import When, hours_between, time_zone
from monitor.query.view import View
from monitor.stats.score_metrics import Histograms
from monitor.store import counts, scores
from monitor.store.chunks import EVER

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
        return cls.by_label(view, series) if asked is Clock.LABEL else cls(view, series, asked)

    @classmethod
    def by_label(cls, view: View, series: int) -> Self:
        """As windows and alerts see it: under `settle`, a pair is placed where it came of age."""
        settles = view.config.model(view.catalog.series[series].model).settle is not None
        return cls(view, series, Clock.JUDGED if settles else Clock.LABEL)

    @property
    def model(self) -> str:
        return self.view.catalog.series[self.series].model

    @property
    def settings(self) -> Model:
        return self.view.config.model(self.model)

    @property
    def is_whole(self) -> bool:
        return not self.view.catalog.series[self.series].segment

    @cached_property
    def classes(self) -> list[str]:
        catalog = self.view.catalog
        whole = catalog.models[self.model]
        return [catalog.labels[label] for series, label in catalog.classes if series == whole]

    @cached_property
    def positive(self) -> int | None:
        """The number of the model's positive class."""
        name = positive_among(self.classes, self.settings.positive)
        return self.view.catalog.labels.numbers.get(name) if name else None

    @property
    def settled_to(self) -> int:
        """From this hour on, figures are provisional."""
        settle = self.settings.settle
        if settle is None or self.clock is not Clock.PREDICTION:
            return EVER
        return settled_to(self.view.evaluated_to or 0, settle)

    @property
    def may_have_scores(self) -> bool:
        return self.is_whole and self.positive is not None and self.clock is not Clock.JUDGED

    @property
    def default_outcome(self) -> int:
        stated = self.settings.default_outcome if self.settings.settle is not None else None
        return self.view.catalog.labels.numbers.get(stated or "", UNLABELLED)

    def with_default(self, actual: Ints) -> Ints:
        """The labels as they will stand if no more come."""
        default = self.default_outcome
        return actual if default == UNLABELLED else np.where(actual == UNLABELLED, default, actual)

    def extent(self) -> tuple[int, int] | None:
        """From the first hour with counts to the end of the last. Rows with no times lie in hour 0."""
        hours = counts.extent(self.view.db, self.clock, self.series, start=HOUR)
        return hours and (hours[0], hours[1] + HOUR)

    def settled(self, start: int, end: int) -> tuple[int, int]:
        """The part of a span that a total may cover, lest labels still to come look like a drop."""
        return start, max(start, min(end, self.settled_to))

    def span(self, scope: Scope) -> tuple[int, int]:
        """A range in whole hours. Left open, it takes in all the counts, also those with no times."""
        zone = time_zone(scope.get("tz", "UTC"))
        first, last = hours_between(scope.get("start"), scope.get("end"), self.view.now, zone)
        oldest, newest = counts.extent(self.view.db, self.clock, self.series) or (0, 0)
        if first is None:
            first = oldest if last is None else min(oldest, last - HOUR)
        return first, max(newest + HOUR if last is None else last, first + HOUR)

    def cells(self, edges: Ints) -> Cells:
        """The counts between these hours, with the number of each period in place of the series."""

        def summed(start: int, end: int) -> Cells:
            found = counts.hours(self.view.db, self.clock, [self.series], start, end)
            return found.replace(series=np.searchsorted(edges, found.at, "right") - 1).total()

        # With many classes, a year's hourly cells would not fit in memory at once.
        stride = max(_CELLS_AT_ONCE // (len(self.classes) + 1) ** 2, 24) * HOUR
        oldest, newest = counts.extent(self.view.db, self.clock, self.series, int(edges[0])) or (EVER, 0)
        starts = range(oldest, min(newest + HOUR, edges[-1]), stride)
        return Cells.concat(summed(at, min(at + stride, int(edges[-1]))) for at in starts).total()

    def measures(self, cells: Cells, count: int = 1) -> list[BoundedMeasure]:
        """Of `count` periods. `cells.series` is the period."""
        return bounded(self.view, cells.replace(actual=self.with_default(cells.actual)), [self.model] * count)

    def scores(self, edges: Ints) -> Scores:
        """As `cells`. Only whole models have any."""
        found = scores.periods(self.view.db, self.clock, self.series, edges)
        return found.replace(series=np.searchsorted(edges, found.at, "right") - 1)

    def histograms(self, scores: Scores, count: int = 1) -> Histograms:
        """The labelled scores of `count` periods. Without a positive class, there are none."""
        actual = self.with_default(scores.actual)
        counted = (actual != UNLABELLED) & (self.positive is not None)
        positive = actual == self.positive
        return Histograms(
            count, scores.series, scores.bin, positive, scores.n * counted, scores.excess * counted
        )
