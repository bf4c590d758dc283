"""The models' settings, laid out by series so that all can be evaluated at once."""

from collections import defaultdict

import numpy as np

from monitor.config import Config
from monitor.core.catalog import Catalog
from monitor.core.columns import Ints
from monitor.core.counts import UNLABELLED
from monitor.core.labels import positive_among
from monitor.core.settings import Window

NO_POSITIVE = -1
_POSITIVE_NOT_YET_SEEN = -2


class Roster:
    def __init__(self, config: Config, catalog: Catalog) -> None:
        self.catalog = catalog
        shown: dict[Window, list[int]] = defaultdict(list)
        floored: dict[Window, list[int]] = defaultdict(list)
        settling: dict[int, list[int]] = defaultdict(list)
        self.default_outcome = np.full(len(catalog.series), UNLABELLED)
        for number, series in enumerate(catalog.series):
            model = config.model(series.model)
            if not series.segment:
                for window in dict.fromkeys(model.windows):
                    shown[window].append(number)
            if model.floor and (model.floor.segments or not series.segment):
                floored[model.floor.window or model.windows[0]].append(number)
            if model.settle is not None:
                settling[model.settle].append(number)
                self.default_outcome[number] = catalog.labels.numbers.get(
                    model.default_outcome or "", UNLABELLED
                )

        # The models that have snapshots of a window, and the series whose floor is judged on it.
        self.shown = {window: _ints(shown[window]) for window in (*shown, *floored)}
        self.floored = {window: _ints(floored[window]) for window in self.shown}
        # The series that are judged only once their predictions are so many seconds old.
        self.settling = {age: _ints(series) for age, series in settling.items()}
        self.settles = np.isin(np.arange(len(catalog.series)), [s for own in settling.values() for s in own])

        self.positive = np.full(len(catalog.series), NO_POSITIVE)
        for number, labels in catalog.classes_by_model().items():
            if name := positive_among(labels, config.model(catalog.series[number].model).positive):
                self.positive[number] = catalog.labels.numbers.get(name, _POSITIVE_NOT_YET_SEEN)

    def members(self, window: Window) -> Ints:
        return np.union1d(self.shown[window], self.floored[window])


def _ints(numbers: list[int]) -> Ints:
    return np.array(numbers, np.int64)
