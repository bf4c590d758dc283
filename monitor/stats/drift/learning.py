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
from monitor.stats.drift.state import ACTUAL, MEASURED_SPANS, MODEL, SPANS, SeriesState, layout, slots_in
from monitor.stats.drift.steps import at_step, previous

ARMING_STEPS = 5
ARMING_TIME = 30  # steps' worth of time
ARMING_MINORITY = 30  # independent pairs outside the largest class
FREEZING_DAYS = 7
_PINNED_DAYS = 3  # the caution shown to a baseline that a person vouches for
_LONGEST_STRETCH = 512  # steps
_LARGEST_BURST = 30  # errors
_PROCESS_MEMORY = 6 * 3_600  # seconds; over longer windows, wobble starts to average out


def gather(stretch: Stretch, taken: Mask, changes: Mask) -> None:
    """`taken` marks the first so many steps of each series, of which only the last may hold a change."""
    state, steps, windows = stretch.state, stretch.steps, stretch.windows
    calm = taken & ~state.is_alerting[:, None]
    well = calm & ~changes
    # Against a baseline of next to nothing, a drop measures nothing.
    measurable = stretch.baseline.minority >= 10
    # If a clump of errors that raised an alert taught nothing, every clump would raise one.
    is_burst = windows.drop[MODEL, 0] * steps.n <= _LARGEST_BURST * windows.error_cost[MODEL, 0]
    _gather_step_changes(stretch, measurable & (well | (calm & is_burst)))
    learning = well & ~state.frozen[:, None]
    if not learning.any():
        return
    _gather_window_drops(stretch, measurable & learning)
    count = learning.sum(axis=1)
    state.gathered += np.einsum("mkst,st->mks", steps.margins, learning.astype(float))
    state.learnt_from = np.where((state.learnt_steps == 0) & (count > 0), steps.at[:, 0], state.learnt_from)
    state.learnt_to = np.where(count > 0, at_step(steps.at, count - 1) + steps.seconds, state.learnt_to)
    state.learnt_steps += count


def _gather_step_changes(stretch: Stretch, chosen: Mask) -> None:
    """Neighbouring steps share their wobble, so they differ by sampling alone, clumps included."""
    state, windows = stretch.state, stretch.windows
    now = np.stack([windows.drop[MODEL, 0], windows.variance[MODEL, 0], stretch.steps.n])
    (drop, variance, n), (drop_before, variance_before, n_before) = now, previous(now, state.last_step)
    weight = chosen * n * n_before / (n + n_before)
    state.step_changes += (np.stack([(drop - drop_before) ** 2, variance + variance_before]) * weight).sum(
        axis=-1
    )
    count = chosen.sum(axis=1)
    state.last_step = at_step(now, count - 1) * (count > 0)


def _gather_window_drops(stretch: Stretch, chosen: Mask) -> None:
    state, windows = stretch.state, stretch.windows
    age = state.learnt_steps[:, None] + np.arange(chosen.shape[1])
    weight = windows.effective_pairs[:MEASURED_SPANS] * (
        chosen & (age >= 4 * SPANS[:MEASURED_SPANS, None, None])
    )
    for sums, values in zip(state.window_drops, (windows.drop**2, windows.variance), strict=True):
        sums += np.einsum("pwst,wst->pws", values[:, :MEASURED_SPANS], weight)
    state.window_drops_weight += weight.sum(axis=-1)


def forget_noise(state: SeriesState, series: Mask) -> None:
    for values in (
        state.step_changes,
        state.window_drops,
        state.window_drops_weight,
        state.overdispersion,
        state.process_variance,
    ):
        values[..., series] = 0


def refresh(state: SeriesState, suspect: Mask, min_drop: Floats, step: int) -> None:
    """Puts what was gathered to use, and arms or freezes the series that are ready."""
    state.due = _next_due(state.progress, step)
    state.overdispersion = np.maximum(ratio(*state.step_changes), 1)
    span = state.learnt_to - state.learnt_from
    # A drop that is not yet certain must not become the baseline, or pass for wobble. So what was gathered
    # waits until the doubt is gone, or has lasted as long as all before it.
    learning = ~state.frozen & ~(suspect & (state.days >= 1) & (span < 2 * DAY * state.days))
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
    # Precise enough, at a tenth of the least drop, that more pairs could only absorb a slow decay.
    precise = state.overdispersion * baseline.variances.sum(axis=0)[:, 0] / (min_drop / 10) ** 2
    state.frozen |= learning & state.armed & (span >= FREEZING_DAYS * DAY) & (baseline.pairs[:, 0] >= precise)
    state.next_stage_needs[0] = np.where(state.armed, FREEZING_DAYS * DAY, ARMING_TIME * step)
    state.next_stage_needs[1] = np.where(state.armed, np.minimum(precise, 1e18), 0)


def _next_due(progress: Ints, step: int) -> Ints:
    due = 3 * progress + 30  # pairs and time bring it forward only where steps are very uneven
    due[0] = progress[0] + np.minimum(progress[0] // 2 + 2, _LONGEST_STRETCH)
    for row, arming in ((0, ARMING_STEPS), (2, ARMING_TIME * step)):
        due[row] = np.where(progress[row] < arming, np.minimum(due[row], arming), due[row])
    return due


def _process_variance(state: SeriesState, step: int) -> Floats:
    """The variance of each window's drop that sampling does not explain, even with some luck."""
    seen, expected = state.window_drops
    luck = 1 + np.sqrt(2 * SPANS[:MEASURED_SPANS, None] / np.maximum(state.learnt_steps, 1))
    process_variance = np.zeros(state.process_variance.shape)
    process_variance[:, :MEASURED_SPANS] = ratio(
        np.maximum(seen - state.overdispersion * expected * luck, 0), state.window_drops_weight
    )
    for window, span_in_steps in enumerate(SPANS[1:], 1):
        inherited = process_variance[:, window - 1] * (0.5 if span_in_steps * step > _PROCESS_MEMORY else 1)
        is_known = state.window_drops_weight[window] > 0 if window < MEASURED_SPANS - 1 else False
        process_variance[:, window] = np.maximum(
            process_variance[:, window], np.where(is_known, 0, inherited)
        )
    # What moves a slow window moves a fast one too, though sampling may hide it there.
    return np.maximum.accumulate(process_variance[:, ::-1], axis=1)[:, ::-1]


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
class Status:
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


def read_status(state: bytes) -> Status:
    """From one of the records that `Detector.dump` gives."""
    record = np.frombuffer(state, layout(slots_in(state)))[0]
    margins = record["gathered"]
    stage = Stage.FROZEN if record["frozen"] else Stage.ARMED if record["armed"] else Stage.LEARNING
    pairs = int(margins[ACTUAL].sum())
    start, end = int(record["learnt_from"]), int(record["learnt_to"])
    seconds, precise = record["next_stage_needs"].tolist()
    minority = ARMING_MINORITY * max(record["overdispersion"], 1) - (pairs - margins[ACTUAL].max())
    by_label = zip(record["labels"].tolist(), margins.T.astype(np.int64).tolist(), strict=True)

    def short(amount: float, *stages: Stage) -> int:
        return max(math.ceil(amount), 0) if stage in stages else 0

    return Status(
        stage=stage,
        pinned=bool(record["pinned"]),
        pairs=pairs,
        mcc=mcc_of(margins),
        classes={label: tuple(counts) for label, counts in by_label if any(counts)},
        learnt_from=start if pairs else None,
        learnt_to=end if pairs else None,
        needs_steps=short(ARMING_STEPS - record["learnt_steps"], Stage.LEARNING),
        needs_seconds=short(seconds - (end - start), Stage.LEARNING, Stage.ARMED),
        needs_minority_pairs=short(minority, Stage.LEARNING),
        needs_pairs=short(precise - pairs, Stage.ARMED),
    )
