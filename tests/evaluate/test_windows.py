"""Windows, snapshots and settling, through the whole pipeline."""

import json
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor import replay
from monitor.core.counts import Cells, Resolution
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.evaluate import evaluator
from monitor.evaluate.retention import apply_retention
from monitor.evaluate.windows import PairWindow
from monitor.store import chunks
from tests.support.rig import B_COUNTS, T, b_predictions, base_set, cells, four, outcome, pairs, prediction


def window(rig, name="1h"):
    return rig.model()["windows"][name]


def test_a_pair_is_placed_by_its_label_time_and_a_window_includes_its_start(rig):
    edges = pairs([0, 0, 1, 0], T - 1800) + pairs([0, 0, 0, 1], T - 1801)
    rig.send(
        [*base_set(), *edges, prediction("slow", 0, T - 2 * HOUR), outcome("slow", 1, T + 1200)]
    ).advance()
    assert (four(window(rig)), round(window(rig)["mcc"], 6)) == ([4, 2, 3, 3], 0.169031)
    by_prediction = rig.sql("SELECT hour, n FROM mcc_counts WHERE clock = 'prediction' ORDER BY hour")
    assert by_prediction[0] == ("2026-01-15 10:00:00", 1)
    emptied = window(rig.advance(T + 2 * HOUR))
    assert (emptied["n"], emptied["mcc"], emptied["undefined"]) == (0, None, "no_data")


def test_classes_come_and_go(rig):
    steady = {("a", "a"): 3, ("a", "b"): 1, ("b", "a"): 1, ("b", "b"): 4}
    rig.send(pairs(steady, T + 1200) + pairs({("c", "a"): 2, ("c", "b"): 1}))
    seen = [window(rig.advance())]
    seen += [window(rig.send(pairs({("b", "d"): 1})).advance(T + 1860)), window(rig.advance(T + HOUR + 60))]
    assert [(each["n"], round(each["mcc"], 6)) for each in seen] == [
        (12, 0.364662),
        (13, 0.304449),
        (9, 0.55),
    ]
    assert seen[-1]["labels"] == ["a", "b"]
    newest = rig.sql("SELECT cells, tp FROM snapshots WHERE window_name = '1h' ORDER BY at DESC LIMIT 1")[0]
    assert ({(a, p): n for a, p, n in json.loads(newest[0])}, newest[1]) == (steady, None)


def test_a_window_of_pairs_holds_the_latest_whole_buckets_however_old(rig):
    rig.restart(windows=[15])
    for days in (9, 6, 3):
        rig.send(base_set(f"{days}", T - days * DAY))
    assert four(window(rig.advance(), "15")) == [8, 2, 4, 6]
    rig.restart()
    rig.send([outcome(f"3b{i}", None, T) for i in range(1, 7)]).advance(rig.now + MINUTE)
    assert window(rig, "15")["n"] == 24
    assert four(window(rig.send(pairs([20, 0, 0, 0], rig.now)).advance(rig.now + MINUTE), "15")) == [
        20,
        0,
        0,
        0,
    ]


class Stored:
    """Counts in a list, by the minute."""

    def __init__(self):
        self.rows = Counter()

    def pairs(self, series, start, end, *, resolution):
        rows = [(*key, n) for key, n in self.rows.items() if start <= key[0] < end and n]
        found = Cells(*np.array(rows, np.int64).reshape(-1, 5).T).of(series)
        return found.summed(HOUR) if resolution is Resolution.HOUR else found

    def latest(self, series, end, wanted):
        held = 0
        for at in sorted({key[0] for key in self.rows if key[0] < end}, reverse=True):
            if held < wanted:
                held += sum(n for key, n in self.rows.items() if key[:2] == (at, series))
        return held


CHANGES = st.lists(
    st.tuples(st.integers(0, 14), st.integers(0, 1), st.integers(1, 2), st.integers(-4, 4)), max_size=8
)


@settings(max_examples=200)
@given(st.lists(st.tuples(CHANGES, st.integers(1, 4)), max_size=6), st.integers(1, 6))
def test_a_window_of_pairs_equals_a_fresh_sum_at_every_step(blocks, wanted):
    past, sliding, end = Stored(), PairWindow(wanted, MINUTE, T), T
    for changes, steps in blocks:
        for minute, series, label, n in changes:
            key = T + minute * MINUTE, series, label, 1
            n = max(n, -past.rows[key])
            past.rows[key] += n
            sliding.amend(Cells(*np.array([[*key, n]]).T))
        times = end + MINUTE * np.arange(1, steps + 1)
        timeline, end = sliding.slide(past, np.arange(2), int(times[-1])), int(times[-1])
        for series in (0, 1):
            ((_, found),) = timeline.matrices(np.full(steps, series), times)
            assert np.bincount(found.matrix, found.n, steps).tolist() == [
                past.latest(series, at, wanted) for at in times
            ]


def snapshots(rig):
    return rig.sql("SELECT at, window_name, n, tp, mcc FROM snapshots WHERE n > 0 ORDER BY 1, 2")


def test_catching_up_in_blocks_takes_the_snapshots_of_a_live_run(rig, tmp_path, monkeypatch):
    live = type(rig)(f"sqlite:///{tmp_path}/live.db", now=T, windows=["10m", 25])
    rig.restart(windows=["10m", 25])
    monkeypatch.setattr(evaluator, "_COUNTS_IN_A_BLOCK", 10)
    monkeypatch.setattr(chunks, "_CHUNK_ROWS", 10)
    for minute in range(40):
        events = pairs([minute % 7, 1, minute % 3, 2], T + minute * MINUTE) if minute % 20 < 8 else []
        live.send(events).advance(T + (minute + 1) * MINUTE)
        rig.send(events)
    assert snapshots(rig.advance(live.now)) == snapshots(live) != []


def test_missed_steps_are_evaluated_and_a_clock_set_back_repeats_none(any_rig, host_in_new_york):
    rig, start = any_rig, 1762061400  # half an hour before New York's clocks go back
    rig.now = start
    rig.send(base_set(ts=start - 120)).advance()
    for seconds in (65, 365, 245, 305, 425, 3600):
        rig.advance(start + seconds)
    taken = rig.sql(f"SELECT at FROM snapshots WHERE window_name = '24h' AND at > {start} ORDER BY at")
    assert taken == [(start + minute * MINUTE,) for minute in range(1, 61)]


def test_old_snapshots_are_thinned_to_one_an_hour(any_rig):
    rig = any_rig.send(base_set()).advance().advance(T + 3 * HOUR).advance(T + 2 * DAY + 2 * HOUR)
    with rig.database.write() as db:
        apply_retention(db, rig.config, rig.now)
    taken = rig.sql(
        f"SELECT at FROM snapshots WHERE window_name = '7d' AND at <= {T + 2 * HOUR + 60} ORDER BY at"
    )
    assert taken == [(T + HOUR,), (T + 2 * HOUR,), (T + 2 * HOUR + 60,)]


def test_status_says_why_windows_are_empty(rig):
    rig.send(base_set(ts=T - 30 * DAY)).advance()
    assert "stamped 30d ago" in rig.model()["notes"][0]


@pytest.mark.parametrize(("default", "settled"), [({"default_outcome": 0}, B_COUNTS), ({}, [4, 1, 0, 0])])
def test_a_model_that_settles_is_judged_on_predictions_of_that_age(rig, default, settled):
    rig.restart(models={"m": {"settle": "2d", **default}})
    provisional = [outcome(f"b{i}", 0) for i in range(1, 3)]
    rig.send(b_predictions() + provisional).advance(T + DAY)
    rig.send([outcome(f"b{i}", 1, rig.now) for i in range(1, 6)]).advance(T + 2 * DAY + HOUR - MINUTE)
    assert (rig.model()["provisional"], rig.model()["total"]["n"], cells(window(rig, "7d"))) == (10, 0, {})
    for _ in range(2):
        rig.advance(rig.now + MINUTE)
        assert [rig.counts(), four(window(rig)), four(window(rig, "7d"))] == [settled] * 3
        rig.restart()
    assert window(rig.advance(T + 10 * DAY), "7d")["n"] == 0


@pytest.mark.parametrize(("first", "then"), [("5m", "1m"), ("1m", "5m"), ("4m", "5m"), ("1h", "10s")])
def test_a_correction_finds_its_bucket_after_the_step_has_changed(rig, first, then):
    rig.restart(step=first)
    rig.send(pairs([1, 0, 0, 0], T) + base_set(ts=T + 7 * MINUTE)).advance(T + HOUR)
    rig.restart(step=then)
    rig.send([outcome(f"b{i}", 0, T + HOUR) for i in range(1, 6)])
    for minutes in range(5, 25, 5):
        rig.advance(T + HOUR + minutes * MINUTE)
        assert four(window(rig, "24h")) == [1, 0, 6, 4]
    assert rig.sql("SELECT COUNT(*) FROM snapshots WHERE MIN(tp, fp, fn, tn) < 0 OR n < 0") == [(0,)]
    assert cells(window(rig)) == {}


@pytest.mark.parametrize(("first", "then"), [("1d", "3d"), ("3d", "1d"), (None, "3d")])
def test_a_change_of_settle_judges_every_pair_once(rig, first, then):
    rig.restart(models={"m": {"settle": first}})
    for day in range(5):
        rig.now = T + day * DAY + 1800
        rig.send(base_set(f"{day}", T + day * DAY)).advance()
    rig.restart(models={"m": {"settle": then}}, windows="30d")
    assert four(window(rig.advance(T + 9 * DAY), "30d")) == [5 * n for n in B_COUNTS]


def test_predictions_that_come_already_settled_are_judged_at_once(rig):
    rig.restart(models={"m": {"settle": "6h"}})
    for night in range(1, 4):
        rig.advance(T + night * DAY).send(
            [*base_set(f"{night}", rig.now - 12 * HOUR), outcome("1b6", 1, rig.now)]
        )
    assert window(rig.advance(rig.now + MINUTE), "7d")["n"] == rig.model()["baseline"]["pairs"] == 30


@pytest.mark.parametrize("stray", [{"ts": "1975-01-01"}, {}])
def test_one_stray_time_costs_a_replay_no_snapshots(tmp_path, stray):
    events = [event for hour in range(200) for event in pairs(B_COUNTS, T + hour * HOUR)]
    (tmp_path / "events.jsonl").write_text(
        "\n".join(map(json.dumps, [{"model": "m", "prediction": 1, "actual": 1, **stray}, *events]))
    )
    replay(tmp_path / "events.jsonl", db=f"{tmp_path}/kept.db")
    with closing(sqlite3.connect(tmp_path / "kept.db")) as db:
        assert (
            db.execute(f"SELECT COUNT(*) FROM snapshots WHERE window_name = '7d' AND at > {T}").fetchone()[0]
            >= 200
        )
