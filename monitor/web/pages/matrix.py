"""A confusion matrix that can be read, however many classes it has."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Ints
from monitor.stats.measure import ClassMeasure, Measure

_MOST_CLASSES = 10
_SHADES = 5
_ENOUGH_PAIRS = 10


class Cell(NamedTuple):
    n: int
    share: float | None  # of its row
    kind: str  # right, wrong, or mixed where the other classes meet themselves
    shade: int


class Confusion(NamedTuple):
    actual: str
    predicted: str
    n: int
    share: float


@dataclass(frozen=True)
class Matrix:
    measure: Measure

    @property
    def others(self) -> int:
        """How many classes share the last row and column."""
        return len(self.measure["labels"]) - len(self._shown)

    @property
    def labels(self) -> list[str]:
        return [self.measure["labels"][place] for place in self._shown]

    @property
    def rows(self) -> list[list[Cell]]:
        square, size = self._square, len(self._shown)
        if self.others:
            group = np.full(len(square), size)
            group[self._shown] = np.arange(size)
            joined = np.eye(size + 1, dtype=np.int64)[group]
            square = joined.T @ square @ joined
        return [
            [_cell(n, sum(row), _kind(i, j, size)) for j, n in enumerate(row)]
            for i, row in enumerate(square.tolist())
        ]

    @property
    def classes(self) -> list[tuple[str, ClassMeasure]]:
        """All the classes or, if there are many, the weakest of those that have enough pairs."""
        classes = list(self.measure["per_class"].items())
        if self.others:
            classes.sort(key=lambda each: (each[1]["n"] < _ENOUGH_PAIRS, each[1]["f1"] or 0, -each[1]["n"]))
        return classes[:_MOST_CLASSES]

    @property
    def confusions(self) -> list[Confusion]:
        """The commonest mistakes."""
        labels, totals, wrong = self.measure["labels"], self._square.sum(axis=1), self._wrong
        actual, predicted = np.nonzero(wrong)
        top = np.argsort(-wrong[actual, predicted], kind="stable")[:_MOST_CLASSES]
        return [
            Confusion(labels[a], labels[p], int(wrong[a, p]), float(wrong[a, p] / totals[a]))
            for a, p in zip(actual[top], predicted[top], strict=True)
        ]

    @cached_property
    def _square(self) -> Ints:
        return np.array(self.measure["matrix"], np.int64)

    @cached_property
    def _wrong(self) -> Ints:
        return self._square - np.diag(self._square.diagonal())

    @cached_property
    def _shown(self) -> list[int]:
        """The places of the classes shown. Of many, they are those involved in the most mistakes."""
        if len(self._square) <= _MOST_CLASSES:
            return list(range(len(self._square)))
        mistakes = self._wrong.sum(axis=0) + self._wrong.sum(axis=1)
        return sorted(np.argsort(-mistakes, kind="stable")[: _MOST_CLASSES - 2].tolist())


def _kind(row: int, column: int, shown: int) -> str:
    if row != column:
        return "wrong"
    return "right" if row < shown else "mixed"


def _cell(n: int, total: int, kind: str) -> Cell:
    return Cell(n, n / total if total else None, kind, ceil(_SHADES * n / total) if total else 0)
