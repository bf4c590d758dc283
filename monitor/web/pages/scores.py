"""The part of a page that is about a model's scores."""

from dataclasses import dataclass

import numpy as np

from monitor.query.measuring import histograms
from monitor.query.subject import Subject
from monitor.stats.curves import calibration_curve, threshold_curve
from monitor.stats.measure import Measure, records
from monitor.stats.score_metrics import score_metrics
from monitor.times import HOUR, ceil, floor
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


def score_charts(subject: Subject, start: int, end: int, total: Measure) -> ScoreCharts | None:
    """None without labelled scores that are probabilities."""
    span, costs = (floor(start, HOUR), ceil(end, HOUR)), subject.settings.costs
    if not subject.is_whole or subject.positive is None:
        return None
    scores = subject.scores(np.array(span))
    bins = histograms(scores.but(actual=subject.with_default(scores.actual)), [total], subject.view.catalog)
    if not len(rows := threshold_curve(bins, (costs.fp, costs.fn) if costs else None)):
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
