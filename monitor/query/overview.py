"""All models at a glance, the worst first."""

from dataclasses import dataclass, field

from monitor.alerts.alert import Alert
from monitor.alerts.baseline_status import BaselineStatus, baseline_statuses
from monitor.core.counts import UNLABELLED
from monitor.core.labels import composed
from monitor.core.times import DAY, HOUR, floor
from monitor.query.incidents import Incident, grouped
from monitor.query.points import Point, points_of
from monitor.query.sparklines import sparklines
from monitor.query.view import View
from monitor.store import incidents

# From worst to best.
STATES = ("page", "ticket", "undefined", "quiet", "learning", "healthy", "retired")

_TELLING_PAIRS = 100


@dataclass
class Glance:
    model: str
    series: int
    tags: dict[str, str]
    baseline_status: BaselineStatus
    alert: Alert | None  # the most urgent of those that are open
    windows: dict[str, Point]
    # These are filled in by `add_details`.
    sparkline: list[Point] = field(default_factory=list)
    predictions: int = 0  # in the last day
    labelled: int = 0

    @property
    def window(self) -> str:
        """The first that holds enough to go by, or else the fullest."""
        return max(self.windows, key=lambda name: min(self.windows[name].n, _TELLING_PAIRS))

    @property
    def latest(self) -> Point:
        return self.windows[self.window]

    @property
    def baseline(self) -> float | None:
        return watched_mcc(self.baseline_status)

    @property
    def state(self) -> str:
        if self.alert:
            return self.alert.severity
        if self.baseline_status["state"] in ("learning", "retired"):
            return self.baseline_status["state"]
        return "quiet" if not self.latest.n else "undefined" if self.latest.undefined else "healthy"

    def matches(self, search: str) -> bool:
        """Each word must be part of its name, or of a tag written as `team=risk`."""
        text = " ".join([self.model, *(f"{key}={value}" for key, value in self.tags.items())]).casefold()
        return all(word in text for word in composed(search).casefold().split())


def watched_mcc(baseline: BaselineStatus) -> float | None:
    """The level that a drop would be measured from."""
    return None if baseline["state"] in ("learning", "retired") else baseline["mcc"]


def overview(view: View, only: str | None = None) -> tuple[list[Glance], list[Incident]]:
    """The models that have predictions, and the open incidents."""
    predicting = {predictor.model for predictor in view.catalog.predictors}
    models = {name: n for name, n in view.catalog.models.items() if n in predicting and only in (None, name)}
    series, alerts = list(models.values()), incidents.open_alerts(view.db)
    leaders = {alert.model: alert for alert in sorted(alerts, key=lambda a: a.precedence, reverse=True)}
    settings = [view.profiles[name].settings for name in models]
    windows = {name: _window(view, name, series) for name in {w.name for s in settings for w in s.windows}}
    rows = zip(models, settings, baseline_statuses(view.db, view.catalog, series), strict=True)
    glances = [
        Glance(
            name,
            series[i],
            own.tags,
            baseline_status,
            leaders.get(name),
            {window.name: windows[window.name][i] for window in own.windows},
        )
        for i, (name, own, baseline_status) in enumerate(rows)
    ]
    return sorted(glances, key=_worst_first), grouped(alerts)


def add_details(view: View, glances: list[Glance]) -> None:
    """What is too costly to read for every model."""
    now, series = view.evaluated_to or 0, [glance.series for glance in glances]
    made = view.counts.pairs_and_unlabelled(series, floor(now - DAY, HOUR) + HOUR)
    lines = sparklines(view, {glance.series: glance.window for glance in glances})
    for glance in glances:
        own = made[made.series == glance.series]
        glance.predictions, glance.labelled = int(own.n.sum()), int(own.n[own.actual != UNLABELLED].sum())
        # It ends on the figure that stands beside it.
        glance.sparkline = [*lines[glance.series], glance.latest._replace(start=now, end=now)]


def _window(view: View, name: str, series: list[int]) -> list[Point]:
    cells = view.window(name, series)
    return points_of(cells[cells.actual != UNLABELLED], [(0, 0)] * len(series))


def _worst_first(glance: Glance) -> tuple[int, float, str]:
    mcc = glance.latest.mcc
    return STATES.index(glance.state), (-2 if glance.latest.n else 2) if mcc is None else mcc, glance.model
