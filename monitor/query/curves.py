"""What a model's scores say about its threshold and its calibration."""

from typing import TypedDict

import numpy as np

from monitor.query.periods import When
from monitor.query.subject import Subject
from monitor.query.view import View
from monitor.stats.curves import calibration_curve, threshold_curve
from monitor.stats.measure import records


class Threshold(TypedDict):
    """What `score >= threshold` would have given."""

    threshold: float
    tp: int
    fn: int
    fp: int
    tn: int
    precision: float | None
    recall: float | None
    mcc: float | None
    cost: float | None


class Band(TypedDict):
    n: int
    score: float  # their mean
    observed: float  # the share that turned out positive


class Curves(TypedDict):
    """The lists are empty without labelled scores that are probabilities of a positive class."""

    thresholds: list[Threshold]
    calibration: list[Band]
    best_mcc: Threshold | None
    best_cost: Threshold | None  # by the model's `costs`


def curves(
    view: View,
    model: str,
    *,
    start: When = None,
    end: When = None,
    tz: str = "UTC",
    clock: str = "prediction",
) -> Curves:
    subject = Subject.named(view, model, None, clock)
    bins = subject.histograms(subject.scores(np.array(subject.span(start, end, tz))))
    costs = subject.settings.costs
    curve = threshold_curve(bins, (costs.fp, costs.fn) if costs else None)
    rows = records(vars(curve))
    by_mcc, by_cost = (None if row is None else rows[row] for row in map(curve.best, ("mcc", "cost")))
    return Curves(
        thresholds=rows,
        calibration=records(vars(calibration_curve(bins))),
        best_mcc=by_mcc,
        best_cost=by_cost,
    )
