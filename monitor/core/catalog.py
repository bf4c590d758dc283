"""The numbers by which counts refer to models, segments and labels, and the limits on how many there are."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from monitor.core.columns import Ints
from monitor.core.labels import MAX_CLASSES as MAX_CLASSES

MAX_MODELS = 10_000
MAX_SEGMENT_NAMES = 8
MAX_SEGMENT_VALUES = 1_000
MAX_SERIES = 100_000
MAX_LABELS = 100_000

NO_SERIES = -1
VERSION = "version"

Name = TypeVar("Name", bound=Hashable)


class Series(NamedTuple):
    """A model, or one segment of it."""

    model: str
    segment: str = ""
    value: str = ""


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
    """Names in the order of their numbers. They are only ever added."""

    def __init__(self, stored: Iterable[Name] = ()) -> None:
        super().__init__(stored)
        self.numbers = {name: number for number, name in enumerate(self)}
        self.stored = len(self)

    def number(self, name: Name) -> int:
        if name not in self.numbers:
            self.numbers[name] = len(self)
            self.append(name)
        return self.numbers[name]


class Catalog:
    def __init__(
        self,
        series: Iterable[Series] = (),
        labels: Iterable[str] = (),
        classes: Iterable[Class] = (),
        predictors: Iterable[Predictor] = (),
        labellers: Iterable[Labeller] = (),
    ) -> None:
        self.series = Names(series)
        self.labels = Names(labels)
        self.classes = Names(classes)
        self.predictors = Names(predictors)
        self.labellers = Names(labellers)
        self.labels.number("")  # UNLABELLED
        self.models: dict[str, int] = {}
        self._values: dict[str, Counter[str]] = {}
        self._class_count = Counter(known.series for known in self.classes)
        self._model_of = np.empty(0, np.int64)
        for number, known in enumerate(self.series):
            self._note(number, known)

    @property
    def model_of(self) -> Ints:
        """For each series, the series of its whole model."""
        if newer := self.series[len(self._model_of) :]:
            self._model_of = np.append(self._model_of, [self.models[series.model] for series in newer])
        return self._model_of

    def classes_by_model(self) -> dict[int, list[str]]:
        used: dict[int, list[str]] = {series: [] for series in self.models.values()}
        for series, label in self.classes:
            used[series].append(self.labels[label])
        return used

    def models_with(self, classes: int) -> list[int]:
        """Returns the series of the models that have used at least so many labels."""
        return [series for series, count in self._class_count.items() if count >= classes]

    def admit(self, series: Series) -> int:
        """Returns the number of a series, or NO_SERIES if it is new and past a limit."""
        if series not in self.series.numbers:
            if not self._has_room_for(series):
                return NO_SERIES
            self._note(self.series.number(series), series)
        return self.series.numbers[series]

    def admit_class(self, model: int, label: str) -> int | None:
        """Returns the number of a label, or None if it would be one class too many for this model."""
        if (model, self.labels.numbers.get(label)) not in self.classes.numbers:
            if self._class_count[model] >= MAX_CLASSES:
                return None
            self._class_count[model] += 1
            self.classes.number(Class(model, self.labels.number(label)))
        return self.labels.numbers[label]

    def admit_label(self, label: str) -> int | None:
        """Returns the number of an outcome's label, whose model is not known yet, or None past the limit."""
        return self.labels.number(label) if len(self.labels) < MAX_LABELS else self.labels.numbers.get(label)

    def _has_room_for(self, series: Series) -> bool:
        if not series.segment:
            return len(self.models) < MAX_MODELS
        values = self._values[series.model]
        named = series.segment in (*values, VERSION) or len(values.keys() - {VERSION}) < MAX_SEGMENT_NAMES
        return named and values[series.segment] < MAX_SEGMENT_VALUES and len(self.series) < MAX_SERIES

    def _note(self, number: int, series: Series) -> None:
        if series.segment:
            self._values[series.model][series.segment] += 1
        else:
            self.models[series.model] = number
            self._values[series.model] = Counter()
