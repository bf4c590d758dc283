"""Turns sparse cells into dense steps, and computes recurrences over them.

A series has only the steps that bring it pairs. Steps are the last axis of every array here, and `carried`
is a recurrence's value before the first step.
"""

from dataclasses import dataclass

import numpy as np

from monitor.core.columns import Column, Floats, Ints, Mask, spread, starts
from monitor.core.counts import Cells
from monitor.stats.drift.state import (
    ACTUAL,
    HITS,
    OUTCOMES,
    PAIRS,
    PREDICTED,
    PREDICTIONS,
    SECONDS,
    STEPS,
    SeriesState,
)

_HARMFUL_ERRORS = 10  # in a run of one predicted class


def running(operation: np.ufunc, values: Column, carried: Column) -> Column:
    """Returns the running sum, maximum or minimum."""
    if values.shape[-1] > 1:  # NumPy is slow to accumulate along an axis of one
        values = operation.accumulate(values, axis=-1)
    return np.asarray(operation(values, carried[..., None]))


def previous(values: Column, carried: Column) -> Column:
    """Returns the value of the step before each step."""
    return np.concatenate([carried[..., None], values[..., :-1]], axis=-1)


def ewma(values: Floats, decay: Floats, carried: Floats) -> Floats:
    """Returns y = decay * y + x: an EWMA that is not divided by its weights, so that it stays a count."""
    # Over a few hundred steps, the powers stay far inside the range of a float.
    powers = decay ** np.arange(1, values.shape[-1] + 1)
    sums = running(np.add, values / powers, carried)
    sums *= powers
    return sums


def summed_since(restart: Mask, values: Floats, carried: Floats) -> Floats:
    """Returns the sum from the latest restart on, of values that are never negative."""
    sums = running(np.add, values, carried)
    before = running(np.maximum, (sums - values) * restart, np.zeros_like(carried))
    return np.asarray(sums - before)


def latest(chosen: Mask, values: Column, carried: Column) -> Column:
    """Returns the value at the latest chosen step."""
    if chosen.shape[-1] == 1:
        return np.where(chosen, values, carried[..., None])
    step = np.maximum.accumulate(np.where(chosen, np.arange(chosen.shape[-1]), -1), axis=-1)
    found = np.take_along_axis(np.broadcast_to(values, chosen.shape), step, axis=-1)
    return np.where(step < 0, carried[..., None], found)


def cusum(gains: Floats, at: Ints, height: Floats, start: Ints) -> tuple[Floats, Ints]:
    """Returns Page's CUSUM, y = max(0, y + x), and the time of the step with which it last left zero."""
    sums = running(np.add, gains, height)
    heights = sums - running(np.minimum, sums, np.zeros_like(height))
    return heights, latest(previous(heights, height) <= 0, at, start)


def at_step(values: Column, step: Ints) -> Column:
    """Returns each series' values at its own step."""
    if values.shape[-1] == 1:
        return values[..., 0]
    return values[..., np.arange(len(step)), step]


@dataclass(frozen=True)
class Steps:
    """The next steps of some series, as (series, step). Short rows are padded with their last step."""

    seconds: int  # the length of a step
    at: Ints
    n: Floats
    margins: Floats  # (margin, class, series, step)
    progress: Ints  # as in `State`
    stop: Mask  # the step after which a series has no more, or is due to refresh its baseline


class StepQueue:
    """The steps that each series has yet to be evaluated on."""

    def __init__(self, cells: Cells, seconds: int) -> None:
        """Takes cells that are sorted by series and time. Series are numbered from 0, and classes by slot."""
        self._cells, self._seconds = cells, seconds
        first_cell = np.flatnonzero(starts(cells.series, cells.at))
        self._first_cell = np.append(first_cell, len(cells))
        self._at = cells.at[first_cell]
        self._n = np.add.reduceat(cells.n, first_cell)
        self._next = np.flatnonzero(starts(cells.series[first_cell]))
        self._end = np.append(self._next[1:], len(first_cell))

    @property
    def lengths(self) -> Ints:
        return np.asarray(self._end - self._next)

    @property
    def next_at(self) -> Ints:
        return self._at[self._next]

    def peek(self, series: Ints, state: SeriesState, most: int) -> Steps:
        """Returns up to `most` of these series' next steps, without taking them."""
        last = self._end[series, None] - 1
        step = np.minimum(self._next[series, None] + np.arange(most), last)
        at, n = self._at[step], self._n[step]
        progress = np.stack(
            [
                running(np.add, np.ones_like(n), state.progress[STEPS]),
                running(np.add, n, state.progress[PAIRS]),
                running(np.maximum, at + self._seconds - state.first_at[:, None], state.progress[SECONDS]),
            ]
        )
        stop = (step == last) | (progress >= state.due[..., None]).any(axis=0)
        stop[:, -1] = True
        furthest_stop = stop.argmax(axis=1).max()
        used = np.s_[..., : furthest_stop + 1]
        margins = self._margins(step[used], len(state.labels))
        return Steps(self._seconds, at[used], n[used].astype(float), margins, progress[used], stop[used])

    def advance(self, series: Ints, steps: Ints) -> None:
        self._next[series] += steps

    def _margins(self, step: Ints, slots: int) -> Floats:
        first = self._first_cell[step.ravel()]
        place, cell = spread(first, self._first_cell[step.ravel() + 1] - first)
        cells = self._cells[cell]
        return margins_of(cells, place, step.size, slots).reshape(3, slots, *step.shape)


def margins_of(cells: Cells, place: Ints, places: int, slots: int) -> Floats:
    """Returns (margin, class, place): the hits, actual and predicted counts, summed by each cell's place."""
    sums = (
        (cells.actual, cells.n * (cells.actual == cells.predicted)),
        (cells.actual, cells.n),
        (cells.predicted, cells.n),
    )
    counts = [np.bincount(slot * places + place, n, slots * places) for slot, n in sums]
    return np.stack(counts).reshape(3, slots, places).astype(float, copy=False)


@dataclass(frozen=True)
class Runs:
    """Runs of steps that hold only one actual, or one predicted, class. Arrays are (side, series, step)."""

    slot: Ints  # -1 in a step of several classes
    broken: Mask  # this step does not continue the run before it
    start: Ints
    pairs: Floats
    errors: Floats
    longest: Floats  # in pairs, of the runs that have ended

    def advance(self, state: SeriesState, step: Ints) -> None:
        state.run_slot = at_step(self.slot, step)
        state.run_from = at_step(self.start, step)
        state.run_pairs = at_step(self.pairs, step)
        state.run_errors = at_step(self.errors, step)
        state.longest_run = at_step(self.longest, step)


def runs_of(state: SeriesState, steps: Steps) -> Runs:
    fills_step = steps.margins[ACTUAL : PREDICTED + 1] == steps.n
    # At most one class fills a step, so this sum picks it out.
    slots_from_one = np.arange(1, fills_step.shape[1] + 1)[:, None, None]
    slot = (fills_step * slots_from_one).sum(axis=1) - 1
    has_one_class = slot >= 0

    carried = state.is_undefined_carried
    is_first_step = (steps.progress[STEPS] == 1) & ~carried[:, None]
    broken = ~has_one_class | (slot != previous(slot, state.run_slot)) | is_first_step
    step_errors = steps.n - steps.margins[HITS].sum(axis=0)
    pairs = summed_since(broken, steps.n * has_one_class, state.run_pairs)
    errors = summed_since(broken, step_errors * has_one_class, state.run_errors)

    # Runs that have ended set how long a run is tolerated. Outcomes do come in streaks, but a collapse of
    # the predictions must not excuse the next one, and nor must a run that is older than the baseline.
    ended = previous(pairs, state.run_pairs) * broken
    ended[PREDICTIONS, state.is_alerting] = 0
    ended[OUTCOMES, carried] = 0
    # Once the baseline is frozen, nor must one that was too short to report, but did harm.
    ended[PREDICTIONS] *= ~state.frozen[:, None] | (
        previous(errors, state.run_errors)[PREDICTIONS] < _HARMFUL_ERRORS
    )
    longest = running(np.maximum, ended, state.longest_run)
    return Runs(slot, broken, latest(broken, steps.at, state.run_from), pairs, errors, longest)
