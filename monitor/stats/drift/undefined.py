"""When an undefined MCC is news: one class is all that is left, or the two sides share no label."""

import numpy as np

from monitor.core.columns import Floats, Ints, Mask
from monitor.stats.drift.baseline import ratio
from monitor.stats.drift.findings import Change, Finding, Rule
from monitor.stats.drift.scans import at_step
from monitor.stats.drift.state import ACTUAL, MISMATCH, OUTCOMES, PREDICTED, PREDICTIONS
from monitor.stats.drift.stretch import Stretch
from monitor.stats.mcc import TINY

_TELLING = 30  # pairs
_WANDER = 0.1  # the squared relative spread of a healthy class's rate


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

    def keep(self, step: Ints) -> list[Finding]:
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
                & (armed | (runs.errors[PREDICTIONS] >= _TELLING)),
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
        dispersion = np.where(state.armed, np.maximum(state.dispersion, 1), 1)[:, None]
        spread = _WANDER + dispersion / np.maximum(baseline.pairs - np.stack([actual, predicted]), TINY)
        return np.asarray(np.log1p(spread * expected / dispersion) / spread)

    def _never_varied(self) -> Mask:
        runs, seconds = self._stretch.runs, self._stretch.steps.progress[2]
        telling = runs.errors >= _TELLING
        # The first outcomes may just be the first streak.
        telling[OUTCOMES] &= (runs.pairs[OUTCOMES] >= 1_000) | (seconds > 86_400)
        return np.asarray(self._always & (telling | (runs.pairs >= 10_000)))

    def _labels_differ(self) -> Mask:
        actual, predicted = self._stretch.windows.margins[ACTUAL : PREDICTED + 1, :, -1] > 0
        several = (actual.sum(axis=0) > 1) & (predicted.sum(axis=0) > 1)
        enough = self._stretch.windows.pairs[-1] > _TELLING - 0.5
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
