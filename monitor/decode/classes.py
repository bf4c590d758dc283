"""Labels, scores and probabilities, and the class that each stands for under its model's settings."""

import re
import struct
from collections.abc import Callable
from functools import cache
from math import isfinite, nan
from typing import Any

import numpy as np

from monitor.config import Config, Model
from monitor.core import labels
from monitor.core.columns import Floats, Mask
from monitor.core.events import DictionaryColumn
from monitor.decode.dictionary import each, encode, zipped
from monitor.decode.raw_rows import RawRows
from monitor.decode.records import Rejected
from monitor.decode.scalars import ABSENT, blank, missing, quoted, unboxed

_DEFAULT_THRESHOLD = 0.5
_LARGEST_SCORE = np.finfo(np.float32).max
_EMPTY_PREDICTION = "`prediction` is empty or NaN, and there is no score; send one of them"
_UNUSABLE_SCORE = "`score` is not a finite number; map it to one that is, or send a `prediction` with it"

_NUMBERED = (0, 1)
_NO_VECTOR = object()  # stands for the prediction of a row whose probabilities cannot be read
_NAMED_NUMBER = re.compile(r"""["']?([^"',:{]+)["']?\s*:\s*([^,}]+)""")


def read_labels(rows: RawRows, column: DictionaryColumn[Any], field: str) -> DictionaryColumn[str | None]:
    """Returns the canonical labels, with None for a blank. Rejects the rows whose value is no label."""

    def read(value: object) -> str | None:
        if value is _NO_VECTOR:
            raise Rejected("bad_label", "`probabilities` is not a list or an object of two or more numbers")
        try:
            return None if blank(value) else labels.canonical(value)
        except labels.FractionError as error:
            raise Rejected("score_as_label", f"`{field}`: {error}") from None
        except ValueError as error:
            raise Rejected("bad_label", f"`{field}`: {error}; map it to a field with the class") from None

    # Scores that are sent as labels all differ, and raising an error for each would be slow.
    fractions = [type(value) is float and value % 1 > 0 for value in column.values]
    if any(fractions):
        rows.reject(
            np.take(fractions, column.codes),
            "score_as_label",
            lambda row: f"`{field}`: {labels.FractionError(column.values[column.codes[row]])}",
        )
        rest = [None if fraction else value for value, fraction in zip(column.values, fractions, strict=True)]
        column = DictionaryColumn(column.codes, rest)
    return rows.read(column, read, rows.kept)


def read_scores(values: list[Any]) -> tuple[Floats, Mask]:
    """Returns each score, NaN unless it is a finite number, and which rows have a score at all."""
    try:
        scores, given = _floats(values), np.ones(len(values), bool)
    except (struct.error, OverflowError):
        if missing(values[0]) and len(encode(values).values) == 1:
            return np.full(len(values), nan), np.zeros(len(values), bool)
        # The two usual cases are decided in line, which saves a call for each row.
        scores = _floats([v if type(v) is float else nan if v is ABSENT else _score(v) for v in values])
        given = np.frombuffer(bytes([v is not ABSENT and v is not None for v in values]), bool)
    return np.where(np.abs(scores) <= _LARGEST_SCORE, scores, nan), given


def _floats(numbers: list[Any]) -> Floats:
    # Unlike NumPy, `struct` accepts only numbers, and it takes half the time.
    return np.frombuffer(struct.pack(f"{len(numbers)}d", *numbers))


def _score(value: Any) -> float:
    try:
        return nan if value is None else float(unboxed(value))
    except (TypeError, ValueError, OverflowError):
        return nan


class ClassMapper:
    """Applies each model's `labels`, `classes`, `positive` and `threshold`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._accepted: dict[int, frozenset[str]] = {}

    def predicted(
        self,
        rows: RawRows,
        model: DictionaryColumn[str],
        raw: DictionaryColumn[Any],
        scores: Floats,
        among: Mask,
    ) -> DictionaryColumn[Any]:
        """Returns each row's predicted class: the one it states, or else the one its score implies."""
        said = read_labels(rows, raw, "prediction")
        if self._config.models:
            pairs = zipped(model, said)
            meant = [self.settings(name).predicted_labels.get(text, text) for name, text in pairs.values]
            said = DictionaryColumn(pairs.codes, meant)
        stated = self.of_labels(rows, model, said, among)
        unstated = among & each(raw, blank)
        if not unstated.any():
            return stated
        unusable = unstated & np.isnan(scores)
        rows.reject(unusable & ~each(raw, missing), "bad_label", lambda _: _EMPTY_PREDICTION)
        rows.reject(unusable, "bad_score", lambda _: _UNUSABLE_SCORE)
        implied = self._of_scores(rows, model, scores, unstated)
        codes = np.where(unstated, implied.codes + len(stated.values), stated.codes)
        return DictionaryColumn(codes, stated.values + implied.values)

    def of_labels(
        self, rows: RawRows, model: DictionaryColumn[str], label: DictionaryColumn[Any], among: Mask
    ) -> DictionaryColumn[Any]:
        """Returns the class of each label. A row with no model or no label keeps what it has."""
        if not self._config.models:
            return label
        pairs = zipped(model, label)
        rejected = each(pairs, self._refuses)
        rows.reject(rejected & among, "unknown_class", lambda row: self._why(*pairs.values[pairs.codes[row]]))
        meant = [self._meant(name, text) for name, text in pairs.values]
        return DictionaryColumn(pairs.codes, meant)

    def of_confidence(
        self, model: DictionaryColumn[str], predicted: DictionaryColumn[Any], confidence: Floats
    ) -> Floats:
        """Returns the positive class's probability, given the predicted one's. NaN unless there are two."""

        def is_positive(pair: tuple[str, str | None]) -> float:
            settings, label = self.settings(pair[0]), pair[1] or ""
            two = set(settings.classes) or {label, labels.opposite(label) or label}
            positive = labels.positive_among(two, settings.positive)
            return label == positive if len(two) == 2 and positive in two else nan

        side = each(zipped(model, predicted), is_positive, float)
        scores: Floats = side * confidence + (1 - side) * (1 - confidence)
        return scores

    def _of_scores(
        self, rows: RawRows, model: DictionaryColumn[str], scores: Floats, among: Mask
    ) -> DictionaryColumn[Any]:
        """Returns the class on each score's side of its model's threshold."""
        stated = each(model, lambda name: self.settings(name).threshold, float)
        unstated = np.isnan(stated)
        rows.reject(
            among & unstated & ((scores < 0) | (scores > 1)),
            "bad_score",
            lambda row: (
                f"the score {scores[row]} is not a probability; send a `prediction` with it, "
                "or state the model's `threshold`"
            ),
        )
        sides = rows.read(model, lambda name: _negative_and_positive(self.settings(name)), among)
        positive = scores >= np.where(unstated, _DEFAULT_THRESHOLD, stated)
        # Each model has two entries: its negative class, and then its positive one.
        classes = [side for two in sides.values for side in two or (None, None)]
        return DictionaryColumn(2 * sides.codes + positive, classes)

    def settings(self, name: str | None) -> Model:
        return self._config.model(name if name and self._config.models else "")

    def _meant(self, name: str, label: str | None) -> str | None:
        if not name or label is None or self._refuses((name, label)):
            return label
        return self.settings(name).read(label)

    def _refuses(self, pair: tuple[str, str | None]) -> bool:
        """Returns whether `Model.read` would refuse, without its slow search for the nearest name."""
        name, label = pair
        if not name or label is None or not (model := self.settings(name)).classes:
            return False
        if id(model) not in self._accepted:
            known = (*model.classes, *model.labels)
            self._accepted[id(model)] = frozenset(k for k in known if not _refusal(model, k))
        return label not in self._accepted[id(model)]

    def _why(self, name: str, label: str) -> str:
        return f"model {quoted(name)}: {_refusal(self.settings(name), label)}"


def _refusal(model: Model, label: str) -> str:
    try:
        model.read(label)
    except ValueError as error:
        return str(error)
    return ""


def _negative_and_positive(model: Model) -> tuple[str, str]:
    """Returns the two classes that a model's score lies between. Raises Rejected if they are unclear."""
    known = set(model.classes or model.labels.values())
    positive = labels.positive_among(known, model.positive) or model.labels.get("1", "1")
    # Without `classes`, `labels` may name only some of a model's classes.
    others = known - {positive}
    negative: str | None
    if len(others) == 1 and (model.classes or labels.positive_among(known)):
        negative = others.pop()
    else:
        usual = labels.opposite(positive) or ("0" if model.labels.get("1") == positive else None)
        negative = model.labels.get(usual, usual) if usual else None
    if not negative or negative == positive or (model.classes and known != {negative, positive}):
        raise Rejected(
            "no_classes",
            "a score alone does not say which two classes it lies between; send a `prediction` with it, "
            "or give the model `positive` and two `classes`",
        )
    return negative, positive


def from_probabilities(
    vectors: list[Any],
    models: list[str],
    predicted: list[Any],
    scores: list[Any],
    settings: Callable[[str], Model],
) -> tuple[list[Any], list[Any]]:
    """Returns the predictions and scores, filled in from the probabilities where a row lacks them.

    A row's probabilities are a list by class number, or an object by class name.
    """

    @cache
    def positive_of(model: str, names: tuple[Any, ...]) -> tuple[int | None, float | None]:
        return _positive(settings(model), names), settings(model).threshold

    predicted, scores = list(predicted), list(scores)
    for row, given in enumerate(vectors):
        if missing(given):
            continue
        vector: Any = read_vector(given) if type(given) is str else given
        names, numbers = (tuple(vector), list(vector.values())) if type(vector) is dict else (None, vector)
        if names and str in map(type, numbers):  # A table's cells are text.
            numbers = list(map(_score, numbers))
        total = _total(numbers)
        if total is None:
            label: object = _NO_VECTOR
        else:
            best = numbers.index(max(numbers))
            # Two numbers that do not sum to 1 are logits or margins, and give no score.
            if len(numbers) == 2 and abs(total - 1) < 0.01:
                positive, threshold = positive_of(models[row], names or _NUMBERED)
                if positive is not None and missing(scores[row]):
                    scores[row] = numbers[positive]
                if positive is not None:
                    enough = numbers[1 - positive] if threshold is None else threshold
                    best = positive if numbers[positive] >= enough else 1 - positive
            label = names[best] if names else best
        if missing(predicted[row]):
            predicted[row] = label
    return predicted, scores


def read_vector(text: str) -> list[float] | dict[str, float] | None:
    """Reads probabilities from a table's cell, as JSON, Python or NumPy print them."""
    try:
        if text.startswith("{") and ":" in text:
            return {name.strip(): float(number) for name, number in _NAMED_NUMBER.findall(text)}
        if text.startswith(("[", "(", "{")):
            return list(map(float, text.strip("[](){}").replace(",", " ").split()))
    except ValueError:
        pass
    return None


def _total(numbers: Any) -> float | None:
    """Returns the sum of a list of two or more finite numbers, and None for anything else."""
    if type(numbers) is not list or len(numbers) < 2:
        return None
    try:
        total: float = sum(numbers)
        return total if isfinite(total) else None
    except (TypeError, ArithmeticError):
        return None


def _positive(model: Model, names: tuple[Any, ...]) -> int | None:
    """Returns the position of the positive class among the names, if it is there."""
    try:
        classes = [model.read(labels.canonical(name)) for name in names]
    except ValueError:
        return None
    positive = labels.positive_among(classes, model.positive)
    return classes.index(positive) if positive in classes else None
