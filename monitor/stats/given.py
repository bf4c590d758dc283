"""Checks a matrix, its labels and its costs as a person gave them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from monitor.core.columns import Ints
from monitor.core.errors import UsageError
from monitor.core.labels import MAX_CLASSES, canonical

MAX_PAIRS = 2**63 - 1


def square(matrix: Any, counts: Mapping[str, object]) -> Ints:
    """Returns the matrix, or else the one that `counts` fill row by row."""
    missing = [name for name, count in counts.items() if count is None]
    if matrix is not None and len(missing) < len(counts):
        raise UsageError("Give either a matrix or tp, fp, fn and tn, not both.")
    if matrix is None and missing:
        raise UsageError(f"Give a matrix, or all of tp, fp, fn and tn. Missing: {', '.join(missing)}.")
    cells: list[Any] = list(counts.values()) if matrix is None else _cells(matrix)
    size = math.isqrt(len(cells))
    for i, cell in enumerate(cells):
        if fault := _fault(cell):
            place = list(counts)[i] if matrix is None else f"Row {i // size + 1}, column {i % size + 1}"
            raise UsageError(f"{place} {fault}")
    whole = list(map(int, cells))
    if sum(whole) > MAX_PAIRS:
        raise UsageError(f"The counts are too large: they may add up to {MAX_PAIRS:,} at most.")
    return np.array(whole, np.int64).reshape(size, size)


def _cells(matrix: Any) -> list[Any]:
    rows = np.asarray(matrix, object)
    if rows.ndim != 2 or rows.shape[0] != rows.shape[1]:
        found = f"is {rows.shape[0]} by {rows.shape[1]}" if rows.ndim == 2 else "is not rows of equal length"
        raise UsageError(
            f"The matrix {found}. It must be square, with a row for each actual label "
            "and a column for each predicted one, such as [[3, 1], [2, 6]]."
        )
    if len(rows) > MAX_CLASSES:
        raise UsageError(f"The matrix has {len(rows):,} classes, and the limit is {MAX_CLASSES:,}.")
    return list(rows.flat)


def _fault(count: Any) -> str | None:
    """Returns what is wrong with a count, as the end of a sentence, or None."""
    if type(count) is int and count >= 0:
        return None
    number = isinstance(count, Real) and not isinstance(count, bool) and count < math.inf
    if not number and not (isinstance(count, Decimal) and count.is_finite()):
        return f"is {count!r}, but a count is a whole number."
    if count < 0:
        return f"is {count}, but a count cannot be negative."
    if count != math.floor(count):
        return f"is {count}, but a count is a whole number. Give counts of pairs, not shares."
    return None


def names(labels: Iterable[object] | None, size: int) -> list[str]:
    """Returns a label for each row: those given, or else 0, 1, 2 and so on."""
    formatted = [_label(label) for label in (range(size) if labels is None else labels)]
    if len(formatted) != size:
        raise UsageError(f"The matrix has {size} rows, so it needs {size} labels, not {len(formatted)}.")
    if repeated := [label for label, times in Counter(formatted).items() if times > 1]:
        raise UsageError(f"The label {repeated[0]!r} is given twice. Each row needs its own.")
    return formatted


def positive(stated: object, labels: list[str]) -> str | None:
    if stated is None:
        return None
    if (label := _label(stated)) not in labels:
        raise UsageError(f"The positive class {label!r} is not one of the labels: {', '.join(labels)}.")
    return label


def _label(value: object) -> str:
    try:
        return canonical(value.item() if isinstance(value, np.generic) else value)
    except ValueError as error:
        raise UsageError(f"{value!r} cannot name a class: {error}.") from None


def costs(stated: Any, positive: str | None) -> tuple[float, float] | None:
    """Returns the costs of a false positive and a false negative."""
    if stated is None:
        return None
    if positive is None:
        raise UsageError("Costs need a positive class. Name it with `positive`.")
    try:
        fp, fn = (stated["fp"], stated["fn"]) if isinstance(stated, Mapping) else stated
        if 0 <= fp < math.inf and 0 <= fn < math.inf:
            return float(fp), float(fn)
    except (ArithmeticError, KeyError, TypeError, ValueError):
        pass
    raise UsageError(f"The costs are {stated!r}, but must be two numbers of 0 or more: fp and fn.")
