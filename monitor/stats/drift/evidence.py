"""How surprising each window's drop would be in a healthy series, as minus the log of its chance."""

from dataclasses import dataclass

import numpy as np

from monitor.columns import Floats
from monitor.stats.drift.baseline import TINY, Baseline
from monitor.stats.drift.state import LIVES, MIX, MODEL, State
from monitor.stats.drift.windows import Windows

# The standard deviation of wobble not yet seen, for each part, after a day or less of learning.
_CAUTION = np.array([0.03, 0.06])
# Until errors have been seen, they may come in clumps of about this many.
_CLUMP = 8
# A window says nothing of the class mix unless it holds several of the longest streaks of one class.
_STREAKS = 4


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
    matters = (drop[MODEL] + drop[MIX] >= least) & state.armed[:, None]
    worth_weighing = matters & (drop**2 > 4 * noise.variance(windows))
    worth_weighing[MODEL] &= drop[MODEL] >= least / 2
    worth_weighing[MIX] &= (drop[MIX] >= least) & (windows.pairs >= _STREAKS * streak)

    where = np.unravel_index(np.flatnonzero(worth_weighing), drop.shape)
    part, window, series, step = where
    size, dispersion = drop[where], noise.dispersion[series, 0]
    sampling = np.maximum(dispersion * windows.variance[where], TINY)
    wobble = _multiplying(noise.wobble[part, window, series, 0], size, 1 - baseline.shares.mcc[series, 0])
    variance = sampling + wobble + noise.caution[part, 0, series, 0]
    thinness = 1 / windows.pairs[where[1:]] + 2 / baseline.pairs[series, 0]
    skew = windows.grain[where[1:]] * thinness * dispersion * sampling

    # More variance also means less skew, which must not make one rare error look more surprising.
    surprise = np.minimum(_poisson_tail(size, variance, skew), _poisson_tail(size, sampling, skew))
    evidence = np.zeros_like(drop)
    # A slow window has fewer independent chances to be wrong.
    evidence[where] = surprise + np.log(np.minimum(LIVES[window], state.filled[series] + step + 1))
    return evidence


def _poisson_tail(size: Floats, variance: Floats, third_moment: Floats) -> Floats:
    """Bennett's exponent. Where errors are rare, a normal tail would page on a handful of them."""
    u = np.maximum(third_moment * size / variance**2, 1e-4)
    return np.asarray(size**2 / variance * ((1 + u) * np.log1p(u) - u) / u**2)


def _multiplying(wobble: Floats, size: Floats, shortfall: Floats) -> Floats:
    """The normal variance as likely to give this drop as a log-normal wobble of 1 − MCC is.

    Wobble multiplies a model's errors, so a near-perfect model has far to fall and no room to rise.
    """
    shortfall = np.maximum(shortfall, 1e-6)
    return np.asarray(np.log1p(wobble / shortfall**2) * (size / np.log1p(size / shortfall)) ** 2)
