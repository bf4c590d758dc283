"""An open alert tells of its episode as that stands, and a new baseline ends only what it should."""

import numpy as np
import pytest
from sklearn.metrics import matthews_corrcoef

from monitor.alerts.requests import Silence
from monitor.core.errors import UsageError
from monitor.core.notification import Notification
from monitor.core.times import DAY, HOUR, MINUTE, rfc3339
from monitor.notify.channels.text import headline
from monitor.query import actions
from tests.support.alerting import BAD, COLLAPSED, GOOD, START, Monitor

ONSET = START + 3 * DAY
WELL, POORLY, INVERTED = [35, 5, 5, 35], [20, 20, 20, 20], [8, 32, 32, 8]


@pytest.fixture
def monitor(tmp_path):
    return Monitor(f"sqlite:///{tmp_path}/db")


def mcc(counts):
    return matthews_corrcoef([1, 1, 0, 0], [1, 0, 1, 0], sample_weight=counts)


def run(monitor, seconds, brazil, holland, every=None):
    segments = {"country=BR": brazil, "country=NL": holland}
    monitor.run(seconds, np.add(brazil, holland), every, segments=segments)


def pages(monitor):
    first_of_each = {row.page: row.alert for row in reversed(monitor.notifications()) if row.firing}
    return [first_of_each[number] for number in sorted(first_of_each)]


@pytest.mark.parametrize("every", [MINUTE, None])
def test_a_second_page_gives_the_new_level_its_onset_and_who_is_hit_now(monitor, every):
    run(monitor, 3 * DAY, WELL, WELL)
    run(monitor, HOUR, POORLY, WELL)
    run(monitor, 4 * HOUR, POORLY, WELL)
    run(monitor, 15 * MINUTE, INVERTED, INVERTED, every)
    first, second = pages(monitor)
    assert first["summary"].endswith("MCC 0.75 to 0.38 since 2026-01-08 00:00 UTC, mostly country=BR")
    few = " on 160 cases" if every else ""
    assert second["summary"].endswith(
        f"0.75 to -0.60{few} since 2026-01-08 05:00 UTC, now in country=BR and country=NL"
    )
    assert second["since"]["mcc"] == pytest.approx(mcc(INVERTED))
    assert "Before it got worse, MCC had been 0.38 since 2026-01-08 00:00 UTC." in second["details"]
    assert (second["began_at"], second["paged_at"]) == (rfc3339(ONSET), first["fired_at"])

    run(monitor, 2 * HOUR, INVERTED, INVERTED)
    assert monitor.alerts()[0].summary.endswith(
        "-0.60 since 2026-01-08 05:00 UTC, now in country=BR and country=NL"
    )
    run(monitor, DAY, WELL, WELL)
    assert "from 2026-01-08 00:00 UTC until 2026-01-08 07:15 UTC" in monitor.alerts()[0].summary


def test_an_open_alerts_figures_follow_its_episode_live_and_in_a_backlog_alike(tmp_path):
    found = []
    for every in (MINUTE, None):
        monitor = Monitor(f"sqlite:///{tmp_path}/{every}")
        monitor.run(3 * DAY, GOOD)
        monitor.run(3 * MINUTE, [45, 55, 55, 45], every)
        monitor.run(177 * MINUTE, BAD, every)
        found.append(monitor.alerts()[0])
        assert monitor.sent() == ["page drop m"]
        assert len(monitor.notifications()) <= 6
    live, backlog = found
    assert (live.summary, live.since) == (backlog.summary, backlog.since)
    assert live.since["n"] >= 7 / 8 * 180 * 200
    assert live.since["mcc"] == pytest.approx(mcc(BAD), abs=0.01)


def test_a_drop_that_has_yet_to_resolve_never_reports_a_rise(monitor):
    monitor.run(3 * DAY, [7, 3, 3, 7])
    monitor.run(10 * MINUTE, [3, 7, 7, 3])
    monitor.run(4 * MINUTE, [900, 100, 100, 900], every=MINUTE)
    (alert,) = monitor.alerts(open_only=True, rule="drop")
    assert alert.since["mcc"] < alert.before["mcc"], alert.summary


def test_a_floor_and_a_collapse_follow_their_episodes_too(monitor):
    monitor.configure(models={"m": {"floor": 0.5, "drop": "off"}})
    for seconds, counts, collapsing in ((3 * DAY, GOOD, GOOD), (3 * HOUR, BAD, COLLAPSED)):
        monitor.pairs(monitor.steps(seconds), collapsing, "stuck")
        monitor.run(seconds, counts)
    summaries = {(alert.model, alert.rule): alert.summary for alert in monitor.alerts()}
    assert "MCC 0.20 over 1h" in summaries["m", "floor"]
    assert "only class 0 for 35,400 labelled cases" in summaries["stuck", "undefined"]


def test_the_end_of_a_silence_does_not_repeat_the_page_of_a_drop_that_had_doubled(monitor):
    monitor.configure(models={"m": {"floor": 0.6}})
    for seconds, counts in ((3 * DAY, WELL), (2 * HOUR, POORLY), (2 * HOUR, INVERTED)):
        run(monitor, seconds, counts, WELL if counts is POORLY else counts)
    assert monitor.sent() == ["page drop m", "page drop m"]
    monitor.act(actions.silence, Silence(model="m", rule="drop", until=monitor.now + HOUR))
    run(monitor, 2 * HOUR, INVERTED, INVERTED, every=30 * MINUTE)
    assert monitor.sent() == ["update floor m", "update drop m"]


def test_after_accept_neither_of_two_identical_segments_is_blamed(monitor):
    middling = [28, 12, 12, 28]
    run(monitor, 3 * DAY, WELL, WELL)
    run(monitor, HOUR, middling, middling)
    monitor.act(actions.accept, 1, "ann")
    run(monitor, 2 * HOUR, middling, middling)
    run(monitor, HOUR, POORLY, POORLY)
    (drop,) = [alert for alert in monitor.alerts(open_only=True) if alert.segment is None]
    assert "mostly" not in drop.facts and "mostly" not in drop.summary


def test_accepting_a_drop_leaves_a_collapse_open_and_pages_nobody(monitor):
    for seconds, counts in ((3 * DAY, GOOD), (HOUR, BAD), (HOUR, COLLAPSED)):
        monitor.run(seconds, counts)
    assert monitor.sent() == ["page drop m", "page undefined m"]
    by_rule = {alert.rule: alert.id for alert in monitor.alerts()}
    for rule in ("undefined", "prediction_shift"):
        with pytest.raises(UsageError, match="no level to accept"):
            monitor.act(actions.accept, by_rule[rule])
    monitor.act(actions.accept, by_rule["drop"], "ann")
    monitor.run(2 * HOUR, COLLAPSED, every=10 * MINUTE)
    assert (monitor.open(), monitor.sent()) == (["prediction_shift m", "undefined m"], [])
    monitor.run(DAY, BAD)
    assert (monitor.open(), monitor.sent()) == ([], ["resolved drop m", "resolved undefined m"])
    monitor.run(HOUR, COLLAPSED)
    assert monitor.sent() == ["page undefined m"]


def test_the_resolve_of_an_accepted_alert_names_who_accepted_first(monitor):
    monitor.run(3 * DAY, GOOD)
    monitor.run(HOUR, BAD)
    monitor.act(actions.accept, 1, "ann")
    monitor.act(actions.accept, 1, "bob")
    monitor.run(MINUTE, BAD)
    row = monitor.notifications()[-1]
    assert (row.alert["reason"], row.alert["accepted_by"]) == ("new_baseline", "ann")
    assert headline(Notification("log", row.incident, row.alert)).startswith(
        "[RESOLVED] ann accepted this level"
    )


def test_paged_at_is_when_an_alert_first_was_a_page(monitor):
    monitor.traffic(monitor.steps(HOUR), accepted=70, rejected=30)
    monitor.advance(HOUR)
    assert [(alert.severity, alert.paged_at) for alert in monitor.alerts(rule="rejects")] == [
        ("ticket", None)
    ]
    monitor.traffic(monitor.steps(HOUR), accepted=1, rejected=99)
    monitor.advance(HOUR)
    (alert,) = monitor.alerts(rule="rejects")
    assert (alert.fired_at, alert.paged_at) == (START + 5 * MINUTE, START + 65 * MINUTE)


def test_a_drop_that_noise_exaggerated_at_first_still_pages_when_it_doubles(monitor):
    random, models = np.random.default_rng(5), [f"m{n}" for n in range(40)]
    for seconds, right in ((3 * DAY, 0.875), (5 * HOUR, 0.68), (5 * HOUR, 0.19)):
        assert not any(alert.escalations for alert in monitor.alerts())
        at, means = monitor.steps(seconds), 5 * np.array([right, 1 - right, 1 - right, right])
        for model in models:
            monitor.pairs(at, random.poisson(means, (len(at), 4)), model)
        monitor.advance(seconds)
    assert {alert.model for alert in monitor.alerts(rule="drop") if alert.escalations} == set(models)


def test_a_quiet_model_that_predicts_one_class_for_two_days_is_paged(monitor):
    random, models = np.random.default_rng(1), [f"m{n}" for n in range(20)]
    for days, shares in ((14, [0.08, 0.02, 0.02, 0.88]), (2, [0, 0.1, 0, 0.9])):
        assert monitor.alerts(rule="undefined") == []
        at = monitor.steps(days * DAY, every=15 * MINUTE)
        for model in models:
            monitor.pairs(at, random.multinomial(1, shares, len(at)), model)
        monitor.advance(days * DAY)
    paged = {alert.model for alert in monitor.alerts(rule="undefined") if alert.severity == "page"}
    assert paged == set(models)
