"""A model without an MCC never passes for healthy, and a chart shows the metric that a floor is on."""

import pytest

from monitor.core.times import DAY, HOUR
from monitor.query.overview import add_details, overview
from monitor.web.pages.report import replay_report
from tests.support.alerting import COLLAPSED, GOOD, Monitor
from tests.support.pages import text
from tests.support.web import client

QUIET = dict.fromkeys(["drop", "undefined", "prediction_shift"], "off")


@pytest.fixture
def monitor(tmp_path):
    return Monitor(f"sqlite:///{tmp_path}/db", windows=["1h", "24h", "7d"])


def hourly(monitor, seconds, counts, model="m"):
    monitor.pairs(monitor.steps(seconds, HOUR), counts, model)
    monitor.advance(seconds)


def glance(monitor):
    (found,), _ = monitor.act(overview, "m")
    monitor.act(add_details, [found])
    return found


def test_a_slow_model_that_predicts_one_class_is_not_healthy_even_with_no_alert(monitor):
    monitor.configure(windows=["1h", "24h", "7d"], models={"*": QUIET})
    hourly(monitor, 7 * DAY, [1, 0, 0, 3])
    assert (glance(monitor).state, glance(monitor).window) == ("healthy", "7d")
    hourly(monitor, 2 * DAY, [0, 1, 0, 3])
    seen = glance(monitor)
    assert (seen.state, seen.window, seen.latest.undefined) == ("undefined", "24h", "one_predicted_class")


def test_a_rare_class_that_misses_an_hour_is_no_collapse(monitor):
    hourly(monitor, 7 * DAY, [1, 0, 0, 49])
    hourly(monitor, HOUR, [0, 1, 0, 49])
    assert (glance(monitor).state, glance(monitor).window) == ("healthy", "24h")


def test_no_window_gives_an_mcc_while_a_page_says_that_there_is_none(monitor):
    monitor.run(3 * HOUR, GOOD)
    monitor.run(600, COLLAPSED)
    seen = glance(monitor)
    assert "undefined m" in monitor.open() and seen.windows["1h"].mcc > 0.5
    assert (seen.latest.mcc, seen.latest.undefined) == (None, "one_predicted_class")


def test_a_model_that_never_had_an_mcc_is_not_learning(monitor):
    hourly(monitor, 12 * HOUR, [0, 1, 0, 3])
    assert (glance(monitor).alert, glance(monitor).state) == (None, "undefined")


def test_a_backtest_says_why_a_model_has_no_mcc(monitor):
    monitor.pairs(monitor.steps(5 * DAY, HOUR), GOOD, "other")
    hourly(monitor, 3 * DAY, GOOD)
    hourly(monitor, 2 * DAY, COLLAPSED)
    summary = text(monitor.read(replay_report, monitor.config, monitor.now)).partition("Alerts that")[0]
    assert "No MCC in 2026-01-09: only one class was predicted" in summary
    assert "cannot be compared" not in summary


def test_the_overview_gives_the_reason_in_its_text(monitor):
    hourly(monitor, 12 * HOUR, [0, 1, 0, 3])
    assert "undefined last 24h: only one class was predicted" in text(client(monitor).get("/"))


def test_a_floors_page_charts_its_metric_against_its_limit(monitor):
    monitor.configure(models={"*": QUIET | {"floor": {"fpr": 0.02}}})
    hourly(monitor, 12 * HOUR, [40, 10, 5, 95])
    page = client(monitor).get(f"/alerts/{monitor.alerts()[0].id}")
    assert "False positive rate around it" in text(page) and "Ceiling 0.02" in text(page)
    assert "False positive rate 0.050" in page.text
