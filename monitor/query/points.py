"""A point of a chart: the MCC of a span, without the rest of a measure."""

from typing import NamedTuple

import numpy as np

from monitor.core.counts import Cells
from monitor.query.estimates import Estimate
from monitor.stats.mcc import REASONS, Matrices, summarise
from monitor.stats.measure import records

TELLING_PAIRS = 30  # with fewer, an undefined MCC may be mere chance
_STEADY_PAIRS = 400  # in a period; with fewer, a line shows more noise than news


class Point(NamedTuple):
    start: int
    end: int
    n: int
    mcc: float | None
    low: float | None = None
    high: float | None = None
    undefined: str | None = None
    provisional: bool = False
    estimate: Estimate | None = None


def points_of(cells: Cells, spans: list[tuple[int, int]]) -> list[Point]:
    """`cells.series` is the number of the span."""
    summary = summarise(Matrices(len(spans), *cells.total().columns()[1:]))
    rows = records({"n": summary.n, "mcc": summary.mcc, "low": summary.low, "high": summary.high})
    return [
        Point(*span, **row, undefined=REASONS[why])
        for span, row, why in zip(spans, rows, summary.undefined, strict=True)
    ]


def is_steady(cells: Cells, start: int, seconds: int) -> bool:
    """Whether periods of this length mostly hold pairs enough. Those that hold none do not count."""
    pairs = np.bincount((cells.at - start) // seconds, cells.n)
    return not pairs.any() or bool(np.median(pairs[pairs > 0]) >= _STEADY_PAIRS)
