"""Many measures, in an answer whose size does not grow with the square of the classes."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from monitor.columns import distinct
from monitor.counts import UNLABELLED, Cells
from monitor.query.measuring import measured
from monitor.query.subject import Subject
from monitor.query.view import View
from monitor.stats import metrics
from monitor.stats.mcc import REASONS, Classes, Matrices, summarise_classes
from monitor.stats.measure import Measure, records

# Room for one matrix of the most classes that a model may have. A class's figures weigh as much as 60 cells.
_MOST_CELLS = 1_060_000
_CELLS_A_CLASS = 60
_FEW_CLASSES = 3


class Listed(Measure):
    matrix_omitted: bool  # `labels`, `matrix` and `per_class` are empty, to keep the answer small


def listed(subject: Subject, cells: Cells, count: int) -> list[Listed]:
    """A measure for each of `count` groups of one model. `cells.series` is the group."""
    return bounded(
        subject.view, cells.but(actual=subject.with_default(cells.actual)), [subject.model] * count
    )


def bounded(view: View, cells: Cells, models: Sequence[str]) -> list[Listed]:
    """As `measured`, but if the matrices are too many to list, only the small ones are."""
    cells = cells[cells.actual != UNLABELLED].total()
    group = np.tile(cells.series, 2)
    one_of_each, _ = distinct(group, np.append(cells.actual, cells.predicted))
    classes = np.bincount(group[one_of_each], minlength=len(models))
    omitted = (classes > _FEW_CLASSES) & (classes @ (classes + _CELLS_A_CLASS) > _MOST_CELLS)
    large = omitted[cells.series]
    found = cast(list[Listed], measured(cells[~large], models, view.config, view.catalog))
    for measure, left_out in zip(found, omitted.tolist(), strict=True):
        measure["matrix_omitted"] = left_out
    if omitted.any():
        _add_figures(found, cells[large])
    return found


def _add_figures(to: list[Listed], cells: Cells) -> None:
    classes = Classes(Matrices(len(to), cells.series, cells.actual, cells.predicted, cells.n))
    summary = summarise_classes(classes)
    figures = records({"n": summary.n, "mcc": summary.mcc, "mcc_low": summary.low, "mcc_high": summary.high})
    whole = records(metrics.of_matrices(classes))
    for i in np.flatnonzero(summary.n).tolist():
        to[i] |= figures[i] | {"undefined": REASONS[summary.undefined[i]], "metrics": whole[i]}
