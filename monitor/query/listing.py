"""Many measures of one model, in an answer whose size does not grow with the square of its classes."""

from typing import cast

import numpy as np

from monitor.columns import distinct
from monitor.counts import UNLABELLED, Cells
from monitor.query.measuring import measured
from monitor.query.subject import Subject
from monitor.stats import metrics
from monitor.stats.mcc import REASONS, Classes, Matrices, summarise_classes
from monitor.stats.measure import Measure, records

# One matrix of the most classes that a model may have. A class's own figures weigh as much as 60 cells.
MAX_CELLS = 1_060_000
_CELLS_A_CLASS = 60
_FEW_CLASSES = 3


class Listed(Measure):
    matrix_omitted: bool  # `labels`, `matrix` and `per_class` are empty, to keep the answer small


def listed(subject: Subject, cells: Cells, count: int) -> list[Listed]:
    """A measure for each of `count` groups. `cells.series` is the group."""
    cells = cells.but(actual=subject.with_default(cells.actual))
    cells = cells[cells.actual != UNLABELLED].total()
    group = np.tile(cells.series, 2)
    classes = np.bincount(group[distinct(group, np.append(cells.actual, cells.predicted))[0]])
    if classes.max(initial=0) > _FEW_CLASSES and classes @ (classes + _CELLS_A_CLASS) > MAX_CELLS:
        return _without_matrices(Classes(Matrices(count, *cells.columns()[1:])))
    view = subject.view
    found = cast(list[Listed], measured(cells, [subject.model] * count, view.config, view.catalog))
    for measure in found:
        measure["matrix_omitted"] = False
    return found


def _without_matrices(classes: Classes) -> list[Listed]:
    summary = summarise_classes(classes)
    figures = records({"n": summary.n, "mcc": summary.mcc, "mcc_low": summary.low, "mcc_high": summary.high})
    rows = zip(figures, summary.undefined, records(metrics.of_matrices(classes)), strict=True)
    omitted = {"labels": [], "positive": None, "matrix": [], "per_class": {}, "matrix_omitted": True}
    return [row | {"undefined": REASONS[why], "metrics": whole} | omitted for row, why, whole in rows]
