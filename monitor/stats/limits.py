"""A stated limit on one metric: which way is worse, where it clears, and its value in a matrix."""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Floats, Ints
from monitor.stats import metrics
from monitor.stats.mcc import Classes, Matrices, binary_mcc, summarise_classes


class Definition(NamedTuple):
    words: str
    # The cases that it rests on, of tp, fn, fp and tn. With None, it is of a whole matrix.
    cases: tuple[int, int, int, int] | None
    lower_is_better: bool = False
    least: float = 0
    most: float = 1


_POSITIVES, _NEGATIVES, _FLAGGED, _PASSED = (1, 1, 0, 0), (0, 0, 1, 1), (1, 0, 1, 0), (0, 1, 0, 1)
_EITHER, _ALL = (1, 1, 1, 0), (1, 1, 1, 1)

OF_A_MATRIX = {
    "mcc": Definition("MCC", None, least=-1),
    "accuracy": Definition("accuracy", None),
    "balanced_accuracy": Definition("balanced accuracy", None),
    "kappa": Definition("kappa", None, least=-1),
    "macro_f1": Definition("macro F1", None),
    "chi2": Definition("chi-squared", None, most=inf),
    "cramers_v": Definition("Cramér's V", None),
}
OF_A_CLASS = {
    "mcc": Definition("MCC", _EITHER, least=-1),
    "precision": Definition("precision", _FLAGGED),
    "recall": Definition("recall", _POSITIVES),
    "specificity": Definition("specificity", _NEGATIVES),
    "npv": Definition("negative predictive value", _PASSED),
    "fnr": Definition("false negative rate", _POSITIVES, lower_is_better=True),
    "fpr": Definition("false positive rate", _NEGATIVES, lower_is_better=True),
    "fdr": Definition("false discovery rate", _FLAGGED, lower_is_better=True),
    "for": Definition("false omission rate", _PASSED, lower_is_better=True),
    "f1": Definition("F1", _EITHER),
    "lr_plus": Definition("positive likelihood ratio", _POSITIVES, most=inf),
    "lr_minus": Definition("negative likelihood ratio", _POSITIVES, lower_is_better=True, most=inf),
    "dor": Definition("diagnostic odds ratio", _POSITIVES, most=inf),
    "prevalence": Definition("prevalence", _ALL),
    "prevalence_threshold": Definition("prevalence threshold", _POSITIVES, lower_is_better=True),
    "threat_score": Definition("threat score", _EITHER),
    "fowlkes_mallows": Definition("Fowlkes-Mallows index", _EITHER),
    "informedness": Definition("informedness", _POSITIVES, least=-1),
    "markedness": Definition("markedness", _FLAGGED, least=-1),
}
# Where no class is named, a class's metric is that of the positive one.
OF_A_MODEL = OF_A_CLASS | OF_A_MATRIX | {"cost": Definition("cost", _ALL, lower_is_better=True, most=inf)}


class MetricLimit(NamedTuple):
    metric: str
    of_class: str | None
    floor: float  # a ceiling, if lower is better
    clear: float

    @property
    def key(self) -> str:
        return self.metric if self.of_class is None else f"{self.metric} {self.of_class}"

    @property
    def definition(self) -> Definition:
        return (OF_A_MODEL if self.of_class is None else OF_A_CLASS)[self.metric]

    @property
    def sign(self) -> int:
        """The factor that makes higher better."""
        return -1 if self.definition.lower_is_better else 1

    @property
    def words(self) -> str:
        return self.definition.words + ("" if self.of_class is None else f" of class {self.of_class}")

    def label(self, numbers: Mapping[str, int], positive: int | None) -> int:
        """Returns the number of the class that it is about, or -1."""
        return (positive if self.of_class is None else numbers.get(self.of_class)) or -1


def usual_clear(name: str, metric: Definition, floor: float) -> float:
    """Returns where an alert resolves unless that is stated: a little on the good side of its limit."""
    room = min(floor - metric.least, metric.most - floor)
    margin = 0.05 if name == "mcc" else room / 10
    return max(
        min(round(floor + (-margin if metric.lower_is_better else margin), 12), metric.most), metric.least
    )


def values(
    classes: Classes, name: str, metric: Definition, labels: Ints, costs: Floats
) -> tuple[Floats, Ints]:
    """Returns a metric of each matrix, and the cases that it rests on. Each has its label and two costs."""
    if metric.cases is None:
        found = (
            summarise_classes(classes, interval=False).mcc
            if name == "mcc"
            else metrics.of_matrices(classes)[name]
        )
        return found, classes.n
    chosen = classes.label == labels[classes.matrix]
    tp, fn, fp = (classes.total(count * chosen) for count in (classes.tp, classes.fn, classes.fp))
    counts = np.stack([tp, fn, fp, classes.n - tp - fn - fp])
    tp, fn, fp, tn = counts.astype(float)
    others = {"mcc": binary_mcc(tp, fn, fp, tn), "cost": fp * costs[..., 0] + fn * costs[..., 1]}
    return (metrics.against_the_rest(tp, fn, fp, tn) | others)[name], np.array(metric.cases) @ counts


def values_of(
    limit: MetricLimit, matrices: Matrices, label: int, costs: tuple[float, float] | None
) -> tuple[Floats, Ints]:
    """Returns `values` for matrices of one model."""
    labels, both = np.full(matrices.count, label), np.array(costs or (np.nan, np.nan))
    return values(Classes(matrices), limit.metric, limit.definition, labels, both)
