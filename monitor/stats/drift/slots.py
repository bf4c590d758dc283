"""Gives each of a series' labels a slot, so that its memory grows with its own classes alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.core.columns import Ints, Mask, distinct
from monitor.core.counts import Cells
from monitor.stats.drift.state import State, slots_for


def seated(records: Sequence[bytes], cells: Cells) -> Iterator[tuple[Ints, State, Cells]]:
    """Opens records of one length, with room for the cells' labels. Cells name a record by its position.

    Yields groups of one width: their positions, their state, and their cells with slots for labels.
    """
    state = State.unpack(records)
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
