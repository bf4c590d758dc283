"""Seeded streams of confusion counts, one step a minute, healthy or with a change."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from monitor.core.counts import Cells

STEP = 60
DAY = 1_440
WEEK = 7 * DAY
MEMORY = 120  # of the process's swings, in steps


@dataclass(frozen=True)
class Kind:
    """A healthy model and its traffic."""

    mix: tuple[float, ...]  # the last class is the rarest
    volume: float  # pairs a step
    mcc: float = 0.67
    process_deviation: float = 0.0  # the standard deviation of MCC, which multiplies the errors
    mix_swing: float = 0.0  # of the rarest class, over a day
    volume_swing: float = 0.0
    weekends: bool = False
    daily_file: bool = False
    burst: int = 1  # identical pairs that come together

    @property
    def name(self):
        mix = f"{self.mix[-1]:.1%}" if len(self.mix) == 2 else f"{len(self.mix)} classes"
        return f"{mix}, {self.volume:,g} a step" + (", unsteady" if self.process_deviation else "")

    def unsteady(self):
        return replace(self, process_deviation=0.015, mix_swing=0.3, volume_swing=0.5)

    def wild(self):
        return replace(self, process_deviation=0.03, mix_swing=0.7, volume_swing=0.9)


@dataclass(frozen=True)
class Change:
    drop: float = 0.0
    daily_drop: float = 0.0
    recall: float = 1.0  # the share of its hits that the rarest class keeps
    odds: float = 1.0  # of the rarest class
    collapse: bool = False


HEALTHY = Change()
CHANGES = {
    "0.05": Change(drop=0.05),
    "0.1": Change(drop=0.1),
    "0.3": Change(drop=0.3),
    "Ramp": Change(daily_drop=0.03),
    "Recall": Change(recall=0.25),
    "Mix": Change(odds=0.25),
    "Collapse": Change(collapse=True),
}

_ZIPF = 1 / np.arange(1, 21)
_BINARY = [Kind((1 - rare, rare), volume) for rare, volume in product((0.5, 0.05, 0.005), (2, 100, 10_000))]
_STEADY = [*_BINARY, Kind((0.5, 0.3, 0.2), 100)]
_MANY = Kind(tuple(_ZIPF / _ZIPF.sum()), 10)
_PLAIN = [Kind((0.5, 0.5), 2), Kind((0.95, 0.05), 100)]
_NEAR_PERFECT = [Kind((0.5, 0.5), 2, 0.98), Kind((0.5, 0.5), 100, 0.98), Kind((0.95, 0.05), 10_000, 0.98)]
FAMILIES = {
    "i.i.d.": _STEADY,
    "Unsteady": [kind.unsteady() for kind in _STEADY],
    "Weekly": [replace(kind.unsteady(), weekends=True) for kind in _PLAIN],
    "Daily file": [replace(kind.unsteady(), daily_file=True) for kind in _PLAIN],
    "20 classes": [_MANY, _MANY.unsteady()],
}
HARD_FAMILIES = {
    "Near-perfect, unsteady": [kind.unsteady() for kind in _NEAR_PERFECT],
    "Near-perfect, bursts of 5": [replace(kind, burst=5) for kind in _NEAR_PERFECT],
    "Bursts of 5": [replace(kind, burst=5) for kind in _PLAIN],
    "Wild": [kind.wild() for kind in _PLAIN],
}


@dataclass(frozen=True)
class Counts:
    """(run, step, actual class, offset): offset 0 is a hit, and k a prediction k classes further on."""

    n: np.ndarray
    start: int  # the number of the first step

    def __getitem__(self, runs):
        return Counts(self.n[runs], self.start)

    def between(self, first, last):
        return Counts(self.n[:, first:last], self.start + first)

    def cells(self, series):
        """Returns the cells, with each run as one of these series."""
        step, run, actual, offset = np.nonzero(self.n.swapaxes(0, 1))
        predicted = (actual + offset) % self.n.shape[2]
        return Cells(
            (self.start + step) * STEP, series[run], actual, predicted, self.n[run, step, actual, offset]
        )

    def margins(self):
        """Returns the hits, actual and predicted counts, as (margin, class, run, step)."""
        by_offset = self.n.transpose(3, 2, 0, 1)
        predicted = sum(np.roll(counts, offset, axis=0) for offset, counts in enumerate(by_offset))
        return np.stack([by_offset[0], by_offset.sum(axis=0), predicted])


def true_drop(kind, change):
    """Returns how far the change has lowered MCC after a week, without any noise."""

    def mcc(change):
        mix = np.array(kind.mix)
        mix[-1] *= change.odds
        shortfall = np.array([[1 - kind.mcc + change.drop + 7 * change.daily_drop]])
        return mcc_of(Counts(1e6 * mix[:, None] * _rates(kind, shortfall, change), 0).margins()).item()

    return mcc(HEALTHY) - mcc(change)


def mcc_of(margins):
    """Returns the peers' MCC, which is 0 where only one class is predicted, so that they see a collapse."""
    hits, actual, predicted = margins.astype(float, copy=False)
    n = actual.sum(axis=0)
    covariance = hits.sum(axis=0) * n - np.einsum("k...,k...", actual, predicted)
    occurs, spread = (n**2 - np.einsum("k...,k...", side, side) for side in (actual, predicted))
    return np.where(occurs > 0, covariance / np.sqrt(np.maximum(occurs * spread, 1)), np.nan)


class Runs:
    """Independent runs of one kind. Each starts at its own time of the week."""

    def __init__(self, kind, count, steps, seed):
        self.kind, self._random = kind, np.random.default_rng(seed)
        self.clock = self._random.integers(WEEK, size=(count, 1))
        self._swings = self._random.standard_normal((steps, count))
        keep = np.exp(-1 / MEMORY)
        self._swings[1:] *= np.sqrt(1 - keep**2)
        for step in range(1, steps if kind.process_deviation else 0):
            self._swings[step] += keep * self._swings[step - 1]

    def draw(self, start, end, change=HEALTHY, count=None, share=1.0):
        """Draws steps of the first `count` runs, changed from `start` on, with a `share` of their traffic."""
        kind, clock = self.kind, self.clock[:count] + np.arange(start, end)
        weekend = kind.weekends & (clock % WEEK >= 5 * DAY)
        angle = 2 * np.pi * clock / DAY
        volume = share * kind.volume * (1 + kind.volume_swing * np.sin(angle)) * (1 - 0.6 * weekend)
        mix = np.tile(kind.mix, (*clock.shape, 1))
        mix[..., -1] *= change.odds * (1 + kind.mix_swing * np.cos(angle)) * (1 + 0.5 * weekend)
        mix *= (volume / mix.sum(axis=-1))[..., None]

        spread = np.sqrt(np.log1p((kind.process_deviation / (1 - kind.mcc)) ** 2))
        shortfall = (1 - kind.mcc) * np.exp(spread * self._swings[start:end, :count].T - spread**2 / 2)
        shortfall += 0.015 * weekend + change.drop + change.daily_drop * np.arange(end - start) / DAY
        rates = _rates(kind, shortfall, change)
        n = self._random.poisson(mix[..., None] * rates / kind.burst) * kind.burst
        return Counts(_filed_daily(n, clock) if kind.daily_file else n, start)


def _rates(kind, shortfall, change):
    """Returns where each class's pairs go. A miss falls on one of the next two classes, by their shares."""
    mix = np.array(kind.mix)
    neighbours = np.stack([np.roll(mix, -offset) for offset in range(1, min(len(mix), 3))], axis=-1)
    misses = neighbours * ((1 - mix) / neighbours.sum(axis=-1))[:, None]
    # Scaled so that MCC falls short of 1 by `shortfall`: exactly for up to three classes, else nearly.
    misses = np.minimum(shortfall, 1)[..., None, None] * misses
    rates = np.concatenate([1 - misses.sum(axis=-1, keepdims=True), misses], axis=-1)
    if change.recall < 1:
        # The model predicts the rarest class less often, whether it would have been right or wrong.
        for offset in range(rates.shape[-1]):
            actual = len(mix) - 1 - offset
            moved = rates[..., actual, offset] * (1 - change.recall)
            rates[..., actual, offset] -= moved
            rates[..., actual, (offset + 1) % rates.shape[-1]] += moved
    if change.collapse:
        rates = np.broadcast_to(
            np.eye(len(mix))[-np.arange(len(mix))], (*shortfall.shape, len(mix), len(mix))
        )
    return rates


def _filed_daily(n, clock):
    """Moves each day's pairs to its last step."""
    filed = np.zeros_like(n)
    for run, (counts, times) in enumerate(zip(n, clock, strict=True)):
        ends = np.flatnonzero(times % DAY == DAY - 1)
        filed[run, ends] = np.diff(counts.cumsum(axis=0)[ends], axis=0, prepend=0)
    return filed
