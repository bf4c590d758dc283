"""Measures how far MCC lies below the baseline, and how unlikely that would be in a healthy series.

1. `Baseline` is the healthy model, and says what it would do on any mix of classes.
2. `slide` adds the steps to eight EWMA windows, and splits each window's drop between model and class mix.
   It also measures the shift of the predictions, which can confirm a small drop.
3. `Noise` is what moves a healthy MCC, and `weigh` turns a drop into evidence: minus the log of its chance.
4. `Stretch` holds all of these for the rules.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from monitor.core.columns import Column, Floats, Ints, Mask, Table
from monitor.core.times import DAY, YEAR
from monitor.stats.drift.state import (
    ACTUAL,
    HITS,
    MIX,
    MODEL,
    OUTCOMES,
    PREDICTED,
    SHIFT,
    SPANS,
    SeriesState,
)
from monitor.stats.drift.steps import Runs, Steps, at_step, ewma, runs_of
from monitor.stats.mcc import TINY, Shares, dot, is_defined

_DECAY = (1 - 1 / SPANS[1:])[:, None, None]
# The recall of a class that was rare in the baseline is trusted as if this many pairs had shown it.
_TRUSTED_PAIRS = 50
# MCC is curved in the class mix, so this share of the model's variance is added to that of the mix.
_CURVATURE = 0.1

# The root of the prior variance, for each part, after a day or less of learning.
_PRIOR_DEVIATION = np.array([0.03, 0.06])
# The share of a predicted class may always swing by about this part of itself.
_PRIOR_SHIFT = 0.1
# However unsteady a series has been, a day's swings have at most this deviation, as a share of its MCC.
# Half the MCC is then about four deviations, so a drop that was missed cannot excuse the next.
_LARGEST_SWING = 0.12
# Until errors have been seen, they are assumed to come in bursts of about this many.
_PRIOR_OVERDISPERSION = 8
# A window says nothing of the class mix unless it is this many times the longest streak of one class.
_STREAKS = 4
# Slower windows gain no more credit, or the weak months of a steady model would page.
_RAREST_CHANCE = 4 * DAY
# The shares of a drop that are tried as the process's part.
_SPLITS = np.linspace(0, 0.9, 10)[:, None]
# The weeks of learning seldom hold a year's worst days, so the process variance is taken times this.
_UNSEEN_SWINGS = 1.5


def ratio(above: Floats, below: Floats) -> Floats:
    return above / np.maximum(below, TINY)


def discounted(surprise: Floats) -> Floats:
    """Returns the evidence in minus the log of a chance, which is a fifth less, or a factor of eight at most.

    The margin is for the many windows and rules that share a budget, and for tails that are heavier in real
    data than computed. A series with few steps has few windows in use, and its findings are not far out.
    """
    return np.asarray(surprise - np.minimum(surprise / 5, np.log(8)))


@dataclass(frozen=True)
class Baseline:
    """The healthy model, and what it would do on any mix of classes.

    Only each class's margins are known, so a class's misses are taken to spread over the other classes as
    all false alarms do. For two classes that is exact. Arrays end in (series, 1), to broadcast over steps.
    """

    counts: Floats  # margins, with the prior
    pairs: Floats
    errors: Floats  # seen, without the prior
    minority: Floats  # pairs outside the largest actual class, without the prior
    shares: Shares
    recall: Floats
    false_alarms: Floats  # by predicted class, as shares of all pairs

    @classmethod
    def of(cls, margins: Floats) -> Self:
        seen = margins[..., None]
        pairs, hits = seen[ACTUAL].sum(axis=0), seen[HITS].sum(axis=0)
        # The prior adds one pair to each class, so that no error is thought impossible. That pair is half
        # a hit where there are two classes, and as accurate as the average where there are many.
        known = seen[ACTUAL] + seen[PREDICTED] > 0
        flat_share = 1 / np.maximum(known.sum(axis=0), 2)
        prior_hit = flat_share + (1 - 2 * flat_share) * ratio(hits, pairs)
        counts = seen + np.stack([known * prior_hit, known, known])
        total = np.maximum(counts[ACTUAL].sum(axis=0), 1)
        shares = Shares(*(counts / total))
        recall = np.where(known, ratio(counts[HITS], counts[ACTUAL]), shares.hits.sum(axis=0))
        minority = pairs - seen[ACTUAL].max(axis=0)
        return cls(counts, total, pairs - hits, minority, shares, recall, shares.predicted - shares.hits)

    @property
    def padding(self) -> Floats:
        """The number of baseline pairs added to a window: enough for ten outside the largest class."""
        largest = np.maximum(self.shares.actual, self.shares.predicted).max(axis=0)
        return np.asarray(10 / np.maximum(1 - largest, 1 / (self.pairs + 1)))

    def on(self, actual: Floats) -> Shares:
        """Returns what the baseline model would do on other mixes, given as (class, window, series, step)."""
        hits = actual * self.recall[:, None]
        misses = actual - hits
        missed = misses.sum(axis=0)
        # A class's false alarms grow with the other classes' misses, and all of them add up to all misses.
        usual_misses = self.shares.actual - self.shares.hits
        per_other_miss = ratio(self.false_alarms, usual_misses.sum(axis=0) - usual_misses)
        false_alarms = (missed - misses) * per_other_miss[:, None]
        false_alarms *= ratio(missed, false_alarms.sum(axis=0))
        return Shares(hits, actual, hits + false_alarms)

    def cost_of_a_miss(self, expected: Shares) -> Floats:
        """Returns how much less a miss of each class adds to MCC than a hit, on the mixes of `on`."""
        false_alarms = self.false_alarms[:, None]
        total = false_alarms.sum(axis=0)
        influence = expected.influence_of_predicted()
        average = dot(influence, ratio(false_alarms, total))
        # A miss never predicts its own class, so the last factor takes that class out of the average.
        return np.asarray(expected.scale + (influence - average) * ratio(total, total - false_alarms))

    @cached_property
    def variances(self) -> Floats:
        """What one pair adds to the variance of MCC: by being a hit or not, and by its class."""
        shares = self.shares
        cost = self.cost_of_a_miss(self.on(shares.actual[:, None]))[:, 0]
        mean = shares.influence_of_actual() + shares.influence_of_predicted() - (1 - self.recall) * cost
        mean -= dot(shares.actual, mean)
        by_hit = self.recall * (1 - self.recall) * cost**2
        return np.stack([dot(shares.actual, by_hit), dot(shares.actual, mean**2)])


def mcc_of(margins: Floats) -> float | None:
    """Returns the MCC of one matrix from its (margin, class) counts, or None if it is undefined."""
    if not is_defined(margins[ACTUAL], margins[PREDICTED]):
        return None
    return float(np.clip(Shares(*(margins / margins[ACTUAL].sum())).mcc, -1, 1))


@dataclass(frozen=True)
class Windows:
    """The EWMA windows after each step. Arrays end in (window, series, step)."""

    margins: Floats  # (margin, class, …)
    squares: Floats  # (class, …)
    pairs: Floats
    effective_pairs: Floats  # the number of equally weighted pairs that would be as precise
    drop: Floats  # (part, …); the shift is the distance from the predicted shares that were to be expected
    variance: Floats  # (part, …), from sampling independent pairs
    error_cost: Floats  # (part, …): what a typical error costs, times the pairs

    @cached_property
    def whole_drop(self) -> Floats:
        return np.asarray(self.drop[MODEL] + self.drop[MIX])

    def advance(self, state: SeriesState, step: Ints) -> None:
        state.windows = at_step(self.margins[:, :, 1:], step).swapaxes(1, 2)
        state.squares = at_step(self.squares[:, 1:], step).swapaxes(0, 1)
        state.filled += step + 1


def slide(state: SeriesState, steps: Steps, baseline: Baseline) -> Windows:
    """Adds the steps to the windows, and returns each window's drop below the baseline, and its variance."""
    counts = steps.margins[:, :, None]
    margins = np.concatenate([counts, ewma(counts, _DECAY, state.windows.swapaxes(1, 2))], axis=2)
    squares = ewma(counts[ACTUAL], _DECAY**2, state.squares.swapaxes(0, 1))
    squares = np.concatenate([counts[ACTUAL], squares], axis=1)
    actual = margins[ACTUAL]
    pairs = actual.sum(axis=0)
    effective_pairs = pairs**2 / squares.sum(axis=0)

    # Padding with the baseline keeps the MCC of a thin window defined. Its drop is then scaled back up, so a
    # thin window gives the linear approximation and a full one the exact drop.
    padding = baseline.padding
    padded = margins + (baseline.counts * (padding / baseline.pairs))[:, :, None]
    padded /= pairs + padding
    seen = Shares(*padded)
    expected = baseline.on(seen.actual)
    moved = seen.predicted - expected.predicted
    drop = np.stack([expected.mcc - seen.mcc, baseline.shares.mcc - expected.mcc, np.sqrt(dot(moved, moved))])
    drop *= 1 + padding / pairs

    recall = baseline.recall[:, None]
    cost = baseline.cost_of_a_miss(expected)
    pair_variance = recall * (1 - recall) * cost**2
    # The baseline's recalls are samples too. A class that it lacks has the recall of all its pairs.
    learnt = baseline.counts[ACTUAL]
    learnt = np.where(learnt > 0, np.maximum(learnt, _TRUSTED_PAIRS), baseline.pairs)
    of_baseline = np.maximum(
        dot(pair_variance * actual, actual / learnt[:, None]),
        dot(pair_variance, actual) * pairs / baseline.pairs,
    )
    of_model = (dot(pair_variance, squares) + of_baseline) / pairs**2
    inverse_pairs = 1 / effective_pairs + 1 / baseline.pairs
    of_mix = baseline.variances[MIX] * inverse_pairs + _CURVATURE * of_model
    # An error takes a prediction from one class, and gives it to another.
    of_shift = 2 * dot(1 - recall, actual) / pairs * inverse_pairs
    variance = np.stack([of_model, of_mix, of_shift])

    # The typical error is an average over the classes, weighted by what each adds to the variance.
    weights = pair_variance * expected.hits
    typical_cost = ratio(dot(weights, np.abs(cost) * recall), weights.sum(axis=0))
    error_cost = np.stack([typical_cost, _CURVATURE * typical_cost, np.full_like(pairs, np.sqrt(2))])
    return Windows(margins, squares, pairs, effective_pairs, drop, variance, error_cost)


def empty_windows(state: SeriesState, series: Mask) -> None:
    """Forgets an incident that is over, which the slow windows would otherwise report again."""
    for values in (state.windows, state.squares, state.filled, state.losses):
        values[..., series] = 0


@dataclass(frozen=True)
class Noise:
    """What moves the MCC of a healthy series."""

    overdispersion: Floats  # (series, 1): the factor by which pairs vary more than independent ones
    process_variance: Floats  # (part, window, series, 1): real but harmless swings, as by day and night
    prior_variance: Floats  # (part, 1, series, 1): an allowance for swings that have not been seen yet
    largest_variance: Floats  # (window, series, 1): the most that the process is allowed, in MCC

    def variance(self, windows: Windows) -> Floats:
        return self.overdispersion * windows.variance + (self.process_variance + self.prior_variance)


def noise_of(state: SeriesState, baseline: Baseline, min_drop: Floats) -> Noise:
    measured = np.maximum(state.overdispersion, 1)[:, None]
    independent_errors = baseline.errors / measured
    overdispersion = measured + _PRIOR_OVERDISPERSION / (1 + (independent_errors / 5) ** 2)

    days = np.maximum(state.days, 1)
    predicted = baseline.shares.predicted[..., 0]
    prior = np.vstack([_PRIOR_DEVIATION[:, None] / days, _PRIOR_SHIFT * (1 - dot(predicted, predicted))])

    # Real swings average out more slowly than sampling does: over four times as long, their variance halves.
    level = np.maximum(baseline.shares.mcc[:, 0], 4 * min_drop)
    largest = (_LARGEST_SWING * level) ** 2 * np.sqrt(DAY / (SPANS[:, None] * np.maximum(state.pace, 1)))
    process = _UNSEEN_SWINGS * state.process_variance.astype(float)
    process[:SHIFT] = np.minimum(process[:SHIFT], largest)
    return Noise(overdispersion, process[..., None], prior[:, None, :, None] ** 2, largest[..., None])


def weigh(
    state: SeriesState,
    windows: Windows,
    baseline: Baseline,
    noise: Noise,
    stands_out: Mask,
    min_drop: Floats,
    streak: Floats,
    seconds: int,
) -> Floats:
    """Returns the evidence for each (part, window, series, step), or 0 where the drop is too small."""
    drop, least = windows.drop, min_drop[:, None]
    # A collapse that was carried over a new baseline has been reported, and must not return as a drop.
    watched = state.armed & ~state.is_undefined_carried
    worth_weighing = stands_out & ((windows.whole_drop >= least) & watched[:, None])
    worth_weighing[MODEL] &= drop[MODEL] >= least / 2
    worth_weighing[MIX] &= (drop[MIX] >= least) & (windows.pairs >= _STREAKS * streak)
    worth_weighing[SHIFT] &= worth_weighing[MODEL]

    evidence = np.zeros_like(drop)
    if worth_weighing.any():
        where = np.unravel_index(np.flatnonzero(worth_weighing), drop.shape)
        part, window, series, step = where
        filled = state.filled[series] + step + 1
        # A slow window has fewer independent chances to be wrong, and so has a series with few steps.
        credit = np.log(np.minimum(SPANS[window], filled) * np.maximum(state.pace[series] / seconds, 1))
        credit = np.minimum(credit, np.log(max(_RAREST_CHANCE / seconds, 1)))
        # Until it has filled, it has the process variance of a faster one.
        acts_as = np.minimum(window, np.searchsorted(SPANS[1:], filled / 2))
        surprise = discounted(_surprise(where, acts_as, windows, baseline, noise))
        evidence[where] = surprise + credit
        # A shift of the predictions shows that the model has changed. Its drop then needs half the surprise.
        confirmed = np.minimum(evidence[SHIFT, window, series, step], 2 * surprise + credit)
        evidence[where] = np.maximum(evidence[where], confirmed * (part == MODEL))
    return evidence[:SHIFT]


def _surprise(
    where: tuple[Column, ...], acts_as: Ints, windows: Windows, baseline: Baseline, noise: Noise
) -> Floats:
    """Returns the evidence under the likeliest split of each drop between the process and sampling."""
    part, window, series, step = where
    drop, overdispersion = windows.drop[where], noise.overdispersion[series, 0]
    sampling = np.maximum(overdispersion * windows.variance[where], TINY)
    process = noise.process_variance[part, acts_as, series, 0]
    prior = noise.prior_variance[part, 0, series, 0]
    shortfall = np.maximum(1 - baseline.shares.mcc[series, 0], 1e-6)
    inverse_pairs = 1 / windows.effective_pairs[window, series, step] + 1 / baseline.pairs[series, 0]
    error = windows.error_cost[where] * overdispersion * inverse_pairs

    # With normal tails, the split by variance would be the likeliest. These are skewed, so others are tried.
    split_by_variance = drop * (process + prior) / (process + prior + sampling)
    process_drop = np.vstack([drop * _SPLITS, split_by_variance])
    largest = np.maximum(noise.largest_variance[acts_as, series, 0], process)
    skewed_variance = np.minimum(process * _skew_allowance(process_drop / shortfall), largest) + prior
    by_process = process_drop**2 / (2 * skewed_variance)
    by_sampling = _poisson_tail(drop - process_drop, sampling + error * process_drop, 4 / 3 * error)
    return np.asarray((by_process + by_sampling).min(axis=0))


def _poisson_tail(size: Floats, variance: Floats, error: Floats) -> Floats:
    """Returns Bennett's exponent. Where errors are rare, a normal tail would page on a handful of them."""
    u = np.maximum(error * size / variance, 1e-4)
    return np.asarray(size**2 / variance * ((1 + u) * np.log1p(u) - u) / u**2)


def _skew_allowance(growth: Floats) -> Floats:
    """Returns the factor by which a log-normal tail acts like more variance, if 1 − MCC grew by this share.

    The process multiplies a model's errors, so a near-perfect model has far to fall and no room to rise.
    """
    growth = np.maximum(growth, 1e-6)
    return np.asarray(np.minimum((growth / np.log1p(growth)) ** 2, 12))


def _beyond_left_over(windows: Windows, state: SeriesState, steps: Steps) -> Windows:
    """Returns the windows without the loss that a recovery has left, which would soon page again."""
    left_over = state.left_over[:, None] * (steps.at < state.left_over_until[:, None])
    if not left_over.any():
        return windows
    drop = windows.drop.copy()
    drop[MODEL] -= left_over
    return replace(windows, drop=drop)


@dataclass(frozen=True)
class SeriesSettings(Table):
    series: Ints
    min_drop: Floats
    false_pages: Floats  # a year

    def threshold(self, step: int) -> Floats:
        """Returns the evidence needed by a rule that has a chance to be wrong every `step` seconds."""
        return np.log(YEAR / step / self.false_pages)


@dataclass(frozen=True)
class Stretch:
    """What the rules see: the next steps of some series, over which their baselines do not change."""

    settings: SeriesSettings
    state: SeriesState
    steps: Steps
    baseline: Baseline
    noise: Noise
    runs: Runs
    windows: Windows
    variance: Floats  # of each of the windows' deviations in a healthy series
    evidence: Floats

    @classmethod
    def of(cls, settings: SeriesSettings, state: SeriesState, steps: Steps) -> Self:
        baseline = Baseline.of(state.baseline)
        noise = noise_of(state, baseline, settings.min_drop)
        runs = runs_of(state, steps)
        windows = slide(state, steps, baseline)
        variance = noise.variance(windows)
        news = _beyond_left_over(windows, state, steps)
        stands_out = news.drop**2 > 4 * variance
        streak = runs.longest[OUTCOMES]
        evidence = weigh(state, news, baseline, noise, stands_out, settings.min_drop, streak, steps.seconds)
        return cls(settings, state, steps, baseline, noise, runs, windows, variance, evidence)

    def baseline_mcc(self, series: int) -> float | None:
        return mcc_of(self.state.baseline[..., series])

    def end_of(self, series: int, step: int) -> int:
        return int(self.steps.at[series, step]) + self.steps.seconds
