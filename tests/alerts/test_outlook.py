"""The rules that need no labels."""

import numpy as np
import pytest

from monitor.core.times import DAY, HOUR, MINUTE
from monitor.query import actions
from tests.support.alerting import START, Monitor


@pytest.fixture
def monitor(tmp_path):
    return Monitor(f"sqlite:///{tmp_path}/db", step="5m", models={"m": {"no_outcomes": "off"}})


def predict(monitor, seconds, share):
    """The share of ones swings by day, and halves at weekends."""
    at, random = monitor.steps(seconds), np.random.default_rng(monitor.now)
    swing = (1 + 0.3 * np.sin(2 * np.pi * at / DAY)) / (1 + ((at - START) // DAY % 7 >= 5))
    ones = random.binomial(500, share * swing)
    monitor.predictions(at, ones, label=1)
    monitor.predictions(at, 500 - ones, label=0)
    monitor.advance(seconds)
    return monitor.sent()


def test_a_shift_in_the_predicted_mix_is_a_ticket(monitor):
    assert predict(monitor, 91 * DAY, 0.1) == []
    assert monitor.alerts() == []
    assert predict(monitor, DAY, 0.4) == ["ticket prediction_shift m"]
    assert "predicts class 1 for" in monitor.alerts()[0].summary
    assert predict(monitor, DAY, 0.1) == ["resolved prediction_shift m"]


def test_a_collapse_pages_before_any_label(monitor):
    assert predict(monitor, 15 * HOUR, 0.1) == []
    assert predict(monitor, HOUR, 0) == ["page prediction_shift m"]
    assert monitor.alerts()[0].summary.startswith("m has predicted only class 0, ")
    assert predict(monitor, 25 * MINUTE, 0.1) == ["resolved prediction_shift m"]


def test_a_shift_that_becomes_a_collapse_pages(monitor):
    predict(monitor, 14 * DAY, 0.1)
    assert predict(monitor, DAY, 0.4) == ["ticket prediction_shift m"]
    assert predict(monitor, DAY, 0) == ["page prediction_shift m"]
    assert predict(monitor, DAY, 0.1) == ["resolved prediction_shift m"]
    assert len(monitor.alerts()) == 1


def test_a_new_mix_can_be_accepted(monitor):
    predict(monitor, 14 * DAY, 0.1)
    predict(monitor, DAY, 0.4)
    monitor.act(actions.relearn, "m")
    assert predict(monitor, 20 * DAY, 0.4) == ["resolved prediction_shift m"]


def score(monitor, seconds, unsure, chances=(0.05, 0.4, 0.6, 0.95), labelled=False):
    """Half are flagged, whatever the share of scores that lie near the threshold."""
    at, random = monitor.steps(seconds), np.random.default_rng(monitor.now)
    made = random.multinomial(200, np.array([1 - unsure, unsure, unsure, 1 - unsure]) / 2, len(at))
    for n, value, chance in zip(made.T, (0.05, 0.45, 0.55, 0.92), chances, strict=True):
        monitor.predictions(at, n, label=int(value > 0.5), score=value)
        if labelled:
            positives = random.binomial(n, chance)
            monitor.labelled_scores(at, positives, 1, value)
            monitor.labelled_scores(at, n - positives, 0, value)
    monitor.advance(seconds)
    return monitor.sent()


def test_scores_that_crowd_the_threshold_give_an_estimated_drop(monitor):
    assert score(monitor, 2 * DAY, 0.2, labelled=True) == []
    assert score(monitor, 30 * DAY, 0.2) == []
    monitor.restart()
    assert score(monitor, DAY, 0.6) == ["ticket estimated_drop m"]
    (alert,) = monitor.alerts()
    assert alert.facts["estimate"] == pytest.approx(0.4 * 0.9 + 0.6 * 0.2, abs=0.02)
    assert score(monitor, DAY, 0.02) == ["resolved estimated_drop m"]


def test_the_estimate_goes_by_what_scores_have_meant(monitor):
    score(monitor, 10 * DAY, 0.2, chances=(0.05, 0.05, 0.95, 0.95), labelled=True)
    assert score(monitor, DAY, 0.6) == []


def test_there_is_no_estimate_without_labels_to_calibrate_on(monitor):
    score(monitor, 10 * DAY, 0.2)
    assert score(monitor, DAY, 0.6) == []
