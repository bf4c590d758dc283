"""The Matthews correlation coefficient (MCC): its value, when it is undefined, its influence and interval.

MCC is the covariance of the actual and the predicted class, over the root of the product of their variances.
`_correlate` and `_influence` work from counts, and keep their precision however rare a class is. `Shares` is
the same arithmetic in fewer operations, for the drift detector's inner loop.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from monitor.core.columns import Column, Floats, Ints, Mask, Table, distinct

REASONS: tuple[str | None, ...] = (
    None,
    "no_data",
    "one_class",
    "one_predicted_class",
    "one_actual_class",
    "label_mismatch",
)
Z95 = 1.959963984540054
TINY = 1e-12  # the least divisor, which keeps a matrix of one class finite
_ALMOST_ONE = 1 - 2.0**-52
_CELLS_AT_ONCE = 2**15  # so that the work stays in the processor's cache

# Sums a value of each class over the class's matrix.
_Total = Callable[[Column], Column]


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
        """Converts one square of counts or a stack of them, with actual labels as rows."""
        stack = np.array(squares, np.int64, ndmin=3)
        matrix, actual, predicted = np.nonzero(stack)
        return cls(len(stack), matrix, actual, predicted, stack[matrix, actual, predicted])

    def cut(self, cells: int) -> Iterator[Self]:
        """Yields runs of whole matrices, with about this many cells in each."""
        boundaries = np.unique(self.matrix[cells::cells]).tolist()
        for first, last in pairwise([0, *boundaries, self.count]):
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
    """Returns the total of each group. Integers stay integers."""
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
        """Returns tp, fn, fp and tn as floats, whose products cannot overflow."""
        return self.tp.astype(float), self.fn.astype(float), self.fp.astype(float), self.tn.astype(float)


def summarise(matrices: Matrices, *, interval: bool = True) -> Summary:
    """Returns the MCC of each matrix and its 95% interval, which is NaN unless asked for.

    >>> summarise(Matrices.from_dense([[8, 2], [2, 8]])).mcc
    array([0.6])
    """
    runs = matrices.cut(_CELLS_AT_ONCE)
    return Summary.concat(summarise_classes(Classes(run), interval=interval) for run in runs)


@np.errstate(divide="ignore", invalid="ignore")
def summarise_classes(classes: Classes, *, interval: bool = True) -> Summary:
    causes = _causes_of_undefined(classes.total, classes.actual, classes.predicted)
    undefined = np.select(causes, list(range(1, len(REASONS))))
    mcc = _correlate(classes.total, *classes.as_floats()).mcc
    # Products of huge counts are rounded as floats. As integers they only wrap, so a true zero still shows.
    uncorrelated = classes.total(classes.tp * classes.tn - classes.fp * classes.fn) == 0
    mcc[uncorrelated & (np.abs(mcc) < 1e-13)] = 0
    mcc[undefined > 0] = np.nan
    if interval:
        low = np.minimum(mcc, _limit(classes, right=0.01, wrong=1, z=-Z95))
        high = np.maximum(mcc, _limit(classes, right=1, wrong=0.01, z=Z95))
    else:
        low, high = np.full((2, classes.count), np.nan)
    return Summary(classes.n, mcc, low, high, undefined)


def mcc_of_square(square: ArrayLike) -> float:
    """Returns the MCC of one matrix with actual labels as rows, or NaN if it is undefined.

    Counts may be fractions. With 6 true positives, 2 false negatives, 2 false positives and 10 true
    negatives, MCC is (6 × 10 − 2 × 2) / √(8 × 12 × 8 × 12) = 56 / 96:

    >>> round(mcc_of_square([[6, 2], [2, 10]]), 4)
    0.5833

    A model that predicts only one class has no MCC:

    >>> mcc_of_square([[8, 0], [12, 0]])
    nan
    """
    tp, fn, fp, tn = _against_the_rest(square)
    if not is_defined(tp + fn, tp + fp):
        return np.nan
    return float(_correlate(np.sum, tp, fn, fp, tn).mcc)


def influence_of_square(square: ArrayLike) -> Floats:
    """Returns each cell's centred influence on MCC, or NaN in every cell if MCC is undefined.

    One more pair in a cell moves the MCC of n pairs by about its influence / n. The mean over the
    matrix's own pairs is 0.

    >>> influence_of_square([[8, 2], [2, 8]]).round(2).tolist()
    [[0.4, -1.6], [-1.6, 0.4]]
    """
    tp, fn, fp, tn = _against_the_rest(square)
    if not is_defined(tp + fn, tp + fp):
        return np.full((len(tp), len(tp)), np.nan)
    effect = _influence(tp, fn, fp, tn, fn.sum(), _correlate(np.sum, tp, fn, fp, tn))
    cells = effect.by_row[:, None] + effect.by_column
    np.fill_diagonal(cells, effect.diagonal)
    return np.asarray(cells * (tp + fn).sum())


@np.errstate(divide="ignore", invalid="ignore")
def binary_mcc(tp: Floats, fn: Floats, fp: Floats, tn: Floats) -> Floats:
    """Returns the MCC of one class against the rest, or NaN. Counts may be fractions."""
    # The rest would add the same terms again, which cancels, so there is nothing to sum.
    return _correlate(lambda terms: terms, tp, fn, fp, tn).mcc


@np.errstate(divide="ignore", invalid="ignore")
def binary_influence(tp: Floats, fn: Floats, fp: Floats, tn: Floats) -> Floats:
    """Returns how far one more tp, fn, fp or tn would move `binary_mcc`, along a new first axis."""
    # Against the rest, the negative class has the positive one's four counts in reverse.
    counts = np.array([tp, tn]), np.array([fn, fp]), np.array([fp, fn]), np.array([tn, tp])
    diagonal, by_row, by_column = _influence(*counts, fn + fp, _correlate(np.add.reduce, *counts))
    return np.array([diagonal[0], by_row[0] + by_column[1], by_row[1] + by_column[0], diagonal[1]])


def is_defined(actual: Floats, predicted: Floats) -> bool:
    """Returns whether a matrix with these row and column totals has an MCC."""
    return not any(_causes_of_undefined(np.add.reduce, actual, predicted))


class Shares:
    """The MCC of many matrices that each sum to 1, from their margins. Classes are the first axis.

    It is finite even where MCC is undefined, so ask `is_defined` before showing it. A pair's influence
    is `scale` if it is a hit, plus a term for each of its two classes.
    """

    def __init__(self, hits: Floats, actual: Floats, predicted: Floats) -> None:
        self.hits, self.actual, self.predicted = hits, actual, predicted
        self.actual_variance = np.maximum(1 - dot(actual, actual), TINY)
        self.predicted_variance = np.maximum(1 - dot(predicted, predicted), TINY)
        self.scale = 1 / np.sqrt(self.actual_variance * self.predicted_variance)
        self.mcc: Floats = (hits.sum(axis=0) - dot(actual, predicted)) * self.scale

    def influence_of_predicted(self) -> Floats:
        return np.asarray(self.predicted * (self.mcc / self.predicted_variance) - self.actual * self.scale)

    def influence_of_actual(self) -> Floats:
        return np.asarray(self.actual * (self.mcc / self.actual_variance) - self.predicted * self.scale)


def dot(left: Floats, right: Floats) -> Floats:
    """Returns the sum of a product over the classes, which are the first axis."""
    return np.asarray(np.einsum("k...,k...->...", left, right))


def _against_the_rest(square: ArrayLike) -> tuple[Floats, Floats, Floats, Floats]:
    """Returns tp, fn, fp and tn of each class."""
    counts = np.asarray(square, float)
    tp = counts.diagonal()
    errors = counts - np.diag(tp)
    fn, fp = errors.sum(axis=1), errors.sum(axis=0)
    return tp, fn, fp, counts.sum() - tp - fn - fp


def _causes_of_undefined(total: _Total, actual: Column, predicted: Column) -> list[Mask]:
    """Returns whether each of `REASONS` holds, but for the first, which stands for none."""
    occurs, is_predicted = actual > 0, predicted > 0
    actual_classes, predicted_classes = total(occurs), total(is_predicted)
    one_actual, one_predicted = actual_classes == 1, predicted_classes == 1
    shared_classes = total(occurs & is_predicted)
    return [actual_classes == 0, one_actual & one_predicted, one_predicted, one_actual, shared_classes == 0]


class _Correlation(NamedTuple):
    mcc: Floats
    actual_variance: Floats  # times n²
    predicted_variance: Floats  # times n²


def _correlate(total: _Total, tp: Floats, fn: Floats, fp: Floats, tn: Floats) -> _Correlation:
    # No term here exceeds the denominator. The textbook form subtracts from n², which loses a rare class.
    actual_variance = total((tp + fn) * (fp + tn))
    predicted_variance = total((tp + fp) * (fn + tn))
    mcc = total(tp * tn - fp * fn) / np.sqrt(actual_variance * predicted_variance)
    return _Correlation(mcc.clip(-1, 1), actual_variance, predicted_variance)


class _Influence(NamedTuple):
    """How far one more pair moves MCC: `diagonal[a]` if it is right, or else `by_row[a] + by_column[b]`."""

    diagonal: Floats
    by_row: Floats
    by_column: Floats


def _influence(
    tp: Floats, fn: Floats, fp: Floats, tn: Floats, errors: Floats, correlation: _Correlation
) -> _Influence:
    """Differentiates `_correlate`. `errors` and `correlation` are those of each class's matrix."""
    mcc, actual_variance, predicted_variance = correlation
    scale = np.sqrt(actual_variance * predicted_variance)
    other_rows, other_columns = fp + tn, fn + tn
    row_term, column_term = other_rows * (mcc / actual_variance), other_columns * (mcc / predicted_variance)
    return _Influence(
        diagonal=(other_rows + other_columns - errors) / scale - row_term - column_term,
        by_row=-(tp + fp + errors) / scale - row_term,
        by_column=other_rows / scale - column_term,
    )


def _limit(classes: Classes, *, right: float, wrong: float, z: float) -> Floats:
    """Returns one end of the interval, by the delta method on Fisher's scale, for a padded matrix.

    `right` pairs are spread over the diagonal and `wrong` ones over the other cells. Without them an
    empty cell would pass for certainty.
    """
    matrix = classes.matrix
    size = np.bincount(matrix, minlength=classes.count)
    hit, miss = (right / size)[matrix], (wrong / size)[matrix]
    tp, fn, fp = classes.tp + hit, classes.fn + miss, classes.fp + miss
    tn = classes.tn + (right + wrong - hit - 2 * miss)
    correlation = _correlate(classes.total, tp, fn, fp, tn)
    by_class = _Correlation(*(values[matrix] for values in correlation))
    diagonal, by_row, by_column = _influence(tp, fn, fp, tn, classes.total(fn)[matrix], by_class)

    # The variance is the sum of every pair's squared influence.
    row, column = classes.row, classes.column
    of_errors = classes.cells * (row != column) * (by_row[row] + by_column[column]) ** 2
    variance = classes.total(tp * diagonal**2) + sums(matrix[row], of_errors, classes.count)
    # The padding fills every cell off the diagonal. Expanding the square sums them without visiting them.
    of_padding = size * classes.total(by_row**2 + by_column**2) - classes.total((by_row + by_column) ** 2)
    of_padding += 2 * classes.total(by_row) * classes.total(by_column)
    variance += of_padding * wrong / (size * (size - 1))

    mcc = correlation.mcc.clip(-_ALMOST_ONE, _ALMOST_ONE)
    limit: Floats = np.tanh(np.arctanh(mcc) + z * np.sqrt(variance.clip(0)) / (1 - mcc**2))
    return limit
