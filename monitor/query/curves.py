"""What a model's scores say about its threshold and its calibration."""

from typing import NotRequired, TypedDict, Unpack

import numpy as np

from monitor.core.counts import UNLABELLED, Cells, Scores
from monitor.query.track import RangeOptions, Track
from monitor.query.view import View
from monitor.stats.curves import Thresholds, calibration_curve, threshold_curve
from monitor.stats.measure import records
from monitor.stats.score_metrics import Bins, Histograms, contradict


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
    default_outcome: NotRequired[str]  # only where predictions with no label were counted as this


def thresholds(track: Track, start: int, end: int) -> tuple[Histograms, Thresholds]:
    """Returns the labelled scores between these hours, and what each threshold would have made of them."""
    bins = track.histograms(track.scores(np.array(track.settled(start, end))))
    if len(bins.n) and contradict(track.measures(_summed(track, start, end)), Bins(bins))[0]:
        bins = track.histograms(Scores.empty())
    return bins, threshold_curve(bins, track.profile.costs)


def _summed(track: Track, start: int, end: int) -> Cells:
    cells = track.cells(*track.settled(start, end))
    return cells.replace(series=np.zeros_like(cells.series)).total()


def curves(view: View, model: str, **scope: Unpack[RangeOptions]) -> Curves:
    track = Track.named(view, model, None, scope.get("clock", "prediction"))
    bins, curve = thresholds(track, *track.span(scope))
    rows = records(vars(curve))
    by_mcc, by_cost = (None if row is None else rows[row] for row in map(curve.best, ("mcc", "cost")))
    found = Curves(
        thresholds=rows,
        calibration=records(vars(calibration_curve(bins))),
        best_mcc=by_mcc,
        best_cost=by_cost,
    )
    if rows and track.profile.default_label != UNLABELLED:
        found["default_outcome"] = view.catalog.labels[track.profile.default_label]
    return found
