"""The feed rules are quiet on healthy traffic of many shapes, and speak when a feed really fails."""

import numpy as np
import pytest

from monitor.core.events import Gap
from monitor.core.times import DAY, HOUR, MINUTE, YEAR
from tests.support.alerting import COLLAPSED, GOOD, START, Monitor


@pytest.fixture
def monitor(tmp_path):
    return Monitor(f"sqlite:///{tmp_path}/db")


def rate(shape, at):
    """Predictions a minute."""
    hour, weekend = at % DAY / HOUR, (at - START) // DAY % 7 >= 5
    day = (hour >= 8) & (hour < 18)
    return {
        "steady": np.full(len(at), 20),
        "office": 20 * (day & ~weekend),
        "weekdays": 20 * ~weekend,
        "trickling nights": np.where(day & ~weekend, 20, 0.02),
        "sparse": np.full(len(at), 0.02),
        "nightly batch": 500 * (at % DAY == 2 * HOUR),
    }[shape]


def label_times(labels, at, random):
    if labels == "prompt":
        return at + MINUTE * random.integers(5, 90, len(at))
    day = at // DAY + 1
    if labels == "weekday file":
        day += np.array([0, 0, 0, 0, 0, 2, 1])[(day - START // DAY) % 7]
    return day * DAY + 6 * HOUR + day * 7919 % 240 * MINUTE


def serve(monitor, shape, labels, days, model="m", predict_until=np.inf, label_until=np.inf):
    random, at = np.random.default_rng(days), monitor.steps(days * DAY)
    n = random.poisson(rate(shape, at)) * (at < predict_until)
    at, n = at[n > 0], n[n > 0]
    counts, labelled = random.multinomial(n, np.array(GOOD) / 200), label_times(labels, at, random)
    monitor.predictions(at, counts[:, 0] + counts[:, 2], model, label=1)
    monitor.predictions(at, counts[:, 1] + counts[:, 3], model, label=0)
    if (kept := labelled < label_until).any():
        monitor.pairs(labelled[kept], counts[kept], model, predicted=False)


@pytest.mark.parametrize(
    ("shape", "labels", "first_day", "days"),
    [
        ("office", "daily file", 0, 90),
        ("trickling nights", "weekday file", 2, 90),
        ("sparse", "prompt", 5, 90),
        ("nightly batch", "daily file", 6, 90),
        *(("office", "weekday file", first_day, 15) for first_day in (3, 4, 5)),
        *(("weekdays", "prompt", first_day, 15) for first_day in (0, 4)),
        ("steady", "weekday file", 4, 15),
    ],
)
def test_healthy_traffic_is_quiet(monitor, shape, labels, first_day, days):
    monitor.now += first_day * DAY
    serve(monitor, shape, labels, days)
    monitor.advance(days * DAY)
    assert monitor.alerts() == []


@pytest.mark.parametrize(
    ("shape", "labels", "feed", "stops", "within"),
    [
        ("steady", "prompt", "predictions", 9 * DAY, 30 * MINUTE),
        ("steady", "prompt", "outcomes", 9 * DAY, 31 * MINUTE),
        ("office", "daily file", "predictions", 15 * DAY + 11 * HOUR, 30 * MINUTE),
        ("office", "prompt", "predictions", 18 * DAY + 19 * HOUR, 6 * DAY),
        ("steady", "daily file", "outcomes", 9 * DAY, 2 * DAY),
        ("steady", "prompt", "predictions", DAY, 36 * HOUR),
        ("steady", "prompt", "predictions", 4 * DAY, 4 * DAY),
    ],
)
def test_a_stop_is_one_page(monitor, shape, labels, feed, stops, within):
    until = {"predict_until" if feed == "predictions" else "label_until": START + stops}
    serve(monitor, shape, labels, stops // DAY + 7, **until)
    monitor.advance(stops - HOUR)
    monitor.advance(within + HOUR)
    assert monitor.sent() == [f"page no_{feed} m"]
    monitor.advance(DAY)
    assert [alert.rule for alert in monitor.alerts()] == [f"no_{feed}"]


def test_an_outage_ends_without_a_page_about_its_labels(monitor):
    monitor.pairs(monitor.steps(8 * DAY) + 3 * HOUR, GOOD, delay=3 * HOUR)
    monitor.pairs(monitor.steps(DAY) + 8 * DAY + 9 * HOUR, GOOD, delay=3 * HOUR)
    monitor.advance(8 * DAY)
    monitor.advance(12 * HOUR, every=HOUR)
    assert monitor.sent() == ["page no_predictions m", "resolved no_predictions m"]


def test_outcomes_that_never_start(monitor):
    serve(monitor, "steady", "prompt", 3, label_until=0)
    monitor.advance(2 * DAY)
    assert monitor.sent() == ["ticket no_outcomes m"]
    monitor.pairs(monitor.now, GOOD)
    monitor.advance(MINUTE)
    assert monitor.sent() == ["resolved no_outcomes m"]


def test_predictions_that_never_start(monitor):
    monitor.advance(MINUTE)
    monitor.advance(2 * DAY)
    assert monitor.sent() == ["ticket no_predictions"]
    monitor.run(MINUTE, GOOD)
    assert monitor.sent() == ["resolved no_predictions"]


def test_a_named_model_that_never_starts(monitor):
    monitor.configure(models={"fraud": {}, "spam*": {}})
    monitor.run(2 * DAY, GOOD, every=6 * HOUR)
    assert monitor.sent() == ["ticket no_predictions fraud"]
    monitor.run(MINUTE, GOOD, model="fraud")
    assert monitor.sent() == ["resolved no_predictions fraud"]


def test_expect_every_replaces_the_rhythm(monitor):
    monitor.configure(step="1s", models={"m": {"no_predictions": {"expect_every": "10s"}}})
    monitor.pairs(monitor.steps(60, every=12), GOOD)
    monitor.advance(63)
    assert monitor.sent() == []
    monitor.advance(1)
    assert monitor.sent() == ["page no_predictions m"]


def test_a_yearly_break_pages_only_the_first_time(monitor):
    days = monitor.steps(3 * YEAR, every=DAY)
    monitor.pairs(days[(days - START) % YEAR // DAY % 300 < 280], GOOD)
    monitor.advance(3 * YEAR)
    assert [(alert.fired_at - START) // DAY for alert in monitor.alerts()] == [281]


def test_a_sparse_feed_has_a_week_to_show_its_rhythm_and_wakes_nobody(monitor):
    games = [week * 7 + day for week in range(4) for day in (0, 6)]
    monitor.pairs(START + DAY * np.array(games), [2, 1, 1, 2])
    monitor.advance(28 * DAY)
    assert monitor.alerts() == []
    monitor.advance(14 * DAY)
    assert monitor.sent() == ["ticket no_predictions m"]


def test_a_sparse_feed_pages_when_it_is_expected(monitor):
    monitor.configure(models={"m": {"no_predictions": {"expect_every": "1d"}}})
    monitor.pairs(monitor.now, [2, 1, 1, 2])
    monitor.advance(37 * HOUR)
    assert monitor.sent() == ["page no_predictions m"]


def test_a_dead_feed_is_one_page_for_each_team(monitor):
    hooks = {team: {"type": "webhook", "url": f"https://{team}.example/hook"} for team in "ab"}
    monitor.configure(step="10m", channels=hooks, models={f"{team}*": {"channels": team} for team in "ab"})
    for model in ("a1", "b1", "a2", "b2", "a3"):
        monitor.pairs(monitor.steps(8 * DAY), GOOD, model)
    monitor.advance(8 * DAY)
    monitor.advance(2 * HOUR)
    assert len(monitor.open()) == 5
    told = {
        team: [(n.alert["model"], n.alert["member_count"]) for n in monitor.notifications(team)]
        for team in "ab"
    }
    assert told == {"a": [("a1", 2)], "b": [("b1", 1)]}


def test_a_model_long_silent_hides_no_other(monitor):
    monitor.pairs(monitor.steps(8 * DAY), GOOD, "old")
    monitor.run(8 * DAY, GOOD)
    monitor.run(DAY, GOOD)
    monitor.advance(HOUR)
    assert monitor.sent() == ["page no_predictions old", "page no_predictions m"]


def test_a_first_start_is_quiet_about_models_that_ended_long_ago(monitor):
    monitor.pairs(monitor.steps(DAY), GOOD, "old")
    monitor.now += 30 * DAY
    monitor.run(HOUR, GOOD)
    assert (monitor.open(), monitor.sent()) == (["no_predictions old"], [])


def test_a_collapse_pages_though_stamped_a_month_ago(monitor):
    monitor.advance(MINUTE)
    for counts in [GOOD] * 10 + [COLLAPSED]:
        monitor.pairs(monitor.now - 30 * DAY, counts)
        monitor.advance(MINUTE)
    assert monitor.sent() == ["page undefined m"]


def test_default_outcomes_do_not_turn_a_dead_feed_into_a_bad_model(monitor):
    monitor.configure(step="10m", models={"m": {"settle": "1d", "default_outcome": 0}})
    monitor.pairs(monitor.steps(10 * DAY), GOOD)
    monitor.advance(10 * DAY)
    monitor.unlabelled(monitor.steps(3 * DAY), {1: 100, 0: 100})
    monitor.advance(3 * DAY, every=6 * HOUR)
    assert [notification for notification in monitor.sent() if "update" not in notification] == [
        "page no_outcomes m"
    ]
    assert "drop m" in monitor.open()


def feed(monitor, seconds, **flows):
    monitor.traffic(monitor.steps(seconds), **flows)
    monitor.run(seconds, GOOD)
    return monitor.sent()


def test_rejects(monitor):
    assert feed(monitor, HOUR, accepted=95, rejected=5) == []
    assert feed(monitor, HOUR, accepted=70, rejected=30) == ["ticket rejects"]
    assert feed(monitor, HOUR, accepted=92, rejected=8) == []
    assert feed(monitor, HOUR, accepted=2, rejected=98) == ["page rejects"]
    assert feed(monitor, HOUR, accepted=0) == []
    assert feed(monitor, HOUR, accepted=100) == ["resolved rejects"]


def test_unmatched(monitor):
    assert feed(monitor, HOUR, labelled=100, unmatched=5) == []
    assert feed(monitor, HOUR, labelled=100, unmatched=70) == ["ticket unmatched"]
    assert feed(monitor, HOUR, labelled=100, unmatched=100) == ["page unmatched"]
    assert feed(monitor, HOUR, labelled=100, unmatched=0) == ["resolved unmatched"]


def test_outcomes_may_cover_more_than_is_scored(monitor):
    assert feed(monitor, DAY, labelled=100, unmatched=70) == []
    assert feed(monitor, HOUR, labelled=100, unmatched=100) == ["ticket unmatched"]


def test_predictions_may_come_daily_after_their_outcomes(monitor):
    for day in range(4):
        monitor.traffic(monitor.now + DAY - MINUTE, unmatched=-14_400)
        feed(monitor, DAY, labelled=10, unmatched=10)
        assert len(monitor.alerts()) == 1, day
    assert monitor.open() == []


def test_gaps_are_one_ticket_that_expires(monitor):
    monitor.run(HOUR, GOOD)
    monitor.add(gaps=[Gap("predictions/0", 10), Gap("outcomes/0", None), Gap("predictions/0", 5)])
    monitor.run(MINUTE, GOOD)
    assert monitor.sent() == ["ticket gap"]
    assert monitor.alerts()[0].summary.endswith("15 offsets of predictions/0, outcomes/0 was made anew")
    monitor.run(2 * DAY, GOOD)
    assert monitor.sent() == ["resolved gap"]


def test_a_first_prediction_gets_the_same_margin_as_any_other(monitor):
    monitor.configure(models={"*": {"no_predictions": {"expect_every": "2h"}}})
    monitor.advance(MINUTE)
    monitor.advance(3 * HOUR - 3 * MINUTE)
    assert monitor.sent() == []
    monitor.advance(4 * MINUTE)
    assert monitor.sent() == ["ticket no_predictions"]
