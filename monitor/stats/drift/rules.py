"""The two rules that turn evidence into findings: one for drops, and one for an undefined MCC.

A rule evaluates every step of a stretch as if nothing had changed before it. So only each series' first
change holds, and the detector evaluates the steps after it again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from monitor.core.columns import Column, Floats, Ints, Mask
from monitor.stats.drift.evidence import Stretch, ratio
from monitor.stats.drift.state import (
    ACTUAL,
    MEASURED_SPANS,
    MISMATCH,
    MIX,
    MODEL,
    ONSET_SIZES,
    OUTCOMES,
    PREDICTED,
    PREDICTIONS,
    SPANS,
    SeriesState,
)
from monitor.stats.drift.steps import at_step, cusum, latest, previous, running
from monitor.stats.mcc import TINY

_RECOVERY_EVIDENCE = 12
_SHORTEST_RECOVERY = 10  # steps
_LONGEST_LULL = 6 * 3_600  # seconds

_ENOUGH_PAIRS = 30  # pairs
_RATE_VARIANCE = 0.1  # the squared relative spread of a healthy class's rate


class Rule(StrEnum):
    DROP = "drop"
    CLASS_MIX = "class_mix"
    UNDEFINED = "undefined"


_RULES = (Rule.DROP, Rule.CLASS_MIX)  # of each part of a drop


class Change(StrEnum):
    BEGAN = "began"
    WORSENED = "worsened"  # a drop has doubled, or an undefined MCC has another reason
    RESOLVED = "resolved"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A transition. A series has at most one `drop` or `class_mix` open, and one `undefined`."""

    series: int
    at: int  # the end of the step
    rule: Rule
    change: Change
    onset: int  # the start of the first step affected; when resolved, of the first that was well again
    baseline_mcc: float | None
    mcc: float | None = None  # lately
    drop: float = 0.0
    model_drop: float = 0.0  # the rest of `drop` is due to the class mix
    pairs: int = 0  # in the window that was judged, or in the run of one class

    # Of `undefined` alone:
    reason: str | None = None
    label: int | None = None  # the one class left; the predicted one if both sides have one
    always: bool = False  # the series has hardly ever been otherwise, so nothing has collapsed


@dataclass(frozen=True)
class _OpenDrops:
    """How open drops go on. Arrays end in (series, step)."""

    peak: Floats
    recovery: Floats
    recovery_from: Ints
    recovery_window: Ints  # the slowest that has all but forgotten what came before the recovery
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
        self._open_drops = self._follow() if self._open.any() else None
        self.changes: Mask = self._begins[MODEL] | self._begins[MIX]
        if self._open_drops:
            self.changes |= self._open & (self._open_drops.resolves | self._open_drops.doubled.any(axis=0))

    def advance(self, step: Ints) -> list[Finding]:
        """Moves the state on to each series' step, and says what changed there."""
        stretch, state = self._stretch, self._stretch.state
        # A drop began where the loss last started to outrun half of it.
        allowance = ONSET_SIZES[:, None, None] / 2 * stretch.settings.min_drop[:, None] * stretch.steps.n
        gains = (self._loss[:, None] - allowance) * state.armed[:, None]
        losses = cusum(gains, stretch.steps.at, state.losses, state.losses_from)
        state.losses, state.losses_from = (at_step(values, step) for values in losses)
        if self._open_drops:
            state.peak = at_step(self._open_drops.peak, step)
            state.recovery = at_step(self._open_drops.recovery, step)
            state.recovery_from = at_step(self._open_drops.recovery_from, step)
        changed = np.flatnonzero(at_step(self.changes, step)).tolist()
        return [finding for series in changed for finding in self._change(series, step[series])]

    def is_suspected(self, step: Ints) -> Mask:
        """Whether the model has some of the evidence for a drop at each series' step."""
        return np.asarray(at_step(self._stretch.evidence[MODEL], step).max(axis=0) >= self._threshold / 2)

    def _follow(self) -> _OpenDrops:
        stretch, state, steps = self._stretch, self._stretch.state, self._stretch.steps
        trips, drop = _open_part(state, self._trips), _open_part(state, stretch.windows.drop)
        # More errors also mean more noise than the baseline had.
        error = (
            stretch.windows.error_cost[MODEL] * stretch.noise.overdispersion / stretch.windows.effective_pairs
        )
        variance = (
            _open_part(state, stretch.noise.variance(stretch.windows)) + error * state.reported[:, None]
        )
        doubled = trips & (drop - 4 * np.sqrt(variance) >= 2 * state.reported[:, None])

        # The first trip overstates a drop by its luck. The clearest one since then measures it better.
        evidence = _open_part(state, stretch.evidence) * trips
        strongest = running(np.maximum, evidence.max(axis=0), state.peak[0])
        is_record = strongest > previous(strongest, state.peak[0])
        size = latest(is_record, _in_window(drop, evidence.argmax(axis=0)), state.peak[1])

        well = np.maximum(size / 4, stretch.settings.min_drop[:, None] / 2)
        gains = well * steps.n - _open_part(state, self._loss)
        recovery, since = cusum(gains, steps.at, state.recovery, state.recovery_from)
        calm = steps.at + steps.seconds - since
        steps_a_second = steps.progress[0] / steps.progress[2]
        window = np.searchsorted(SPANS[1:], calm * steps_a_second / 2)
        certainty = ratio(recovery, self._recovery_needed(np.maximum(size, well)))
        # A long incident has long lulls, so only a plain recovery ends it at once.
        lull = np.minimum((since - state.dropped_from[:, None]) / 4, _LONGEST_LULL)
        resolves = (
            (certainty >= np.where(calm >= lull, 1, 4))
            & (calm >= self._recovery_time_needed(size))
            & ~state.undefined[PREDICTIONS, :, None]
            & (_in_window(drop, window) < well)
        )
        return _OpenDrops(np.stack([strongest, size]), recovery, since, window, resolves, doubled)

    def _recovery_needed(self, size: Floats) -> Floats:
        """More than a series with a drop of this size would make up by luck."""
        stretch = self._stretch
        variance_by_size = (
            stretch.baseline.variances.sum(axis=0) / size + stretch.windows.error_cost[MODEL, -1]
        )
        overdispersion = np.maximum(stretch.state.overdispersion, 1)[:, None]
        return np.asarray(_RECOVERY_EVIDENCE * overdispersion * variance_by_size)

    def _recovery_time_needed(self, size: Floats) -> Floats:
        """In seconds: longer than wobble could hide a drop of this size."""
        stretch = self._stretch
        hidden = (
            25 * _open_part(stretch.state, stretch.noise.process_variance)[: MEASURED_SPANS - 1] > size**2
        )
        return np.asarray(np.maximum(SPANS[hidden.sum(axis=0)], _SHORTEST_RECOVERY) * stretch.steps.seconds)

    def _change(self, series: int, step: int) -> Iterator[Finding]:
        state, open_drops = self._stretch.state, self._open_drops
        was = int(state.dropped[MIX, series])
        if self._begins[:, series, step].any():
            part = int(self._begins[MIX, series, step])
            began = self._report(Change.BEGAN, part, self._trips[part, :, series, step], series, step)
            if self._open[series, 0]:
                yield replace(began, rule=_RULES[was], change=Change.RESOLVED)
            state.dropped[:, series] = self._begins[:, series, step]
            state.dropped_from[series] = began.onset
            yield began
        elif open_drops and open_drops.resolves[series, step]:
            state.dropped[:, series] = False
            window, since = open_drops.recovery_window[series, step], state.recovery_from[series]
            yield self._finding(Change.RESOLVED, was, since, window, series, step)
        elif open_drops:
            yield self._report(Change.WORSENED, was, open_drops.doubled[:, series, step], series, step)

    def _report(self, change: Change, part: int, windows: Mask, series: int, step: int) -> Finding:
        """Tells of the clearest of these windows, and remembers what was told."""
        stretch, state = self._stretch, self._stretch.state
        drops, evidence = stretch.windows.drop[part, :, series, step], stretch.evidence[part, :, series, step]
        window = int((evidence * windows).argmax())
        # A slow window has seen only the start of the drop, and its catching up will be no news.
        state.reported[series] = drops[evidence >= min(0.7 * self._threshold[series], evidence[window])].max()
        state.peak[:, series] = evidence[window], drops[window]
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


def _open_part(state: SeriesState, values: Column) -> Column:
    return np.asarray(np.where(state.dropped[MIX, :, None], values[MIX], values[MODEL]))


def _in_window(values: Floats, window: Ints) -> Floats:
    return np.asarray(np.take_along_axis(values, window[None], axis=0)[0])


class UndefinedRule:
    """Judges each step as if nothing had changed before it, so only a series' first change holds."""

    def __init__(self, stretch: Stretch) -> None:
        self._stretch = stretch
        runs, was = stretch.runs, stretch.state.undefined[..., None]
        _, pairs, seconds = stretch.steps.progress
        before = runs.start - stretch.state.first_at[:, None]
        self._always = (runs.pairs >= 0.95 * pairs) & (before <= 0.05 * seconds)
        self._always &= ~stretch.state.is_undefined_carried[:, None]
        sides = self._has_collapsed() | self._never_varied() | (was[:MISMATCH] & ~runs.broken)
        mismatch = self._labels_differ()
        self._open = np.concatenate([sides & ~mismatch, mismatch[None]])
        self.changes: Mask = (self._open != was).any(axis=0)

    def advance(self, step: Ints) -> list[Finding]:
        """Moves the state on to each series' step, and says what changed there."""
        findings = [
            self._finding(series, step[series])
            for series in np.flatnonzero(at_step(self.changes, step)).tolist()
        ]
        self._stretch.state.undefined = at_step(self._open, step)
        return findings

    def _has_collapsed(self) -> Mask:
        stretch, runs, armed = self._stretch, self._stretch.runs, self._stretch.state.armed[:, None]
        # Real classes come in streaks, and the fewer have been seen, the longer the next may be.
        margin = 2 + 30 * ratio(runs.longest[OUTCOMES], stretch.steps.progress[1] - runs.pairs[OUTCOMES])
        long = np.stack(
            [
                (runs.pairs[OUTCOMES] > margin * runs.longest[OUTCOMES]) & armed,
                (runs.pairs[PREDICTIONS] > 2 * runs.longest[PREDICTIONS])
                & (armed | (runs.errors[PREDICTIONS] >= _ENOUGH_PAIRS)),
            ]
        )
        if not long.any():
            return long
        # Rates wander over minutes, so shorter steps give no more chances to be wrong.
        return np.asarray(long & (self._surprise() >= stretch.settings.threshold(60)[:, None]))

    def _surprise(self) -> Floats:
        """Minus the log of the negative binomial chance of seeing no other class for so long."""
        state, runs, baseline = self._stretch.state, self._stretch.runs, self._stretch.baseline
        series = np.arange(len(state.armed))[:, None]
        actual = baseline.counts[ACTUAL, runs.slot[OUTCOMES], series, 0]
        hits, positives, predicted = baseline.counts[:, runs.slot[PREDICTIONS], series, 0]
        errors = runs.errors[PREDICTIONS]
        expected = np.stack(
            [
                runs.pairs[OUTCOMES] * _rarity(actual, baseline.pairs),
                # Given the outcomes: predicting one class is right for as long as only that one occurs.
                (runs.pairs[PREDICTIONS] - errors) * _rarity(hits, positives)
                + errors * _rarity(predicted - hits, baseline.pairs - positives),
            ]
        )
        overdispersion = np.where(state.armed, np.maximum(state.overdispersion, 1), 1)[:, None]
        spread = _RATE_VARIANCE + overdispersion / np.maximum(
            baseline.pairs - np.stack([actual, predicted]), TINY
        )
        return np.asarray(np.log1p(spread * expected / overdispersion) / spread)

    def _never_varied(self) -> Mask:
        runs, seconds = self._stretch.runs, self._stretch.steps.progress[2]
        enough_errors = runs.errors >= _ENOUGH_PAIRS
        # The first outcomes may just be the first streak.
        enough_errors[OUTCOMES] &= (runs.pairs[OUTCOMES] >= 1_000) | (seconds > 86_400)
        return np.asarray(self._always & (enough_errors | (runs.pairs >= 10_000)))

    def _labels_differ(self) -> Mask:
        actual, predicted = self._stretch.windows.margins[ACTUAL : PREDICTED + 1, :, -1] > 0
        several = (actual.sum(axis=0) > 1) & (predicted.sum(axis=0) > 1)
        enough = self._stretch.windows.pairs[-1] > _ENOUGH_PAIRS - 0.5
        return np.asarray(several & enough & ~(actual & predicted).any(axis=0))

    def _finding(self, series: int, step: int) -> Finding:
        stretch, runs = self._stretch, self._stretch.runs
        was, now = stretch.state.undefined[:, series], self._open[:, series, step]
        change = Change.BEGAN if not was.any() else Change.WORSENED if now.any() else Change.RESOLVED
        outcomes, predictions, mismatch = now if now.any() else was
        side = PREDICTIONS if predictions else OUTCOMES
        reason = "one_class" if outcomes else "one_predicted_class"
        is_run = now[side]
        onset = stretch.state.first_at[series] if now[MISMATCH] else runs.start[side, series, step]
        return Finding(
            series=int(stretch.settings.series[series]),
            at=stretch.end_of(series, step),
            rule=Rule.UNDEFINED,
            change=change,
            onset=int(onset),
            baseline_mcc=stretch.baseline_mcc(series),
            pairs=round(
                runs.pairs[side, series, step] if is_run else stretch.windows.pairs[-1, series, step]
            ),
            reason="label_mismatch" if mismatch else reason if predictions else "one_actual_class",
            label=int(stretch.state.labels[runs.slot[side, series, step], series]) if is_run else None,
            always=bool(is_run and self._always[side, series, step]),
        )


def _rarity(count: Floats, total: Floats) -> Floats:
    return -np.log(np.clip(ratio(count, total), TINY, 1))
