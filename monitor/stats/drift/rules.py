"""The two rules that turn evidence into findings: one for drops, and one for an undefined MCC.

A rule evaluates every step of a stretch as if nothing had changed before it. So only each series' first
change holds, and the detector evaluates the steps after it again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from monitor.core.columns import Column, Floats, Ints, Mask
from monitor.core.times import DAY
from monitor.stats.drift.evidence import Stretch, discounted, ratio
from monitor.stats.drift.state import (
    ACTUAL,
    MEASURED_SPANS,
    MISMATCH,
    MIX,
    MODEL,
    ONSET_SIZES,
    OUTCOMES,
    PAIRS,
    PREDICTED,
    PREDICTIONS,
    SECONDS,
    SHIFT,
    SPANS,
    STEPS,
    SeriesState,
)
from monitor.stats.drift.steps import at_step, cusum, latest, previous, running
from monitor.stats.mcc import TINY

_RECOVERY_EVIDENCE = 9  # keeps a lasting drop from looking recovered by chance
_SHORTEST_RECOVERY = 10  # steps
_LONGEST_LULL = 360  # steps with pairs

_MISSES_IN_A_DAY = 10
_ENOUGH_PAIRS = 30  # errors in a run, or pairs whose labels do not match
_RATE_VARIANCE = 0.1  # the squared relative spread of a healthy class's rate


class FindingKind(StrEnum):
    DROP = "drop"
    CLASS_MIX = "class_mix"
    UNDEFINED = "undefined"


_RULES = (FindingKind.DROP, FindingKind.CLASS_MIX)  # of each part of a drop


class Change(StrEnum):
    BEGAN = "began"
    WORSENED = "worsened"  # a drop has doubled, or an undefined MCC has another reason
    RESOLVED = "resolved"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A transition. A series has at most one `drop` or `class_mix` open, and one `undefined`."""

    series: int
    at: int  # the end of the step
    rule: FindingKind
    change: Change
    onset: int  # the start of the first step affected; when resolved, of the first healthy one
    baseline_mcc: float | None
    mcc: float | None = None  # in the window that showed the change
    drop: float = 0.0
    model_drop: float = 0.0  # the rest of `drop` is due to the class mix
    pairs: int = 0  # in that window, or in the run of one class

    # Of `undefined` alone:
    reason: str | None = None
    label: int | None = None  # the one class left; the predicted one if both sides have one
    always: bool = False  # the series has hardly ever been otherwise, so nothing has collapsed


@dataclass(frozen=True)
class _OpenDrops:
    """How the drops that are open develop. Arrays end in (series, step)."""

    peak: Floats
    reported: Floats
    tolerated: Floats  # the loss that a recovery may leave
    recovery: Floats
    recovery_from: Ints
    recovery_window: Ints  # the slowest window that holds little from before the recovery
    resolves: Mask
    doubled: Mask  # (window, …)
    replaced: Mask  # (window, …): it shows that the other part is now to blame


class DropRule:
    """Finds when a drop begins, doubles and resolves."""

    def __init__(self, stretch: Stretch) -> None:
        self._stretch = stretch
        state, steps = stretch.state, stretch.steps
        self._open = state.is_dropped[:, None]
        self._threshold = stretch.settings.threshold(steps.seconds)
        self._trips: Mask = stretch.evidence >= self._threshold[:, None]
        self._begins: Mask = np.asarray(self._trips.any(axis=1))
        # A drop of the model replaces one of the class mix at once. `_replaced` has the other cases.
        self._begins[MODEL] &= ~state.dropped[MODEL, :, None]
        self._begins[MIX] &= ~self._open & ~self._begins[MODEL]
        self._loss = stretch.windows.drop[:SHIFT, 0] * steps.n
        self._open_drops = self._follow() if self._open.any() else None
        self.changes: Mask = self._begins[MODEL] | self._begins[MIX]
        if drops := self._open_drops:
            self.changes |= self._open & (drops.resolves | (drops.doubled | drops.replaced).any(axis=0))

    def advance(self, step: Ints) -> list[Finding]:
        """Moves the state on to each series' step, and says what changed there."""
        stretch, state = self._stretch, self._stretch.state
        # A drop began when the loss last rose above half the drop's size. The size is not known yet, so
        # a CUSUM is kept for each of several.
        allowance = ONSET_SIZES[:, None, None] / 2 * stretch.settings.min_drop[:, None] * stretch.steps.n
        gains = (self._loss[:, None] - allowance) * state.armed[:, None]
        losses = cusum(gains, stretch.steps.at, state.losses, state.losses_from)
        state.losses, state.losses_from = (at_step(values, step) for values in losses)
        if self._open_drops:
            state.peak = at_step(self._open_drops.peak, step)
            state.reported = at_step(self._open_drops.reported, step)
            state.recovery = at_step(self._open_drops.recovery, step)
            state.recovery_from = at_step(self._open_drops.recovery_from, step)
        changed = np.flatnonzero(at_step(self.changes, step)).tolist()
        return [finding for series in changed for finding in self._change(series, step[series])]

    def is_suspected(self, step: Ints) -> Mask:
        """Returns whether the model has half the evidence for a drop, at each series' step."""
        return np.asarray(at_step(self._stretch.evidence[MODEL], step).max(axis=0) >= self._threshold / 2)

    def _follow(self) -> _OpenDrops:
        stretch, state, steps = self._stretch, self._stretch.state, self._stretch.steps
        windows = stretch.windows
        trips, drop = _open_part(state, self._trips), _open_part(state, windows.drop)

        # A drop tends to be found when noise exaggerates it. The peak of the evidence measures it better.
        evidence = _open_part(state, stretch.evidence) * trips
        peak_evidence, peak_drop = state.peak
        strongest = running(np.maximum, evidence.max(axis=0), peak_evidence)
        is_peak = strongest > previous(strongest, peak_evidence)
        size = latest(is_peak, _in_window(drop, evidence.argmax(axis=0)), peak_drop)

        # More errors also mean more noise than the baseline had.
        error = windows.error_cost[MODEL] * stretch.noise.overdispersion / windows.effective_pairs
        variance = _open_part(state, stretch.variance)
        # An exaggerated report would hide a later doubling, so it is lowered to the upper bound.
        upper_bounds = drop + 4 * np.sqrt(variance + error * np.maximum(drop, 0))
        at_most = np.where(evidence >= 0.5 * strongest, upper_bounds, 0).max(axis=0)
        reported = running(np.minimum, np.where(is_peak, at_most, np.inf), state.reported)
        doubled = trips & (drop - 4 * np.sqrt(variance + error * reported) >= 2 * reported)

        # Recovery is judged by the whole of MCC, whichever part was to blame.
        least = stretch.settings.min_drop[:, None]
        tolerated_drop = np.clip(size / 3, least / 2, 2 * least)
        gains = tolerated_drop * steps.n - self._loss.sum(axis=0)
        recovery, since = cusum(gains, steps.at, state.recovery, state.recovery_from)
        seconds_recovered = steps.at + steps.seconds - since
        pace = np.maximum(state.pace, steps.seconds)[:, None]
        window = np.searchsorted(SPANS[1:], seconds_recovered / pace / 2)
        needed = self._recovery_needed(size, tolerated_drop)
        # A long incident has long lulls. To end it before one could have passed takes more certainty.
        lull = np.minimum((since - state.dropped_from[:, None]) / 4, _LONGEST_LULL * pace)
        resolves = (
            (recovery >= np.where(seconds_recovered >= lull, 1, 4) * needed)
            & (
                seconds_recovered
                >= np.maximum(self._longest_swing(size) * pace, _SHORTEST_RECOVERY * steps.seconds)
            )
            & ~state.undefined[PREDICTIONS, :, None]
            & (_in_window(np.maximum(drop, windows.whole_drop), window) < tolerated_drop)
        )
        replaced = self._replaced(size, tolerated_drop, pace)
        peak = np.stack([strongest, size])
        return _OpenDrops(
            peak, reported, tolerated_drop, recovery, since, window, resolves, doubled, replaced
        )

    def _recovery_needed(self, size: Floats, tolerated_drop: Floats) -> Floats:
        """Returns a height of the recovery's CUSUM that a drop of this size would not reach by chance."""
        stretch = self._stretch
        variance = stretch.baseline.variances.sum(axis=0) + stretch.windows.error_cost[MODEL, -1] * size
        overdispersion = np.maximum(stretch.state.overdispersion, 1)[:, None]
        fall_a_pair = np.maximum(size - tolerated_drop, tolerated_drop)
        return np.asarray(_RECOVERY_EVIDENCE * overdispersion * variance / (2 * fall_a_pair))

    def _longest_swing(self, size: Floats) -> Floats:
        """Returns the span, in steps, of the fastest window in which the process cannot hide this drop."""
        stretch = self._stretch
        process_variance = _open_part(stretch.state, stretch.noise.process_variance)[: MEASURED_SPANS - 1]
        could_hide = 25 * process_variance > size**2  # the drop is within five standard deviations
        span = np.where(could_hide.any(axis=0), SPANS[could_hide.sum(axis=0)], 0)
        # A short history cannot have shown a long swing.
        return np.asarray(np.minimum(span, stretch.steps.progress[STEPS] / 8))

    def _replaced(self, size: Floats, tolerated_drop: Floats, pace: Floats) -> Mask:
        """Returns the windows in which a `class_mix` is too costly for a ticket, or is all that is left."""
        stretch, state, windows = self._stretch, self._stretch.state, self._stretch.windows
        evidence = stretch.evidence[MIX]
        if not self._trips[MIX].any():
            return np.asarray(self._trips[MIX])
        age = stretch.steps.at - state.dropped_from[:, None]
        share_lost = ratio(windows.whole_drop, stretch.baseline.shares.mcc)
        # The clearest window decides, since one of the eight is often noisy.
        clearest = self._trips[MIX] & (evidence == evidence.max(axis=0))
        too_costly = clearest & (share_lost >= 1 / 2) & (age >= DAY) & ~state.is_undefined[:, None]
        model_is_well = (2 * SPANS[:, None, None] * pace <= age) & (
            windows.drop[MODEL] < np.minimum(tolerated_drop, size - 5 * np.sqrt(stretch.variance[MODEL]))
        )
        all_that_is_left = clearest & model_is_well & (share_lost < 1 / 3)
        return np.asarray(np.where(state.dropped[MIX, :, None], too_costly, all_that_is_left))

    def _change(self, series: int, step: int) -> Iterator[Finding]:
        state, open_drops = self._stretch.state, self._open_drops
        open_part = MIX if state.dropped[MIX, series] else MODEL
        if self._begins[:, series, step].any():
            part = MIX if self._begins[MIX, series, step] else MODEL
            yield from self._begin(
                self._report(Change.BEGAN, part, self._trips[part, :, series, step], series, step), series
            )
        elif open_drops and open_drops.resolves[series, step]:
            state.dropped[:, series] = False
            window, since = open_drops.recovery_window[series, step], state.recovery_from[series]
            resolved = self._finding(Change.RESOLVED, open_part, since, window, series, step)
            # It resolves in a lucky spell, so more may be left than the window shows.
            doubt = 2 * np.sqrt(self._stretch.variance[MODEL, window, series, step])
            state.left_over[series] = np.clip(
                resolved.model_drop + doubt, 0, open_drops.tolerated[series, step]
            )
            state.left_over_until[series] = resolved.at + since - state.dropped_from[series]
            yield resolved
        elif open_drops and open_drops.replaced[:, series, step].any():
            found = self._report(Change.BEGAN, MIX, open_drops.replaced[:, series, step], series, step)
            if open_part == MIX:
                found = replace(found, rule=FindingKind.DROP)
                state.reported[series] = state.peak[1, series] = found.drop
            yield from self._begin(found, series)
        elif open_drops:
            yield self._report(Change.WORSENED, open_part, open_drops.doubled[:, series, step], series, step)

    def _begin(self, began: Finding, series: int) -> Iterator[Finding]:
        state, part = self._stretch.state, _RULES.index(began.rule)
        if state.dropped[:, series].any():
            yield replace(began, rule=_RULES[1 - part], change=Change.RESOLVED)
        state.dropped[:, series] = part == MODEL, part == MIX
        state.dropped_from[series], state.left_over[series] = began.onset, 0
        yield began

    def _report(self, change: Change, part: int, windows: Mask, series: int, step: int) -> Finding:
        """Returns the finding of the window with the most evidence among these, and records its size."""
        stretch, state = self._stretch, self._stretch.state
        drops, evidence = stretch.windows.drop[part, :, series, step], stretch.evidence[part, :, series, step]
        window = int((evidence * windows).argmax())
        # A slow window has seen only the start of the drop. Recording the largest drop that has good evidence
        # keeps that window's catching up from looking like a doubling.
        has_good_evidence = evidence >= min(0.7 * self._threshold[series], evidence[window])
        state.reported[series] = drops[has_good_evidence].max()
        state.peak[:, series] = evidence[window], drops[window]
        state.recovery[series] = 0
        tracked_sizes = ONSET_SIZES * stretch.settings.min_drop[series]
        nearest_size = max(np.searchsorted(tracked_sizes, 1.5 * drops[window]) - 1, 0)
        onset = state.losses_from[part, nearest_size, series]
        return self._finding(change, part, onset, window, series, step)

    def _finding(self, change: Change, part: int, onset: int, window: int, series: int, step: int) -> Finding:
        stretch = self._stretch
        drop = stretch.windows.drop[:SHIFT, window, series, step]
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
    """Returns each series' values for the part whose drop is open."""
    return np.asarray(np.where(state.dropped[MIX, :, None], values[MIX], values[MODEL]))


def _in_window(values: Floats, window: Ints) -> Floats:
    return np.asarray(np.take_along_axis(values, window[None], axis=0)[0])


class UndefinedRule:
    """Finds when only one class is left on a side, or the two sides share no label."""

    def __init__(self, stretch: Stretch) -> None:
        self._stretch = stretch
        runs, was = stretch.runs, stretch.state.undefined[..., None]
        _, pairs, seconds = stretch.steps.progress
        seconds_before = runs.start - stretch.state.first_at[:, None]
        self._always = (runs.pairs >= 0.95 * pairs) & (seconds_before <= 0.05 * seconds)
        self._always &= ~stretch.state.is_undefined_carried[:, None]
        stays_open = was[:MISMATCH] & ~runs.broken
        sides = self._has_collapsed() | self._never_varied() | stays_open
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
        margin = 2 + 30 * ratio(runs.longest[OUTCOMES], stretch.steps.progress[PAIRS] - runs.pairs[OUTCOMES])
        long = np.stack(
            [
                (runs.pairs[OUTCOMES] > margin * runs.longest[OUTCOMES]) & armed,
                (runs.pairs[PREDICTIONS] > 2 * runs.longest[PREDICTIONS])
                & (armed | (runs.errors[PREDICTIONS] >= _ENOUGH_PAIRS)),
            ]
        )
        if not long.any():
            return long
        # Class rates change over minutes, so shorter steps give no more chances to be wrong.
        needed = np.broadcast_to(stretch.settings.threshold(60)[:, None], long.shape).copy()
        # A quiet model would take a week to be that surprising, and a whole day of misses is no streak.
        run_seconds = stretch.steps.at + stretch.steps.seconds - runs.start[PREDICTIONS]
        needed[PREDICTIONS][(runs.errors[PREDICTIONS] >= _MISSES_IN_A_DAY) & (run_seconds >= DAY)] /= 2
        return np.asarray(long & (discounted(self._surprise()) >= needed))

    def _surprise(self) -> Floats:
        """Returns minus the log of the negative binomial chance of seeing no other class for so long."""
        state, runs, baseline = self._stretch.state, self._stretch.runs, self._stretch.baseline
        series = np.arange(len(state.armed))[:, None]
        actual = baseline.counts[ACTUAL, runs.slot[OUTCOMES], series, 0]
        hits, positives, predicted = baseline.counts[:, runs.slot[PREDICTIONS], series, 0]
        errors = runs.errors[PREDICTIONS]
        expected = np.stack(
            [
                runs.pairs[OUTCOMES] * _rarity(actual, baseline.pairs),
                # This is conditional on the outcomes: one class is the right answer while only it occurs.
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
        runs, seconds = self._stretch.runs, self._stretch.steps.progress[SECONDS]
        enough_errors = runs.errors >= _ENOUGH_PAIRS
        # The first outcomes may be one streak, so they must go on for longer.
        enough_errors[OUTCOMES] &= (runs.pairs[OUTCOMES] >= 1_000) | (seconds > 86_400)
        return np.asarray(self._always & (enough_errors | (runs.pairs >= 10_000)))

    def _labels_differ(self) -> Mask:
        actual, predicted = self._stretch.windows.margins[ACTUAL : PREDICTED + 1, :, -1] > 0
        several = (actual.sum(axis=0) > 1) & (predicted.sum(axis=0) > 1)
        # The slowest window has decayed a little, so its count is rounded.
        enough = self._stretch.windows.pairs[-1] > _ENOUGH_PAIRS - 0.5
        return np.asarray(several & enough & ~(actual & predicted).any(axis=0))

    def _finding(self, series: int, step: int) -> Finding:
        stretch, runs = self._stretch, self._stretch.runs
        was, now = stretch.state.undefined[:, series], self._open[:, series, step]
        if not now.any():
            change, causes = Change.RESOLVED, was
        elif was.any():
            change, causes = Change.WORSENED, now
        else:
            change, causes = Change.BEGAN, now
        side = PREDICTIONS if causes[PREDICTIONS] else OUTCOMES
        is_run = now[side]
        onset = stretch.state.first_at[series] if now[MISMATCH] else runs.start[side, series, step]
        pairs = runs.pairs[side, series, step] if is_run else stretch.windows.pairs[-1, series, step]
        return Finding(
            series=int(stretch.settings.series[series]),
            at=stretch.end_of(series, step),
            rule=FindingKind.UNDEFINED,
            change=change,
            onset=int(onset),
            baseline_mcc=stretch.baseline_mcc(series),
            pairs=round(pairs),
            reason=_reason(causes),
            label=int(stretch.state.labels[runs.slot[side, series, step], series]) if is_run else None,
            always=bool(is_run and self._always[side, series, step]),
        )


def _reason(causes: Mask) -> str:
    if causes[MISMATCH]:
        return "label_mismatch"
    if causes[OUTCOMES] and causes[PREDICTIONS]:
        return "one_class"
    return "one_predicted_class" if causes[PREDICTIONS] else "one_actual_class"


def _rarity(count: Floats, total: Floats) -> Floats:
    """Returns minus the log of a share, which is about the rate of everything else."""
    return -np.log(np.clip(ratio(count, total), TINY, 1))
