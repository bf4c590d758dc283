"""The life of a drop: when it begins, doubles and resolves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from monitor.core.columns import Column, Floats, Ints, Mask
from monitor.stats.drift.baseline import ratio
from monitor.stats.drift.findings import Change, Finding, Rule
from monitor.stats.drift.scans import at_step, climb, latest, previous, running
from monitor.stats.drift.state import LIVES, MEASURED, MIX, MODEL, ONSET_SIZES, PREDICTIONS, State
from monitor.stats.drift.stretch import Stretch

_RULES = (Rule.DROP, Rule.CLASS_MIX)
_RECOVERY_EVIDENCE = 12
_SHORTEST_CALM = 10  # steps
_LONGEST_LULL = 6 * 3_600  # seconds


@dataclass(frozen=True)
class _Course:
    """How open drops go on. Arrays end in (series, step)."""

    clearest: Floats
    recovery: Floats
    recovery_from: Ints
    calm_window: Ints  # the slowest that has all but forgotten what came before the recovery
    resolves: Mask
    doubled: Mask  # (window, …)


class DropRule:
    """Judges each step as if nothing had changed before it, so only a series' first change holds."""

    def __init__(self, stretch: Stretch) -> None:
        self._stretch = stretch
        state, steps = stretch.state, stretch.steps
        self._open = state.is_dropped[:, None]
        self._threshold = stretch.settings.threshold(steps.seconds)
        self._trips: Mask = stretch.evidence >= self._threshold[:, None]
        self._begins: Mask = np.asarray(self._trips.any(axis=1))
        self._begins[MODEL] &= ~state.dropped[MODEL, :, None]
        self._begins[MIX] &= ~self._open & ~self._begins[MODEL]
        self._loss = stretch.windows.drop[:, 0] * steps.n
        self._course = self._follow() if self._open.any() else None
        self.changes: Mask = self._begins[MODEL] | self._begins[MIX]
        if self._course:
            self.changes |= self._open & (self._course.resolves | self._course.doubled.any(axis=0))

    def keep(self, step: Ints) -> list[Finding]:
        """Moves the state on to each series' step, and says what changed there."""
        stretch, state = self._stretch, self._stretch.state
        # A drop began where the loss last started to outrun half of it.
        allowance = ONSET_SIZES[:, None, None] / 2 * stretch.settings.min_drop[:, None] * stretch.steps.n
        gains = (self._loss[:, None] - allowance) * state.armed[:, None]
        losses = climb(gains, stretch.steps.at, state.losses, state.losses_from)
        state.losses, state.losses_from = (at_step(values, step) for values in losses)
        if self._course:
            state.clearest = at_step(self._course.clearest, step)
            state.recovery = at_step(self._course.recovery, step)
            state.recovery_from = at_step(self._course.recovery_from, step)
        changed = np.flatnonzero(at_step(self.changes, step)).tolist()
        return [finding for series in changed for finding in self._change(series, step[series])]

    def is_suspected(self, step: Ints) -> Mask:
        """Whether the model has some of the evidence for a drop at each series' step."""
        return np.asarray(at_step(self._stretch.evidence[MODEL], step).max(axis=0) >= self._threshold / 2)

    def _follow(self) -> _Course:
        stretch, state, steps = self._stretch, self._stretch.state, self._stretch.steps
        trips, drop = _open_part(state, self._trips), _open_part(state, stretch.windows.drop)
        # More errors also mean more noise than the baseline had.
        error = stretch.windows.grain[MODEL] * stretch.noise.dispersion / stretch.windows.weight
        variance = (
            _open_part(state, stretch.noise.variance(stretch.windows)) + error * state.reported[:, None]
        )
        doubled = trips & (drop - 4 * np.sqrt(variance) >= 2 * state.reported[:, None])

        # The first trip overstates a drop by its luck. The clearest one since then measures it better.
        evidence = _open_part(state, stretch.evidence) * trips
        strongest = running(np.maximum, evidence.max(axis=0), state.clearest[0])
        is_record = strongest > previous(strongest, state.clearest[0])
        size = latest(is_record, _in_window(drop, evidence.argmax(axis=0)), state.clearest[1])

        well = np.maximum(size / 4, stretch.settings.min_drop[:, None] / 2)
        gains = well * steps.n - _open_part(state, self._loss)
        recovery, since = climb(gains, steps.at, state.recovery, state.recovery_from)
        calm = steps.at + steps.seconds - since
        steps_a_second = steps.progress[0] / steps.progress[2]
        window = np.searchsorted(LIVES[1:], calm * steps_a_second / 2)
        sureness = ratio(recovery, self._recovery_needed(np.maximum(size, well)))
        # A long incident has long lulls, so only a plain recovery ends it at once.
        lull = np.minimum((since - state.dropped_from[:, None]) / 4, _LONGEST_LULL)
        resolves = (
            (sureness >= np.where(calm >= lull, 1, 4))
            & (calm >= self._calm_needed(size))
            & ~state.undefined[PREDICTIONS, :, None]
            & (_in_window(drop, window) < well)
        )
        return _Course(np.stack([strongest, size]), recovery, since, window, resolves, doubled)

    def _recovery_needed(self, size: Floats) -> Floats:
        """More than a series with a drop of this size would make up by luck."""
        stretch = self._stretch
        variance_by_size = stretch.baseline.variances.sum(axis=0) / size + stretch.windows.grain[MODEL, -1]
        dispersion = np.maximum(stretch.state.dispersion, 1)[:, None]
        return np.asarray(_RECOVERY_EVIDENCE * dispersion * variance_by_size)

    def _calm_needed(self, size: Floats) -> Floats:
        """In seconds: longer than wobble could hide a drop of this size."""
        stretch = self._stretch
        hidden = 25 * _open_part(stretch.state, stretch.noise.wobble)[: MEASURED - 1] > size**2
        return np.asarray(np.maximum(LIVES[hidden.sum(axis=0)], _SHORTEST_CALM) * stretch.steps.seconds)

    def _change(self, series: int, step: int) -> Iterator[Finding]:
        state, course = self._stretch.state, self._course
        was = int(state.dropped[MIX, series])
        if self._begins[:, series, step].any():
            part = int(self._begins[MIX, series, step])
            began = self._report(Change.BEGAN, part, self._trips[part, :, series, step], series, step)
            if self._open[series, 0]:
                yield replace(began, rule=_RULES[was], change=Change.RESOLVED)
            state.dropped[:, series] = self._begins[:, series, step]
            state.dropped_from[series] = began.onset
            yield began
        elif course and course.resolves[series, step]:
            state.dropped[:, series] = False
            window, since = course.calm_window[series, step], state.recovery_from[series]
            yield self._finding(Change.RESOLVED, was, since, window, series, step)
        elif course:
            yield self._report(Change.WORSENED, was, course.doubled[:, series, step], series, step)

    def _report(self, change: Change, part: int, windows: Mask, series: int, step: int) -> Finding:
        """Tells of the clearest of these windows, and remembers what was told."""
        stretch, state = self._stretch, self._stretch.state
        drops, evidence = stretch.windows.drop[part, :, series, step], stretch.evidence[part, :, series, step]
        window = int((evidence * windows).argmax())
        # A slow window has seen only the start of the drop, and its catching up will be no news.
        state.reported[series] = drops[evidence >= min(0.7 * self._threshold[series], evidence[window])].max()
        state.clearest[:, series] = evidence[window], drops[window]
        state.recovery[series] = 0
        sizes = ONSET_SIZES * stretch.settings.min_drop[series]
        onset = state.losses_from[part, max(np.searchsorted(sizes, 1.5 * drops[window]) - 1, 0), series]
        return self._finding(change, part, onset, window, series, step)

    def _finding(self, change: Change, part: int, onset: int, window: int, series: int, step: int) -> Finding:
        stretch = self._stretch
        drop = stretch.windows.drop[:, window, series, step]
        before = stretch.baseline_mcc(series) or 0.0
        now = float(np.clip(before - drop.sum(), -1, 1))
        return Finding(
            series=int(stretch.settings.series[series]),
            at=stretch.end_of(series, step),
            rule=_RULES[part],
            change=change,
            onset=int(onset),
            baseline_mcc=before,
            mcc=now,
            drop=before - now,
            model_drop=before - now - float(drop[MIX]),
            pairs=round(stretch.windows.pairs[window, series, step]),
        )


def _open_part(state: State, values: Column) -> Column:
    return np.asarray(np.where(state.dropped[MIX, :, None], values[MIX], values[MODEL]))


def _in_window(values: Floats, window: Ints) -> Floats:
    return np.asarray(np.take_along_axis(values, window[None], axis=0)[0])
