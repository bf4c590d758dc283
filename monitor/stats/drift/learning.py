"""Learns a series' baseline, and the noise around it, from its healthy steps.

Every such step is gathered at once, but comes into use only when the series' history has grown by half. So
the steps in between can be evaluated together, and give the same result however they are cut into blocks.
"""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from monitor.core.columns import Floats, Ints, Mask
from monitor.core.times import DAY
from monitor.stats.drift.evidence import Baseline, Stretch, mcc_of, noise_of, ratio
from monitor.stats.drift.state import (
    ACTUAL,
    MEASURED_SPANS,
    MODEL,
    PROVING_WEEKS,
    SECONDS,
    SPANS,
    STEPS,
    SeriesState,
    layout,
    slots_in,
)
from monitor.stats.drift.steps import at_step, previous

ARMING_STEPS = 5
ARMING_TIME = 30  # steps' worth of time
ARMING_MINORITY = 30  # independent pairs outside the largest class
_WEEK = 7 * DAY
_MOST_UNSTEADY_WEEKS = 8  # the longest that swings alone keep a baseline from freezing
_PINNED_DAYS = 3  # a pinned baseline has the prior variance of one that has learnt for this long
_LONGEST_STRETCH = 512  # steps
_LARGEST_BURST = 30  # errors
_PROCESS_MEMORY = 6 * 3_600  # seconds; over longer windows, the process's swings begin to average out


def gather(stretch: Stretch, taken: Mask, changes: Mask) -> None:
    """Adds the healthy steps to what each series has gathered.

    `taken` marks the first so many steps of each series, of which only the last may hold a change.
    """
    state, steps, windows = stretch.state, stretch.steps, stretch.windows
    nothing_open = taken & ~state.is_alerting[:, None]
    healthy = nothing_open & ~changes
    # A drop below a baseline of very few pairs says nothing about the noise.
    measurable = stretch.baseline.minority >= 10
    # A small burst of errors counts as noise even if it raised a finding. Otherwise every burst would.
    is_burst = windows.drop[MODEL, 0] * steps.n <= _LARGEST_BURST * windows.error_cost[MODEL, 0]
    _gather_step_changes(stretch, measurable & (healthy | (nothing_open & is_burst)))
    _note_gain(stretch, taken)
    learning = healthy & ~state.frozen[:, None]
    if not learning.any():
        return
    # After the first week, a better level must not pass for noise, which would hide the fall from it.
    gain = -windows.drop[MODEL]
    is_better = (
        gain > np.maximum(3 * np.sqrt(stretch.variance[MODEL]), stretch.settings.min_drop[:, None])
    ).any(axis=0)
    _gather_window_drops(stretch, measurable & learning & ~(is_better & (state.days >= 6)[:, None]))
    count = learning.sum(axis=1)
    state.gathered += np.einsum("mkst,st->mks", steps.margins, learning.astype(float))
    state.learnt_from = np.where((state.learnt_steps == 0) & (count > 0), steps.at[:, 0], state.learnt_from)
    state.learnt_to = np.where(count > 0, at_step(steps.at, count - 1) + steps.seconds, state.learnt_to)
    state.learnt_steps += count


def _gather_step_changes(stretch: Stretch, chosen: Mask) -> None:
    """Measures overdispersion. Neighbouring steps share the process's swings, so only sampling differs."""
    state, windows = stretch.state, stretch.windows
    drop, variance, n = windows.drop[MODEL, 0], windows.variance[MODEL, 0], stretch.steps.n
    this_step = np.stack([drop, variance, n])
    drop_before, variance_before, n_before = previous(this_step, state.last_step)
    seen_and_expected = np.stack([(drop - drop_before) ** 2, variance + variance_before])
    weight = chosen * n * n_before / (n + n_before)
    state.step_changes += (seen_and_expected * weight).sum(axis=-1)
    # Where no step was chosen this stores zeros, which give the next step no weight.
    count = chosen.sum(axis=1)
    state.last_step = at_step(this_step, count - 1) * (count > 0)


def _gather_window_drops(stretch: Stretch, chosen: Mask) -> None:
    """Measures process variance, in each window that has been filling for four of its spans."""
    state, windows = stretch.state, stretch.windows
    age = state.learnt_steps[:, None] + np.arange(chosen.shape[1])
    is_full = age >= 4 * SPANS[:MEASURED_SPANS, None, None]
    weight = windows.effective_pairs[:MEASURED_SPANS] * (chosen & is_full)
    for sums, values in zip(state.window_drops, (windows.drop**2, windows.variance), strict=True):
        sums += np.einsum("pwst,wst->pws", values[:, :MEASURED_SPANS], weight)
    state.window_drops_weight += weight.sum(axis=-1)


def _recent_window(state: SeriesState) -> Ints:
    """Returns the slowest window that spans two days or less, which soon forgets a level that has ended."""
    return np.minimum(
        np.searchsorted(SPANS[1:], 2 * DAY / np.maximum(state.pace, 1), "right"), len(SPANS) - 2
    )


def _note_gain(stretch: Stretch, taken: Mask) -> None:
    state = stretch.state
    gain = -stretch.windows.drop[MODEL, _recent_window(state), np.arange(len(taken))]
    state.weekly_gains[-1] = np.minimum(state.weekly_gains[-1], gain.min(axis=1, where=taken, initial=np.inf))


def forget_noise(state: SeriesState, series: Mask) -> None:
    gathered = state.step_changes, state.window_drops, state.window_drops_weight
    for values in (*gathered, state.overdispersion, state.process_variance):
        values[..., series] = 0


def refresh(state: SeriesState, suspect: Mask, min_drop: Floats, step: int) -> None:
    """Puts what was gathered to use, and arms or freezes the series that are ready."""
    _end_week(state, min_drop)
    # Of the pace so far and the pace of late, the faster is the cautious one.
    lately = state.progress - state.refreshed
    state.pace = np.minimum(state.progress[SECONDS] / state.progress[STEPS], lately[SECONDS] / lately[STEPS])
    state.pace, state.refreshed = np.maximum(state.pace, step), state.progress.copy()
    state.due = _next_due(state, step)
    state.overdispersion = np.maximum(ratio(*state.step_changes), 1)
    span = state.learnt_to - state.learnt_from
    # A drop that is not yet certain must not become the baseline, or pass for process variance. So what was
    # gathered waits until the suspicion is gone, or has lasted as long as all the learning before it.
    postponed = suspect & (state.days >= 1) & (span < 2 * DAY * state.days)
    learning = ~state.frozen & ~postponed
    if not learning.any():
        return
    is_outlier = learning & _is_outlier(state, lately[STEPS], min_drop)
    state.gathered[..., is_outlier] = state.baseline[..., is_outlier]
    state.baseline[..., learning] = state.gathered[..., learning]
    state.process_variance[..., learning] = _process_variance(state)[..., learning]
    state.days[learning] = span[learning] / DAY

    baseline = Baseline.of(state.baseline)
    state.armed |= (
        learning
        & (state.learnt_steps >= ARMING_STEPS)
        & (span >= ARMING_TIME * step)
        & (baseline.minority[:, 0] >= ARMING_MINORITY * state.overdispersion)
    )
    time_needed = _WEEK * _weeks_to_learn(state, baseline, span / _WEEK, min_drop)
    state.frozen |= learning & state.armed & (span >= time_needed)
    state.next_stage_needs[learning] = np.where(state.armed, time_needed, ARMING_TIME * step)[learning]


def _is_outlier(state: SeriesState, steps: Ints, min_drop: Floats) -> Mask:
    """Returns whether what was gathered since the last refresh is far from the baseline, either way.

    That is a fault too short to report, or a leaked label. Leaving out only the bad would flatter the model.
    """
    old, new = Baseline.of(state.baseline), Baseline.of(state.gathered - state.baseline)
    gap = (new.shares.mcc - old.on(new.shares.actual[:, None]).mcc[0])[:, 0]
    sampling = state.overdispersion * (old.variances[MODEL] * (1 / old.pairs + 1 / new.pairs))[:, 0]
    window = np.searchsorted(SPANS[1:], steps / 2)
    process = noise_of(state, old, min_drop).process_variance[MODEL, window, np.arange(len(window)), 0]
    return np.asarray(
        state.armed & (state.days >= 1) & (np.abs(gap) > min_drop + 3 * np.sqrt(sampling + process))
    )


def _weeks_to_learn(state: SeriesState, baseline: Baseline, weeks: Floats, min_drop: Floats) -> Floats:
    """Returns how long a series learns, going by the weeks so far.

    Longer learning is more precise, but absorbs more of a slow decay. So the variance that a baseline may be
    left with grows with each week. After the first, its standard error may be a tenth of the least drop.
    """
    allowed = (min_drop / 10) ** 2
    sampling = state.overdispersion * (baseline.variances.sum(axis=0) / baseline.pairs)[:, 0]
    window = np.searchsorted(SPANS[1:], state.learnt_steps / 2)
    process = state.process_variance[MODEL, window, np.arange(len(window))]
    for_swings = np.clip(process / (4 * allowed), 1, _MOST_UNSTEADY_WEEKS)
    of_one_week = sampling * weeks / allowed
    # It may grow only sixteenfold, or a lucky baseline could stay above a healthy model for good.
    return np.asarray(np.clip(np.maximum(np.sqrt(of_one_week), of_one_week / 16), for_swings, 520))


def _end_week(state: SeriesState, min_drop: Floats) -> None:
    """Starts the next week where one is over, and raises the baselines that every recent week has beaten."""
    ended = state.progress[SECONDS] >= state.week_from + _WEEK
    state.week_from[ended] = state.progress[SECONDS, ended]
    state.weekly_gains[:-1, ended] = state.weekly_gains[1:, ended]
    state.weekly_gains[-1, ended] = np.inf
    gain = state.weekly_gains[:-1].min(axis=0)
    rises = np.flatnonzero(ended & (gain >= min_drop) & state.armed & ~state.pinned & ~state.is_alerting)
    if len(rises):
        with state.part(rises) as part:
            _raise_baseline(part, gain[rises])


def _raise_baseline(state: SeriesState, gain: Floats) -> None:
    """Moves the recalls towards those of the last days, as far as was proved. The class mix stays."""
    old = Baseline.of(state.baseline)
    # The stored windows begin with the second, so this is the one after the recent window.
    recent = state.windows[:, _recent_window(state), :, np.arange(len(gain))].transpose(1, 2, 0)
    new = Baseline.of(recent + state.baseline * (old.padding / old.pairs)[:, 0])
    full_gain = new.shares.mcc - old.on(new.shares.actual[:, None]).mcc[0]
    share = np.minimum(ratio(gain, full_gain[:, 0]), 1)

    actual = state.baseline[ACTUAL]
    pairs = actual.sum(axis=0)
    better = new.on((actual / pairs)[:, None, :, None])
    target = np.stack([better.hits, better.actual, better.predicted])[:, :, 0, :, 0] * pairs
    state.gathered[:] = state.baseline[:] = state.baseline + share * (target - state.baseline)
    state.weekly_gains -= gain
    state.frozen[:] = True
    state.learnt_to = state.first_at + state.progress[SECONDS]
    state.learnt_from = state.learnt_to - PROVING_WEEKS * _WEEK


def _next_due(state: SeriesState, step: int) -> Ints:
    """Returns the steps, pairs and seconds of which the first to be reached brings the next refresh."""
    progress = state.progress
    due = 3 * progress + 30  # pairs and seconds come first only where steps are very uneven
    due[STEPS] = progress[STEPS] + np.minimum(progress[STEPS] // 2 + 2, _LONGEST_STRETCH)
    due[SECONDS] = np.minimum(due[SECONDS], state.week_from + _WEEK)
    for row, arming in ((STEPS, ARMING_STEPS), (SECONDS, ARMING_TIME * step)):
        due[row] = np.where(progress[row] < arming, np.minimum(due[row], arming), due[row])
    return due


def _process_variance(state: SeriesState) -> Floats:
    """Returns the variance of each window's deviations that sampling leaves, less a standard error."""
    seen, expected = state.window_drops
    allowance = 1 + np.sqrt(2 * SPANS[:MEASURED_SPANS, None] / np.maximum(state.learnt_steps, 1))
    excess = np.maximum(seen - state.overdispersion * expected * allowance, 0)
    variance = np.zeros(state.process_variance.shape)
    variance[:, :MEASURED_SPANS] = ratio(excess, state.window_drops_weight)
    # A window that has not been measured well inherits from the next faster one.
    for window, span in enumerate(SPANS[1:], 1):
        inherited = variance[:, window - 1] * np.where(span * state.pace > _PROCESS_MEMORY, 0.5, 1)
        is_measured = (state.learnt_steps >= 16 * span) & (window < MEASURED_SPANS - 1)
        variance[:, window] = np.maximum(variance[:, window], np.where(is_measured, 0, inherited))
    # What moves a slow window moves a fast one too, though sampling may hide it there.
    return np.maximum.accumulate(variance[:, ::-1], axis=1)[:, ::-1]


def pin(state: SeriesState, margins: Floats, start: int, end: int) -> None:
    """Sets one series' baseline for good. What is known of its noise still holds."""
    state.gathered[:] = state.baseline[:] = margins
    state.learnt_from[:], state.learnt_to[:] = start, end
    state.days[:] = np.maximum(state.days, _PINNED_DAYS)
    state.armed[:] = state.frozen[:] = state.pinned[:] = True
    state.dropped[:] = state.undefined[:] = False
    state.left_over[:] = state.last_step[:] = state.run_pairs[:] = state.run_errors[:] = 0


class Stage(StrEnum):
    LEARNING = "learning"  # only an undefined MCC is reported
    ARMED = "armed"  # drops are reported, and the baseline still grows
    FROZEN = "frozen"


@dataclass(frozen=True, kw_only=True)
class LearningStatus:
    """How far a series has got with learning its baseline."""

    stage: Stage
    pinned: bool
    pairs: int
    mcc: float | None
    classes: dict[int, tuple[int, int, int]]  # by label: hits, actual, predicted
    learnt_from: int | None
    learnt_to: int | None

    # What the next stage still waits for. It begins soon after all are 0.
    needs_steps: int
    needs_seconds: int
    needs_minority_pairs: int  # outside the largest actual class


def read_status(state: bytes) -> LearningStatus:
    """Returns the status in one of the records that `Detector.dump` gives."""
    record = np.frombuffer(state, layout(slots_in(state)))[0]
    margins = record["gathered"]
    stage = Stage.FROZEN if record["frozen"] else Stage.ARMED if record["armed"] else Stage.LEARNING
    pairs = int(margins[ACTUAL].sum())
    start, end = int(record["learnt_from"]), int(record["learnt_to"])
    minority = pairs - margins[ACTUAL].max()
    minority_needed = ARMING_MINORITY * max(record["overdispersion"], 1)
    by_label = zip(record["labels"].tolist(), margins.T.astype(np.int64).tolist(), strict=True)

    def lacking(amount: float, *stages: Stage) -> int:
        return max(math.ceil(amount), 0) if stage in stages else 0

    return LearningStatus(
        stage=stage,
        pinned=bool(record["pinned"]),
        pairs=pairs,
        mcc=mcc_of(margins),
        classes={label: tuple(counts) for label, counts in by_label if any(counts)},
        learnt_from=start if pairs else None,
        learnt_to=end if pairs else None,
        needs_steps=lacking(ARMING_STEPS - record["learnt_steps"], Stage.LEARNING),
        needs_seconds=lacking(record["next_stage_needs"] - (end - start), Stage.LEARNING, Stage.ARMED),
        needs_minority_pairs=lacking(minority_needed - minority, Stage.LEARNING),
    )
