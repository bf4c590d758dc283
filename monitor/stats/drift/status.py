"""How far a series has got with learning, in plain numbers."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from monitor.stats.drift.baseline import mcc_of
from monitor.stats.drift.learning import ARMING_MINORITY, ARMING_STEPS
from monitor.stats.drift.state import ACTUAL, layout, slots_in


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
    seconds, precise = record["wanted"].tolist()
    minority = ARMING_MINORITY * max(record["dispersion"], 1) - (pairs - margins[ACTUAL].max())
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
