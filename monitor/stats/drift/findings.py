"""What the detector reports."""

from dataclasses import dataclass
from enum import StrEnum


class Rule(StrEnum):
    DROP = "drop"
    CLASS_MIX = "class_mix"
    UNDEFINED = "undefined"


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
