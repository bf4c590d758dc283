"""The join, backwards: the counts change by `resolve(kept) − resolve(all)`."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.core.counts import Deltas
from monitor.join.deltas import difference
from monitor.join.index import Run
from monitor.join.joiner import number_ids
from monitor.join.label_resolver import LabelResolver
from monitor.join.pairing import resolve
from monitor.join.rows import Rows, side_by_side


def taken_back(
    runs: Sequence[Run], batch: int, resolver: LabelResolver, step: int
) -> Iterator[tuple[Deltas, Rows]]:
    """A range of ids at a time: the change to the counts, and the rows to remember anew.

    Those are of ids that a later batch carried into a newer generation, and may be nowhere else by now.
    """
    for parts in side_by_side([run.rows for run in runs], 1_000_000):
        undone = np.repeat([run.span.first > batch for run in runs], [*map(len, parts)])
        rows = Rows.concat(parts)
        order = rows.order()
        rows, undone = rows[order], undone[order]
        ids, kept = number_ids(rows), rows.batch <= batch
        touched = np.isin(ids, ids[~kept | undone])
        counted = resolve(rows, ids, np.flatnonzero(touched), resolver)
        left = resolve(rows, ids, np.flatnonzero(touched & kept), resolver)
        carried = np.sort(left.essential[np.isin(ids[left.essential], ids[undone & kept])])
        yield difference(rows, counted, left, resolver, step), rows[carried]
