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
from monitor.stats.drift.evidence import Baseline, Stretch, mcc_of, ratio
from monitor.stats.drift.state import (
    ACTUAL,
    MEASURED_SPANS,
    MODEL,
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
FREEZING_DAYS = 7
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
    learning = healthy & ~state.frozen[:, None]
    if not learning.any():
        return
    _gather_window_drops(stretch, measurable & learning)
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


def forget_noise(state: SeriesState, series: Mask) -> None:
    gathered = state.step_changes, state.window_drops, state.window_drops_weight
    for values in (*gathered, state.overdispersion, state.process_variance):
        values[..., series] = 0


def refresh(state: SeriesState, suspect: Mask, min_drop: Floats, step: int) -> None:
    """Puts what was gathered to use, and arms or freezes the series that are ready."""
    state.due = _next_due(state.progress, step)
    state.overdispersion = np.maximum(ratio(*state.step_changes), 1)
    span = state.learnt_to - state.learnt_from
    # A drop that is not yet certain must not become the baseline, or pass for process variance. So what was
    # gathered waits until the suspicion is gone, or has lasted as long as all the learning before it.
    postponed = suspect & (state.days >= 1) & (span < 2 * DAY * state.days)
    learning = ~state.frozen & ~postponed
    if not learning.any():
        return
    state.baseline[..., learning] = state.gathered[..., learning]
    state.process_variance[..., learning] = _process_variance(state, step)[..., learning]
    state.days[learning] = span[learning] / DAY

    baseline = Baseline.of(state.baseline)
    state.armed |= (
        learning
        & (state.learnt_steps >= ARMING_STEPS)
        & (span >= ARMING_TIME * step)
        & (baseline.minority[:, 0] >= ARMING_MINORITY * state.overdispersion)
    )
    # Once the standard error is a tenth of the least drop, more pairs could only absorb a slow decay.
    pairs_needed = state.overdispersion * baseline.variances.sum(axis=0)[:, 0] / (min_drop / 10) ** 2
    is_precise = baseline.pairs[:, 0] >= pairs_needed
    state.frozen |= learning & state.armed & (span >= FREEZING_DAYS * DAY) & is_precise
    state.next_stage_needs[0] = np.where(state.armed, FREEZING_DAYS * DAY, ARMING_TIME * step)
    state.next_stage_needs[1] = np.where(state.armed, np.minimum(pairs_needed, 1e18), 0)


def _next_due(progress: Ints, step: int) -> Ints:
    """Returns the steps, pairs and seconds of which the first to be reached brings the next refresh."""
    due = 3 * progress + 30  # pairs and seconds come first only where steps are very uneven
    due[STEPS] = progress[STEPS] + np.minimum(progress[STEPS] // 2 + 2, _LONGEST_STRETCH)
    for row, arming in ((STEPS, ARMING_STEPS), (SECONDS, ARMING_TIME * step)):
        due[row] = np.where(progress[row] < arming, np.minimum(due[row], arming), due[row])
    return due


def _process_variance(state: SeriesState, step: int) -> Floats:
    """Returns the variance of each window's drop that sampling does not explain, less a standard error."""
    seen, expected = state.window_drops
    allowance = 1 + np.sqrt(2 * SPANS[:MEASURED_SPANS, None] / np.maximum(state.learnt_steps, 1))
    excess = np.maximum(seen - state.overdispersion * expected * allowance, 0)
    variance = np.zeros(state.process_variance.shape)
    variance[:, :MEASURED_SPANS] = ratio(excess, state.window_drops_weight)
    # A window that has not been measured well inherits from the next faster one.
    for window, span in enumerate(SPANS[1:], 1):
        inherited = variance[:, window - 1] * (0.5 if span * step > _PROCESS_MEMORY else 1)
        is_measured = state.window_drops_weight[window] > 0 if window < MEASURED_SPANS - 1 else False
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
    state.last_step[:] = state.run_pairs[:] = state.run_errors[:] = 0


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
    needs_pairs: int


def read_status(state: bytes) -> LearningStatus:
    """Returns the status in one of the records that `Detector.dump` gives."""
    record = np.frombuffer(state, layout(slots_in(state)))[0]
    margins = record["gathered"]
    stage = Stage.FROZEN if record["frozen"] else Stage.ARMED if record["armed"] else Stage.LEARNING
    pairs = int(margins[ACTUAL].sum())
    start, end = int(record["learnt_from"]), int(record["learnt_to"])
    seconds_needed, pairs_needed = record["next_stage_needs"].tolist()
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
        needs_seconds=lacking(seconds_needed - (end - start), Stage.LEARNING, Stage.ARMED),
        needs_minority_pairs=lacking(minority_needed - minority, Stage.LEARNING),
        needs_pairs=lacking(pairs_needed - pairs, Stage.ARMED),
    )
