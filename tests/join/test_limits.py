"""Limits count what is active, keep models apart, and raise a ticket."""

import pytest

from benchmarks import limits
from monitor.core import catalog
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.join import pairing
from tests.support.rig import T, cells, outcome, pairs, prediction

ONE = [1, 0, 0, 0]


def junk(count, ts=T):
    return [prediction(f"{ts}-{i}", 1, ts, f"junk-{ts}-{i}", actual=1) for i in range(count)]


def tickets(rig):
    return [alert for alert in rig.status()["alerts"] if alert["rule"] == "limit"]


def tracked(rig, model, segment):
    query = f"SELECT DISTINCT value FROM mcc_counts WHERE model = '{model}' AND segment = '{segment}'"
    return {value for (value,) in rig.sql(query)}


def test_junk_models_give_up_their_places_and_those_in_use_keep_theirs(any_rig, monkeypatch):
    rig = any_rig
    monkeypatch.setattr(catalog, "MAX_MODELS", 3)
    rig.send(pairs(ONE) + junk(4)).advance(T + 5 * DAY)
    assert rig.send(pairs(ONE, rig.now) + pairs(ONE, rig.now, "early")).rejected() == {"too_many_models": 3}
    rig.advance(T + 8 * DAY).restart()
    rig.send(pairs(ONE, rig.now, "new")).send(junk(2, rig.now))
    assert (rig.counts("new"), rig.rejected()) == (ONE, {"too_many_models": 4})


def test_junk_that_never_stops_has_an_end(rig, monkeypatch):
    monkeypatch.setattr(catalog, "MAX_MODELS", 3)
    rig.send([event for day in range(0, 300, 10) for event in junk(4, T - day * DAY)])
    assert len(rig.status()["models"]) == 3 * catalog.WITH_IDLE


@pytest.mark.parametrize("batch", [100, 1500])
def test_hourly_retraining_is_tracked_for_good(rig, batch):
    events = [pairs(ONE, T - (1500 - hour) * HOUR, version=hour)[0] for hour in range(1500)]
    for first in range(0, len(events), batch):
        rig.send(events[first : first + batch])
    assert (rig.status()["events"]["segment_overflow"], len(tracked(rig, "m", "version"))) == (0, 1500)


def test_unbounded_segments_spend_only_their_own_share(rig, monkeypatch):
    monkeypatch.setattr(catalog, "MAX_SERIES", 60)
    for hog in ("a", "b"):
        rig.send([pairs(ONE, model=hog, segments={"user": i})[0] for i in range(100)])
    rig.send([pairs(ONE, model=model, version=2, segments={"os": i})[0] for model in "am" for i in range(15)])
    rig.advance(T + HOUR)
    assert [len(tracked(rig, model, "user")) for model in "ab"] == [60, 30]
    assert [len(tracked(rig, model, "os")) for model in "am"] == [0, 15]
    assert tracked(rig, "a", "version") == tracked(rig, "m", "version") == {"2"}
    assert [(alert["model"], alert["facts"]["limits"]) for alert in tickets(rig)] == [
        ("a", ["segments"]),
        ("b", ["segments"]),
    ]


def test_free_text_and_outcomes_of_unknown_models_give_up_their_places(rig, monkeypatch):
    monkeypatch.setattr(catalog, "MAX_LABELS", 3)
    monkeypatch.setattr(catalog, "MAX_MODELS", 5)
    rig.send([outcome(i, f"note {i}", model=f"junk {i}") for i in range(9)]).advance(T + HOUR)
    assert [(alert["model"], alert["facts"]["limits"]) for alert in tickets(rig)] == [
        (None, ["models", "labels"])
    ]
    rig.advance(T + 8 * DAY).send([outcome("x", "dog", rig.now, model="m")])
    assert cells(rig.send([prediction("x", "cat", rig.now)]).model()["total"]) == {("dog", "cat"): 1}


@pytest.mark.parametrize("pause", [6 * HOUR, 3 * DAY])
def test_a_ticket_is_open_until_a_day_after_the_last_excess(rig, pause):
    rig.send([prediction(i, f"c{i}") for i in range(1001)]).send([outcome(0, "more", T + 20 * MINUTE)])
    for now in range(T + pause, T + 3 * DAY + 1, pause):
        rig.advance(now).restart()
    (ticket,) = tickets(rig)
    assert (ticket["severity"], ticket["resolved_at"]) == ("ticket", "2026-01-16T12:21:00Z")
    assert (
        ticket["summary"]
        == "m reached a limit at 2026-01-15 12:00 UTC: events with new classes are rejected, past 1,000"
    )


def test_an_id_with_many_models_and_labels_is_resolved_in_parts(rig, monkeypatch):
    monkeypatch.setattr(pairing, "_MATCHES_AT_ONCE", 2000)
    rig.restart(models={"strict": {"classes": ["yes", "no"]}, "mapped": {"labels": {"late": "yes"}}})
    notes = [outcome("id", f"note {i}", T + i) for i in range(1500)]
    rig.send([prediction("id", "yes", model=model) for model in ("plain", "mapped")])
    rig.send([outcome("id", "no", T - 1), *notes, outcome("id", "late", T + 1500)])
    assert rig.rejected() == {"too_many_classes": 503}
    rig.send([prediction("id", "yes", model="strict")])
    assert rig.rejected() == {"too_many_classes": 503, "unknown_class": 1}
    assert {model["model"]: [*cells(model["total"])] for model in rig.status()["models"]} == {
        "plain": [("late", "yes")],
        "mapped": [("yes", "yes")],
        "strict": [("no", "yes")],
    }


@pytest.mark.slow
@pytest.mark.parametrize("case", limits.CASES)
def test_the_limits_hold_at_full_size_under_a_memory_cap(case):
    assert limits.run(case).memory < limits.CAP
