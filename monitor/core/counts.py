"""Additive counts. They only ever add and subtract, so a correction or a sliding window is a sum."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import Enum, IntEnum, auto
from typing import Self, get_type_hints

import msgspec
import numpy as np

from monitor.core.columns import Ints, Table, distinct
from monitor.core.events import Gap
from monitor.core.times import DAY, HOUR, MINUTE, floor

# The label number of a prediction that has no outcome yet.
UNLABELLED = 0
STEPS_KEPT = 2 * DAY
# A time later than any event's.
EVER = 2**40


def steps_begin(evaluated_to: int | None) -> int:
    """Returns the time from which counts are still held a step wide."""
    return floor((evaluated_to or 0) - STEPS_KEPT, HOUR)


class Clock(IntEnum):
    """What places a pair in time."""

    LABEL = 0  # the later of the prediction and its first label
    PREDICTION = 1
    JUDGED = 2  # when it reached the rules, with the label that it had then


class Resolution(Enum):
    """How wide the buckets of an answer are. An edge whose steps are no longer held widens to its hour."""

    WIDEST = auto()  # whole hours, and steps at the edges
    STEP = auto()  # steps where they are still held, and hours before that
    HOUR = auto()  # only the hours that begin in the span


@dataclass(frozen=True)
class Counts(Table):
    """The columns before `n` are the key. `n` and those after it add up."""

    at: Ints  # the start of the bucket, in seconds

    def summed(self, width: int = 1) -> Self:
        """Returns one row for each key, in key order, in buckets `width` seconds wide, less the zeros."""
        split = [column.name for column in fields(self)].index("n")
        _, *keys = self.columns()[:split]
        if width == 1:
            # Times that share a divisor make a denser key, which is quicker to group.
            width = next(w for w in (HOUR, MINUTE, 1) if (self.at // w * w == self.at).all())
        bucket = self.at // width
        rows, group = distinct(bucket, *keys)
        sums = np.zeros((len(fields(self)) - split, len(rows)), np.int64)
        for total, weights in zip(sums, self.columns()[split:], strict=True):
            np.add.at(total, group, weights)
        if not sums[0].all():
            kept = np.flatnonzero(sums.any(axis=0))
            rows, sums = rows[kept], sums.take(kept, axis=1)
        return type(self)(
            bucket[rows] * width, *(key[rows].astype(np.int64, copy=False) for key in keys), *sums
        )

    def total(self) -> Self:
        """Returns the sums over all time."""
        return self.replace(at=np.zeros_like(self.at)).summed()

    def between(self, start: int, end: int) -> Self:
        return self[(self.at >= start) & (self.at < end)]


@dataclass(frozen=True)
class SeriesCounts(Counts):
    series: Ints

    def of(self, series: Sequence[int] | Ints) -> Self:
        return self[np.isin(self.series, series)]


@dataclass(frozen=True)
class Cells(SeriesCounts):
    """Cells of confusion matrices. Series and labels are numbers from the catalog."""

    actual: Ints
    predicted: Ints
    n: Ints


@dataclass(frozen=True)
class Overdue(SeriesCounts):
    """What to add to an hour's cells, by prediction time, to undo the labels dated after it settled."""

    settle: Ints  # the setting under which they were overdue
    actual: Ints
    predicted: Ints
    n: Ints


@dataclass(frozen=True)
class Predictions(SeriesCounts):
    """Predictions that a model made, by class and by band of score (`stats.scores.band`)."""

    predicted: Ints
    band: Ints
    n: Ints


@dataclass(frozen=True)
class Scores(Counts):
    """A model's scores, in the bins of `stats.scores`."""

    clock: Ints
    series: Ints
    actual: Ints
    bin: Ints
    n: Ints
    excess: Ints  # where the scores lie within their bin, summed


@dataclass(frozen=True)
class Delays(SeriesCounts):
    """How long a model's first labels took: `2 ** (delay / 4) - 1` seconds, or up to a fifth more."""

    delay: Ints
    n: Ints


@dataclass(frozen=True)
class Excess(SeriesCounts):
    """Rows that were past a `catalog.Limit`, by model. A limit that all models share has NO_SERIES."""

    limit: Ints
    n: Ints


class Flow(IntEnum):
    ACCEPTED = 0  # rows that reached the join
    REJECTED = 1
    LABELLED = 2  # ids that have an outcome
    UNMATCHED = 3  # those among them that no prediction has met; negative when one does after all


@dataclass(frozen=True)
class Traffic(Counts):
    """The health of the feed as a whole."""

    flow: Ints
    n: Ints


@dataclass(frozen=True)
class Deltas:
    """How a batch changes the counts."""

    by_label_time: Cells  # a step wide
    by_prediction_time: Cells  # an hour wide, with the unlabelled
    overdue: Overdue  # an hour wide
    first_labels: Cells  # a step wide: pairs that had no label before
    predictions: Predictions  # a step wide
    scores: Scores  # an hour wide
    delays: Delays  # a step wide
    traffic: Traffic  # a step wide
    steps: Sequence[int] = ()  # the `step` of each batch in turn
    gaps: Sequence[Gap] = ()

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(
            [{name: getattr(self, name).pack() for name in _COUNTS}, self.steps, self.gaps]
        )

    @classmethod
    def unpack(cls, blobs: Sequence[bytes]) -> Self:
        """Returns the deltas of several batches together."""
        batches = [
            msgspec.msgpack.decode(blob, type=tuple[dict[str, bytes], list[int], list[Gap]]) for blob in blobs
        ]
        # What an earlier release left waiting may lack a table.
        counts = {
            name: kind.unpack(*(own[name] for own, *_ in batches if name in own))
            for name, kind in _COUNTS.items()
        }
        steps = [step for _, own, _ in batches for step in own]
        return cls(**counts, steps=steps, gaps=[gap for *_, own in batches for gap in own])


_COUNTS = {name: kind for name, kind in get_type_hints(Deltas).items() if name not in ("steps", "gaps")}
