"""The numbers by which counts refer to models, segments and labels, and the limits on how many there are.

The limits count the names that are active. They go by the days of the events, so that a replay admits what
a live run would have.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from enum import IntEnum
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from monitor.core.columns import Ints
from monitor.core.labels import MAX_CLASSES as MAX_CLASSES

MAX_MODELS = 10_000
MAX_SEGMENT_NAMES = 8
MAX_SEGMENT_VALUES = 1_000
MAX_SERIES = 100_000
MAX_LABELS = 100_000
# A name is active for this many days after the day of its last event.
ACTIVE_DAYS = 7
# Idle names still take memory, so with them there may be this many times a limit. Versions have no such end.
WITH_IDLE = 5

NO_SERIES = -1
VERSION = "version"

Name = TypeVar("Name", bound=Hashable)


class Series(NamedTuple):
    """A model, or one segment of it."""

    model: str
    segment: str = ""
    value: str = ""


# What the series of a deleted model become. They keep their numbers, since remembered events refer to them.
DELETED = Series("")


class Limit(IntEnum):
    """A limit that can be reached. The numbers are stored."""

    MODELS = 0
    LABELS = 1
    CLASSES = 2
    VERSIONS = 3
    SEGMENTS = 4


class Class(NamedTuple):
    """A label that a model has used."""

    series: int
    label: int


class Predictor(NamedTuple):
    """What made a prediction, as series."""

    model: int
    version: int  # or NO_SERIES
    shadow: bool


class Labeller(NamedTuple):
    """The models that an outcome applies to, and how their labels were mapped when it was read."""

    model: str
    pattern: str
    vocabularies: str  # the `labels` and `classes` of each entry under `models`, as JSON


class Names(list[Name], Generic[Name]):
    """Names in the order of their numbers, which are never given out again."""

    def __init__(self, stored: Iterable[Name] = (), last_days: Iterable[int] = ()) -> None:
        super().__init__(stored)
        self.numbers = {name: number for number, name in enumerate(self)}
        self.stored = len(self)
        self.last_days = list(last_days) or [0] * len(self)  # of each name's events, since the epoch
        self.touched: set[int] = set()  # Their last days have yet to be stored.

    def number(self, name: Name, day: int = 0) -> int:
        """Returns a name's number, and notes that it had an event on that day."""
        number = self.numbers.get(name)
        if number is None:
            number = self.numbers[name] = len(self)
            self.append(name)
            self.last_days.append(day)
        elif day > self.last_days[number]:
            self.last_days[number] = day
            self.touched.add(number)
        return number

    def with_activity(self, day: int) -> Iterable[tuple[Name, bool]]:
        """Returns each name, and whether it is active on that day."""
        return zip(self, (last >= day - ACTIVE_DAYS for last in self.last_days), strict=True)


class Days(NamedTuple):
    """The days of a name's first and last event in a batch."""

    first: int
    last: int


_TIMELESS = Days(0, 0)


class Catalog:
    def __init__(
        self,
        series: Iterable[Series] = (),
        labels: Iterable[str] = (),
        classes: Iterable[Class] = (),
        predictors: Iterable[Predictor] = (),
        labellers: Iterable[Labeller] = (),
        last_days: Mapping[str, Iterable[int]] = {},
        deletions: Mapping[str, int] = {},
    ) -> None:
        self.series = Names(series, last_days.get("series", ()))
        self.labels = Names(labels, last_days.get("labels", ()))
        self.classes = Names(classes)
        self.predictors = Names(predictors)
        self.labellers = Names(labellers, last_days.get("labellers", ()))
        self.deletions = deletions  # when each of these models was last deleted
        self.labels.number("")  # UNLABELLED
        self.models = {name.model: n for n, name in enumerate(self.series) if name.model and not name.segment}
        self._labels_of: dict[int, list[int]] = defaultdict(list)
        for model, label in self.classes:
            self._labels_of[model].append(label)
        self._model_of = np.empty(0, np.int64)
        self._usage: _Usage | None = None

    @property
    def model_of(self) -> Ints:
        """For each series, the series of its whole model."""
        if newer := self.series[len(self._model_of) :]:
            wholes = [self.models.get(name.model, n) for n, name in enumerate(newer, len(self._model_of))]
            self._model_of = np.append(self._model_of, wholes)
        return self._model_of

    @property
    def deleted(self) -> Ints:
        """The series of the models that were deleted."""
        return np.flatnonzero([name == DELETED for name in self.series])

    def labels_of(self, model: int) -> list[int]:
        """Returns the numbers of a model's classes."""
        return self._labels_of.get(model, [])

    def classes_by_model(self) -> dict[int, list[str]]:
        return {model: [self.labels[n] for n in self.labels_of(model)] for model in self.models.values()}

    def models_with(self, classes: int) -> list[int]:
        """Returns the series of the models that have used at least so many labels."""
        return [model for model in self.models.values() if len(self.labels_of(model)) >= classes]

    def admit(self, series: Series, days: Days = _TIMELESS) -> int:
        """Returns the number of a series, or NO_SERIES if it is new and past a limit."""
        if series not in self.series.numbers:
            usage = self._usage or self._usage_on(days.first)
            # Counting again is slow, and a file may span many days, so it waits until it could make room.
            if not usage.has_room_for(series) and usage.could_make_room_for(series):
                usage = self._usage_on(days.first)
            if not usage.has_room_for(series):
                return NO_SERIES
            usage.add(series, active=True)
            if not series.segment:
                self.models[series.model] = len(self.series)
        return self.series.number(series, days.last)

    def admit_class(self, model: int, label: str) -> int | None:
        """Returns the number of a label, or None if it would be one class too many for this model."""
        if (model, self.labels.numbers.get(label)) not in self.classes.numbers:
            if len(self._labels_of[model]) >= MAX_CLASSES:
                return None
            self._labels_of[model].append(self.labels.number(label))
            self.classes.number(Class(model, self.labels.numbers[label]))
        return self.labels.numbers[label]

    def admit_label(self, label: str, day: int) -> int | None:
        """Returns the number of an outcome's label, whose model is not known yet, or None past the limit."""
        if label not in self.labels.numbers:
            labels = self._usage_on(day).loose_labels
            if not labels.is_below(MAX_LABELS):
                return None
            labels.add(active=True)
        return self.labels.number(label, day)

    def admit_labeller(self, labeller: Labeller, day: int) -> int | None:
        """Returns its number, or None if too many outcomes already name models that have not predicted."""
        if labeller not in self.labellers.numbers and self.awaits(labeller.model):
            awaited = self._usage_on(day).awaited_models
            if not awaited.is_below(MAX_MODELS):
                return None
            awaited.add(active=True)
        return self.labellers.number(labeller, day)

    def awaits(self, model: str) -> bool:
        """Returns whether this is the name of a model that has never predicted."""
        return bool(model) and model not in self.models and model not in self.deletions

    def _usage_on(self, day: int) -> "_Usage":
        if not self._usage or self._usage.day != day:
            self._usage = _Usage(self, day)
        return self._usage


class _Quota:
    """How many names there are of one kind."""

    active = with_idle = 0

    def add(self, *, active: bool) -> None:
        self.active += active
        self.with_idle += 1

    def is_below(self, limit: int) -> bool:
        return self.active < limit and not self.is_spent(limit)

    def is_spent(self, limit: int) -> bool:
        return self.with_idle >= WITH_IDLE * limit


class _Pool:
    """The active series that all models share. When it is full, each can still have an equal part."""

    def __init__(self) -> None:
        self._total, self._by_model = 0, Counter[str]()

    def add(self, model: str) -> None:
        self._total += 1
        self._by_model[model] += 1

    def has_room_for(self, model: str) -> bool:
        return self._total < MAX_SERIES or self._by_model[model] * len(self._by_model) < MAX_SERIES


class _Usage:
    """How much of each limit is taken on one day."""

    def __init__(self, catalog: Catalog, day: int) -> None:
        self.day = day
        self.loose_labels, self.awaited_models, self._models = _Quota(), _Quota(), _Quota()
        self._values: dict[tuple[str, str], _Quota] = defaultdict(_Quota)  # by model and segment name
        self._names: dict[str, set[str]] = defaultdict(set)  # the active segment names, by model
        # Versions have a pool of their own, so that no segments crowd out a release.
        self._segments, self._versions = _Pool(), _Pool()
        for series, active in catalog.series.with_activity(day):
            if series != DELETED:
                self.add(series, active=active)
        classes = {label for _, label in catalog.classes}
        for number, (_, active) in enumerate(catalog.labels.with_activity(day)):
            if number not in classes:
                self.loose_labels.add(active=active)
        for labeller, active in catalog.labellers.with_activity(day):
            if catalog.awaits(labeller.model):
                self.awaited_models.add(active=active)

    def add(self, series: Series, *, active: bool) -> None:
        model, segment, _ = series
        (self._values[model, segment] if segment else self._models).add(active=active)
        if active and segment == VERSION:
            self._versions.add(model)
        elif active and segment:
            self._segments.add(model)
            self._names[model].add(segment)

    def could_make_room_for(self, series: Series) -> bool:
        """Returns whether there would be room if the names of its kind were idle."""
        model, segment, _ = series
        if not segment:
            return not self._models.is_spent(MAX_MODELS)
        return segment == VERSION or not self._values[model, segment].is_spent(MAX_SEGMENT_VALUES)

    def has_room_for(self, series: Series) -> bool:
        model, segment, _ = series
        if not segment:
            return self._models.is_below(MAX_MODELS)
        if segment == VERSION:
            versions = self._values[model, VERSION].active
            return versions < MAX_SEGMENT_VALUES and self._versions.has_room_for(model)
        return (
            (segment in self._names[model] or len(self._names[model]) < MAX_SEGMENT_NAMES)
            and self._values[model, segment].is_below(MAX_SEGMENT_VALUES)
            and self._segments.has_room_for(model)
        )
