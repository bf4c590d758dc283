"""Runs of steps that hold only one class, on the actual and on the predicted side."""

from dataclasses import dataclass

import numpy as np

from monitor.core.columns import Floats, Ints, Mask
from monitor.stats.drift.scans import at_step, latest, previous, running, summed_since
from monitor.stats.drift.state import ACTUAL, HITS, OUTCOMES, PREDICTIONS, State
from monitor.stats.drift.steps import Steps


@dataclass(frozen=True)
class Runs:
    """Arrays are (side, series, step)."""

    slot: Ints  # -1 in a step of several classes
    broken: Mask  # this step does not continue the run before it
    start: Ints
    pairs: Floats
    errors: Floats
    longest: Floats  # of those that have ended

    def keep(self, state: State, step: Ints) -> None:
        state.run_slot = at_step(self.slot, step)
        state.run_from = at_step(self.start, step)
        state.run_pairs = at_step(self.pairs, step)
        state.run_errors = at_step(self.errors, step)
        state.longest_run = at_step(self.longest, step)


def runs_of(state: State, steps: Steps) -> Runs:
    alone = steps.margins[ACTUAL:] == steps.n
    slot = (alone * np.arange(1, alone.shape[1] + 1)[:, None, None]).sum(axis=1) - 1
    pure = slot >= 0
    carried = state.is_undefined_carried
    is_first_step = (steps.progress[0] == 1) & ~carried[:, None]
    broken = ~pure | (slot != previous(slot, state.run_slot)) | is_first_step
    pairs = summed_since(broken, steps.n * pure, state.run_pairs)
    errors = summed_since(broken, (steps.n - steps.margins[HITS].sum(axis=0)) * pure, state.run_errors)
    ended = previous(pairs, state.run_pairs) * broken
    # A streak of outcomes is the world's habit. A collapse of predictions must not excuse the next one.
    ended[PREDICTIONS, state.is_alerting] = 0
    ended[OUTCOMES, carried] = 0
    longest = running(np.maximum, ended, state.longest_run)
    return Runs(slot, broken, latest(broken, steps.at, state.run_from), pairs, errors, longest)
