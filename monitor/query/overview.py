"""All models at a glance, the worst first."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from monitor.alerts.alert import Alert
from monitor.core.counts import UNLABELLED, Cells, Resolution
from monitor.core.labels import composed
from monitor.core.times import DAY, HOUR, ceil, floor
from monitor.query import alerts
from monitor.query.alerts import AlertGroup, grouped
from monitor.query.baselines import BaselineStatus, baseline_mcc, baselines, has_baseline
from monitor.query.periods import WIDTHS, choose_width
from monitor.query.timeseries import SIGNIFICANT_PAIRS, Point, TimeSeries, points_of
from monitor.query.track import Track
from monitor.query.view import View
from monitor.stats.mcc import sums
from monitor.store import snapshots

# From worst to best.
STATES = ("page", "ticket", "undefined", "quiet", "learning", "healthy", "retired")

SPARKLINE_SPAN = 7 * DAY

_ENOUGH_PAIRS = 100
_ENOUGH_MISTAKES = 5
_FEW_CLASSES = 6
_SPARKLINE_WIDTHS = ("1h", "3h", "6h", "12h", "day")


@dataclass
class Glance:
    model: str
    series: int
    tags: dict[str, str]
    baseline_status: BaselineStatus
    alerts: list[Alert]  # those that are open, the most urgent first
    windows: dict[str, Point]
    mistakes: dict[str, int]  # in each window
    default_outcome: str | None  # what its settled predictions with no label count as
    # These are filled in by `add_details`.
    no_mcc: Alert | None = None  # an open alert which says that the whole model has no MCC
    sparkline: list[Point] = field(default_factory=list)
    predictions: int = 0  # in the last day
    labelled_share: float | None = None

    @property
    def alert(self) -> Alert | None:
        return self.alerts[0] if self.alerts else None

    @cached_property
    def window(self) -> str:
        """The first window that holds enough pairs, or else the fullest.

        A thinner one will do if it has no MCC for a plain reason, which a longer one would hide.
        """
        for name, point in self.windows.items():
            if point.n >= _ENOUGH_PAIRS or self._is_plainly_undefined(name):
                return name
        return max(self.windows, key=lambda name: min(self.windows[name].n, _ENOUGH_PAIRS))

    @property
    def latest(self) -> Point:
        """What is shown as now. While an alert says that there is no MCC, no window has one."""
        point = self.windows[self.window]
        if self.no_mcc is None:
            return point
        facts = self.no_mcc.facts
        pairs, why = facts.get("pairs") or facts["n"], facts.get("undefined", "one_predicted_class")
        return Point(point.start, point.end, pairs, None, undefined=why)

    @property
    def baseline(self) -> float | None:
        return baseline_mcc(self.baseline_status)

    @cached_property
    def state(self) -> str:
        if self.alert:
            return self.alert.severity
        if self.baseline_status["state"] != "retired" and self._is_plainly_undefined(self.window):
            return "undefined"
        if not has_baseline(self.baseline_status):
            return self.baseline_status["state"]
        if not self.latest.n:
            return "quiet"
        return "undefined" if self.latest.undefined else "healthy"

    def _is_plainly_undefined(self, window: str) -> bool:
        """A few pairs, or those of a rare class's quiet hour, may be of one class by chance."""
        point = self.windows[window]
        is_telling = point.n >= SIGNIFICANT_PAIRS and self.mistakes[window] >= _ENOUGH_MISTAKES
        return point.mcc is None and (is_telling or point.n >= _ENOUGH_PAIRS)

    def matches(self, search: str) -> bool:
        """Returns whether each word is part of its name or of a tag. `team=risk` must be a whole tag."""
        search = composed(search).casefold().strip()
        tags = [composed(f"{key}={value}").casefold() for key, value in self.tags.items()]

        def has(word: str) -> bool:
            is_whole_tag = "=" in word[:-1]
            in_tags = word in tags if is_whole_tag else any(word in tag for tag in tags)
            return in_tags or word in self.model.casefold()

        return search in tags or all(map(has, search.split()))


def overview(view: View, only: str | None = None) -> tuple[list[Glance], list[AlertGroup]]:
    """Returns the models that have predictions, and the open incidents."""
    predicting = {predictor.model for predictor in view.catalog.predictors}
    models = {name: n for name, n in view.catalog.models.items() if n in predicting and only in (None, name)}
    series, firing = list(models.values()), alerts.open_alerts(view)
    by_model = defaultdict(list)
    for alert in sorted(firing, key=lambda alert: alert.precedence):
        by_model[alert.model].append(alert)
    settings = [view.profiles[name].settings for name in models]
    windows = {name: _window(view, name, series) for name in {w.name for s in settings for w in s.windows}}
    rows = zip(models, settings, baselines(view, series), strict=True)
    glances = [
        Glance(
            name,
            series[i],
            own.tags,
            baseline_status,
            by_model[name],
            {window.name: windows[window.name][0][i] for window in own.windows},
            {window.name: windows[window.name][1][i] for window in own.windows},
            None if own.settle is None else own.default_outcome,
        )
        for i, (name, own, baseline_status) in enumerate(rows)
    ]
    return sorted(glances, key=_worst_first), grouped(firing)


def add_details(view: View, glances: list[Glance], *, whole_hours: bool = False) -> None:
    """Adds what is too costly to read for more than a page of models.

    With `whole_hours`, the last day begins on the hour, as it does on the prediction clock.
    """
    now, series = view.evaluated_to or 0, [glance.series for glance in glances]
    hour = floor(now - DAY, HOUR)
    made = view.counts.pairs_and_unlabelled(series, hour)
    too_old = view.counts.predictions(series, hour, hour if whole_hours else now - DAY)
    lines = sparklines(view, {glance.series: glance.window for glance in glances})
    no_mcc = _without_mcc(view, [alert for glance in glances for alert in glance.alerts])
    for glance in glances:
        glance.no_mcc = no_mcc.get(glance.model)
        own = made[made.series == glance.series]
        # The rules see a late prediction in a later step, so no more are taken off than the hour holds.
        surplus = min(too_old.of([glance.series]).n.sum(), own.n[own.at == hour].sum())
        glance.predictions = int(own.n.sum() - surplus)
        if glance.predictions:
            glance.labelled_share = float(own.n[own.actual != UNLABELLED].sum() / own.n.sum())
        # The line ends on the MCC that is shown beside it.
        glance.sparkline = [*lines[glance.series], glance.latest._replace(start=now, end=now)]


def sparklines(view: View, windows: Mapping[int, str]) -> dict[int, list[Point]]:
    """Returns the last week of each of these series, given with the name of its window."""
    end = view.evaluated_to or 0
    start = ceil(end - SPARKLINE_SPAN, HOUR)
    # A model of many classes has too many counts to read, so its window's snapshots stand in.
    few = [series for series in windows if len(view.profiles.of(series).classes) <= _FEW_CLASSES]
    pairs = view.counts.pairs(few, start, end, resolution=Resolution.HOUR)
    return {
        series: _from_counts(view, series, pairs[pairs.series == series], start, end)
        if series in few
        else _from_snapshots(view, series, window, start, end)
        for series, window in windows.items()
    }


def _without_mcc(view: View, firing: list[Alert]) -> dict[str | None, Alert]:
    """Returns, by model, the first of these alerts that says that it has no MCC."""
    own = [alert for alert in firing if alert.segment is None]
    found = sorted(alerts.with_diagnoses(view, own), key=lambda alert: alert.precedence, reverse=True)
    return {alert.model: alert for alert in found if alert.collapse or "undefined" in alert.facts}


def _from_counts(view: View, series: int, pairs: Cells, start: int, end: int) -> list[Point]:
    width = choose_width(start, end, most=SPARKLINE_SPAN // HOUR, among=_SPARKLINE_WIDTHS, pairs=pairs)
    edges = np.append(np.arange(start, end, WIDTHS[width]), end)
    return TimeSeries.of(Track(view, series, view.profiles.of(series).clock), edges, pairs).points()


def _from_snapshots(view: View, series: int, window: str, start: int, end: int) -> list[Point]:
    taken = snapshots.hourly(view.db, series, window, start, end)
    return [Point(at - HOUR, at, n, mcc) for at, n, mcc in taken]


def _window(view: View, name: str, series: list[int]) -> tuple[list[Point], list[int]]:
    """Returns each series' point and mistakes."""
    cells = view.window(name, series)
    cells = cells[cells.actual != UNLABELLED]
    mistakes = sums(cells.series, cells.n * (cells.actual != cells.predicted), len(series))
    return points_of(cells, [(0, 0)] * len(series)), mistakes.tolist()


def _worst_first(glance: Glance) -> tuple[int, float, str]:
    mcc = glance.latest.mcc
    if mcc is None:
        # An undefined MCC sorts below every figure, and an empty window above.
        mcc = -2 if glance.latest.n else 2
    return STATES.index(glance.state), mcc, glance.model
