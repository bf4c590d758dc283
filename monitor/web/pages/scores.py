"""The part of a page that is about a model's scores."""

from dataclasses import dataclass

from monitor.core.times import HOUR, ceil, floor
from monitor.query.curves import thresholds
from monitor.query.track import Track
from monitor.stats.curves import calibration_curve
from monitor.stats.measure import Measure, records
from monitor.stats.score_metrics import score_metrics
from monitor.web.pages.charts import curves
from monitor.web.pages.charts.curves import Choice, Curve


@dataclass(frozen=True)
class ScoreCharts:
    span: tuple[int, int]  # scores are filed by the hour
    metrics: dict[str, float | None]
    precision_recall: Curve
    calibration: Curve
    by_threshold: Curve
    best: Choice | None
    cheapest: Choice | None


def score_charts(track: Track, start: int, end: int, total: Measure) -> ScoreCharts | None:
    """None without labelled scores that are probabilities."""
    if not track.may_have_scores:
        return None
    span = track.settled(floor(start, HOUR), ceil(end, HOUR))
    bins, rows = thresholds(track, *span)
    if not len(rows):
        return None
    return ScoreCharts(
        span,
        records(score_metrics(bins))[0],
        curves.precision_recall(rows, total["metrics"].get("recall"), total["metrics"].get("precision")),
        curves.calibration(calibration_curve(bins)),
        curves.by_threshold(rows),
        curves.choice(rows, "mcc"),
        curves.choice(rows, "cost"),
    )
