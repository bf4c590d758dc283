"""One class of many goes wrong, which hardly moves MCC."""

import numpy as np
import pytest
from sqlalchemy import delete

from monitor.core.times import DAY, HOUR
from monitor.query import actions
from monitor.store.schema import rule_states
from tests.support.alerting import START, Monitor

CLASSES = 40


@pytest.fixture
def monitor(tmp_path):
    return Monitor(f"sqlite:///{tmp_path}/db", step="10m", models={"*": {"prediction_shift": "off"}})


def feed(monitor, seconds, routes=(), *, every=HOUR, daily=100, classes=CLASSES, absent=(), seed=0):
    """Each class has so many cases a day, of which 85% are right. `routes` sends all of a class elsewhere."""
    chances = np.full((classes, classes), 0.15 / (classes - 1))
    np.fill_diagonal(chances, 0.85)
    for actual, predicted in dict(routes).items():
        chances[actual] = np.eye(classes)[predicted]
    chances[list(absent)] = 0
    at = monitor.steps(seconds, every)
    random = np.random.default_rng([seed, monitor.now])
    monitor.pairs(at, random.poisson(chances * daily * every / DAY, (len(at), classes, classes)))


def run(monitor, seconds, routes=(), **more):
    feed(monitor, seconds, routes, **more)
    monitor.advance(seconds)


def own(monitor):
    return [alert for alert in monitor.alerts() if alert.rule == "class_drop"]


def pages(monitor):
    return [said for said in monitor.sent() if said.startswith("page")]


@pytest.mark.parametrize("every", [HOUR, DAY])
def test_a_misrouted_class_pages_once_within_a_day_and_stays_open_until_it_is_right(monitor, every):
    run(monitor, 8 * DAY, every=every)
    run(monitor, DAY, {6: 7}, every=every)
    (alert,) = own(monitor)
    assert (alert.severity, len(pages(monitor))) == ("page", 1)
    assert "cases of class 6, usually 1" in alert.summary
    assert "takes them mostly for class 7" in alert.summary

    for _ in range(3):
        run(monitor, 5 * DAY, {6: 7}, every=every)
    (alert,) = own(monitor)
    assert (alert.state, pages(monitor)) == ("firing", [])
    assert alert.facts["collapsed"]["of"] > 1_200

    run(monitor, DAY, every=every)
    assert [alert.reason for alert in own(monitor)] == ["recovered"]


def test_a_second_class_is_news_and_the_alert_outlasts_the_first(monitor):
    monitor.configure(step="10m", models={"*": {"prediction_shift": "off", "drop": "off"}})
    run(monitor, 4 * DAY)
    run(monitor, 2 * DAY, {6: 7})
    run(monitor, DAY, {6: 7, 9: 7})
    (alert,) = own(monitor)
    assert pages(monitor) == ["page class_drop m"] * 2
    assert (alert.reason, alert.facts["classes"]) == ("spread", ["9", "6"])

    run(monitor, DAY, {6: 7})
    (alert,) = own(monitor)
    assert (alert.state, alert.facts["classes"], pages(monitor)) == ("firing", ["6"], [])


def test_a_drop_that_comes_back_for_the_same_class_does_not_page(monitor):
    busy = {"classes": 12, "daily": 1_000}
    run(monitor, 8 * DAY, **busy)
    run(monitor, DAY, {6: 7}, **busy)
    assert (monitor.open(), len(pages(monitor))) == (["class_drop m", "drop m"], 1)
    run(monitor, 4 * DAY, absent=[6], **busy)
    assert monitor.open() == ["class_drop m"]
    run(monitor, DAY, {6: 7}, **busy)
    assert (monitor.open(), pages(monitor)) == (["class_drop m", "drop m"], [])


def test_a_class_that_swallows_a_little_of_every_other_has_lost_its_precision(monitor):
    run(monitor, 4 * DAY)
    leak = np.zeros((CLASSES, CLASSES), int)
    leak[:, 3], leak[3, 3] = 1, 0
    monitor.pairs(monitor.steps(DAY, HOUR), leak)
    run(monitor, DAY)
    (alert,) = own(monitor)
    assert (alert.facts["collapsed"]["metric"], alert.facts["collapsed"]["class"]) == ("precision", "3")


def test_a_class_that_goes_out_of_season_and_a_burst_of_hard_cases_are_quiet(monitor):
    run(monitor, 4 * DAY)
    burst = np.zeros((CLASSES, CLASSES), int)
    burst[2, 1] = 500
    monitor.pairs(monitor.now, burst)
    run(monitor, 10 * DAY, absent=[5])
    assert own(monitor) == []


def test_it_ends_once_its_class_has_not_come_for_a_week(monitor):
    run(monitor, 4 * DAY, classes=8)
    run(monitor, DAY, {6: 7}, classes=8)
    monitor.advance(10 * DAY)
    run(monitor, 6 * DAY, absent=[6], classes=8)
    assert [alert.state for alert in own(monitor)] == ["firing"]
    run(monitor, 2 * DAY, absent=[6], classes=8)
    assert [alert.reason for alert in own(monitor)] == ["ended"]


def test_it_joins_a_collapse_without_a_page(monitor):
    run(monitor, 4 * DAY, classes=8)
    stuck = dict.fromkeys(range(8), 0)
    run(monitor, 4 * HOUR, stuck, classes=8)
    assert "undefined m" in monitor.open() and pages(monitor)
    run(monitor, DAY, stuck, classes=8)
    assert (own(monitor)[0].facts["class_count"], pages(monitor)) == (7, [])
    assert len({alert.incident for alert in monitor.alerts()}) == 1


def test_accepting_it_ends_it_for_good_and_a_pin_brings_the_old_level_back(monitor):
    run(monitor, 4 * DAY, classes=8)
    run(monitor, DAY, {6: 7}, classes=8)
    monitor.act(actions.accept, own(monitor)[0].id, "ann")
    run(monitor, 5 * DAY, {6: 7}, classes=8)
    assert [alert.reason for alert in own(monitor)] == ["new_baseline"]

    monitor.act(actions.pin_period, "m", START, START + 4 * DAY)
    run(monitor, DAY, {6: 7}, classes=8)
    assert [alert.state for alert in own(monitor)] == ["resolved", "firing"]


@pytest.mark.parametrize("wrong_for", [0, 3 * DAY])
def test_a_database_from_before_the_rule_is_not_blind_and_pages_once(monitor, wrong_for):
    settings = {"prediction_shift": "off"}
    monitor.configure(step="10m", models={"*": settings | {"class_drop": "off"}})
    run(monitor, 8 * DAY, classes=8)
    if wrong_for:
        run(monitor, wrong_for, {6: 7}, classes=8)
        assert pages(monitor) == ["page drop m"]
    with monitor.database.write() as db:
        names = rule_states.c.name
        db.execute(delete(rule_states).where(names.startswith("class_drop") | (names == "ongoing")))
    monitor.configure(step="10m", models={"*": settings})
    run(monitor, HOUR if wrong_for else DAY, {6: 7}, classes=8)
    assert [alert.state for alert in own(monitor)] == ["firing"]
    assert len(pages(monitor)) == (0 if wrong_for else 1)


def test_cuts_and_restarts_change_nothing(tmp_path):
    whole, cut = (Monitor(f"sqlite:///{tmp_path}/{name}", step="10m") for name in ("whole", "cut"))
    story = [(2, {}, 2), (3, {}, 6), (2, {1: 2}, 6), (2, {1: 2, 4: 0}, 6), (1, {}, 6), (1, {3: 5}, 6)]
    random = np.random.default_rng(1)
    for days, routes, classes in story:
        for monitor in (whole, cut):
            feed(monitor, days * DAY, routes, every=600, classes=classes)
        whole.now += days * DAY
        while cut.now < whole.now:
            cut.advance(min(int(random.choice([600, 3000, 5 * HOUR, DAY])), whole.now - cut.now))
            if random.random() < 0.3:
                cut.restart()
    whole.pipeline.apply_deltas(whole.now)
    whole.pipeline.step(now=whole.now, until=whole.now)

    def outline(monitor):
        return [(a.began_at, a.fired_at, a.resolved_at, a.escalations, a.summary) for a in own(monitor)]

    assert len(outline(whole)) == 2
    assert outline(cut) == outline(whole)
