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

VERSION = 2
SPANS = 4.0 ** np.arange(8)  # of the EWMA windows, in steps
MEASURED_SPANS = 6  # slower windows never see enough spans to measure their own process variance
ONSET_SIZES = np.array([1.0, 3.0, 9.0])  # the drops whose onset is tracked, in units of `min_drop`
PROVING_WEEKS = 4  # for so long a better level must hold before the baseline rises to it

# The names of positions along the arrays' axes.
HITS, ACTUAL, PREDICTED = range(3)  # a class's margins, which are all that MCC needs of a matrix
MODEL, MIX, SHIFT = range(3)  # the two parts of a drop, and the shift in the mix of predictions
OUTCOMES, PREDICTIONS, MISMATCH = range(3)  # why MCC is undefined; the first two are the sides
STEPS, PAIRS, SECONDS = range(3)  # the measures of a series' progress

_CLASSES = -1  # stands for the number of class slots, always the last axis of a field


@dataclass
class SeriesState:
    """The records of series that have the same number of class slots.

    Each field states its stored type and shape, and its array has the series as a further, last axis. The
    order, types and shapes are the stored layout, so a change to them needs a new `VERSION`.
    """

    version: Annotated[Ints, "u1"]
    classes: Annotated[Ints, "<i4"]  # the number of slots in use
    labels: Annotated[Ints, "<i8", _CLASSES]
    first_at: Annotated[Ints, "<i8"]
    progress: Annotated[Ints, "<i8", 3]  # steps, pairs and seconds since the first pair
    due: Annotated[Ints, "<i8", 3]  # the progress at which the baseline is next refreshed

    # The windows' margins. The fastest window is the step itself, and is not stored.
    windows: Annotated[Floats, "<f8", 3, len(SPANS) - 1, _CLASSES]
    squares: Annotated[Floats, "<f8", len(SPANS) - 1, _CLASSES]  # actual counts under squared weights
    filled: Annotated[Ints, "<i8"]  # steps since the windows were empty

    # What has been gathered from healthy steps.
    gathered: Annotated[Floats, "<f8", 3, _CLASSES]  # their margins
    learnt_steps: Annotated[Ints, "<i8"]
    learnt_from: Annotated[Ints, "<i8"]
    learnt_to: Annotated[Ints, "<i8"]
    last_step: Annotated[Floats, "<f8", 3]  # its model drop, that drop's variance, and its pairs
    # Sums of squares, as seen and as expected of independent pairs: of the changes from one step to the
    # next, and of each window's deviations.
    step_changes: Annotated[Floats, "<f8", 2]
    window_drops: Annotated[Floats, "<f8", 2, 3, MEASURED_SPANS]
    window_drops_weight: Annotated[Floats, "<f8", MEASURED_SPANS]

    # What the rules use, as of the last refresh.
    baseline: Annotated[Floats, "<f8", 3, _CLASSES]
    overdispersion: Annotated[Floats, "<f8"]
    process_variance: Annotated[Floats, "<f4", 3, len(SPANS)]
    days: Annotated[Floats, "<f4"]  # spent learning
    armed: Annotated[Mask, "?"]
    frozen: Annotated[Mask, "?"]
    pinned: Annotated[Mask, "?"]
    next_stage_needs: Annotated[Ints, "<i8"]  # seconds of learning
    pace: Annotated[Floats, "<f8"]  # seconds from one step with pairs to the next
    refreshed: Annotated[Ints, "<i8", 3]  # the progress at the last refresh

    # The least that the model has gained on its baseline in each of the last weeks, and in the current one.
    weekly_gains: Annotated[Floats, "<f8", PROVING_WEEKS + 1]
    week_from: Annotated[Ints, "<i8"]  # in seconds since the first pair

    # The drop rule.
    dropped: Annotated[Mask, "?", 2]  # which part is open, if any
    dropped_from: Annotated[Ints, "<i8"]
    reported: Annotated[Floats, "<f8"]  # the size of the drop when it was last reported
    peak: Annotated[Floats, "<f8", 2]  # the strongest evidence since then, and the drop that it showed
    recovery: Annotated[Floats, "<f8"]  # the CUSUM that resolves it
    recovery_from: Annotated[Ints, "<i8"]
    left_over: Annotated[Floats, "<f8"]  # the model's part of what was still lost when the last drop resolved
    left_over_until: Annotated[Ints, "<i8"]
    losses: Annotated[Floats, "<f8", 2, len(ONSET_SIZES)]  # the CUSUMs that date an onset
    losses_from: Annotated[Ints, "<i8", 2, len(ONSET_SIZES)]

    # The undefined rule, and the run of one class on each side.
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
        """Yields the state of these series, given in rising order, and then copies its changes back."""
        if len(series) == len(self.version):
            yield self
            return
        part = self[series]
        yield part
        for values, new in zip(vars(self).values(), vars(part).values(), strict=True):
            values[..., series] = new

    def widened(self, slots: int) -> Self:
        """Returns the state with empty class slots added, which change no result."""

        def widen(name: str, values: Column) -> Column:
            if _CLASSES not in _STORED[name] or slots == len(self.labels):
                return values
            padding = [(0, 0)] * values.ndim
            padding[-2] = (0, slots - len(self.labels))
            return np.pad(values, padding)

        return type(self)(*(widen(name, values) for name, values in vars(self).items()))

    def carry_undefined(self, old: Self) -> None:
        """Takes over the open `undefined` of the state before a new baseline, and restarts the history."""
        self.classes, self.labels, self.undefined = old.classes, old.labels, old.undefined
        self.run_slot, self.run_from = old.run_slot, old.run_from
        self.run_pairs, self.run_errors = old.run_pairs, old.run_errors
        self.windows, self.squares, self.filled = old.windows, old.squares, np.maximum(old.filled, 1)
        self.progress[:] = self.due[:] = self.refreshed[:] = self.week_from[:] = 0

    @property
    def is_undefined_carried(self) -> Mask:
        """Whether the open `undefined` is older than the baseline.

        Only then do the windows hold more steps than the history. They are emptied when it resolves.
        """
        return np.asarray(self.filled > self.progress[STEPS])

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
    """Returns the number of class slots in a record, and refuses one that cannot be read."""
    fixed = layout(0).itemsize
    slots, rest = divmod(len(record) - fixed, layout(1).itemsize - fixed)
    if rest or slots < 2 or record[0] != VERSION:
        raise MonitorError(
            "A stored baseline is damaged, or was written by another release. "
            "Run that release, or restore the database from a backup."
        )
    return slots


def slots_for(classes: Ints) -> Ints:
    """Rounds up to 2, 3, 4, 6, 8, 12 and so on. With few widths, many series can share an array."""
    power = 2 ** np.ceil(np.log2(np.maximum(classes, 2))).astype(np.int64)
    return np.where((power > 2) & (4 * classes <= 3 * power), 3 * power // 4, power)


BLANK = bytes([VERSION]).ljust(layout(2).itemsize, b"\0")


def assign_slots(records: Sequence[bytes], cells: Cells) -> Iterator[tuple[Ints, SeriesState, Cells]]:
    """Opens records of one length, and gives each label in the cells a slot in its series' record.

    So a record grows with its own classes alone. The cells name a series by its position in `records`.
    Yields groups of one width: their positions, their state, and their cells with slots for labels.
    """
    state = SeriesState.unpack(records)

    # List each series' labels once: those that have a slot, and those in the cells.
    old_slot, old_owner = np.nonzero(np.arange(len(state.labels))[:, None] < state.classes)
    owners = np.concatenate([old_owner, cells.series, cells.series])
    labels = np.concatenate([state.labels[old_slot, old_owner], cells.actual, cells.predicted])
    first, entry = distinct(owners, labels)
    owners, labels = owners[first], labels[first]
    entry_of_old, entry_of_cells = entry[: len(old_slot)], entry[len(old_slot) :]

    # New labels take the next free slots of their series.
    slots = np.full(len(first), -1)
    slots[entry_of_old] = old_slot
    is_new = slots < 0
    new_owner = owners[is_new]
    rank_in_series = np.arange(len(new_owner)) - np.searchsorted(new_owner, new_owner)
    slots[is_new] = state.classes[new_owner] + rank_in_series
    state.classes += np.bincount(new_owner, minlength=len(records))
    actual, predicted = slots[entry_of_cells].reshape(2, -1)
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
    """Returns the cells of the chosen series, which are renumbered from 0."""
    if chosen.all():
        return cells
    kept = cells[chosen[cells.series]]
    return kept.replace(series=(np.cumsum(chosen) - 1)[kept.series])
