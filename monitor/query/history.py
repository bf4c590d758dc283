"""A model's history: a measure for each period, summed from the hourly counts."""

from collections.abc import Sequence
from typing import Unpack, cast

import numpy as np

from monitor.core.columns import Ints
from monitor.core.counts import Clock
from monitor.core.errors import MonitorError
from monitor.core.times import HOUR, rfc3339
from monitor.query.estimates import Estimate
from monitor.query.measuring import BoundedMeasure
from monitor.query.periods import Calendar, When, hours_between, time_zone
from monitor.query.timeseries import TimeSeries
from monitor.query.track import RangeOptions, Track
from monitor.query.view import View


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
    """Returns each period of a range, which by default covers all counts. `scores=False` is quicker."""
    track, calendar = Track.named(view, model, segment, clock), Calendar.of(every, time_zone(tz))
    first, last = hours_between(start, end, view.now, calendar.zone)
    extent = track.extent()
    if not extent and view.counts.extent(track.series, track.clock):
        raise MonitorError(
            f"The events of {model!r} have no times, so it has a total and no history. "
            "`status` shows the total; `--field ts=COLUMN` tells `replay` where the times are"
        )
    begin = extent[0] if first is None and extent else first
    finish = extent[1] if last is None and extent else last
    if begin is None or finish is None or (begin := max(begin, HOUR)) >= finish:
        return []
    whole, names = calendar.periods(begin, finish)
    edges = np.clip(whole, max(first or 0, HOUR), last)
    periods = _periods(track, edges, names, scores)
    for place in (0, -1):
        periods[place]["partial"] |= bool(edges[place] != whole[place])
    return periods


def overall(
    view: View, model: str, *, segment: str | None = None, scores: bool = True, **scope: Unpack[RangeOptions]
) -> Period:
    """Returns a range as one period. Like a total in `status`, it leaves out what has not settled."""
    track = Track.named(view, model, segment, scope.get("clock", "prediction"))
    whole = track.span(scope)
    span = track.settled(*whole)
    return _periods(track, np.array(span), ["overall" if span == whole else "settled"], scores)[0]


def _periods(track: Track, edges: Ints, names: Sequence[str], scores: bool) -> list[Period]:
    series = TimeSeries.read(track, edges)
    measures, estimates = series.measures(scores=scores)
    periods = cast(list[Period], measures)
    made, waiting, provisional = series.predictions.tolist(), series.unlabelled.tolist(), series.provisional
    by_prediction, evaluated_to = track.clock is Clock.PREDICTION, track.view.evaluated_to or 0
    times = list(map(rfc3339, edges.tolist()))
    for i, (period, end) in enumerate(zip(periods, edges[1:].tolist(), strict=True)):
        period |= {
            "period": names[i],
            "start": times[i],
            "end": times[i + 1],
            "partial": end > evaluated_to,
            "provisional": provisional[i],
            "predictions": made[i] if by_prediction else None,
            "unlabelled": waiting[i] if by_prediction else None,
            "labelled_share": 1 - waiting[i] / made[i] if by_prediction and made[i] else None,
            "estimate": estimates.get(i),
        }
    return periods
