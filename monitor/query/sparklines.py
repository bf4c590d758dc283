"""The last week of many models, in outline."""

from collections.abc import Mapping
from itertools import pairwise

from monitor.core.counts import Cells, Resolution
from monitor.core.times import DAY, HOUR, ceil
from monitor.query.points import Point, is_steady, points_of
from monitor.query.view import View
from monitor.store import snapshots

SPAN = 7 * DAY

_FEW_CLASSES = 6
_WIDTHS = (HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY)


def sparklines(view: View, windows: Mapping[int, str]) -> dict[int, list[Point]]:
    """For these series. One of many classes has too many counts to read, so its window's snapshots serve."""
    now = view.evaluated_to or 0
    start = ceil(now - SPAN, HOUR)
    few = [number for number in windows if len(view.profiles.of(number).classes) <= _FEW_CLASSES]
    cells = view.counts.pairs(few, start, now, resolution=Resolution.HOUR)
    return {
        number: _summed(cells[cells.series == number], start, now)
        if number in few
        else _remembered(view, number, window, start, now)
        for number, window in windows.items()
    }


def _summed(cells: Cells, start: int, end: int) -> list[Point]:
    width = next((width for width in _WIDTHS if is_steady(cells, start, width)), DAY)
    spans = list(pairwise([*range(start, end, width), end]))
    return points_of(cells.replace(series=(cells.at - start) // width), spans)


def _remembered(view: View, series: int, window: str, start: int, end: int) -> list[Point]:
    taken = snapshots.hourly(view.db, series, window, start, end)
    return [Point(at - HOUR, at, n, mcc) for at, n, mcc in taken]
