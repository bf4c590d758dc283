"""From counts of scores to the histograms and the calibration that their labels give."""

import numpy as np

from monitor.core.columns import Ints
from monitor.core.counts import UNLABELLED, Scores
from monitor.stats.estimate import Calibration, calibrate
from monitor.stats.score_metrics import Histograms


def histograms(scores: Scores, positive: Ints | int, groups: int = 1) -> Histograms:
    """Returns the labelled scores of some groups. `scores.series` is the group.

    `positive` is the number of the positive class, for all the rows or for each.
    """
    counted = scores.actual != UNLABELLED
    return Histograms(
        groups,
        scores.series,
        scores.bin,
        scores.actual == positive,
        scores.n * counted,
        scores.excess * counted,
    )


def learn_calibration(scores: Scores, positive: int, fewest_of_a_class: int) -> Calibration | None:
    """Returns what one model's labelled scores have shown, or None if either class has too few labels."""
    labelled = histograms(scores.replace(series=np.zeros_like(scores.series)), positive)
    positives, negatives = labelled.n[labelled.positive].sum(), labelled.n[~labelled.positive].sum()
    return calibrate(labelled) if min(positives, negatives) >= fewest_of_a_class else None
