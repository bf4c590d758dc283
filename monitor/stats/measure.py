"""A measure: all that is said about one confusion matrix, in the form that JSON carries."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from monitor.core.columns import Column, Floats, Ints
from monitor.core.labels import positive_among
from monitor.stats import given, metrics
from monitor.stats.mcc import REASONS, Classes, Matrices, binary_mcc, summarise_classes

_OPPOSITES = {"1": "0", "0": "1", "yes": "no", "no": "yes"}
_PER_CLASS = ("precision", "recall", "specificity", "f1")


class ClassMeasure(TypedDict):
    """One class against the rest."""

    n: int  # pairs whose actual label it is
    mcc: float | None
    precision: float | None
    recall: float | None
    specificity: float | None
    f1: float | None


class Adjusted(TypedDict):
    """The reading with each column of the matrix scaled to the predictions that were made of its class."""

    mcc: float
    mcc_low: float
    mcc_high: float
    matrix: list[list[float]]


class Measure(TypedDict):
    n: int
    labels: list[str]
    positive: str | None
    matrix: list[list[int]]  # rows are actual labels and columns predicted ones
    mcc: float | None
    undefined: str | None  # why `mcc` is None
    mcc_low: float | None
    mcc_high: float | None
    metrics: dict[str, float | None]
    per_class: dict[str, ClassMeasure]
    adjusted: Adjusted | None  # only where the labelled share differs by predicted class
    default_outcome: NotRequired[str]  # only where predictions with no label were counted as this
    scores_undefined: NotRequired[str | None]  # with scores: why their metrics are None
    unscored: NotRequired[int]  # with scores: the pairs that have none that can be read


class _Layout(NamedTuple):
    """How a matrix is shown."""

    labels: list[str]
    positive: str | None
    places: list[int]  # of the classes that it holds, among `labels`


def measures(
    matrices: Matrices,
    labels: Sequence[str],
    *,
    positive: str | None = None,
    costs: tuple[float, float] | None = None,
) -> list[Measure]:
    """Returns each matrix's measure. `labels[i]` names label i; `costs` are those of an fp and an fn."""

    @cache
    def layout(numbers: tuple[int, ...]) -> _Layout:
        held = [labels[number] for number in numbers]
        return _lay_out(held, _with_other_label(held, positive), positive)

    classes = Classes(matrices)
    numbers = classes.label.tolist()
    bounds = np.searchsorted(classes.matrix, np.arange(classes.count + 1)).tolist()
    return _describe(classes, [layout(tuple(numbers[a:b])) for a, b in pairwise(bounds)], costs)


def measure(
    matrix: ArrayLike | None = None,
    *,
    tp: int | None = None,
    fp: int | None = None,
    fn: int | None = None,
    tn: int | None = None,
    labels: Iterable[object] | None = None,
    positive: object = None,
    costs: Mapping[str, float] | tuple[float, float] | None = None,
) -> Measure:
    """Returns the measure of a matrix whose rows are actual labels, or of four counts.

    `labels` name the rows in order (with four counts: the negative class, then the positive one).
    `costs` are those of a false positive and a false negative: `{"fp": 5, "fn": 120}` or `(5, 120)`.

    >>> measure(tp=8, fp=2, fn=2, tn=8)["mcc"]
    0.6
    """
    square = given.square(matrix, {"tn": tn, "fp": fp, "fn": fn, "tp": tp})
    names = given.names(labels, len(square))
    stated = given.positive(positive, names)
    if matrix is None:
        # The four counts put the positive class in the second row, so its name must come last.
        stated = stated or names[1]
        names.sort(key=lambda name: name == stated)
    classes = Classes(Matrices.from_dense(square))
    layout = _lay_out([names[number] for number in classes.label], names, stated)
    return _describe(classes, [layout], given.costs(costs, layout.positive))[0]


def natural_order(label: str) -> tuple[list[str | int], str]:
    """Returns a sort key: numbers by value and before words, and `tier2` before `tier10`."""
    if re.fullmatch(r"-[0-9]+", label):
        return ["", int(label), ""], label
    # The split puts the runs of digits at the odd positions.
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", label))], label


def _with_other_label(held: list[str], stated: str | None) -> list[str]:
    """Adds the other label of a binary model that has shown only one, so that it gets a whole matrix."""
    positive = positive_among(held, stated)
    if len(held) != 1 or positive is None:
        return held
    if positive not in held:
        return [*held, positive]
    return [*held, _OPPOSITES[positive]] if positive in _OPPOSITES else held


def _lay_out(held: list[str], shown: list[str], stated: str | None) -> _Layout:
    place = {label: i for i, label in enumerate(sorted(shown, key=natural_order))}
    positive = positive_among(shown, stated) if shown else stated
    return _Layout(list(place), positive, [place[label] for label in held])


def _describe(classes: Classes, layouts: list[_Layout], costs: tuple[float, float] | None) -> list[Measure]:
    place = np.array([place for layout in layouts for place in layout.places], np.int64)
    size = np.array([len(layout.labels) for layout in layouts], np.int64)
    summary = summarise_classes(classes)
    whole = records(metrics.of_matrices(classes))
    binary = records(_of_positives(classes, layouts, place, costs))
    per_class = iter(_of_shown_classes(classes, place, size))
    limits = _plain(np.stack([summary.mcc, summary.low, summary.high], axis=1))
    rows = zip(layouts, _squares(classes, place, size), summary.n.tolist(), limits, strict=True)
    return [
        {
            "n": n,
            "labels": layout.labels.copy(),
            "positive": layout.positive,
            "matrix": square,
            "mcc": mcc,
            "undefined": REASONS[summary.undefined[i]],
            "mcc_low": low,
            "mcc_high": high,
            "metrics": whole[i] if layout.labels and layout.positive is None else whole[i] | binary[i],
            "per_class": {label: next(per_class) for label in layout.labels},
            "adjusted": None,
        }
        for i, (layout, square, n, (mcc, low, high)) in enumerate(rows)
    ]


def _squares(classes: Classes, place: Ints, size: Ints) -> list[list[list[int]]]:
    """Returns each matrix as nested lists. All are filled at once, end to end in one flat array."""
    first, owner = np.cumsum(size**2) - size**2, classes.matrix[classes.row]
    cells = np.zeros(np.sum(size**2), np.int64)
    cells[first[owner] + place[classes.row] * size[owner] + place[classes.column]] = classes.cells
    return [cells[i : i + k * k].reshape(k, k).tolist() for i, k in zip(first, size.tolist(), strict=True)]


def _four_counts(classes: Classes, chosen: Column | slice, rows: Ints, n: Ints) -> Floats:
    """Returns tp, fn, fp and tn, with the chosen classes in `rows`. Other rows hold only true negatives."""
    counts = np.zeros((4, len(n)))
    counts[3] = n
    counts[:, rows] = np.stack(classes.as_floats())[:, chosen]
    return counts


def _of_positives(
    classes: Classes, layouts: list[_Layout], place: Ints, costs: tuple[float, float] | None
) -> dict[str, Floats]:
    wanted = [labels.index(positive) if positive in labels else -1 for labels, positive, _ in layouts]
    chosen = place == np.array(wanted, np.int64)[classes.matrix]
    tp, fn, fp, tn = _four_counts(classes, chosen, classes.matrix[chosen], classes.n)
    fp_cost, fn_cost = costs or (np.nan, np.nan)
    return metrics.against_the_rest(tp, fn, fp, tn) | {"cost": fp * fp_cost + fn * fn_cost}


def _of_shown_classes(classes: Classes, place: Ints, size: Ints) -> list[Any]:
    rows = (np.cumsum(size) - size)[classes.matrix] + place
    counts = _four_counts(classes, slice(None), rows, np.repeat(classes.n, size))
    support = np.zeros(size.sum(), np.int64)
    support[rows] = classes.actual
    rates = metrics.against_the_rest(*counts)
    return records({"n": support, "mcc": binary_mcc(*counts)} | {k: rates[k] for k in _PER_CLASS})


def _plain(values: Column) -> Any:
    """Returns Python numbers, with None for whatever is undefined."""
    plain = values.astype(object)
    plain[~np.isfinite(values)] = None
    return plain.tolist()


def records(columns: dict[str, Column]) -> list[Any]:
    """Returns a dict of Python numbers for each row."""
    rows = zip(*map(_plain, columns.values()), strict=True)
    return [dict(zip(columns, row, strict=False)) for row in rows]
