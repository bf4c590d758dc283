import json
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import matthews_corrcoef

from monitor import replay
from monitor.config import Config
from monitor.core.errors import MonitorError
from monitor.core.times import DAY, HOUR
from monitor.query.compare import compare
from monitor.query.curves import curves
from monitor.query.history import history, overall
from monitor.query.view import NotFound, View
from monitor.store.database import Database
from tests.support.history import assert_agrees
from tests.support.rig import Rig, T, b_outcomes, b_predictions, four, outcome, pairs, prediction
from tests.support.web import viewing


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/monitor.db"


def ask(rig, question=history, *names, **options):
    with viewing(rig) as view:
        return question(view, *(names or ["m"]), **options)


def ask_of_replay(url, frame, **options):
    replay(pl.DataFrame(frame), db=url, config={"step": "1h"})
    with closing(Database(url)) as database, database.read() as db:
        return history(View.of(db, Config(), T), "default", **options)


def test_each_clock_places_a_pair_and_empty_periods_are_kept(database):
    rig = Rig(database, now=T + 3 * DAY, step="1h")
    rig.send([*b_predictions(), prediction("waits", 1), *b_outcomes(ts=T + 2 * DAY)])
    rig.send(pairs([1, 0, 0, 1], T + 2 * DAY)).advance()
    first, empty, last = ask(rig)
    assert (first["start"], first["end"]) == ("2026-01-15T00:00:00Z", "2026-01-16T00:00:00Z")
    assert (four(first), first["unlabelled"], first["labelled_share"]) == ([4, 1, 2, 3], 1, approx(10 / 11))
    assert (empty["undefined"], empty["mcc"], empty["labelled_share"]) == ("no_data", None, None)
    assert four(last) == [1, 0, 0, 1] and not last["partial"]
    (by_label,) = ask(rig, clock="label")
    assert (by_label["period"], four(by_label), by_label["unlabelled"]) == ("2026-01-17", [5, 1, 2, 4], None)


def test_a_range_cuts_its_first_and_last_period_at_whole_hours(url):
    rig = Rig(url, now=T + 3 * DAY, step="1h")
    rig.send([event for hour in range(48) for event in pairs([1, 0, 0, 0], T + hour * HOUR)]).advance()
    periods = ask(rig, start="2026-01-15T20:30Z", end="2026-01-17T01:10Z")
    assert [(p["start"][8:16], p["end"][8:16], p["n"], p["partial"]) for p in periods] == [
        ("15T20:00", "16T00:00", 4, True),
        ("16T00:00", "17T00:00", 24, False),
        ("17T00:00", "17T02:00", 2, True),
    ]
    assert ask(rig, start="2026-02-01") == ask(rig, end="2025-01-01") == []
    assert [p["undefined"] for p in ask(rig, start="2025-01-01", end="2025-01-03")] == ["no_data"] * 2


def test_a_segment_has_its_own_history_and_no_score_metrics(url):
    rig = Rig(url).send(pairs([4, 1, 2, 3], segments={"country": "NL"}, score=0.5) + pairs([1, 0, 0, 0]))
    (period,) = ask(rig, segment="country = NL")
    assert four(period) == [4, 1, 2, 3] and "roc_auc" not in period["metrics"]
    with pytest.raises(NotFound, match="the nearest is 'country=NL'"):
        ask(rig, segment="country=nl")
    with pytest.raises(NotFound, match="the nearest is 'm'"):
        ask(rig, history, "M")


def test_rows_with_no_times_give_a_total_only(url):
    with pytest.raises(MonitorError, match="have no times"):
        ask_of_replay(url, {"prediction": [1, 0, 1], "actual": [1, 0, 0]})
    with closing(Database(url)) as database, database.read() as db:
        assert four(overall(View.of(db, Config(), T), "default")) == [1, 0, 1, 1]


def test_under_settle_the_default_fills_in_and_young_periods_are_provisional(url):
    rig = Rig(url, now=T + 3 * DAY, step="1h", models={"m": {"settle": "2d", "default_outcome": 0}})
    for ts in (T, T + 2 * DAY):
        rig.send([*b_predictions(str(ts), ts), *(outcome(f"{ts}b{i}", 1, ts) for i in range(1, 6))])
    old, _, young = ask(rig.advance())
    assert four(old) == four(young) == rig.counts() == [4, 1, 2, 3]
    assert (old["provisional"], young["provisional"], old["labelled_share"]) == (False, True, 0.5)


def test_scores_crowded_near_zero_agree_with_scikit_learn(url):
    random, n = np.random.default_rng(1), 200_000
    score = 1 / (1 + np.exp(-random.normal(-8.2, 2, n)))
    actual, at = (random.random(n) < score).astype(int), random.integers(T - 4 * DAY, T, n)
    assert actual.mean() == approx(0.002, abs=0.0003)
    predicted = (score > 0.02).astype(int)
    frame = {"ts": at, "score": score, "prediction": predicted, "actual": actual}
    periods = ask_of_replay(url, frame, tz="Asia/Kolkata")
    assert_agrees(periods, at, actual.astype(str), predicted.astype(str), score)


def overconfident(n, seed):
    random = np.random.default_rng(seed)
    score = random.random(n)
    return score, (random.random(n) < 0.2 + 0.6 * score).astype(int)


@pytest.mark.parametrize("labelled", [0, 0.5])
def test_an_estimate_stands_beside_the_measure_where_labels_are_missing(url, labelled):
    score, actual = overconfident(40_000, 2)
    late = np.arange(len(score)) >= 20_000
    known = np.arange(len(score)) < 20_000 * (1 + labelled)
    frame = {"ts": T - DAY + late * DAY, "score": score, "actual": np.where(known, actual, np.nan)}
    before, after = ask_of_replay(url, frame)
    truth, estimate = matthews_corrcoef(actual[late], score[late] >= 0.5), after["estimate"]
    assert before["estimate"] is None and after["n"] == 20_000 * labelled
    assert estimate["low"] < truth < estimate["high"] < estimate["low"] + 0.05


def test_scores_that_contradict_their_predictions_give_no_curves_or_metrics(url):
    said = np.arange(200) % 2
    frame = {"prediction": said, "score": np.linspace(0.5, 1, 200), "actual": said}
    (period,) = ask_of_replay(url, frame | {"ts": np.full(200, 1767225600)})
    assert (period["scores_undefined"], period["metrics"]["brier"]) == ("contradictory", None)
    with closing(Database(url)) as database, database.read() as db:
        assert curves(View.of(db, Config(step="1h"), 1767300000), "default")["thresholds"] == []


def test_the_estimate_is_not_misled_when_only_positives_are_reported(url):
    score, actual = overconfident(8_000, 3)
    rig = Rig(url, now=T + 3 * DAY, step="1h", models={"m": {"settle": "2d", "default_outcome": 0}})
    rig.send([prediction(i, int(s >= 0.5), T + i // 4000 * 2 * DAY, score=s) for i, s in enumerate(score)])
    rig.send([outcome(i, 1, T + 2 * DAY) for i in range(4400) if actual[i]]).advance()
    old, _, young = ask(rig)
    truth = matthews_corrcoef(actual[4000:], score[4000:] >= 0.5)
    assert old["estimate"] is None and old["metrics"]["roc_auc"] == approx(0.7, abs=0.02)
    assert young["mcc"] < 0.15 < young["estimate"]["low"] < truth < young["estimate"]["high"]


def test_a_thousand_classes_give_a_small_answer(url):
    at, actual = np.repeat(T - np.arange(5) * DAY, 2000), np.arange(10_000) % 1000
    predicted = np.where(np.arange(10_000) % 3, actual, (actual + 1) % 1000)
    periods = ask_of_replay(url, {"ts": at, "prediction": predicted, "actual": actual})
    assert len(json.dumps(periods)) < 5_000 and all(period["matrix_omitted"] for period in periods)
    assert periods[-1]["mcc"] == approx(matthews_corrcoef(actual[:2000], predicted[:2000]), abs=1e-12)
    with closing(Database(url)) as database, database.read() as db:
        assert len(overall(View.of(db, Config(), T), "default")["matrix"]) == 1000


def test_curves_find_the_best_thresholds(url):
    rig = Rig(url, models={"m": {"costs": {"fp": 1, "fn": 100}}})
    rig.send(pairs([40, 0, 2, 0], score=0.75) + pairs([0, 5, 0, 45], score=0.25))
    found = ask(rig.send(pairs([0, 0, 0, 50], score=0.125) + pairs([1, 0, 0, 0], model="plain")), curves)
    assert (found["best_mcc"]["threshold"], found["best_mcc"]["tp"]) == (0.75, 40)
    assert (found["best_cost"]["threshold"], found["best_cost"]["cost"]) == (0.25, 47)
    assert [band["observed"] for band in found["calibration"]] == approx([0, 0.1, 40 / 42])
    assert not any(ask(rig, curves, "plain").values())


def test_compare_takes_models_versions_and_segments_whatever_their_names(url):
    rig = Rig(url).send(pairs([400, 100, 100, 400], model="me@corp", version="7"))
    rig.send(pairs([450, 50, 50, 450], model="me@corp", version="8@x", shadow=True))
    rig.send(pairs([4, 1, 1, 4], model="me", segments={"os": "ios"}) + pairs([1, 1, 0, 0], model="one"))
    found = ask(rig, compare, "me@corp@7", "me@corp@8@x")
    assert found["difference"] == approx(0.2) and 0 < found["low"] < 0.2 < found["high"]
    assert found["verdict"].startswith("me@corp@8@x is better than me@corp@7")
    same = ask(rig, compare, "me@corp", "me@os=ios")
    assert (same["a"]["n"], same["b"]["segment"], same["significant"]) == (1000, "os=ios", False)
    assert "one has no MCC here: one actual class" in ask(rig, compare, "me", "one")["verdict"]
    with pytest.raises(NotFound, match="the nearest is 'version=7'"):
        ask(rig, compare, "me", "me@corp@77")
