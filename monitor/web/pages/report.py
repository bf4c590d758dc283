"""A report: one file that needs nothing else, for someone who will not open the dashboard."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

from monitor.config import Config
from monitor.counts import Clock
from monitor.query.history import Period, history, overall
from monitor.query.incidents import Incident, incidents
from monitor.query.periods import Calendar, When, time_zone
from monitor.query.subject import Subject
from monitor.query.trend import UTC, WIDTHS, Point, Segments, Trend
from monitor.query.view import View
from monitor.stats.compare import Comparison, compare
from monitor.stats.measure import natural_order
from monitor.store.database import Connection
from monitor.times import DAY
from monitor.web.pages.charts.marking import marked
from monitor.web.pages.charts.timeline import Timeline
from monitor.web.pages.rendering import render
from monitor.web.pages.scores import ScoreCharts, score_charts
from monitor.web.pages.words import epoch

_MOST_IN_FULL = 12
_MOST_INCIDENTS = 50
_MOST_PERIODS = 60
_PERIODS = ("1h", "day", "week", "month", "quarter", "year")


@dataclass(frozen=True)
class Change:
    """A period, against the last one before it that had pairs."""

    period: Period
    previous: Period
    comparison: Comparison


@dataclass(frozen=True)
class Chapter:
    subject: Subject
    segment: str | None
    zone: ZoneInfo
    total: Period
    periods: list[Period]

    @property
    def span(self) -> tuple[int, int]:
        ends = self.periods or [self.total]
        start, end = epoch(ends[0]["start"]), epoch(ends[-1]["end"])
        born, newest = self.subject.extent() or (start, end)
        return (max(start, born), min(end, newest)) if start < newest and born < end else (start, end)

    @property
    def changes(self) -> dict[str, Change]:
        """By the start of the period."""
        filled = pairwise(period for period in self.periods if period["n"])
        return {new["start"]: Change(new, old, compare(old, new)) for old, new in filled}

    @property
    def verdicts(self) -> list[Change]:
        """That of the last complete period, and of the newest if it is not complete."""
        changes = list(self.changes.values())
        complete = [c for c in changes[:-1] if not (c.period["partial"] or c.period["provisional"])]
        is_open = changes and (changes[-1].period["partial"] or changes[-1].period["provisional"])
        return (complete[-1:] if is_open else []) + changes[-1:]

    @property
    def lowest(self) -> Period | None:
        """Of the complete periods that have an MCC."""
        judged = [p for p in self.periods if p["mcc"] is not None and not (p["partial"] or p["provisional"])]
        return min(judged, key=lambda period: period["mcc"] or 0, default=None)

    def chart(self) -> Timeline:
        points = [
            Point(
                epoch(p["start"]),
                epoch(p["end"]),
                p["n"],
                p["mcc"],
                p["mcc_low"],
                p["mcc_high"],
                p["undefined"],
            )
            for p in self.periods
        ]
        alerts = marked(self.subject, *self.span)
        return Timeline(points, *self.span, None, alerts, self._trend().releases(), self.zone)

    def segments(self) -> Segments:
        return self._trend().worst_segments(10, quickly=False)

    def scores(self) -> ScoreCharts | None:
        return score_charts(self.subject, *self.span, self.total)

    def _trend(self) -> Trend:
        return Trend(self.subject, *self.span)


def history_report(
    view: View,
    model: str,
    *,
    start: When = None,
    end: When = None,
    every: str = "day",
    tz: str = "UTC",
    clock: str = "prediction",
    segment: str | None = None,
) -> str:
    periods = _periods(view, model, every, start=start, end=end, tz=tz, clock=clock, segment=segment)
    total = overall(view, model, start=start, end=end, tz=tz, clock=clock, segment=segment, scores=False)
    chapter = Chapter(Subject.named(view, model, segment, clock), segment, time_zone(tz), total, periods)
    found = incidents(view, model, chapter.span, limit=_MOST_INCIDENTS + 1)
    return _report(view, [chapter], found, backtest=False)


def replay_report(db: Connection, config: Config, now: float) -> str:
    """Each model over all its time, in periods that suit that."""
    view, chapters = View.of(db, config, now), []
    for model in sorted(view.catalog.models, key=natural_order):
        subject, total = Subject.named(view, model), overall(view, model, scores=False)
        periods = []
        if extent := subject.extent():
            fitting = (name for name in _PERIODS if extent[1] - extent[0] <= _MOST_PERIODS * WIDTHS[name])
            periods = _periods(view, model, next(fitting, "year"))
        if total["predictions"]:
            chapters.append(Chapter(subject, None, UTC, total, periods))
    return _report(view, chapters, incidents(view, limit=_MOST_INCIDENTS + 1), backtest=True)


def _periods(view: View, model: str, every: str, **scope: Any) -> list[Period]:
    periods = history(view, model, every=every, scores=False, **scope)
    # A week is named by its Monday, which a reader would take for a day.
    for period in periods if Calendar.of(every, UTC).seconds > DAY else ():
        period["period"] = f"Week of {period['period']}"
    return periods


def _report(view: View, chapters: list[Chapter], found: list[Incident], backtest: bool) -> str:
    alerted = {incident.leader.model for incident in found}
    in_full = sorted(chapters, key=lambda chapter: chapter.subject.model not in alerted)[:_MOST_IN_FULL]
    return render(
        "report",
        now=view.now,
        backtest=backtest,
        chapters=chapters,
        in_full=in_full,
        by_prediction=all(chapter.subject.clock is Clock.PREDICTION for chapter in chapters),
        incidents=found[:_MOST_INCIDENTS],
        more_incidents=len(found) > _MOST_INCIDENTS,
        zone=chapters[0].zone if chapters else UTC,
        most_periods=_MOST_PERIODS,
    )
