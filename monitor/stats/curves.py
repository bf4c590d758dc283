"""What one model's labelled scores say about its threshold and its calibration."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.core.columns import Floats, Ints, Table
from monitor.stats.mcc import binary_mcc, sums
from monitor.stats.score_metrics import Bins, Histograms
from monitor.stats.scores import BAND_OF_BIN, BANDS, EDGES


@dataclass(frozen=True)
class Thresholds(Table):
    """What `score >= threshold` would have given, exactly, at rising thresholds. NaN is undefined.

    `precision` against `recall` is the PR curve. The last threshold flags nothing.
    """

    threshold: Floats
    tp: Ints
    fn: Ints
    fp: Ints
    tn: Ints
    precision: Floats
    recall: Floats
    mcc: Floats
    cost: Floats

    def best(self, by: str = "mcc") -> int | None:
        """Returns the row with the highest `mcc` or the lowest `cost`, if any row has one."""
        loss = {"mcc": -self.mcc, "cost": self.cost}[by]
        return None if np.isnan(loss).all() else int(np.nanargmin(loss))


@dataclass(frozen=True)
class Reliability(Table):
    """The calibration curve: a row for each band that holds scores."""

    n: Ints
    score: Floats  # their mean
    observed: Floats  # the share that turned out positive


def pooled(histograms: Histograms) -> Bins | None:
    """Returns all the groups as one, or None if there are no scores or any is outside [0, 1]."""
    bins = Bins(replace(histograms, count=1, group=np.zeros_like(histograms.group)))
    return bins if len(bins.n) and not bins.off_scale[0] else None


@np.errstate(invalid="ignore")
def threshold_curve(histograms: Histograms, costs: tuple[float, float] | None = None) -> Thresholds:
    """Returns a row for each bin with scores. `costs` are those of a false positive and a false negative."""
    if (bins := pooled(histograms)) is None:
        return Thresholds.empty()
    # The bins run from the highest score down, and the curve from the lowest threshold up.
    above_all = bins.bin[0] + 1
    threshold = EDGES[np.append(bins.bin[::-1], above_all)]
    tp = np.append(np.cumsum(bins.positive.n, dtype=np.int64)[::-1], 0)
    fp = np.append(np.cumsum(bins.negative.n, dtype=np.int64)[::-1], 0)
    fn, tn = tp[0] - tp, fp[0] - fp
    fp_cost, fn_cost = costs or (np.nan, np.nan)
    mcc = binary_mcc(*np.array([tp, fn, fp, tn], float))
    precision, recall = tp / (tp + fp), tp / (tp + fn)
    return Thresholds(threshold, tp, fn, fp, tn, precision, recall, mcc, fp * fp_cost + fn * fn_cost)


def calibration_curve(histograms: Histograms) -> Reliability:
    if (bins := pooled(histograms)) is None:
        return Reliability.empty()
    columns = (bins.n, bins.n * bins.mean, bins.positive.n)
    totals = np.array([sums(BAND_OF_BIN[bins.bin], column, BANDS) for column in columns])
    n, scores, positives = totals[:, totals[0] > 0]
    return Reliability(n.astype(np.int64), scores / n, positives / n)
