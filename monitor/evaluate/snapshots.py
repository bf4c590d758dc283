"""Which moments of a block get a snapshot, and what each one says."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import msgspec
import numpy as np

from monitor.core.columns import Column, Ints, distinct
from monitor.core.counts import STEPS_KEPT
from monitor.core.profile import Profiles
from monitor.core.times import DAY, HOUR, MINUTE, ceil
from monitor.evaluate.windows import WindowHistory
from monitor.stats.mcc import REASONS, Matrices, summarise
from monitor.store.snapshots import Snapshots

# A backlog with many models gets fewer snapshots, since catching up matters more.
_MOST_CELLS_IN_A_BLOCK = 150_000
_MOST_CELLS_LISTED = 400

_NO_POSITIVE = -1
_POSITIVE_NOT_YET_SEEN = -2


def positive_labels(profiles: Profiles) -> Ints:
    """Returns the number of each whole model's positive class, by series."""
    numbers = np.full(len(profiles.catalog.series), _NO_POSITIVE)
    for model, series in profiles.catalog.models.items():
        if (profile := profiles[model]).positive:
            seen = profile.positive_label
            numbers[series] = _POSITIVE_NOT_YET_SEEN if seen is None else seen
    return numbers


def kept_by_the_step(step: int) -> int:
    """Returns how long every step keeps its snapshot: two days, or less if a step is under a minute."""
    return STEPS_KEPT * min(step, MINUTE) // MINUTE


def moments(history: WindowHistory, models: int, step: int, start: int, end: int, until: int) -> Ints:
    """Returns the times of a block that get a snapshot: each recent step, and each older hour of change."""
    recent = min(max(start, until - kept_by_the_step(step)), end)
    changes = history.flows.between(start + 1, recent + 1).at
    affordable = max(_MOST_CELLS_IN_A_BLOCK // max(history.cells, models, 1), 5)

    def finest(times: Ints, widths: tuple[int, ...]) -> Ints:
        for width in widths:
            times = np.unique((times + width - 1) // width) * width
            if len(times) <= affordable:
                break
        return times[times <= end]

    older = finest(changes, (HOUR, DAY, 7 * DAY))
    newer = finest(np.arange(ceil(recent + 1, step), end + 1, step), (step, HOUR, DAY))
    return np.unique(np.concatenate([older, newer, np.array([until] if end == until else [], np.int64)]))


def take(
    name: str,
    history: WindowHistory,
    models: Ints,
    times: Ints,
    last: int,
    positives: Ints,
    labels: Sequence[str],
) -> Iterator[Snapshots]:
    """Yields snapshots. While a window stays empty, only the first moment gets one, and the `last`."""
    if not len(times) or not len(models):
        return
    series, at = np.repeat(models, len(times)), np.tile(times, len(models))
    for piece, matrices in history.matrices(series, at):
        summary, positive = summarise(matrices), positives[series[piece]]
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
            _listed(matrices, positive == _NO_POSITIVE, labels),
        )
        yield snapshots[(summary.n > 0) | after_pairs | (at[piece] == last)]


def _two_by_two(matrices: Matrices, positive: Ints) -> list[Ints]:
    """Returns tp, fp, fn and tn, or -1 where there is no positive class."""
    own = positive[matrices.matrix]
    quarter = 2 * (matrices.predicted != own) + (matrices.actual != own)
    counts = np.zeros((4, matrices.count), np.int64)
    np.add.at(counts, (quarter, matrices.matrix), matrices.n)
    return list(np.where(positive == _NO_POSITIVE, -1, counts))


def _listed(matrices: Matrices, no_positive: Column, labels: Sequence[str]) -> Column:
    """Returns JSON with `[actual, predicted, n]` for each cell, where four counts do not tell it all."""
    owner = np.tile(matrices.matrix, 2)
    classes = np.bincount(
        owner[distinct(owner, np.append(matrices.actual, matrices.predicted))[0]], minlength=matrices.count
    )
    bounds = np.searchsorted(matrices.matrix, np.arange(matrices.count + 1))
    wanted = (no_positive | (classes > 2)) & (np.diff(bounds) <= _MOST_CELLS_LISTED)
    listed = np.full(matrices.count, None, object)
    if wanted.any():
        names, own = np.array(labels, object), wanted[matrices.matrix]
        cells = list(
            zip(
                names[matrices.actual[own]],
                names[matrices.predicted[own]],
                matrices.n[own].tolist(),
                strict=True,
            )
        )
        ends = np.cumsum(np.diff(bounds)[wanted]).tolist()
        listed[wanted] = [msgspec.json.encode(cells[a:b]).decode() for a, b in pairwise([0, *ends])]
    return listed
