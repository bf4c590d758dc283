"""What the numbers in rows mean to the pairing rule."""

from enum import IntEnum
from fnmatch import fnmatchcase
from functools import lru_cache

import msgspec
import numpy as np

from monitor.config import Config
from monitor.config.models import Vocabulary, matching, overlay, specificity
from monitor.core.catalog import DELETED, MAX_CLASSES, NO_SERIES, Catalog, Labeller
from monitor.core.columns import Column, Ints, Mask, distinct, starts
from monitor.core.counts import UNLABELLED
from monitor.join.admit import too_many_classes

_UNKNOWN_MODEL = NO_SERIES - 1


class Unusable(IntEnum):
    """Why an outcome gives a model no label. The values are below every label's number."""

    OTHER_MODEL = -1
    UNKNOWN_CLASS = -2
    TOO_MANY_CLASSES = -3


def vocabularies(config: Config) -> str:
    """Returns the settings that map labels, as JSON.

    They are stored with outcomes, so that a later change to them does not alter what an old outcome meant.
    """
    stated = {
        entry: Vocabulary.model_validate(own).model_dump(exclude_unset=True)
        for entry, settings in config.models.items()
        if (own := {key: settings[key] for key in Vocabulary.model_fields if settings.get(key) is not None})
    }
    return msgspec.json.encode(stated).decode()


def configured_labels(vocabularies: str) -> list[str]:
    """Returns each label that some model's `labels` or `classes` accepts."""
    entries = msgspec.json.decode(vocabularies).values()
    return sorted({label for entry in entries for setting in entry.values() for label in setting})


class LabelResolver:
    def __init__(self, catalog: Catalog, config: Config) -> None:
        self._catalog, self._config = catalog, config
        self.any_settles = any(entry.get("settle") is not None for entry in config.models.values())
        self._classes: dict[tuple[int, int, int], int] = {}
        self._known = (-1, -1)
        self.refresh()

    def refresh(self) -> None:
        """Updates the lookup tables with the predictors and labellers that the catalog has gained."""
        predictors, labellers = self._catalog.predictors, self._catalog.labellers
        if self._known == (len(predictors), len(labellers)):
            return
        self._known = len(predictors), len(labellers)
        # These are indexed by a predictor.
        self.model, self.version, shadow = np.array(predictors, np.int64).reshape(-1, 3).T.copy()
        # Past the limit on versions, a shadow must still not displace a live prediction.
        slots = distinct(self.model, self.version, shadow & (self.version == NO_SERIES))[1]
        # Deleted models' predictions count nowhere. They become one model's, to meet their outcomes.
        deleted = np.isin(self.model, self._catalog.deleted)
        nobody = self._catalog.series.numbers.get(DELETED, _UNKNOWN_MODEL)
        self.model[deleted], self.version[deleted] = nobody, NO_SERIES
        self.whole = np.where(shadow | deleted, NO_SERIES, self.model)
        # These are indexed by a labeller.
        self.rank = np.array([10**6 if by.model else specificity(by.pattern) for by in labellers], np.int64)
        models = dict.fromkeys(self._catalog.deletions, nobody) | self._catalog.models
        self.named = np.array(
            [models.get(by.model, _UNKNOWN_MODEL) if by.model else NO_SERIES for by in labellers], np.int64
        )
        # This is indexed by any origin. Predictions of one model and version contend for one slot.
        # Labellers come last and reversed, so that an outcome's negative origin indexes its own slot.
        self.slot = np.concatenate([slots, len(slots) + np.arange(len(labellers))[::-1]])

    def classes(self, model: Ints, labeller: Column, label: Column) -> Ints:
        """Returns the class that each outcome gives a model, or why it gives none."""
        rows, kind = distinct(model, labeller, label)
        model, labeller, label = model[rows], labeller[rows], label[rows]
        classes, undecided = np.empty(len(rows), np.int64), np.ones(len(rows), bool)
        edges = np.append(np.flatnonzero(starts(model, labeller)), len(rows))
        for crowded in np.flatnonzero(np.diff(edges) > MAX_CLASSES):
            own = slice(edges[crowded], edges[crowded + 1])
            undecided[own], classes[own] = self._screen(model[own.start], labeller[own.start], label[own])
        keys = list(zip(*(key[undecided].tolist() for key in (model, labeller, label)), strict=True))
        if len(self._classes) > 500_000:
            self._classes.clear()
        self._classes.update({key: self._class(*key) for key in keys if key not in self._classes})
        classes[undecided] = np.fromiter(map(self._classes.__getitem__, keys), np.int64)
        return classes[kind]

    def settle(self, models: Ints) -> Ints:
        """Returns the `settle` of each of these models, or -1."""
        rows, place = distinct(models)
        ages = (self._config.model(self._catalog.series[model].model).settle for model in models[rows])
        return np.array([-1 if age is None else age for age in ages], np.int64)[place]

    def why_refused(self, predictor: int, labeller: int, label: int) -> str:
        text = self._catalog.labels[label]
        model = self._catalog.series[self.model[predictor]].model
        try:
            _vocabulary(self._catalog.labellers[labeller].vocabularies, model).read(text)
        except ValueError as error:
            return f"for {model!r}, {error}"
        return too_many_classes(text)

    def _screen(self, model: int, labeller: int, labels: Column) -> tuple[Mask, int]:
        """Marks which of very many labels a model might take. Also returns what the others give it."""
        catalog, by = self._catalog, self._catalog.labellers[labeller]
        if (same := self._whatever_the_label(model, by)) is not None:
            return np.zeros(len(labels), bool), same
        vocabulary, own = _vocabulary(by.vocabularies, catalog.series[model].model), catalog.labels_of(model)
        stated = [*vocabulary.labels, *vocabulary.labels.values(), *vocabulary.classes]
        known = np.isin(labels, [*own, *(catalog.labels.numbers.get(text, 0) for text in ["", *stated])])
        if vocabulary.classes:
            return known, Unusable.UNKNOWN_CLASS
        return known | (np.cumsum(~known) <= MAX_CLASSES - len(own)), Unusable.TOO_MANY_CLASSES

    def _whatever_the_label(self, model: int, by: Labeller) -> int | None:
        """Returns what all of a labeller's outcomes give a model, or None if that depends on the label."""
        series = self._catalog.series[model]
        if series == DELETED:
            return UNLABELLED
        return None if _applies(by, series.model) else Unusable.OTHER_MODEL

    def _class(self, model: int, labeller: int, label: int) -> int:
        name, by = self._catalog.series[model].model, self._catalog.labellers[labeller]
        if (same := self._whatever_the_label(model, by)) is not None:
            return same
        if label == UNLABELLED:
            return UNLABELLED
        try:
            meant = _vocabulary(by.vocabularies, name).read(self._catalog.labels[label])
        except ValueError:
            return Unusable.UNKNOWN_CLASS
        return self._catalog.admit_class(model, meant) or Unusable.TOO_MANY_CLASSES


def _applies(by: Labeller, model: str) -> bool:
    return model == by.model if by.model else model == by.pattern or fnmatchcase(model, by.pattern)


@lru_cache(maxsize=20_000)
def _vocabulary(stored: str, model: str) -> Vocabulary:
    entries = msgspec.json.decode(stored)
    return Vocabulary.model_validate(overlay(entries[entry] for entry in matching(entries, model)))
