"""Class probabilities: a list by class number, or an object by class name."""

from collections.abc import Callable
from functools import cache
from math import isfinite
from typing import Any

from monitor.config import Model
from monitor.core import labels
from monitor.decode.scalars import missing

_NUMBERED = (0, 1)


def fill_in(
    vectors: list[Any],
    models: list[str],
    predicted: list[Any],
    scores: list[Any],
    settings: Callable[[str], Model],
) -> tuple[list[Any], list[Any]]:
    """Predictions and scores, taken from the probabilities where a row lacks them."""

    @cache
    def positive_of(model: str, names: tuple[Any, ...]) -> tuple[int | None, float | None]:
        return _positive(settings(model), names), settings(model).threshold

    predicted, scores = list(predicted), list(scores)
    for row, vector in enumerate(vectors):
        if missing(vector):
            continue
        names, numbers = (tuple(vector), list(vector.values())) if type(vector) is dict else (None, vector)
        total = _total(numbers)
        if total is None:
            label: object = [vector]  # no label, so the row is rejected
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


def _total(numbers: Any) -> float | None:
    try:
        return (
            total if type(numbers) is list and len(numbers) > 1 and isfinite(total := sum(numbers)) else None
        )
    except (TypeError, ArithmeticError):
        return None


def _positive(model: Model, names: tuple[Any, ...]) -> int | None:
    try:
        classes = [model.read(labels.canonical(name)) for name in names]
    except ValueError:
        return None
    positive = labels.positive_among(classes, model.positive)
    return classes.index(positive) if positive in classes else None
