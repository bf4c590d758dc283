"""The last week of many models, in outline."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

from monitor.core.counts import Cells
from monitor.core.times import DAY, HOUR, ceil
from monitor.query.points import Point, is_steady, points_of
from monitor.query.track import Track
from monitor.query.view import View
from monitor.store import counts, snapshots

SPAN = 7 * DAY

_FEW_CLASSES = 6
_WIDTHS = (HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY)


def sparklines(view: View, windows: Mapping[int, str]) -> dict[int, list[Point]]:
    """For these series. One of many classes has too many counts to read, so its window's snapshots serve."""
    now, classes = view.evaluated_to or 0, Counter(known.series for known in view.catalog.classes)
    start = ceil(now - SPAN, HOUR)
    clocks = {number: Track.by_label(view, number).clock for number in windows}
    few = {number for number in windows if classes[number] <= _FEW_CLASSES}
    cells = Cells.concat(
        counts.hours(view.db, clock, [number for number in few if clocks[number] is clock], start, now)
        for clock in set(clocks.values())
    )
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
