"""What a model's scores say: precision against recall, calibration, and MCC at each threshold."""

from dataclasses import dataclass, field

import numpy as np

from monitor.core.columns import Floats
from monitor.core.figures import counted, figure, number, percent
from monitor.core.times import HOUR, ceil, floor
from monitor.query.curves import thresholds
from monitor.query.track import Track
from monitor.stats.curves import Reliability, Thresholds, calibration_curve
from monitor.stats.measure import Measure, records
from monitor.stats.score_metrics import score_metrics
from monitor.web.pages.charts.axes import Place, Scale, Tick, Tip, path, round_values

_ACROSS, _UP = Scale(0, 1), Scale(1, 0)
_SHARES = (0, 0.25, 0.5, 0.75, 1)
_MOST_TIPS = 50


@dataclass(frozen=True)
class Curve:
    line: str
    tips: list[Tip]
    guide: str = ""  # what to compare the line with
    dots: list[tuple[str, Place]] = field(default_factory=list)  # by kind
    x_ticks: list[Tick] = field(default_factory=lambda: [Tick(_ACROSS(s), f"{s:g}") for s in _SHARES])
    y_ticks: list[Tick] = field(default_factory=lambda: [Tick(_UP(s), f"{s:g}") for s in _SHARES])


@dataclass(frozen=True)
class Choice:
    """A threshold worth naming."""

    threshold: float
    mcc: float | None
    cost: float | None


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
    """Returns the charts, or None if there are no labelled scores that are probabilities."""
    if not track.may_have_scores:
        return None
    span = track.settled(floor(start, HOUR), ceil(end, HOUR))
    bins, rows = thresholds(track, *span)
    if not len(rows):
        return None
    return ScoreCharts(
        span,
        records(score_metrics(bins))[0],
        precision_recall(rows, total["metrics"].get("recall"), total["metrics"].get("precision")),
        calibration(calibration_curve(bins)),
        by_threshold(rows),
        choice(rows, "mcc"),
        choice(rows, "cost"),
    )


def choice(rows: Thresholds, by: str) -> Choice | None:
    if (row := rows.best(by)) is None:
        return None
    return Choice(float(rows.threshold[row]), _known(rows.mcc[row]), _known(rows.cost[row]))


def precision_recall(rows: Thresholds, recall: float | None, precision: float | None) -> Curve:
    """Returns the curve, with a dot where the model's own predictions lie."""
    chance = _UP(rows.precision[0])
    rows = rows[~np.isnan(rows.precision + rows.recall)][::-1]
    own = [] if recall is None or precision is None else [("own", (_ACROSS(recall), _UP(precision)))]
    return Curve(
        _line(rows.recall, rows.precision, _UP),
        _tips(rows, rows.recall),
        path([(0, chance), (100, chance)]),
        own,
    )


def by_threshold(rows: Thresholds) -> Curve:
    rows = rows[~np.isnan(rows.mcc)]
    levels = round_values(min(rows.mcc.min(initial=0) + 0.02, 0), rows.mcc.max(initial=0.1), most=5)
    y, best = Scale(levels[-1], levels[0]), choice(rows, "mcc")
    dots = [("best", (_ACROSS(best.threshold), y(best.mcc or 0)))] if best else []
    y_ticks = [Tick(y(level), f"{level:g}") for level in levels]
    return Curve(_line(rows.threshold, rows.mcc, y), _tips(rows, rows.threshold), dots=dots, y_ticks=y_ticks)


def calibration(bands: Reliability) -> Curve:
    places = [
        (_ACROSS(x), _UP(y)) for x, y in zip(bands.score.tolist(), bands.observed.tolist(), strict=True)
    ]
    lines = [
        [f"{percent(observed)} turned out positive", f"{counted(n, 'score')} near {score:.2g}"]
        for n, score, observed in zip(*(column.tolist() for column in bands.columns()), strict=True)
    ]
    tips = [Tip(x, x, said) for (x, _), said in zip(places, lines, strict=True)]
    return Curve(path(places), tips, path([(0, 100), (100, 0)]), [("band", place) for place in places])


def _line(across: Floats, up: Floats, y: Scale) -> str:
    """Returns a path without the thresholds that would fall on the same pixel, which most would."""
    moves = np.diff(np.round(across * 200), prepend=-1) != 0
    moves |= np.diff(np.round(up * 200), prepend=-999) != 0
    return path(zip(map(_ACROSS, across[moves].tolist()), map(y, up[moves].tolist()), strict=True))


def _tips(rows: Thresholds, across: Floats) -> list[Tip]:
    chosen = np.unique(np.round(across * _MOST_TIPS), return_index=True)[1]
    return [Tip(_ACROSS(float(across[i])), _ACROSS(float(across[i])), _describe(rows, i)) for i in chosen]


def _describe(rows: Thresholds, i: int) -> list[str]:
    cost = [] if np.isnan(rows.cost[i]) else [f"Cost {number(rows.cost[i])}"]
    rates = f"Precision {percent(_known(rows.precision[i]))}, recall {percent(_known(rows.recall[i]))}"
    return [f"Threshold {rows.threshold[i]:.3g}: MCC {figure(_known(rows.mcc[i]))}", rates, *cost]


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
