"""A model's history: a measure for each period, summed from the hourly counts."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Unpack, cast

import numpy as np

from monitor.core.columns import Ints
from monitor.core.counts import UNLABELLED, Cells, Clock
from monitor.core.errors import MonitorError
from monitor.core.times import HOUR, rfc3339
from monitor.query.estimates import Estimate, Estimator
from monitor.query.measuring import BoundedMeasure
from monitor.query.periods import Calendar, When, hours_between, time_zone
from monitor.query.track import Scope, Track
from monitor.query.view import View
from monitor.stats.mcc import sums
from monitor.stats.score_metrics import add_score_metrics

# A period has up to 2,300 rows of scores, and this many stay in the processor's cache.
_PERIODS_AT_ONCE = 64


class Period(BoundedMeasure):
    period: str  # its name in the time zone
    start: str
    end: str
    partial: bool  # the range cuts it short, or the counts do not reach its end yet
    provisional: bool  # it is younger than the model's `settle`
    # These three are None on the label clock, on which a prediction with no label has no place.
    predictions: int | None
    unlabelled: int | None
    labelled_share: float | None
    estimate: Estimate | None


def history(
    view: View,
    model: str,
    *,
    start: When = None,
    end: When = None,
    every: str = "day",
    tz: str = "UTC",
    clock: str = "prediction",
    segment: str | None = None,
    scores: bool = True,
) -> list[Period]:
    """A range that is left open runs as far as the counts do. Without `scores`, it is quicker."""
    track, calendar = Track.named(view, model, segment, clock), Calendar.of(every, time_zone(tz))
    first, last = hours_between(start, end, view.now, calendar.zone)
    if not (own := track.extent()) and view.counts.extent(track.series, track.clock):
        raise MonitorError(
            f"The events of {model!r} have no times, so it has a total and no history. "
            "`status` shows the total; `--field ts=COLUMN` tells `replay` where the times are"
        )
    begin = own[0] if first is None and own else first
    finish = own[1] if last is None and own else last
    if begin is None or finish is None or (begin := max(begin, HOUR)) >= finish:
        return []
    whole, names = calendar.periods(begin, finish)
    edges = np.clip(whole, max(first or 0, HOUR), last)
    periods = _periods(track, edges, names, scores)
    for place in (0, -1):
        periods[place]["partial"] |= bool(edges[place] != whole[place])
    return periods


def overall(
    view: View, model: str, *, segment: str | None = None, scores: bool = True, **scope: Unpack[Scope]
) -> Period:
    """A range as one period. Like the total in the status, it leaves out what has not settled."""
    track = Track.named(view, model, segment, scope.get("clock", "prediction"))
    whole = track.span(scope)
    span = track.settled(*whole)
    return _periods(track, np.array(span), ["overall" if span == whole else "settled"], scores)[0]


def _periods(track: Track, edges: Ints, names: Sequence[str], scores: bool) -> list[Period]:
    cells = track.cells(edges)
    periods = cast(list[Period], track.measures(cells, len(names)))
    made = sums(cells.series, cells.n, len(names)).tolist()
    waiting = sums(cells.series, cells.n * (cells.actual == UNLABELLED), len(names)).tolist()
    known, settled_to = track.clock == Clock.PREDICTION, track.settled_to
    watermark = track.view.evaluated_to or 0
    times = list(map(rfc3339, edges.tolist()))
    for i, (period, end) in enumerate(zip(periods, edges[1:].tolist(), strict=True)):
        period |= {
            "period": names[i],
            "start": times[i],
            "end": times[i + 1],
            "partial": end > watermark,
            "provisional": end > settled_to,
            "predictions": made[i] if known else None,
            "unlabelled": waiting[i] if known else None,
            "labelled_share": 1 - waiting[i] / made[i] if known and made[i] else None,
            "estimate": None,
        }
    if scores and track.may_have_scores:
        _add_scores(track, periods, edges, cells)
    return periods


def _add_scores(track: Track, periods: list[Period], edges: Ints, cells: Cells) -> None:
    estimator = Estimator(track)
    for first, last in pairwise([*range(0, len(periods), _PERIODS_AT_ONCE), len(periods)]):
        some, own = periods[first:last], cells.replace(series=cells.series - first).of(range(last - first))
        if not len(own) or not len(scores := track.scores(edges[first : last + 1])):
            continue
        add_score_metrics(some, track.histograms(scores, len(some)))
        for place, estimate in estimator.estimates(own, scores, edges[first : last + 1]).items():
            some[place]["estimate"] = estimate
