"""Which moments of a block get a snapshot, and what each one says."""

from collections.abc import Iterator
from itertools import pairwise

import msgspec
import numpy as np

from monitor.core.catalog import Catalog
from monitor.core.columns import Column, Ints, distinct
from monitor.core.counts import STEPS_KEPT
from monitor.core.times import DAY, HOUR, MINUTE, ceil
from monitor.evaluate.roster import NO_POSITIVE, Roster
from monitor.evaluate.timeline import Timeline
from monitor.stats.mcc import REASONS, Matrices, summarise
from monitor.store.snapshots import Snapshots

# Catching up matters more than its snapshots: with many models, it takes them less often.
_MOST_CELLS_IN_A_BLOCK = 150_000
_MOST_CELLS_LISTED = 400


def kept_by_the_step(step: int) -> int:
    """For how long snapshots stay unthinned: two days, or as many shorter steps."""
    return STEPS_KEPT * min(step, MINUTE) // MINUTE


def moments(timeline: Timeline, models: int, step: int, start: int, end: int, until: int) -> Ints:
    """Of a block, in a run that goes on `until` then: each recent step, and each older hour of change."""
    recent = min(max(start, until - kept_by_the_step(step)), end)
    changes = timeline.flows.between(start + 1, recent + 1).at
    affordable = max(_MOST_CELLS_IN_A_BLOCK // max(timeline.cells, models, 1), 5)

    def finest(times: Ints, widths: tuple[int, ...]) -> Ints:
        for width in widths:
            if len(times := np.unique(-(-times // width)) * width) <= affordable:
                break
        return times[times <= end]

    older = finest(changes, (HOUR, DAY, 7 * DAY))
    newer = finest(np.arange(ceil(recent + 1, step), end + 1, step), (step, HOUR, DAY))
    return np.unique(np.concatenate([older, newer, np.array([until] if end == until else [], np.int64)]))


def take(
    name: str, timeline: Timeline, models: Ints, times: Ints, last: int, roster: Roster
) -> Iterator[Snapshots]:
    """Of a stretch in which a window is empty, only the beginning is recorded, and the `last` moment."""
    if not len(times):
        return
    series, at = np.repeat(models, len(times)), np.tile(times, len(models))
    for piece, matrices in timeline.matrices(series, at):
        summary, positive = summarise(matrices), roster.positive[series[piece]]
        tp, fp, fn, tn = _two_by_two(matrices, positive)
        after_pairs = np.append(False, summary.n[:-1] > 0) & (at[piece] != times[0])
        snapshots = Snapshots(
            at[piece],
            series[piece],
            np.full(matrices.count, name, object),
            summary.n,
            tp,
            fp,
            fn,
            tn,
            summary.mcc,
            summary.low,
            summary.high,
            np.array(REASONS, object)[summary.undefined],
            _listed(matrices, positive == NO_POSITIVE, roster.catalog),
        )
        yield snapshots[(summary.n > 0) | after_pairs | (at[piece] == last)]


def _two_by_two(matrices: Matrices, positive: Ints) -> list[Ints]:
    """tp, fp, fn and tn, or -1 where there is no positive class."""
    own = positive[matrices.matrix]
    quarter = 2 * (matrices.predicted != own) + (matrices.actual != own)
    counts = np.zeros((4, matrices.count), np.int64)
    np.add.at(counts, (quarter, matrices.matrix), matrices.n)
    return list(np.where(positive == NO_POSITIVE, -1, counts))


def _listed(matrices: Matrices, no_positive: Column, catalog: Catalog) -> Column:
    """As JSON, `[actual, predicted, n]` for each cell, where four counts do not tell the whole matrix."""
    owner = np.tile(matrices.matrix, 2)
    classes = np.bincount(
        owner[distinct(owner, np.append(matrices.actual, matrices.predicted))[0]], minlength=matrices.count
    )
    bounds = np.searchsorted(matrices.matrix, np.arange(matrices.count + 1))
    wanted = (no_positive | (classes > 2)) & (np.diff(bounds) <= _MOST_CELLS_LISTED)
    listed = np.full(matrices.count, None, object)
    if wanted.any():
        labels, own = np.array(catalog.labels, object), wanted[matrices.matrix]
        cells = list(
            zip(
                labels[matrices.actual[own]],
                labels[matrices.predicted[own]],
                matrices.n[own].tolist(),
                strict=True,
            )
        )
        ends = np.cumsum(np.diff(bounds)[wanted]).tolist()
        listed[wanted] = [msgspec.json.encode(cells[a:b]).decode() for a, b in pairwise([0, *ends])]
    return listed
