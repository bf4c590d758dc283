"""Routing, storms and rewinds."""

import json
from dataclasses import replace

import pytest
from sqlalchemy.exc import IntegrityError

from monitor.core.profile import Profiles
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.evaluate.alerting import Alerting
from monitor.query import actions
from monitor.query.baselines import baselines
from monitor.rules.shared.baselines import share_of_budget
from monitor.stats.measure import measure
from monitor.store import alerts
from monitor.store.schema import rule_states
from tests.support.alerting import BAD, COLLAPSED, GOOD, Monitor
from tests.support.receiver import Receiver


@pytest.fixture
def monitor(tmp_path):
    return Monitor(f"sqlite:///{tmp_path}/db")


def test_a_storm_is_one_notification_of_bounded_size(monitor):
    with Receiver() as hook:
        hook.answer(429, 429)
        monitor.configure(
            channels={"hook": {"type": "webhook", "url": hook.url}}, models={"m": {"floor": 0.5}}
        )
        segments = {f"shop={number}": BAD for number in range(200)}
        monitor.run(MINUTE, [200 * n for n in BAD], segments=segments)
        for _ in range(4):
            monitor.restart()
            monitor.run(HOUR, [200 * n for n in BAD], segments=segments)
            monitor.deliver()
        tries, bodies = len(hook.requests), hook.bodies

    assert len(monitor.alerts(open_only=True)) == 201
    assert len(monitor.notifications("hook")) == 1
    assert (tries, len(bodies)) == (3, 1)
    assert (bodies[0]["segment"], bodies[0]["member_count"]) == (None, 200)
    assert len(json.dumps(bodies[0])) < 10_000


def test_segments_that_fall_one_by_one_are_one_ticket(monitor):
    monitor.configure(models={"m": {"floor": 0.5}})
    for fallen in range(1, 21):
        monitor.run(
            MINUTE, [100 * n for n in GOOD], segments={f"shop={number}": BAD for number in range(fallen)}
        )
    assert monitor.sent() == ["ticket floor m shop=0"] + ["update floor m shop=0"] * 4


def test_each_channel_hears_the_end_of_what_it_was_told(monitor):
    def hook(**route):
        return {"type": "webhook", "url": "http://127.0.0.1:9/unused", **route}

    channels = {"pager": hook(severity="page"), "queue": hook(severity="ticket"), "other": hook(models="x*")}
    monitor.configure(channels=channels)
    monitor.run(3 * DAY, GOOD)
    monitor.run(HOUR, [17, 3, 57, 323])
    monitor.run(HOUR, COLLAPSED)
    monitor.run(DAY, GOOD)

    heard = {
        name: [(row.alert["rule"], row.firing) for row in monitor.notifications(name)] for name in channels
    }
    assert heard["other"] == []
    assert heard["pager"][0] == ("undefined", True)
    assert heard["queue"][0] == ("class_mix", True)
    assert heard["pager"][-1] == heard["queue"][-1] == ("undefined", False)
    assert len({row.incident for row in monitor.notifications()}) == 1


def test_a_models_segments_share_one_budget():
    assert share_of_budget(0) == 1
    assert sum(map(share_of_budget, range(1, 9001))) == pytest.approx(1)


def test_the_database_refuses_a_second_open_alert(database):
    monitor = Monitor(database, models={"m": {"floor": 0.5}})
    monitor.run(MINUTE, BAD)
    with monitor.database.write() as db, pytest.raises(IntegrityError), db.begin_nested():
        alerts.add(db, [replace(alerts.get(db, 1), id=2)])


def test_every_transition_is_kept_with_its_reason(monitor):
    for seconds, counts in ((3 * DAY, GOOD), (HOUR, [77, 23, 23, 77]), (HOUR, BAD), (DAY, GOOD)):
        monitor.run(seconds, counts)
    assert [change.reason for change in monitor.read(alerts.history, 1)] == [
        "fired",
        "drop_doubled",
        "recovered",
    ]


def remembered(monitor):
    return monitor.read(lambda db: [row._asdict() for row in db.execute(rule_states.select())])


def rewind(monitor, to=0, then=()):
    """Of the rules alone. `then` is what they remembered at that time."""
    with monitor.database.write() as db:
        Alerting(db, monitor.config, Profiles(monitor.config.model, monitor.catalog)).rewind(db, to)
        db.execute(rule_states.delete())
        for row in then:
            db.execute(rule_states.insert(), row)
    monitor.restart()


def test_a_rewind_into_a_drop_reopens_it_and_repeats_no_page(monitor):
    monitor.run(3 * DAY, GOOD)
    monitor.run(HOUR, [77, 23, 23, 77])
    savepoint = monitor.now, remembered(monitor)
    monitor.run(HOUR, BAD)
    assert monitor.sent() == ["page drop m"] * 2
    rewind(monitor, *savepoint)
    monitor.run(HOUR, BAD)
    monitor.run(DAY, GOOD)
    assert monitor.sent() == ["resolved drop m"]
    rewind(monitor, *savepoint)
    assert (monitor.open(), monitor.sent()) == (["drop m"], [])
    monitor.run(DAY, GOOD)
    assert monitor.sent() == []
    assert [change.reason for change in monitor.read(alerts.history, 1)] == ["fired", "recovered"]


def test_a_rewind_resolves_what_was_sent_and_drops_the_rest(monitor):
    for seconds, counts in ((3 * DAY, GOOD), (HOUR, BAD), (DAY, GOOD), (HOUR, BAD)):
        monitor.pairs(monitor.steps(seconds), counts)
        monitor.now += seconds
    monitor.advance(MINUTE)
    assert (len(monitor.alerts()), monitor.sent()) == (2, ["page drop m"])
    rewind(monitor)
    monitor.run(DAY, BAD)
    assert monitor.sent() == ["resolved drop m"]
    assert [(alert.id, alert.reason) for alert in monitor.alerts()] == [(2, "rewound")]


def test_a_validation_matrix_waits_for_its_model_and_outlives_a_rewind(monitor):
    monitor.configure(models={"m": {}})
    monitor.act(actions.pin_matrix, "m", measure([[8500, 1500], [1500, 8500]]))
    monitor.advance(MINUTE)
    monitor.run(HOUR, BAD)
    assert monitor.sent() == ["page drop m"]
    assert monitor.alerts()[0].before["matrix"] == [[8500, 1500], [1500, 8500]]
    rewind(monitor)
    monitor.run(HOUR, GOOD)
    (baseline_status,) = monitor.act(baselines, [0])
    assert (baseline_status["state"], baseline_status["mcc"]) == ("pinned", pytest.approx(0.7))
