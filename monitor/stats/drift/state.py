"""All that is remembered of a series: one record of bytes, opened as arrays to work on many at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Self, get_args

import numpy as np

from monitor.core.columns import Column, Floats, Ints, Mask, distinct
from monitor.core.counts import Cells
from monitor.core.errors import MonitorError

VERSION = 1
SPANS = 4.0 ** np.arange(8)  # of the fading windows, in steps
MEASURED_SPANS = 6  # slower windows never see enough lifetimes to measure their own wobble
ONSET_SIZES = np.array([1.0, 3.0, 9.0])  # drops whose onset is tracked, in units of `min_drop`

HITS, ACTUAL, PREDICTED = range(3)  # a class's margins, which are all that MCC needs of a matrix
MODEL, MIX = range(2)  # the two parts of a drop
OUTCOMES, PREDICTIONS, MISMATCH = range(3)  # why MCC is undefined; the first two are the sides
_CLASSES = -1  # stands for the number of class slots, always the last axis of a field


@dataclass
class SeriesState:
    """Series with the same number of class slots. Each field states its stored type and shape.

    Every array has the series as a further, last axis.
    """

    version: Annotated[Ints, "u1"]
    classes: Annotated[Ints, "<i4"]  # slots in use
    labels: Annotated[Ints, "<i8", _CLASSES]
    first_at: Annotated[Ints, "<i8"]
    progress: Annotated[Ints, "<i8", 3]  # steps, pairs and seconds since the first pair
    due: Annotated[Ints, "<i8", 3]  # the progress at which what was gathered is next put to use

    # The windows, but for the fastest, which is the step itself.
    windows: Annotated[Floats, "<f8", 3, len(SPANS) - 1, _CLASSES]
    squares: Annotated[Floats, "<f8", len(SPANS) - 1, _CLASSES]  # actual counts under squared weights
    filled: Annotated[Ints, "<i8"]  # steps since they were empty

    # Gathered while learning.
    gathered: Annotated[Floats, "<f8", 3, _CLASSES]
    learnt_steps: Annotated[Ints, "<i8"]
    learnt_from: Annotated[Ints, "<i8"]
    learnt_to: Annotated[Ints, "<i8"]
    last_step: Annotated[Floats, "<f8", 3]  # its model drop, that drop's variance, and its pairs
    step_changes: Annotated[Floats, "<f8", 2]  # squared changes from step to step: seen, and expected
    window_drops: Annotated[
        Floats, "<f8", 2, 2, MEASURED_SPANS
    ]  # squared drops of each part: seen, and expected
    window_drops_weight: Annotated[Floats, "<f8", MEASURED_SPANS]

    # In use.
    baseline: Annotated[Floats, "<f8", 3, _CLASSES]
    overdispersion: Annotated[Floats, "<f8"]
    process_variance: Annotated[Floats, "<f4", 2, len(SPANS)]
    days: Annotated[Floats, "<f4"]  # spent learning
    armed: Annotated[Mask, "?"]
    frozen: Annotated[Mask, "?"]
    pinned: Annotated[Mask, "?"]
    next_stage_needs: Annotated[Ints, "<i8", 2]  # the seconds and pairs of learning that the next stage needs

    # The drop rule.
    dropped: Annotated[Mask, "?", 2]  # which part is open, if any
    dropped_from: Annotated[Ints, "<i8"]
    reported: Annotated[Floats, "<f8"]
    peak: Annotated[Floats, "<f8", 2]  # the strongest evidence since it opened, and the drop it showed
    recovery: Annotated[Floats, "<f8"]
    recovery_from: Annotated[Ints, "<i8"]
    losses: Annotated[Floats, "<f8", 2, len(ONSET_SIZES)]
    losses_from: Annotated[Ints, "<i8", 2, len(ONSET_SIZES)]

    # The undefined rule: the run of one class on the actual and on the predicted side.
    undefined: Annotated[Mask, "?", 3]  # open for either side, or for labels that do not match
    run_slot: Annotated[Ints, "<i4", 2]
    run_from: Annotated[Ints, "<i8", 2]
    run_pairs: Annotated[Floats, "<f8", 2]
    run_errors: Annotated[Floats, "<f8", 2]
    longest_run: Annotated[Floats, "<f8", 2]

    @classmethod
    def unpack(cls, records: Sequence[bytes]) -> Self:
        """Opens records of one length."""
        table = np.frombuffer(b"".join(records), layout(slots_in(records[0])))
        return cls(*(np.moveaxis(table[name], 0, -1).copy() for name in _STORED))

    def pack(self) -> list[bytes]:
        table = np.empty(len(self.version), layout(len(self.labels)))
        for name, values in vars(self).items():
            table[name] = np.moveaxis(values, -1, 0)
        records: list[bytes] = table.view(f"V{table.itemsize}").tolist()
        return records

    def __getitem__(self, series: Ints) -> Self:
        return type(self)(*(values.take(series, axis=-1) for values in vars(self).values()))

    @contextmanager
    def part(self, series: Ints) -> Iterator[Self]:
        """Some of the series, in rising order, to change."""
        if len(series) == len(self.version):
            yield self
            return
        part = self[series]
        yield part
        for values, new in zip(vars(self).values(), vars(part).values(), strict=True):
            values[..., series] = new

    def widened(self, slots: int) -> Self:
        """With empty class slots added. They change no result."""

        def widen(name: str, values: Column) -> Column:
            if _CLASSES not in _STORED[name] or slots == len(self.labels):
                return values
            return np.pad(values, [(0, 0)] * (values.ndim - 2) + [(0, slots - len(self.labels)), (0, 0)])

        return type(self)(*(widen(name, values) for name, values in vars(self).items()))

    def carry_undefined(self, old: Self) -> None:
        """Takes over the open `undefined` of the state before a new baseline, and restarts the history."""
        self.classes, self.labels, self.undefined = old.classes, old.labels, old.undefined
        self.run_slot, self.run_from = old.run_slot, old.run_from
        self.run_pairs, self.run_errors = old.run_pairs, old.run_errors
        self.windows, self.squares, self.filled = old.windows, old.squares, np.maximum(old.filled, 1)
        self.progress[:] = self.due[:] = 0

    @property
    def is_undefined_carried(self) -> Mask:
        """Whether the open `undefined` is older than the baseline.

        Only then do the windows hold more steps than the history. They are emptied when it resolves.
        """
        return np.asarray(self.filled > self.progress[0])

    @property
    def is_dropped(self) -> Mask:
        return np.asarray(self.dropped.any(axis=0))

    @property
    def is_undefined(self) -> Mask:
        return np.asarray(self.undefined.any(axis=0))

    @property
    def is_alerting(self) -> Mask:
        return self.is_dropped | self.is_undefined


_STORED = {column.name: get_args(column.type)[1:] for column in fields(SeriesState)}


@cache
def layout(slots: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            (name, dtype, tuple(slots if size == _CLASSES else size for size in shape))
            for name, (dtype, *shape) in _STORED.items()
        ]
    )


def slots_in(record: bytes) -> int:
    fixed = layout(0).itemsize
    slots, rest = divmod(len(record) - fixed, layout(1).itemsize - fixed)
    if rest or slots < 2 or record[0] != VERSION:
        raise MonitorError(
            "A stored baseline is damaged, or was written by another release. "
            "Run that release, or restore the database from a backup."
        )
    return slots


def slots_for(classes: Ints) -> Ints:
    """2, 3, 4, 6, 8, 12 …: few sizes, so that many series are worked on together."""
    power = 2 ** np.ceil(np.log2(np.maximum(classes, 2))).astype(np.int64)
    return np.where((power > 2) & (4 * classes <= 3 * power), 3 * power // 4, power)


BLANK = bytes([VERSION]).ljust(layout(2).itemsize, b"\0")


def assign_slots(records: Sequence[bytes], cells: Cells) -> Iterator[tuple[Ints, SeriesState, Cells]]:
    """Opens records of one length, with room for the cells' labels. Cells name a record by its position.

    Yields groups of one width: their positions, their state, and their cells with slots for labels.
    """
    state = SeriesState.unpack(records)
    slot, owner = np.nonzero(np.arange(len(state.labels))[:, None] < state.classes)
    owners = np.concatenate([owner, cells.series, cells.series])
    labels = np.concatenate([state.labels[slot, owner], cells.actual, cells.predicted])
    example, kind = distinct(owners, labels)
    owners, labels = owners[example], labels[example]

    slots = np.full(len(example), -1)
    slots[kind[: len(slot)]] = slot
    new = owners[slots < 0]
    slots[slots < 0] = state.classes[new] + np.arange(len(new)) - np.searchsorted(new, new)
    state.classes += np.bincount(new, minlength=len(records))
    actual, predicted = slots[kind[len(slot) :]].reshape(2, -1)
    cells = cells.replace(actual=actual, predicted=predicted)

    widths = slots_for(state.classes)
    for width in np.unique(widths).tolist():
        chosen = widths == width
        members = np.flatnonzero(chosen)
        group = (state if chosen.all() else state[members]).widened(width)
        theirs = chosen[owners]
        group.labels[slots[theirs], np.searchsorted(members, owners[theirs])] = labels[theirs]
        yield members, group, cells_of(chosen, cells)


def cells_of(chosen: Mask, cells: Cells) -> Cells:
    """The cells of the chosen series, which are numbered afresh from 0."""
    if chosen.all():
        return cells
    kept = cells[chosen[cells.series]]
    return kept.replace(series=(np.cumsum(chosen) - 1)[kept.series])
