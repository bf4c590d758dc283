"""A wrong mapping, then a corrected one and a rewind, ends as a right first run does."""

import time
from contextlib import closing
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka import TopicPartition

from monitor.core.times import DAY, HOUR, MINUTE, floor, rfc3339
from monitor.join import index
from monitor.rewind import rewind
from tests.support.daemon import Monitor
from tests.support.judge import hourly_counts, sql_pairs, stored_counts, stories
from tests.support.kafka import eventually
from tests.support.rig import B_COUNTS, Rig, T, b_outcomes, b_predictions, base_set, four, outcome, pairs


def rewound(rig, to):
    done = rewind(rig.database, rig.config, to, rig.now, lambda *_: True)
    rig.restart()
    return done


@settings(max_examples=30)
@given(stories(), st.data(), st.sampled_from([4, 50_000]))
def test_a_rewind_leaves_the_counts_of_what_came_before(tmp_path_factory, story, data, large):
    rig = Rig(f"sqlite:///{tmp_path_factory.mktemp('story')}/monitor.db", now=T, horizon="21d")
    with closing(rig.database), patch.object(index, "LARGE", large):
        read_at = [
            (rig.now, rig.send(events).advance(rig.now + pause + MINUTE))[0] for events, pause, _ in story
        ]
        kept = len(story)
        for _ in range(2):
            kept = data.draw(st.integers(0, kept))
            rewound(rig, [*read_at, rig.now][kept])
            assert stored_counts(rig) == hourly_counts(
                sql_pairs([e for events, *_ in story[:kept] for e in events])
            )
        for events, *_ in story[kept:]:
            rig.send(events)
        rig.advance(rig.now + MINUTE)
        everything = [event for events, *_ in story for event in events]
        assert stored_counts(rig) == hourly_counts(sql_pairs(everything))
        assert rig.status()["events"]["read"] == len(everything)


def test_it_stops_at_the_horizon_and_keeps_what_only_a_later_batch_remembered(any_rig):
    rig = any_rig
    rig.restart(horizon="10d")
    rig.send(b_predictions()).wait(T + 8 * DAY)
    rig.send([outcome(f"b{i}", "wrong", rig.now) for i in range(1, 11)]).wait(T + 15 * DAY)
    done = rewound(rig, 0)
    assert (done.events, done.to, "horizon" in done.held_by) == (10, T + 1800, True)
    assert rig.send(b_outcomes(ts=T + 8 * DAY)).advance(rig.now + MINUTE).counts() == B_COUNTS


def test_names_that_a_wrong_mapping_made_are_given_back(any_rig):
    rig = any_rig
    rig.send(base_set()).advance(T + HOUR)
    rig.send(base_set("later", T + HOUR), fields={"model": "id"}).advance(T + 2 * HOUR)
    assert len(rig.status()["models"]) == 11
    rewound(rig, T + HOUR)
    rig.send(base_set("later", T + HOUR)).advance(T + 3 * HOUR)
    assert (
        rig.sql("SELECT DISTINCT model FROM mcc_history") == rig.sql("SELECT model FROM series") == [("m",)]
    )
    assert four(rig.model()["windows"]["24h"]) == [8, 2, 4, 6]


WRONG = {
    "model": {"fields": {"model": "release"}},
    "version": {"fields": {"version": "id"}},
    "zone": {"timezone": "Asia/Tokyo"},
    "labels": {"fields": {"actual": "other"}},
}


@pytest.mark.parametrize("mistake", WRONG)
def test_a_corrected_mapping_ends_as_a_right_first_run(tmp_path, kafka, mistake):
    topic, start = kafka.topic(2), floor(time.time(), HOUR) - 5 * HOUR
    events = [
        event for copy in range(100) for event in base_set(f"{copy}-", start + copy * MINUTE, release="r1")
    ]
    other = [{"other": 1 - event["actual"]} if "actual" in event else {} for event in events]
    kafka.send(
        topic, [e | more | {"ts": rfc3339(e["ts"])[:-1]} for e, more in zip(events, other, strict=True)]
    )

    def monitor(name, **source):
        (tmp_path / name).mkdir(exist_ok=True)
        return Monitor(tmp_path / name, kafka=kafka.options, sources=[{"topic": topic, **source}])

    def result(monitor):
        report = monitor.catch_up()
        history = monitor.json("history", "m", "--every", "1h", "--to", rfc3339(start + 3 * HOUR))
        return (
            report["events"],
            [model["total"] for model in report["models"]],
            history,
            monitor.json("baseline", "m"),
        )

    monitor("corrected", **WRONG[mistake]).catch_up()
    assert monitor("corrected").json("rewind", "--to", "start")["events"] == 2000
    assert result(monitor("corrected")) == result(monitor("right"))


def test_a_rewind_past_what_kafka_holds_loses_nothing(tmp_path, kafka):
    topic = kafka.topic()
    monitor = Monitor(tmp_path, kafka=kafka.options, sources=[{"topic": topic}])
    for copy in "ab":
        kafka.send(topic, base_set(copy))
        monitor.catch_up()
    kafka.admin.delete_records({TopicPartition(topic, 0): 15})
    said = monitor.call("rewind", "--to", "start").stdout
    assert (f"{topic}/0 no longer holds" in said, "Took back 20 events" in said) == (True, True)
    assert monitor.counts() == B_COUNTS
    assert (monitor.catch_up()["events"]["read"], monitor.counts()) == (40, [8, 2, 4, 6])


@pytest.mark.slow
def test_a_running_daemon_reads_a_rewound_file_again_unless_it_was_overwritten(tmp_path, caplog):
    caplog.set_level("INFO", "monitor")
    monitor, export = Monitor(tmp_path, sources=[{"file": "*.csv"}]), tmp_path / "export.csv"
    export.write_text("id,model,prediction,actual\na,m,1,1\n")
    with monitor.working():
        eventually(lambda: monitor.counts() == [1, 0, 0, 0])
        export.write_text("id,model,prediction,actual\nb,m,0,0\n")
        eventually(lambda: monitor.counts() == [1, 0, 0, 1])
        assert "export.csv no longer holds" in monitor.json("rewind", "--to", "start")["held_by"]
        eventually(lambda: "now leads" in caplog.text)
        eventually(lambda: monitor.counts() == [1, 0, 0, 1])


def hours_of(first, last, counts):
    """A batch for each ten minutes, with the time at which it is read."""
    return [(at + 600, pairs(counts, at)) for at in range(T + first * HOUR, T + last * HOUR, 600)]


def live(rig, batches):
    for now, events in batches:
        rig.now = now
        rig.send(events).advance()
    return rig


@pytest.mark.parametrize("hour", [4, 8])
def test_a_drop_is_still_a_drop_after_a_rewind_to_before_it_or_into_it(rig, hour):
    def outcome_of():
        report = rig.status()
        drops = [(a["fired_at"], a["state"]) for a in report["alerts"] if a["reason"] != "rewound"]
        return drops, report["models"], rig.sql("SELECT * FROM mcc_history ORDER BY 1, 3")

    batches = hours_of(0, 6, [40, 10, 10, 40]) + hours_of(6, 10, [30, 20, 20, 30])
    live(rig, batches)
    before = outcome_of()
    assert [state for _, state in before[0]] == ["firing"]
    done = rewound(rig, T + hour * HOUR)
    rig.send([event for now, events in batches if now > done.to for event in events]).advance()
    assert outcome_of() == before


def test_windows_are_whole_after_a_rewind_of_more_than_two_days(rig):
    batches = [(T + h * HOUR + 600, base_set(f"{h}-", T + h * HOUR + 300)) for h in range(0, 100, 5)]
    live(rig, batches)
    done = rewound(rig, T + 22 * HOUR)
    correction = [outcome("20-b6", 1, T + 21 * HOUR)]
    rig.send(correction).advance(done.to + HOUR)
    assert four(rig.model()["windows"]["24h"]) == [21, 5, 9, 15]
    assert rig.advance(T + 60 * HOUR).model()["windows"]["24h"]["n"] == 0


def test_it_stops_at_what_would_be_too_late_to_read_again(rig):
    rig.restart(horizon="10d")
    rig.send(base_set()).wait(T + 8 * DAY)
    rig.send(base_set("late", T - DAY)).wait(T + 12 * DAY)
    done = rewound(rig, T + 7 * DAY)
    assert (done.events, "too_late" in done.held_by, rig.counts()) == (0, True, [8, 2, 4, 6])
