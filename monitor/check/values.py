"""What the sampled values of one column or path could be: labels, scores or lists of probabilities."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import combinations_with_replacement
from math import isfinite
from typing import Any

import numpy as np

from monitor.core import labels
from monitor.core.columns import Floats
from monitor.decode.classes import read_vector
from monitor.decode.guess import match, polarity, words
from monitor.decode.scalars import blank, unboxed

_GAPS = {"na", "n/a", "nan", "-", "?"}
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])|\d+(?:\.0)?")
_LIST = re.compile(r"[\[{].*[, ]")
_MOST_WORDS = 8


class Values:
    def __init__(self, path: str, values: Sequence[Any]) -> None:
        self.path, self._values = path, values

    @cached_property
    def cells(self) -> list[Any]:
        return [
            None if blank(v) or (type(v) is str and v.lower() in _GAPS) else unboxed(v) for v in self._values
        ]

    @cached_property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count(None)

    @cached_property
    def labelled(self) -> int:
        return len(self.labels) - self.labels.count(None)

    @cached_property
    def labels(self) -> list[str | None]:
        read = cache(_label)
        return [read(cell) if isinstance(cell, Hashable) else None for cell in self.cells]

    @cached_property
    def classes(self) -> set[str]:
        return set(filter(None, self.labels))

    @cached_property
    def numbers(self) -> Floats:
        return np.array(list(map(_number, self.cells)))

    @cached_property
    def width(self) -> int:
        """The length of its lists of numbers, or 0 if it holds something else."""
        first = next((cell for cell in self.cells if cell is not None), None)
        vector = read_vector(first) if isinstance(first, str) else first
        return len(vector) if isinstance(vector, list) and float in map(type, vector) else 0

    @cached_property
    def are_labels(self) -> bool:
        all_differ = len(self.classes) == self.labelled > 10
        return (
            self.labelled > 0.95 * self.filled and not all_differ and len(self.classes) <= labels.MAX_CLASSES
        )

    @cached_property
    def are_scores(self) -> bool:
        known = self.numbers[~np.isnan(self.numbers)]
        return 2 * len(known) > self.filled and bool(
            (known % 1).any() and ((known >= 0) & (known <= 1)).all()
        )

    @cached_property
    def may_be_confidence(self) -> bool:
        """Whether no score is under a half, as the likelier of two classes' never is."""
        return self.are_scores and not (self.numbers < 0.5).any()

    def recodes(self, other: "Values") -> bool:
        """Returns whether the two say the same in each row, in whatever words."""
        both = {pair for pair in zip(self.labels, other.labels, strict=True) if None not in pair}
        return len(both) == len(self.classes) == len(other.classes)

    def separation(self, side: "Values") -> float | None:
        """Returns the chance that these scores rank a row of the higher class first, if there are two."""
        if len(side.classes) != 2:
            return None
        said = np.array(side.labels)
        positive = labels.positive_among(side.classes)
        low, high = (
            np.sort(self.numbers[(said == label) & ~np.isnan(self.numbers)])
            for label in sorted(side.classes, key=lambda label: label == positive)
        )
        if not (len(low) and len(high)):
            return None
        chance = float(np.mean(low.searchsorted(high) + low.searchsorted(high, "right"))) / (2 * len(low))
        return chance if positive else max(chance, 1 - chance)


def distinct(*columns: Values) -> int:
    return len(set(map(str, zip(*(column.cells for column in columns), strict=True))))


def by_class(columns: Sequence[Values], classes: set[str]) -> tuple[dict[str, Values], bool]:
    """Returns columns such as `p0` and `p1` that sum to 1, by class, and whether those are the classes."""
    spellings = {_letters(label): label for label in classes}
    by_polarity = {polarity(label): label for label in classes if len(classes) == 2}
    by_stem: dict[tuple[str, str], dict[str, Values]] = defaultdict(dict)
    for column in columns:
        # A class that is never predicted may have a probability of 0 in every row.
        if column.are_scores or (match("score", column.path) and column.classes <= {"0", "1"}):
            parts = list(_WORD.finditer(column.path))[-_MOST_WORDS:]
            for first, last in combinations_with_replacement(parts, 2):
                label = _label(column.path[first.start() : last.end()]) or ""
                if label not in classes and not label.isdigit() and polarity(label) is not None:
                    label = by_polarity.get(polarity(label), label)
                label = label if label in classes else spellings.get(_letters(label), label)
                by_stem[column.path[: first.start()], column.path[last.end() :]][label] = column
    unnamed: dict[str, Values] = {}
    for stem, members in sorted(by_stem.items(), key=lambda item: -len("".join(item[0]))):
        is_of_scores = match("score", " ".join(stem))
        known = {label: column for label, column in members.items() if label in classes}
        if (is_of_scores or set(words(" ".join(stem))) <= {"class", "label"}) and _sum_to_one(
            [*known.values()]
        ):
            return known, True
        if is_of_scores and _sum_to_one([*members.values()]):
            if classes <= members.keys():
                return members, True
            unnamed = members
    return unnamed, False


def _letters(label: str) -> str:
    return re.sub(r"(?<=.)[\W_]+", "", label)


def _sum_to_one(columns: Sequence[Values]) -> bool:
    if len(columns) < 2:
        return False
    sums = np.sum([column.numbers for column in columns], axis=0)
    sums = sums[~np.isnan(sums)]
    return len(sums) > 0 and bool(np.mean(np.abs(sums - 1) < 0.03) > 0.95)


def _label(cell: Any) -> str | None:
    with suppress(ValueError):
        if not (_number(cell) % 1 > 0 or (isinstance(cell, str) and _LIST.match(cell))):
            return labels.canonical(cell.strip("[]'\"") if isinstance(cell, str) else cell)
    return None


def _number(cell: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        text = cell.strip("[]").replace(",", ".").replace("%", "e-2") if isinstance(cell, str) else cell
        return number if isfinite(number := float(text)) else np.nan
    return np.nan
