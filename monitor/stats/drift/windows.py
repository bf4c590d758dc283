"""Eight fading windows, and how far the MCC of each lies below the baseline."""

from dataclasses import dataclass

import numpy as np

from monitor.core.columns import Floats, Ints, Mask
from monitor.stats.drift.baseline import Baseline, ratio
from monitor.stats.drift.scans import at_step, faded
from monitor.stats.drift.state import ACTUAL, LIVES, MIX, State
from monitor.stats.drift.steps import Steps
from monitor.stats.mcc import Shares, dot

_KEEP = (1 - 1 / LIVES[1:])[:, None, None]
# A class that was rare is held to its recall as if so many pairs had shown it; a new one, to the average.
_TRUSTED_PAIRS = 50
# The share of the model's variance that also stands for the curvature of MCC in the class mix.
_CURVATURE = 0.1


@dataclass(frozen=True)
class Windows:
    """The windows after each step. Arrays end in (window, series, step)."""

    margins: Floats  # (margin, class, …)
    squares: Floats  # (class, …)
    pairs: Floats
    weight: Floats  # the number of equal pairs that would be as precise
    drop: Floats  # (part, …)
    variance: Floats  # (part, …), from sampling independent pairs
    grain: Floats  # (part, …): what a typical error costs, times the pairs

    def keep(self, state: State, step: Ints) -> None:
        state.windows = at_step(self.margins[:, :, 1:], step).swapaxes(1, 2)
        state.squares = at_step(self.squares[:, 1:], step).swapaxes(0, 1)
        state.filled += step + 1


def slide(state: State, steps: Steps, baseline: Baseline) -> Windows:
    counts = steps.margins[:, :, None]
    margins = np.concatenate([counts, faded(counts, _KEEP, state.windows.swapaxes(1, 2))], axis=2)
    squares = faded(counts[ACTUAL], _KEEP**2, state.squares.swapaxes(0, 1))
    squares = np.concatenate([counts[ACTUAL], squares], axis=1)
    actual = margins[ACTUAL]
    pairs = actual.sum(axis=0)
    weight = pairs**2 / squares.sum(axis=0)

    # Padded with the baseline, a thin window gives a linear score and a full one its exact drop.
    padding = baseline.padding
    padded = margins + (baseline.counts * (padding / baseline.pairs))[:, :, None]
    padded /= pairs + padding
    seen = Shares(*padded)
    expected = baseline.on(seen.actual)
    drop = np.stack([expected.mcc - seen.mcc, baseline.shares.mcc - expected.mcc]) * (1 + padding / pairs)

    recall = baseline.recall[:, None]
    cost = baseline.cost_of_a_miss(expected)
    by_class = recall * (1 - recall) * cost**2
    learnt = baseline.counts[ACTUAL]
    learnt = np.where(learnt > 0, np.maximum(learnt, _TRUSTED_PAIRS), baseline.pairs)
    of_baseline = np.maximum(
        dot(by_class * actual, actual / learnt[:, None]),
        dot(by_class, actual) * pairs / baseline.pairs,
    )
    of_model = (dot(by_class, squares) + of_baseline) / pairs**2
    of_mix = baseline.variances[MIX] * (1 / weight + 1 / baseline.pairs) + _CURVATURE * of_model
    by_class *= expected.hits
    grain = ratio(dot(by_class, np.abs(cost) * recall), by_class.sum(axis=0))
    variance, grain = np.stack([of_model, of_mix]), np.stack([grain, _CURVATURE * grain])
    return Windows(margins, squares, pairs, weight, drop, variance, grain)


def empty(state: State, series: Mask) -> None:
    """Forgets an incident that is over, which the slow windows would otherwise report again."""
    for values in (state.windows, state.squares, state.filled, state.losses):
        values[..., series] = 0
