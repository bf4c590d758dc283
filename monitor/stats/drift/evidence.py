"""How surprising each window's drop would be in a healthy series, as minus the log of its chance."""

from dataclasses import dataclass

import numpy as np

from monitor.core.columns import Column, Floats, Ints
from monitor.stats.drift.baseline import Baseline
from monitor.stats.drift.state import LIVES, MIX, MODEL, State
from monitor.stats.drift.windows import Windows
from monitor.stats.mcc import TINY

# The standard deviation of wobble not yet seen, for each part, after a day or less of learning.
_CAUTION = np.array([0.03, 0.06])
# Until errors have been seen, they may come in clumps of about this many.
_CLUMP = 8
# A window says nothing of the class mix unless it holds several of the longest streaks of one class.
_STREAKS = 4
# The shares of a drop that are tried for wobble, beside its share of the variance.
_SPLITS = np.linspace(0, 0.9, 10)[:, None]


@dataclass(frozen=True)
class Noise:
    """What moves the MCC of a healthy series."""

    dispersion: Floats  # (series, 1)
    wobble: Floats  # (part, window, series, 1)
    caution: Floats  # (part, 1, series, 1)

    def variance(self, windows: Windows) -> Floats:
        return self.dispersion * windows.variance + (self.wobble + self.caution)


def noise_of(state: State, baseline: Baseline) -> Noise:
    measured = np.maximum(state.dispersion, 1)[:, None]
    clumps = baseline.errors / measured
    dispersion = measured + _CLUMP / (1 + (clumps / 5) ** 2)
    caution = (_CAUTION[:, None] / np.maximum(state.days, 1)) ** 2
    return Noise(dispersion, state.wobble[..., None].astype(float), caution[:, None, :, None])


def weigh(
    state: State, windows: Windows, baseline: Baseline, noise: Noise, min_drop: Floats, streak: Floats
) -> Floats:
    """The evidence for each (part, window, series, step). It is 0 where the drop is too small to matter."""
    drop, least = windows.drop, min_drop[:, None]
    # A collapse that was carried over a new baseline has been reported, and must not return as a drop.
    watched = state.armed & ~state.is_undefined_carried
    matters = (drop[MODEL] + drop[MIX] >= least) & watched[:, None]
    worth_weighing = matters & (drop**2 > 4 * noise.variance(windows))
    worth_weighing[MODEL] &= drop[MODEL] >= least / 2
    worth_weighing[MIX] &= (drop[MIX] >= least) & (windows.pairs >= _STREAKS * streak)

    evidence = np.zeros_like(drop)
    if worth_weighing.any():
        where = np.unravel_index(np.flatnonzero(worth_weighing), drop.shape)
        _, window, series, step = where
        filled = state.filled[series] + step + 1
        # A slow window has fewer independent chances to be wrong.
        credit = np.log(np.minimum(LIVES[window], filled))
        # Until it has filled, it wobbles like a faster one.
        like = np.minimum(window, np.searchsorted(LIVES[1:], filled / 2))
        evidence[where] = _surprise(where, like, windows, baseline, noise) + credit
    return evidence


def _surprise(
    where: tuple[Column, ...], like: Ints, windows: Windows, baseline: Baseline, noise: Noise
) -> Floats:
    """That of the likeliest story: wobble made some of the drop, and bad luck the rest."""
    part, window, series, step = where
    drop, dispersion = windows.drop[where], noise.dispersion[series, 0]
    sampling = np.maximum(dispersion * windows.variance[where], TINY)
    wobble, caution = noise.wobble[part, like, series, 0], noise.caution[part, 0, series, 0]
    shortfall = np.maximum(1 - baseline.shares.mcc[series, 0], 1e-6)
    thinness = 1 / windows.weight[window, series, step] + 1 / baseline.pairs[series, 0]
    error = windows.grain[where] * dispersion * thinness

    wobbled = np.vstack([drop * _SPLITS, drop * (wobble + caution) / (wobble + caution + sampling)])
    by_wobble = wobbled**2 / (2 * (wobble * _skew_allowance(wobbled / shortfall) + caution))
    by_luck = _poisson_tail(drop - wobbled, sampling + error * wobbled, 4 / 3 * error)
    return np.asarray((by_wobble + by_luck).min(axis=0))


def _poisson_tail(size: Floats, variance: Floats, error: Floats) -> Floats:
    """Bennett's exponent. Where errors are rare, a normal tail would page on a handful of them."""
    u = np.maximum(error * size / variance, 1e-4)
    return np.asarray(size**2 / variance * ((1 + u) * np.log1p(u) - u) / u**2)


def _skew_allowance(growth: Floats) -> Floats:
    """By how much a log-normal tail acts like more variance, where 1 − MCC has grown by this share.

    Wobble multiplies a model's errors, so a near-perfect model has far to fall and no room to rise. The cap
    keeps a catastrophe from being explained that way.
    """
    growth = np.maximum(growth, 1e-6)
    return np.asarray(np.minimum((growth / np.log1p(growth)) ** 2, 12))
