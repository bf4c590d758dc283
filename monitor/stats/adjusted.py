"""The adjusted reading: Begg and Greenes's correction for labels that are sampled by predicted class.

Each column of a matrix is scaled to the predictions that were made of its class. That assumes that, within a
predicted class, getting a label does not depend on the truth, which the counts cannot show.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from monitor.core.columns import Floats, Ints, distinct
from monitor.core.counts import UNLABELLED, Cells
from monitor.stats.mcc import TINY, Z95, Shares, sums
from monitor.stats.measure import Measure

_Z_BEYOND_CHANCE = 3.09  # Even shares pass it once in a thousand times.
_RATIO_THAT_MATTERS = 1.05  # Shares that are closer than this move MCC by about 0.01 at most.
_ALMOST_ONE = 1 - 1e-12


def add_adjusted(measures: Sequence[Measure], cells: Cells, labels: Sequence[str]) -> None:
    """Sets `adjusted` where the labelled share differs by predicted class.

    `cells.series` is the measure's place. The cells include the predictions that have no label.
    """
    is_labelled = cells.actual != UNLABELLED
    if is_labelled.all():
        return
    first, column = distinct(cells.series, cells.predicted)
    owner, predicted = cells.series[first], cells.predicted[first]
    made, labelled = sums(column, cells.n, len(first)), sums(column, cells.n * is_labelled, len(first))
    bounds = np.searchsorted(owner, np.arange(len(measures) + 1))

    by_size = defaultdict(list)
    for place in _uneven(owner, made, labelled, len(measures)).tolist():
        measure, own = measures[place], slice(bounds[place], bounds[place + 1])
        if measure["mcc"] is not None and measure["matrix"]:
            totals = {labels[label]: n for label, n in zip(predicted[own], made[own], strict=True)}
            row = [totals.get(label, 0) for label in measure["labels"]]
            by_size[len(row)].append((measure, row))
    for alike in by_size.values():
        squares = np.array([measure["matrix"] for measure, _ in alike], float).transpose(1, 2, 0)
        readings = _adjust(squares, np.array([row for _, row in alike], float).T)
        for (measure, _), mcc, low, high, matrix in zip(alike, *(r.tolist() for r in readings), strict=True):
            measure["adjusted"] = {"mcc": mcc, "mcc_low": low, "mcc_high": high, "matrix": matrix}


def _uneven(owner: Ints, made: Ints, labelled: Ints, count: int) -> Ints:
    """Returns the matrices in which every predicted class has labels, but not the same share of them."""
    share = labelled / np.maximum(made, 1)
    least, most = np.ones(count), np.zeros(count)
    np.minimum.at(least, owner, share)
    np.maximum.at(most, owner, share)
    matters = (least > 0) & (most >= _RATIO_THAT_MATTERS * least)
    if not matters.any():
        return np.flatnonzero(matters)

    # The G-test of equal shares, against Wilson and Hilferty's quantile of chi-squared.
    pooled = (sums(owner, labelled, count) / np.maximum(sums(owner, made, count), 1))[owner]
    terms = labelled * _log_ratio(share, pooled) + (made - labelled) * _log_ratio(1 - share, 1 - pooled)
    freedom = np.maximum(np.bincount(owner, minlength=count) - 1, 1)
    variance = 2 / (9 * freedom)
    critical = freedom * (1 - variance + _Z_BEYOND_CHANCE * np.sqrt(variance)) ** 3
    return np.flatnonzero(matters & (2 * sums(owner, terms, count) > critical))


def _log_ratio(above: Floats, below: Floats) -> Floats:
    return np.log(np.maximum(above, TINY) / np.maximum(below, TINY))


def _adjust(squares: Floats, made: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Returns MCC, its limits and the scaled matrices. The axes given are actual, predicted and matrix."""
    scaled = _scaled(squares, made)
    mcc = _shares(scaled).mcc.clip(-1, 1)
    low = np.minimum(mcc, _limit(squares, made, right=0.01, wrong=1, z=-Z95))
    high = np.maximum(mcc, _limit(squares, made, right=1, wrong=0.01, z=Z95))
    return mcc, low, high, scaled.transpose(2, 0, 1)


def _scaled(squares: Floats, made: Floats) -> Floats:
    return np.asarray(squares * (made / np.maximum(squares.sum(axis=0), TINY)))


def _shares(squares: Floats) -> Shares:
    shares = squares / squares.sum(axis=(0, 1))
    return Shares(shares.diagonal().T, shares.sum(axis=1), shares.sum(axis=0))


def _limit(squares: Floats, made: Floats, *, right: float, wrong: float, z: float) -> Floats:
    """Returns one end of the interval, by the delta method on Fisher's scale, padded as the exact one is."""
    size = len(squares)
    hit = np.eye(size)[:, :, None]
    padded = squares + hit * (right / size) + (1 - hit) * (wrong / (size * (size - 1)))
    scaled, n = _scaled(padded, made), made.sum(axis=0)
    shares = _shares(scaled)
    influence = hit * shares.scale + shares.influence_of_actual()[:, None] + shares.influence_of_predicted()
    influence -= (scaled * influence).sum(axis=(0, 1)) / n

    # All predictions tell how large a column is, but only its labelled ones tell how it is divided.
    labelled = padded.sum(axis=0)
    mean = (padded * influence).sum(axis=0) / labelled
    within = (padded * (influence - mean) ** 2).sum(axis=0) / labelled
    variance = (made * mean**2 + made**2 / labelled * within).sum(axis=0) / n**2

    mcc = shares.mcc.clip(-_ALMOST_ONE, _ALMOST_ONE)
    return np.asarray(np.tanh(np.arctanh(mcc) + z * np.sqrt(variance) / (1 - mcc**2)))
