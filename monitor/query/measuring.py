"""From counts to measures, under each model's settings."""

from collections.abc import Sequence

import numpy as np

from monitor.catalog import Catalog
from monitor.columns import Ints
from monitor.config import Config
from monitor.counts import UNLABELLED, Cells, Scores
from monitor.stats.mcc import Matrices
from monitor.stats.measure import Measure, measures
from monitor.stats.score_metrics import Histograms, add_score_metrics


def measured(cells: Cells, models: Sequence[str], config: Config, catalog: Catalog) -> list[Measure]:
    """A measure for each of some groups. `cells.series` is the group, and `models` names each one's model."""
    cells = cells[cells.actual != UNLABELLED].total()
    alike: dict[tuple[str | None, tuple[float, float] | None], list[int]] = {}
    for group, name in enumerate(models):
        model = config.model(name)
        costs = (model.costs.fp, model.costs.fn) if model.costs else None
        alike.setdefault((model.positive, costs), []).append(group)
    found: dict[int, Measure] = {}
    for (positive, costs), groups in alike.items():
        own = cells.of(groups)
        matrices = Matrices(
            len(groups), np.searchsorted(groups, own.series), own.actual, own.predicted, own.n
        )
        found.update(
            zip(groups, measures(matrices, catalog.labels, positive=positive, costs=costs), strict=True)
        )
    return [found[group] for group in range(len(models))]


def histograms(scores: Scores, of: Sequence[Measure], catalog: Catalog) -> Histograms:
    """The labelled scores of those groups that have a positive class. `scores.series` is the group."""
    numbers = catalog.labels.numbers
    positive = np.array(
        [numbers.get(m["positive"], -1) if m["positive"] else UNLABELLED for m in of], np.int64
    )
    scores = scores[(scores.actual != UNLABELLED) & (positive[scores.series] != UNLABELLED)]
    is_positive = scores.actual == positive[scores.series]
    return Histograms(len(of), scores.series, scores.bin, is_positive, scores.n, scores.excess)


def add_scores(to: Sequence[Measure], scores: Scores, catalog: Catalog) -> None:
    add_score_metrics(to, histograms(scores, to, catalog))


def places(series: Ints, catalog: Catalog) -> Ints:
    """For every series, its place among these, or -1."""
    place = np.full(len(catalog.series), -1)
    place[series] = np.arange(len(series))
    return place
