"""When a confusion matrix is too large to pass on. Its figures stay, and only its cells are left out."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from monitor.core.columns import Ints, Mask

_MOST_CLASSES_STORED = 100
# The matrix of a thousand classes is megabytes, which receivers refuse.
_MOST_CLASSES_SENT = 50
# An answer has room for one matrix of the most classes that a model may have.
_MOST_CELLS_IN_AN_ANSWER = 1_060_000
_CELLS_PER_CLASS = 60  # the size of a class's own figures, counted in cells
_CLASSES_ALWAYS_LISTED = 3


def for_storing(measure: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a measure as an alert keeps it."""
    return _without_cells(measure, _MOST_CLASSES_STORED, matrix=[])


def for_sending(measure: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a measure as a notification carries it."""
    return _without_cells(measure, _MOST_CLASSES_SENT, matrix=None)


def omitted_from_answer(classes: Ints) -> Mask:
    """Returns which matrices, of so many classes each, one answer has no room for."""
    cells = classes @ (classes + _CELLS_PER_CLASS)
    omitted: Mask = (classes > _CLASSES_ALWAYS_LISTED) & (cells > _MOST_CELLS_IN_AN_ANSWER)
    return omitted


def largest_omitted(classes: Ints) -> Mask:
    """Returns the same for different models, of which those with the fewest classes keep their matrices."""
    ordered = np.sort(classes)
    too_many = ordered[np.cumsum(ordered * (ordered + _CELLS_PER_CLASS)) > _MOST_CELLS_IN_AN_ANSWER]
    omitted: Mask = (classes > _CLASSES_ALWAYS_LISTED) & np.isin(classes, too_many)
    return omitted


def _without_cells(measure: Mapping[str, Any], most_classes: int, matrix: list[Any] | None) -> dict[str, Any]:
    if len(measure["labels"]) <= most_classes:
        return dict(measure)
    return {**measure, "labels": [], "matrix": matrix, "per_class": {}}
