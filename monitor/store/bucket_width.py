"""How wide the buckets of pairs by label time are.

A correction must subtract from the very bucket that was added to. So when `step` changes, the buckets so far
are widened to fit both steps, and whatever comes later for their times is widened likewise.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, select

from monitor.core.counts import Cells, Clock, steps_begin
from monitor.core.times import ceil
from monitor.store import bulk, chunks, progress
from monitor.store.schema import bucket_width

_STEPS = chunks.STEPS[Clock.LABEL]


class BucketWidth(NamedTuple):
    step: int = 0
    wide_before: int = 0
    width: int = 1

    def applied_to(self, cells: Cells) -> Cells:
        wide = cells.at < self.wide_before
        if not wide.any():
            return cells
        return cells.replace(at=np.where(wide, cells.at // self.width * self.width, cells.at))


def current(db: Connection) -> BucketWidth:
    row = db.execute(select(*(bucket_width.c[name] for name in BucketWidth._fields))).first()
    return BucketWidth(*row) if row else BucketWidth()


def fitting(db: Connection, cells: Cells, steps: Sequence[int]) -> BucketWidth:
    """Returns the width, widened if need be to fit cells that were counted with these steps in turn."""
    stored = current(db)
    if not steps or {*steps} == {stored.step}:
        return stored
    # The stored step is 0 until the first batch.
    used = {stored.step, *steps} - {0}
    if len(used) > 1:
        newest = max(int(cells.at.max(initial=0)), 0, *(last for _, last, _ in _STEPS.outline(db)))
        stored = widen(db, newest + 1, math.lcm(*used))
    return _save(db, stored._replace(step=steps[-1]))


def widen(db: Connection, before: int, width: int) -> BucketWidth:
    stored = current(db)
    if stored.wide_before > steps_begin(progress.evaluated_to(db)):
        width = math.lcm(width, stored.width)
        before = max(before, stored.wide_before)
    wider = BucketWidth(stored.step, ceil(before, width), width)
    _STEPS.rewrite(db, lambda cells: wider.applied_to(cells).summed())
    return _save(db, wider)


def _save(db: Connection, state: BucketWidth) -> BucketWidth:
    bulk.upsert(db, bucket_width, [[value] for value in (1, *state)])
    return state
