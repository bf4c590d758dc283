"""A report: one file that needs nothing else, for someone who will not open the dashboard."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Unpack
from zoneinfo import ZoneInfo

from monitor.config import Config
from monitor.core.counts import Clock
from monitor.core.times import DAY
from monitor.query.alerts import AlertGroup, grouped, incidents
from monitor.query.database import Connection
from monitor.query.history import Period, history, overall
from monitor.query.periods import UTC, Calendar, choose_width, time_zone
from monitor.query.timeseries import SIGNIFICANT_PAIRS, Point
from monitor.query.track import RangeOptions, Track
from monitor.query.trend import Segments, Trend
from monitor.query.view import View
from monitor.stats.compare import Comparison, compare
from monitor.stats.measure import natural_order
from monitor.web.pages.charts.marking import alerts_during
from monitor.web.pages.charts.scores import ScoreCharts, score_charts
from monitor.web.pages.charts.timeline import Timeline
from monitor.web.pages.rendering import render
from monitor.web.pages.words import epoch

_MOST_IN_FULL, _MOST_IN_FULL_OF_A_REPLAY = 50, 12
_MOST_INCIDENTS = 50
_MOST_PERIODS = 60
_PERIODS = ("1h", "day", "week", "month", "quarter", "year")


@dataclass(frozen=True)
class PeriodChange:
    """A period, against the last one before it that had pairs."""

    period: Period
    previous: Period
    comparison: Comparison


@dataclass(frozen=True)
class Chapter:
    track: Track
    segment: str | None
    zone: ZoneInfo
    total: Period
    periods: list[Period]

    @property
    def span(self) -> tuple[int, int]:
        ends = self.periods or [self.total]
        start, end = epoch(ends[0]["start"]), epoch(ends[-1]["end"])
        oldest, newest = self.track.extent() or (start, end)
        return (max(start, oldest), min(end, newest)) if start < newest and oldest < end else (start, end)

    @property
    def changes(self) -> dict[str, PeriodChange]:
        """Each settled period's change, by its start."""
        filled = pairwise(period for period in self.periods if period["n"] and not period["provisional"])
        return {new["start"]: PeriodChange(new, old, compare(old, new)) for old, new in filled}

    @property
    def verdicts(self) -> list[PeriodChange]:
        """The change of the last complete period, and of the newest if that is not complete."""
        changes = list(self.changes.values())
        complete = [change for change in changes[:-1] if not change.period["partial"]]
        is_open = changes and changes[-1].period["partial"]
        return (complete[-1:] if is_open else []) + changes[-1:]

    @property
    def undefined(self) -> Period | None:
        """Its whole history or its newest period of some size, if that has no MCC."""
        settled = (p for p in reversed(self.periods) if p["n"] >= SIGNIFICANT_PAIRS and not p["provisional"])
        return next((p for p in (self.total, next(settled, None)) if p and p["n"] and p["mcc"] is None), None)

    @property
    def lowest(self) -> Period | None:
        """The complete period with the lowest MCC."""
        judged = [p for p in self.periods if p["mcc"] is not None and not (p["partial"] or p["provisional"])]
        return min(judged, key=lambda period: period["mcc"] or 0, default=None)

    def chart(self) -> Timeline:
        points = list(map(_point, self.periods))
        alerts = alerts_during(self.track, *self.span)
        return Timeline(points, *self.span, None, alerts, self._trend().releases(), self.zone)

    def segments(self) -> Segments:
        return self._trend().worst_segments(10, quickly=False)

    def scores(self) -> ScoreCharts | None:
        return score_charts(self.track, *self.span, self.total)

    def _trend(self) -> Trend:
        return Trend(self.track, *self.span)


def history_report(
    view: View, *models: str, every: str = "day", segment: str | None = None, **scope: Unpack[RangeOptions]
) -> str:
    chapters, found = [], []
    for model in models:
        track = Track.named(view, model, segment, scope.get("clock", "prediction"))
        # One model whose events have no times must not keep the others from being reported.
        periods = _periods(view, model, every, segment, **scope) if track.extent() else []
        total = overall(view, model, segment=segment, scores=False, **scope)
        chapters.append(Chapter(track, segment, time_zone(scope.get("tz", "UTC")), total, periods))
        found += incidents(
            view, track.model, chapters[-1].span, segment=track.segment, limit=_MOST_INCIDENTS + 1
        )
    return _report(view, chapters, grouped(alert for each in found for alert in each.alerts), backtest=False)


def replay_report(db: Connection, config: Config, now: float) -> str:
    """Returns a report of each model over all its time, in periods that suit its length."""
    view, chapters = View.of(db, config, now), []
    for model in sorted(view.catalog.models, key=natural_order):
        track, total = Track.named(view, model), overall(view, model, scores=False)
        periods = []
        if extent := track.extent():
            periods = _periods(view, model, choose_width(*extent, most=_MOST_PERIODS, among=_PERIODS))
        if total["predictions"] or periods:
            chapters.append(Chapter(track, None, UTC, total, periods))
    return _report(view, chapters, incidents(view, limit=_MOST_INCIDENTS + 1), backtest=True)


def _periods(
    view: View, model: str, every: str, segment: str | None = None, **scope: Unpack[RangeOptions]
) -> list[Period]:
    periods = history(view, model, every=every, segment=segment, scores=False, **scope)
    if Calendar.of(every, UTC).seconds > DAY:
        # A week is named by its Monday, which a reader would take for a day.
        for period in periods:
            period["period"] = f"Week of {period['period']}"
    if extent := Track.named(view, model, segment, scope.get("clock", "prediction")).extent():
        # A month in which the data begins or ends has fewer days than its name suggests.
        for period in periods:
            period["partial"] |= (
                max(extent[0] - epoch(period["start"]), epoch(period["end"]) - extent[1]) >= DAY
            )
    return periods


def _point(period: Period) -> Point:
    span, interval = (epoch(period["start"]), epoch(period["end"])), (period["mcc_low"], period["mcc_high"])
    return Point(*span, period["n"], period["mcc"], *interval, period["undefined"], period["provisional"])


def _report(view: View, chapters: list[Chapter], found: list[AlertGroup], backtest: bool) -> str:
    alerted = {incident.leader.model for incident in found}
    most = _MOST_IN_FULL_OF_A_REPLAY if backtest else _MOST_IN_FULL
    in_full = sorted(chapters, key=lambda chapter: chapter.track.model not in alerted)[:most]
    return render(
        "report",
        now=view.now,
        backtest=backtest,
        chapters=chapters,
        in_full=in_full,
        by_prediction=all(chapter.track.clock is Clock.PREDICTION for chapter in chapters),
        incidents=found[:_MOST_INCIDENTS],
        more_incidents=len(found) > _MOST_INCIDENTS,
        zone=chapters[0].zone if chapters else UTC,
        most_periods=_MOST_PERIODS,
    )
