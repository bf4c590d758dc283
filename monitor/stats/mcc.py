"""The Matthews correlation coefficient of many sparse confusion matrices, with its interval."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from monitor.core.columns import Column, Floats, Ints, Table, distinct

REASONS: tuple[str | None, ...] = (
    None,
    "no_data",
    "one_class",
    "one_predicted_class",
    "one_actual_class",
    "label_mismatch",
)
Z95 = 1.959963984540054
_ALMOST_ONE = 1 - 2.0**-52
_CELLS_AT_ONCE = 2**15  # so that the work stays in the processor's cache


@dataclass(frozen=True)
class Matrices:
    """The cells of `count` confusion matrices. A cell appears at most once, and may hold 0."""

    count: int
    matrix: Ints  # which one the cell belongs to; never decreasing
    actual: Ints
    predicted: Ints
    n: Ints

    @classmethod
    def from_dense(cls, squares: ArrayLike) -> Self:
        """From one square of counts or a stack of them, with actual labels as rows."""
        stack = np.array(squares, np.int64, ndmin=3)
        matrix, actual, predicted = np.nonzero(stack)
        return cls(len(stack), matrix, actual, predicted, stack[matrix, actual, predicted])

    def cut(self, cells: int) -> Iterator[Self]:
        """Runs of whole matrices, with about this many cells in each."""
        for first, last in pairwise([0, *np.unique(self.matrix[cells::cells]).tolist(), self.count]):
            run = slice(*np.searchsorted(self.matrix, [first, last]))
            yield type(self)(
                last - first, self.matrix[run] - first, self.actual[run], self.predicted[run], self.n[run]
            )


@dataclass(frozen=True)
class Summary(Table):
    """A row for each matrix. `mcc`, `low` and `high` are NaN where `undefined` is not 0."""

    n: Ints
    mcc: Floats
    low: Floats
    high: Floats
    undefined: Ints  # an index into REASONS


def sums(group: Ints, values: Column, size: int) -> Column:
    """The total of each group. Integers stay integers."""
    totals = np.zeros(size, np.result_type(values, np.int64))
    np.add.at(totals, group, values.astype(totals.dtype, copy=False))
    return totals


class Classes:
    """Each class of each matrix against the rest, in order of matrix and label."""

    def __init__(self, matrices: Matrices) -> None:
        filled = slice(None) if matrices.n.all() else np.flatnonzero(matrices.n)
        owner = np.tile(matrices.matrix[filled], 2)
        label = np.concatenate([matrices.actual[filled], matrices.predicted[filled]])
        first, index = distinct(owner, label)
        self.count, self.matrix, self.label = matrices.count, owner[first], label[first]

        # The cells that hold something, and the classes of their rows and columns.
        self.cells = matrices.n[filled]
        self.row, self.column = np.split(index, 2)

        self.tp = sums(self.row, self.cells * (self.row == self.column), len(first))
        self.actual = sums(self.row, self.cells, len(first))
        self.predicted = sums(self.column, self.cells, len(first))
        self.n = self.total(self.actual)
        self.fn, self.fp = self.actual - self.tp, self.predicted - self.tp
        self.tn = self.n[self.matrix] - self.actual - self.fp

    def total(self, values: Column) -> Column:
        """Sums a value of each class over its matrix."""
        return sums(self.matrix, values, self.count)

    def as_floats(self) -> tuple[Floats, Floats, Floats, Floats]:
        """tp, fn, fp and tn, safe to multiply."""
        return self.tp.astype(float), self.fn.astype(float), self.fp.astype(float), self.tn.astype(float)


def summarise(matrices: Matrices, *, interval: bool = True) -> Summary:
    """The MCC of each matrix and its 95% interval, which is NaN unless asked for.

    >>> summarise(Matrices.from_dense([[8, 2], [2, 8]])).mcc
    array([0.6])
    """
    runs = matrices.cut(_CELLS_AT_ONCE)
    return Summary.concat(summarise_classes(Classes(run), interval=interval) for run in runs)


@np.errstate(divide="ignore", invalid="ignore")
def summarise_classes(classes: Classes, *, interval: bool = True) -> Summary:
    undefined = _why_undefined(classes)
    mcc, _, _ = _correlate(classes, *classes.as_floats())
    # Products of huge counts round, but as integers they only wrap, so a true zero still shows.
    uncorrelated = classes.total(classes.tp * classes.tn - classes.fp * classes.fn) == 0
    mcc[uncorrelated & (np.abs(mcc) < 1e-13)] = 0
    mcc[undefined > 0] = np.nan
    if interval:
        low = np.minimum(mcc, _limit(classes, right=0.01, wrong=1, z=-Z95))
        high = np.maximum(mcc, _limit(classes, right=1, wrong=0.01, z=Z95))
    else:
        low, high = np.full((2, classes.count), np.nan)
    return Summary(classes.n, mcc, low, high, undefined)


def _why_undefined(classes: Classes) -> Ints:
    occurs, predicted = classes.actual > 0, classes.predicted > 0
    one_actual, one_predicted = classes.total(occurs) == 1, classes.total(predicted) == 1
    shared = classes.total(occurs & predicted)
    causes = [classes.n == 0, one_actual & one_predicted, one_predicted, one_actual, shared == 0]
    return np.select(causes, list(range(1, len(REASONS))))


def _correlate(
    classes: Classes, tp: Floats, fn: Floats, fp: Floats, tn: Floats
) -> tuple[Floats, Floats, Floats]:
    """MCC, and the variances of the actual and the predicted side, times n².

    No term here exceeds the denominator. The textbook form subtracts from n², which loses a rare class.
    """
    actual = classes.total((tp + fn) * (fp + tn))
    predicted = classes.total((tp + fp) * (fn + tn))
    mcc = classes.total(tp * tn - fp * fn) / np.sqrt(actual * predicted)
    return mcc.clip(-1, 1), actual, predicted


def _limit(classes: Classes, *, right: float, wrong: float, z: float) -> Floats:
    """One end of the interval: the delta method on Fisher's scale, for a padded matrix.

    `right` pairs are spread over the diagonal and `wrong` ones over the other cells. Without them an
    empty cell would pass for certainty.
    """
    own = classes.matrix
    size = np.bincount(own, minlength=classes.count)
    hit, miss = (right / size)[own], (wrong / size)[own]
    tp, fn, fp = classes.tp + hit, classes.fn + miss, classes.fp + miss
    tn = classes.tn + (right + wrong - hit - 2 * miss)
    mcc, actual, predicted = _correlate(classes, tp, fn, fp, tn)

    # One more pair moves MCC by `diagonal[a]` if it is right, and else by `by_row[a] + by_column[b]`.
    scale = np.sqrt(actual * predicted)[own]
    other_rows, other_columns = fp + tn, fn + tn
    row_pull, column_pull = other_rows * (mcc / actual)[own], other_columns * (mcc / predicted)[own]
    errors = classes.total(fn)[own]
    diagonal = (other_rows + other_columns - errors) / scale - row_pull - column_pull
    by_row = -(tp + fp + errors) / scale - row_pull
    by_column = other_rows / scale - column_pull

    row, column = classes.row, classes.column
    mistakes = classes.cells * (row != column) * (by_row[row] + by_column[column]) ** 2
    # The sum over every cell off the diagonal, without visiting them.
    padding = size * classes.total(by_row**2 + by_column**2) - classes.total((by_row + by_column) ** 2)
    padding += 2 * classes.total(by_row) * classes.total(by_column)
    variance = classes.total(tp * diagonal**2) + sums(own[row], mistakes, classes.count)
    variance += padding * wrong / (size * (size - 1))

    mcc = mcc.clip(-_ALMOST_ONE, _ALMOST_ONE)
    limit: Floats = np.tanh(np.arctanh(mcc) + z * np.sqrt(variance.clip(0)) / (1 - mcc**2))
    return limit
