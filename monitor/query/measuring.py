"""From counts to measures, under each model's settings."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from monitor.core.columns import Ints, Mask, distinct
from monitor.core.counts import UNLABELLED, Cells
from monitor.core.matrix_limits import omitted_from_answer
from monitor.query.view import View
from monitor.stats import metrics
from monitor.stats.adjusted import add_adjusted
from monitor.stats.mcc import REASONS, Classes, Matrices, summarise_classes
from monitor.stats.measure import Measure, measures, records


class BoundedMeasure(Measure):
    matrix_omitted: bool  # `labels`, `matrix` and `per_class` are empty, to keep the answer small


def measured(view: View, cells: Cells, models: Sequence[str]) -> list[Measure]:
    """Returns a measure for each group. `cells.series` is the group, and `models` names each one's model."""
    cells = cells[cells.actual != UNLABELLED].total()
    alike: dict[tuple[str | None, tuple[float, float] | None, int], list[int]] = {}
    for group, name in enumerate(models):
        profile = view.profiles[name]
        alike.setdefault((profile.settings.positive, profile.costs, profile.default_label), []).append(group)
    found: dict[int, Measure] = {}
    for (positive, costs, default), groups in alike.items():
        own = cells.of(groups)
        matrices = Matrices(
            len(groups), np.searchsorted(groups, own.series), own.actual, own.predicted, own.n
        )
        found.update(
            zip(groups, measures(matrices, view.catalog.labels, positive=positive, costs=costs), strict=True)
        )
        if default != UNLABELLED:
            for group in groups:
                found[group]["default_outcome"] = view.catalog.labels[default]
    return [found[group] for group in range(len(models))]


def bounded(
    view: View, cells: Cells, models: Sequence[str], omit: Callable[[Ints], Mask] = omitted_from_answer
) -> list[BoundedMeasure]:
    """Returns what `measured` does, less the large matrices if there is no room for them all.

    Predictions with no label, if the cells have them, serve for the adjusted reading.
    """
    predictions = cells.total()
    cells = predictions[predictions.actual != UNLABELLED]
    group = np.tile(cells.series, 2)
    one_of_each, _ = distinct(group, np.append(cells.actual, cells.predicted))
    classes = np.bincount(group[one_of_each], minlength=len(models))
    omitted = omit(classes)
    large = omitted[cells.series]
    found = cast(list[BoundedMeasure], measured(view, cells[~large], models))
    for measure, left_out in zip(found, omitted.tolist(), strict=True):
        measure["matrix_omitted"] = left_out
    if omitted.any():
        _add_figures(found, cells[large])
    add_adjusted(found, predictions, view.catalog.labels)
    return found


def _add_figures(to: list[BoundedMeasure], cells: Cells) -> None:
    classes = Classes(Matrices(len(to), cells.series, cells.actual, cells.predicted, cells.n))
    summary = summarise_classes(classes)
    figures = records({"n": summary.n, "mcc": summary.mcc, "mcc_low": summary.low, "mcc_high": summary.high})
    whole = records(metrics.of_matrices(classes))
    for i in np.flatnonzero(summary.n).tolist():
        to[i] |= figures[i] | {"undefined": REASONS[summary.undefined[i]], "metrics": whole[i]}
