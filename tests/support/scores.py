"""Simulated scores, and scikit-learn's metrics of them."""

import numpy as np
from sklearn import metrics

from monitor.stats.estimate import Unlabelled, estimate_from_bands, estimate_from_bins
from monitor.stats.mcc import binary_mcc
from monitor.stats.scores import band, quantise


def simulated(n, prevalence, seed=0, separation=2.5):
    """Returns calibrated scores, and whether each turned out positive."""
    random = np.random.default_rng(seed)
    positive = random.random(n) < prevalence
    evidence = separation * (random.normal(size=n) + separation * (positive - 0.5))
    return (1 / (1 + np.exp(-evidence) * (1 - prevalence) / prevalence)).astype(np.float32), positive


def judged(scores, positive):
    scores = np.asarray(scores, float)
    return {
        "roc_auc": metrics.roc_auc_score(positive, scores),
        "pr_auc": metrics.average_precision_score(positive, scores),
        "brier": metrics.brier_score_loss(positive, scores),
    }


def estimated(by, calibration, scores, flagged, group):
    """The estimate for each group, from the scores' "bins" or their "bands"."""
    estimate, level = {
        "bins": (estimate_from_bins, quantise(scores)[0]),
        "bands": (estimate_from_bands, band(scores)),
    }[by]
    return estimate(calibration, Unlabelled(group.max() + 1, group, level, flagged, np.ones_like(group)))


def true_mcc(positive, flagged, group):
    return binary_mcc(
        *(np.bincount(group, a & b) for a in (positive, ~positive) for b in (flagged, ~flagged))
    )
