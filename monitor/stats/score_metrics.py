"""ROC-AUC, PR-AUC, Brier, log loss and calibration error of many groups of binned scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.core.columns import Floats, Ints, Mask, distinct, starts
from monitor.stats.mcc import sums
from monitor.stats.measure import Measure, records
from monitor.stats.scores import EDGES, OFF_SCALE, Scores32, all_equal, place, quantise

_CERTAIN = np.finfo(float).eps  # log loss reads no score as nearer than this to 0 or 1
_ALLOWED_GAP = 0.25  # of the true positives beyond chance


@dataclass(frozen=True)
class Histograms:
    """The labelled scores of `count` groups. Rows come in any order, and those of one bin add up."""

    count: int
    group: Ints
    bin: Ints
    positive: Mask  # by the actual label
    n: Ints
    excess: Ints

    @classmethod
    def from_scores(cls, scores: Scores32, positive: Mask, group: Ints | None = None) -> Self:
        group = np.zeros(len(scores), np.int64) if group is None else group
        bins, excess = np.array(quantise(scores), np.int64)
        return cls(int(group.max(initial=0)) + 1, group, bins, positive, np.ones_like(group), excess)


class ClassScores:
    """The scores of one class, in each bin."""

    def __init__(self, bins: Ints, n: Ints, excess: Ints) -> None:
        self.n = n.astype(float)
        self.place = place(n, excess)
        self.mean = EDGES[bins] + self.place * np.diff(EDGES)[bins]
        self.tied = all_equal(n, excess)
        # Scores that differ are taken to lie evenly this far either side of their mean's place.
        self.reach = np.minimum(self.place, 1 - self.place) * ~self.tied


class Bins:
    """The bins that hold scores, by group and then from the highest score down."""

    def __init__(self, histograms: Histograms) -> None:
        self.count = histograms.count
        first, index = distinct(histograms.group, -histograms.bin.astype(np.int64))
        # The sums have a row for the negatives and a row for the positives.
        index += len(first) * histograms.positive
        n = sums(index, histograms.n, 2 * len(first)).reshape(2, -1)
        excess = sums(index, histograms.excess, 2 * len(first)).reshape(2, -1)
        filled = n.any(axis=0)
        if not filled.all():
            first, n, excess = first[filled], n[:, filled], excess[:, filled]
        self.group, self.bin = histograms.group[first], histograms.bin[first]
        self._starts = np.flatnonzero(starts(self.group))
        self.negative = ClassScores(self.bin, n[0], excess[0])
        self.positive = ClassScores(self.bin, n[1], excess[1])
        self.n = self.negative.n + self.positive.n
        self.mean = (self.negative.n * self.negative.mean + self.positive.n * self.positive.mean) / self.n
        self.off_scale = np.bincount(self.group[self.bin == OFF_SCALE], minlength=self.count) > 0

    def total(self, values: Floats) -> Floats:
        """Sums a value of each bin over its group."""
        totals = np.zeros(self.count)
        totals[self.group[self._starts]] = np.add.reduceat(values, self._starts)
        return totals

    def above(self, values: Floats) -> Floats:
        """Sums a value over the higher bins of the same group."""
        totals = self.total(values)
        return np.cumsum(values) - values - (np.cumsum(totals) - totals)[self.group]


def add_score_metrics(measures: Sequence[Measure], histograms: Histograms) -> None:
    """Gives each measure the metrics of its group of scores, if it has any."""
    bins = Bins(histograms)
    found, scored = records(_metrics(bins)), bins.total(bins.n)
    contradicting = contradict(measures, bins)
    for i in np.flatnonzero(scored).tolist():
        why = "off_scale" if bins.off_scale[i] else "contradictory" if contradicting[i] else None
        measures[i]["metrics"] |= dict.fromkeys(found[i]) if why else found[i]
        measures[i]["scores_undefined"] = why
        measures[i]["unscored"] = max(0, measures[i]["n"] - int(scored[i]))


def contradict(measures: Sequence[Measure], bins: Bins) -> Mask:
    """Marks the groups whose predictions cannot have come from their scores, at any threshold.

    If k pairs are predicted positive, the k highest scores are theirs, and hold as many true positives. Where
    the threshold changes or differs by segment, they may hold somewhat fewer, or more.
    """
    n, k, tp = np.array([_flagged(measure) for measure in measures], float).reshape(-1, 3).T
    yes, no = bins.positive.n, bins.negative.n
    # Within the bin where the k highest end, positives may come first or last.
    taken = (k[bins.group] - bins.above(bins.n)).clip(0, bins.n)
    most, fewest = bins.total(np.minimum(taken, yes)), bins.total((taken - no).clip(0))
    skill = tp - k * bins.total(yes) / np.maximum(n, 1)  # true positives beyond chance
    gap = np.where(skill >= 0, tp - most, fewest - tp) - np.abs(n - bins.total(bins.n))
    noise = np.sqrt(np.minimum(k, n - k))
    found: Mask = (gap >= 2) & (gap > _ALLOWED_GAP * np.abs(skill)) & (gap > 0.85 * noise)
    return found


def _flagged(measure: Measure) -> tuple[int, int, int]:
    """Returns how many pairs there are, how many are predicted positive, and how many of those are."""
    if measure["positive"] not in measure["labels"] or len(measure["labels"]) != 2:
        return measure["n"], 0, 0
    place = measure["labels"].index(str(measure["positive"]))
    return measure["n"], sum(row[place] for row in measure["matrix"]), measure["matrix"][place][place]


def score_metrics(histograms: Histograms) -> dict[str, Floats]:
    """Returns each metric for each group: NaN where it is undefined, or any score is outside [0, 1]."""
    return _metrics(Bins(histograms))


@np.errstate(divide="ignore", invalid="ignore")
def _metrics(bins: Bins) -> dict[str, Floats]:
    yes, no, n = bins.positive, bins.negative, bins.total(bins.n)
    losses = yes.n * np.log(yes.mean.clip(_CERTAIN, 1)) + no.n * np.log((1 - no.mean).clip(_CERTAIN, 1))
    metrics = _ranking(bins) | {
        "brier": bins.total(yes.n * (1 - yes.mean) ** 2 + no.n * no.mean**2) / n,
        "log_loss": bins.total(-losses) / n,
        "ece": _miscalibration(bins) / n,
    }
    return {name: np.where(bins.off_scale, np.nan, values) for name, values in metrics.items()}


def _ranking(bins: Bins) -> dict[str, Floats]:
    """Returns ROC-AUC and PR-AUC.

    The order within a bin is inferred from the two classes' means, which is exact for single and tied scores.
    """
    yes, no = bins.positive, bins.negative
    positives, negatives = bins.total(yes.n), bins.total(no.n)
    tp, fp = bins.above(yes.n), bins.above(no.n)
    gap, reach = no.place - yes.place, np.maximum(yes.reach, no.reach)
    # The share of the bin's negatives that outrank one of its positives. A tie counts as half.
    ahead = (0.5 + gap / (2 * reach + 1e-12)).clip(0, 1)
    roc_auc = bins.total(no.n * (tp + yes.n * (1 - ahead))) / (positives * negatives)

    # Tied scores pass a threshold together. For others, the mean precision over a bin's positives is found
    # by two-point Gaussian quadrature, which is exact for one or two positives.
    together = np.where(reach == 0, gap == 0, _spikes(bins) & (np.abs(gap) < 0.1))
    ahead[together] = 1
    apart = ~(yes.tied | together)
    middle = yes.n - apart * (yes.n - 1) / 2
    offset = apart * np.sqrt((yes.n**2 - 1).clip(0) / 12)
    lead = 2 * np.minimum(ahead, 1 - ahead) * offset / (yes.n + 1)
    precision = np.zeros_like(tp)
    for sign in (-1, 1):
        found = tp + middle + sign * offset
        precision += found / np.maximum(found + fp + no.n * (ahead + sign * lead), 1) / 2
    return {"roc_auc": roc_auc, "pr_auc": bins.total(yes.n * precision) / positives}


def _spikes(bins: Bins) -> Mask:
    """Marks the bins far fuller than their neighbours, which mostly hold one score, such as a fallback."""
    same_group = bins.group[1:] == bins.group[:-1]
    beside = np.zeros_like(bins.n)
    beside[1:] = bins.n[:-1] * same_group
    beside[:-1] = np.maximum(beside[:-1], bins.n[1:] * same_group)
    spikes: Mask = bins.n > 4 * beside + 20
    return spikes


def _miscalibration(bins: Bins) -> Floats:
    """Returns the gap between the scores' sum and the number of positives, added over tenths of [0, 1]."""
    tenth = (bins.mean * 10 - 1e-4).astype(np.int64)  # a score of 0.1 belongs to the first
    gaps = sums(bins.group * 10 + tenth, bins.n * bins.mean - bins.positive.n, bins.count * 10)
    total: Floats = np.abs(gaps).reshape(-1, 10).sum(axis=1)
    return total
