"""One stretch of steps through both rules, and what is learnt from it."""

import numpy as np

from monitor.core.columns import Ints
from monitor.stats.drift import learning, windows
from monitor.stats.drift.drop import DropRule
from monitor.stats.drift.findings import Finding
from monitor.stats.drift.scans import at_step
from monitor.stats.drift.state import PREDICTIONS
from monitor.stats.drift.stretch import Stretch
from monitor.stats.drift.undefined import UndefinedRule


def judge(stretch: Stretch) -> tuple[Ints, list[Finding]]:
    """Takes each series as far as its first change. Returns the steps taken, and what was found."""
    state, steps = stretch.state, stretch.steps
    drop, undefined = DropRule(stretch), UndefinedRule(stretch)
    changes = drop.changes | undefined.changes
    last = (changes | steps.stop).argmax(axis=1)
    was_dropped, was_undefined = state.is_dropped, state.is_undefined

    learning.gather(stretch, np.arange(changes.shape[1]) <= last[:, None], changes)
    stretch.windows.keep(state, last)
    stretch.runs.keep(state, last)
    findings = undefined.keep(last) + drop.keep(last)
    state.progress = at_step(steps.progress, last)

    if findings:
        windows.empty(state, (was_dropped & ~state.is_dropped) | (was_undefined & ~state.is_undefined))
        # The first steps of a collapse would be most of what so young a series knows of its noise.
        learning.forget_noise(state, ~was_undefined & state.undefined[PREDICTIONS] & ~state.armed)
    if len(due := np.flatnonzero((state.progress >= state.due).any(axis=0))):
        with state.part(due) as part:
            learning.refresh(
                part, drop.is_suspected(last)[due], stretch.settings.min_drop[due], steps.seconds
            )
    return last + 1, findings
