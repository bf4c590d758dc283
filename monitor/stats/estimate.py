"""The MCC to expect of predictions that have no labels yet, if their scores mean what they used to."""

from dataclasses import dataclass

import numpy as np

from monitor.core.columns import Floats, Ints, Mask, Table
from monitor.stats.curves import pooled
from monitor.stats.mcc import Z95, binary_influence, binary_mcc, sums
from monitor.stats.score_metrics import Histograms
from monitor.stats.scores import BAND_OF_BIN, BANDS, BINS, OFF_SCALE

_TRACE = 1e-6  # the weight of a bin that no labelled score fell in


@dataclass(frozen=True)
class Calibration(Table):
    """What labelled scores have shown, with a row for every bin."""

    n: Ints
    chance: Floats  # of a positive; it never falls as the score rises


@dataclass(frozen=True)
class Unlabelled:
    """The predictions of `count` groups. Rows come in any order, and those off the scale are left out."""

    count: int
    group: Ints
    level: Ints  # the bin or the band of the score
    flagged: Mask  # predicted positive
    n: Ints


@dataclass(frozen=True)
class MccEstimates(Table):
    """The expected matrix of each group and its MCC, which is NaN where undefined."""

    tp: Floats
    fn: Floats
    fp: Floats
    tn: Floats
    mcc: Floats
    noise: Floats  # the standard deviation of `mcc` among like groups of predictions
    low: Floats  # 95% limits for the MCC that this group's labels will show
    high: Floats


def calibrate(labelled: Histograms) -> Calibration | None:
    """Fits an isotonic regression to all the groups. Returns None unless both classes have probabilities."""
    bins = pooled(labelled)
    if bins is None or not bins.positive.n.any() or not bins.negative.n.any():
        return None
    shares = _rising_shares(bins.positive.n[::-1], bins.n[::-1])
    chance = np.interp(np.arange(BINS), bins.bin[::-1], shares)
    return Calibration(sums(bins.bin, bins.n.astype(np.int64), BINS), chance)


def _rising_shares(positives: Floats, n: Floats) -> Floats:
    """Pools each bin with those before it until the share of positives rises (pool adjacent violators)."""
    pools: list[tuple[float, float, int]] = []
    for hits, size in zip(positives.tolist(), n.tolist(), strict=True):
        length = 1
        while pools and pools[-1][0] * size >= hits * pools[-1][1]:
            earlier = pools.pop()
            hits, size, length = hits + earlier[0], size + earlier[1], length + earlier[2]
        pools.append((hits, size, length))
    return np.repeat([hits / size for hits, size, _ in pools], [length for _, _, length in pools])


def estimate_from_bins(calibration: Calibration, predictions: Unlabelled) -> MccEstimates:
    return _estimate(calibration, predictions, calibration.chance[predictions.level])


def estimate_from_bands(calibration: Calibration, predictions: Unlabelled) -> MccEstimates:
    """Assumes that scores lie within a band as the labelled ones did, with the flagged ones on top."""
    # Positions count the labelled scores from the lowest up.
    weight = calibration.n + _TRACE
    below = np.append(0, np.cumsum(weight))
    positives_below = np.append(0, np.cumsum(weight * calibration.chance))
    bounds = below[np.searchsorted(BAND_OF_BIN, np.arange(BANDS + 1))]

    # Each band's positions are cut in two, in the proportion of its unflagged and flagged predictions.
    slot = predictions.group * BANDS + predictions.level
    passed = sums(slot, predictions.n * ~predictions.flagged, predictions.count * BANDS)[slot]
    made = sums(slot, predictions.n, predictions.count * BANDS)[slot]
    bottom, top = bounds[predictions.level], bounds[predictions.level + 1]
    cut = bottom + (top - bottom) * passed / np.maximum(made, 1)
    start, end = np.where(predictions.flagged, [cut, top], [bottom, cut])
    positives = np.interp(end, below, positives_below) - np.interp(start, below, positives_below)
    chance = np.divide(positives, end - start, out=np.zeros_like(positives), where=end > start)
    return _estimate(calibration, predictions, chance.clip(0, 1))


@np.errstate(divide="ignore", invalid="ignore")
def _estimate(calibration: Calibration, predictions: Unlabelled, chance: Floats) -> MccEstimates:
    group, flagged = predictions.group, predictions.flagged
    n = np.where(predictions.level == OFF_SCALE, 0, predictions.n)

    def total(values: Floats) -> Floats:
        return sums(group, n * values, predictions.count)

    tp, fn = total(chance * flagged), total(chance * ~flagged)
    fp, tn = total((1 - chance) * flagged), total((1 - chance) * ~flagged)
    mcc = binary_mcc(tp, fn, fp, tn)
    by_tp, by_fn, by_fp, by_tn = binary_influence(tp, fn, fp, tn)[:, group]
    if_positive, if_negative = np.where(flagged, [by_tp, by_fp], [by_fn, by_tn])
    noise = np.sqrt(total((chance * if_positive + (1 - chance) * if_negative) ** 2))
    # The labels to come are a random sample, and so were those that the calibration was fitted to.
    label_variance = total(chance * (1 - chance) * (if_positive - if_negative) ** 2)
    margin = Z95 * np.sqrt(label_variance * (1 + (tp + fn + fp + tn) / calibration.n.sum()))
    return MccEstimates(tp, fn, fp, tn, mcc, noise, (mcc - margin).clip(-1), (mcc + margin).clip(max=1))
