"""A model's profile: its classes, positive class, clock and windows, resolved from settings and catalog."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from monitor.core.catalog import NO_SERIES, VERSION, Catalog
from monitor.core.columns import Ints, Mask
from monitor.core.counts import EVER, UNLABELLED, Cells, Clock
from monitor.core.labels import positive_among
from monitor.core.settings import Duration, Label, OneOrMore, Settings, WindowSetting
from monitor.core.times import HOUR, floor


class Costs(Settings):
    fp: float = Field(ge=0)
    fn: float = Field(ge=0)


class ModelSettings(Settings):
    """A model's entry in the configuration, less its vocabulary and its rules."""

    positive: Label | None = None
    settle: Duration | None = None
    default_outcome: Label | None = None
    costs: Costs | None = None
    windows: Annotated[tuple[WindowSetting, ...], OneOrMore] = ()
    tags: dict[str, str] = Field(default_factory=dict)
    runbook: str | None = None
    channels: Annotated[tuple[str, ...], OneOrMore] | None = None  # None means all of them.
    retire_after: Annotated[Duration, Field(gt=0)] | None = None


class Subject(NamedTuple):
    """A series by name: a model, one segment of it (`country=BR`), or with neither, the whole feed."""

    model: str | None = None
    segment: str | None = None


@dataclass(frozen=True)
class Profile:
    """All that decides how a model's counts are read."""

    name: str
    series: int  # NO_SERIES until the model has had an event
    settings: ModelSettings
    classes: list[str]
    positive: str | None
    positive_label: int | None  # its number, once an event has had it
    default_label: int  # what a settled prediction takes if no outcome came, or UNLABELLED

    @property
    def clock(self) -> Clock:
        """The clock of its windows and rules. Under `settle`, a pair is placed where it came of age."""
        return Clock.LABEL if self.settings.settle is None else Clock.JUDGED

    @property
    def costs(self) -> tuple[float, float] | None:
        """The cost of a false positive, and of a false negative."""
        costs = self.settings.costs
        return (costs.fp, costs.fn) if costs else None

    def settled_to(self, now: int) -> int:
        """Returns the hour before which its predictions have settled. Without `settle`, all of them have."""
        settle = self.settings.settle
        return EVER if settle is None else floor(now - settle, HOUR)

    def with_default(self, actual: Ints) -> Ints:
        """Returns these labels as they will stand if no more come."""
        return actual if self.default_label == UNLABELLED else _or_default(actual, self.default_label)


class Profiles:
    """The profile of each model, by name. Everything is resolved on first use, and then kept."""

    def __init__(self, settings: Callable[[str], ModelSettings], catalog: Catalog) -> None:
        self.catalog, self._settings = catalog, settings
        self._resolved: dict[str, Profile] = {}

    def __getitem__(self, model: str) -> Profile:
        if model not in self._resolved:
            self._resolved[model] = self._resolve(model)
        return self._resolved[model]

    def of(self, series: int) -> Profile:
        """Returns the profile of the model that a series belongs to."""
        return self[self.catalog.series[series].model]

    def settings(self, model: str | None) -> ModelSettings:
        """Returns a model's settings. What concerns no one model is read from the entry "*"."""
        return self._settings(model or "*")

    @cached_property
    def subjects(self) -> list[Subject]:
        """The name of each series."""
        return [
            Subject(model, f"{segment}={value}" if segment else None)
            for model, segment, value in self.catalog.series
        ]

    @cached_property
    def numbers(self) -> dict[Subject, int]:
        return {subject: series for series, subject in enumerate(self.subjects)}

    def family(self, model: str | None) -> list[int]:
        """Returns the series of a model, and then those of its segments."""
        return self._families.get(model or "", [])

    @cached_property
    def places(self) -> Ints:
        """The place of each series in its family, which is 0 for a whole model."""
        places = np.zeros(len(self.catalog.series), np.int64)
        for family in self._families.values():
            places[family] = range(len(family))
        return places

    @cached_property
    def shadows(self) -> set[int]:
        """The series of the versions that have only ever made shadow predictions."""
        predictors = self.catalog.predictors
        return {p.version for p in predictors} - {p.version for p in predictors if not p.shadow}

    def versions(self, model: str) -> list[int]:
        """Returns the series of a model's versions, less those that have only made shadow predictions."""
        series = self.catalog.series
        return [n for n in self.family(model) if series[n].segment == VERSION and n not in self.shadows]

    @cached_property
    def settles(self) -> Mask:
        """For each series, whether its model is judged only on settled predictions."""
        return self._by_series(lambda profile: profile.clock is Clock.JUDGED).astype(bool)

    @cached_property
    def default_labels(self) -> Ints:
        """For each series, its model's `default_label`."""
        return self._by_series(lambda profile: profile.default_label)

    @cached_property
    def settle_ages(self) -> Ints:
        """For each series, its model's `settle`, or 0."""
        return self._by_series(lambda profile: profile.settings.settle or 0)

    @cached_property
    def by_settle(self) -> dict[int, Ints]:
        """For each `settle` in use, the series that have it."""
        settling = np.flatnonzero(self.settles)
        ages = self.settle_ages[settling]
        return {age: settling[ages == age] for age in np.unique(ages).tolist()}

    def labelled(self, cells: Cells) -> Cells:
        """Returns the pairs. A prediction with no label takes its model's default, or else is left out."""
        cells = self.with_defaults(cells)
        return cells[cells.actual != UNLABELLED]

    def with_defaults(self, cells: Cells) -> Cells:
        """Returns the cells, with each model's default, if it has one, in place of a missing label."""
        return cells.replace(actual=_or_default(cells.actual, self.default_labels[cells.series]))

    def _by_series(self, value_of: Callable[[Profile], int]) -> Ints:
        values = np.zeros(len(self.catalog.series), np.int64)
        for model, series in self.catalog.models.items():
            values[series] = value_of(self[model])
        return values[self.catalog.model_of]

    @cached_property
    def _families(self) -> dict[str, list[int]]:
        families = defaultdict(list)
        for number, series in enumerate(self.catalog.series):
            families[series.model].append(number)
        return families

    @cached_property
    def _classes(self) -> dict[int, list[str]]:
        return self.catalog.classes_by_model()

    def _resolve(self, model: str) -> Profile:
        settings, labels = self._settings(model), self.catalog.labels.numbers
        series = self.catalog.models.get(model, NO_SERIES)
        classes = self._classes.get(series, [])
        positive = positive_among(classes, settings.positive)
        default = settings.default_outcome if settings.settle is not None else None
        return Profile(
            name=model,
            series=series,
            settings=settings,
            classes=classes,
            positive=positive,
            positive_label=labels.get(positive) if positive else None,
            default_label=labels.get(default or "", UNLABELLED),
        )


def _or_default(actual: Ints, default: Ints | int) -> Ints:
    return np.where(actual == UNLABELLED, default, actual)
