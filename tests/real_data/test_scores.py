import json
from functools import cache

import numpy as np
import polars as pl
import pytest

from monitor.stats.estimate import calibrate
from monitor.stats.score_metrics import Histograms, score_metrics
from tests.support.scores import estimated, judged, true_mcc

each_scored_set = pytest.mark.parametrize("name", ["nba", "nfl", "census", "california-housing"])


@cache
def pairs(folder):
    """Scores, actual labels, predicted labels and prediction times, in the order predicted."""
    predictions, outcomes = (
        pl.read_ndjson(folder / f"{side}.jsonl.gz") for side in ("predictions", "outcomes")
    )
    rows = predictions.join(outcomes, on="id", maintain_order="left")
    times = rows["ts"].str.to_datetime(time_zone="UTC")
    return [
        column.to_numpy() for column in (rows["score"], rows["actual"] == 1, rows["prediction"] == 1, times)
    ]


@each_scored_set
def test_whole_sets(data, name):
    scores, positive, _, _ = pairs(data / name)
    found = score_metrics(Histograms.from_scores(scores, positive))
    expected = json.loads((data / name / "expected.json").read_text())["metrics"]
    expected["pr_auc"] = expected["average_precision"]
    for metric, tolerance in {"roc_auc": 1e-4, "pr_auc": 1e-4, "brier": 1e-6, "log_loss": 1e-5}.items():
        assert found[metric][0] == pytest.approx(expected[metric], abs=tolerance)


@each_scored_set
@pytest.mark.parametrize("period", ["D", "M"])
def test_every_day_and_month(data, name, period):
    scores, positive, _, times = pairs(data / name)
    _, group = np.unique(times.astype(f"datetime64[{period}]"), return_inverse=True)
    found = score_metrics(Histograms.from_scores(scores, positive, group))
    for i in range(group.max() + 1):
        if len(set(positive[group == i])) == 1:
            assert np.isnan(found["roc_auc"][i])
            continue
        expected = judged(scores[group == i], positive[group == i])
        assert {metric: found[metric][i] for metric in expected} == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(("by", "in_episode"), [("bins", 0.375), ("bands", 0.384)])
def test_the_documented_error_of_the_estimate(data, by, in_episode):
    scores, positive, flagged, times = pairs(data / "census")
    (episode,) = json.loads((data / "census" / "expected.json").read_text())["episodes"]
    day = (times - times[0]) // np.timedelta64(1, "D")
    calibration = calibrate(Histograms.from_scores(scores[day < 7], positive[day < 7]))
    group = day.copy()
    group[episode["first_row"] : episode["last_row"] + 1] = day.max() + 1

    found, actual = estimated(by, calibration, scores, flagged, group), true_mcc(positive, flagged, group)
    healthy = slice(7, day.max())  # the last day is a stub
    error = abs(found.mcc - actual)[healthy]
    assert (error.mean(), error.max()) == pytest.approx((0.007, 0.019), abs=5e-4)
    assert ((found.low < actual) & (actual < found.high))[healthy].sum() == 23
    assert (found.mcc[-1], actual[-1]) == pytest.approx((in_episode, 0.295), abs=5e-4)
