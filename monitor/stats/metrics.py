"""Every metric other than MCC that counts alone can give. NaN or infinity means undefined."""

import numpy as np

from monitor.core.columns import Floats
from monitor.stats.mcc import Classes, sums


@np.errstate(divide="ignore", invalid="ignore")
def of_matrices(classes: Classes) -> dict[str, Floats]:
    tp, fn, fp, tn = classes.as_floats()
    rows, columns = classes.total(classes.actual > 0), classes.total(classes.predicted > 0)
    freedom = np.minimum(rows, columns) - 1
    chi2 = np.where(freedom > 0, _chi2(classes), np.nan)
    return {
        "accuracy": classes.total(tp) / classes.n,
        "balanced_accuracy": classes.total(tp / np.maximum(tp + fn, 1)) / rows,
        "kappa": classes.total(tp * tn - fp * fn) / classes.total((tp + fn) * (fn + tn)),
        "macro_f1": classes.total(2 * tp / (2 * tp + fp + fn)) / classes.total(np.ones_like(tp)),
        "chi2": chi2,
        "cramers_v": np.sqrt(chi2 / classes.n / freedom).clip(max=1),
    }


def _chi2(classes: Classes) -> Floats:
    """Returns Pearson's statistic, summed from terms that are never negative, so that nothing cancels."""
    cell, owner = classes.cells, classes.matrix[classes.row]
    n, row, column = classes.n[owner], classes.actual[classes.row], classes.predicted[classes.column]
    surplus = cell.astype(float) * (n - row - column + cell) - (row - cell).astype(float) * (column - cell)
    filled = sums(owner, surplus**2 / n / row / column, classes.count)
    # Each empty cell adds its expected count, and those of a row can be summed without visiting them.
    empty_columns = classes.n[classes.matrix] - sums(classes.row, column, len(classes.label))
    chi2: Floats = filled + classes.total(classes.actual.astype(float) * empty_columns) / classes.n
    return chi2


@np.errstate(divide="ignore", invalid="ignore")
def against_the_rest(tp: Floats, fn: Floats, fp: Floats, tn: Floats) -> dict[str, Floats]:
    positives, negatives, flagged, passed = tp + fn, fp + tn, tp + fp, fn + tn
    recall, fnr, fpr, specificity = tp / positives, fn / positives, fp / negatives, tn / negatives
    return {
        "precision": tp / flagged,
        "recall": recall,
        "specificity": specificity,
        "npv": tn / passed,
        "fnr": fnr,
        "fpr": fpr,
        "fdr": fp / flagged,
        "for": fn / passed,
        "f1": 2 * tp / (positives + flagged),
        "lr_plus": recall / fpr,
        "lr_minus": fnr / specificity,
        "dor": tp * tn / (fp * fn),
        "prevalence": positives / (positives + negatives),
        "prevalence_threshold": np.sqrt(fpr) / (np.sqrt(recall) + np.sqrt(fpr)),
        "threat_score": tp / (positives + fp),
        "fowlkes_mallows": tp / np.sqrt(positives * flagged),
        "informedness": (tp * tn - fp * fn) / (positives * negatives),
        "markedness": (tp * tn - fp * fn) / (flagged * passed),
    }
