"""Ways in which joins and counts have gone wrong elsewhere, each with its right result."""

import json
import math

import pytest

from monitor.core import catalog
from monitor.core.times import DAY, HOUR, MINUTE, rfc3339
from tests.support.rig import (
    B_COUNTS,
    B,
    T,
    b_outcomes,
    b_predictions,
    base_set,
    cells,
    four,
    outcome,
    pairs,
    prediction,
)


def mcc(rig, name="m"):
    return round(rig.model(name)["total"]["mcc"], 6)


def set_aside(rig):
    return sum(rig.rejected().values())


def test_fields_that_are_not_ours_are_ignored(rig):
    rig.send(b_predictions(features={"age": math.nan, "limit": math.inf}, actual=None) + b_outcomes())
    assert (rig.counts(), mcc(rig), set_aside(rig)) == (B_COUNTS, 0.408248, 0)


def test_spellings_of_a_label_are_one_label(rig):
    written = {1: [1, 1.0, "1", "1.0", True], 0: [0, 0.0, "0", False]}
    for i, (id, (predicted, actual)) in enumerate(B.items()):
        rig.send([prediction(id, (written[predicted] * 3)[i]), outcome(id, (written[actual] * 3)[-1 - i])])
    assert (rig.counts(), rig.model()["total"]["labels"]) == (B_COUNTS, ["0", "1"])


def test_words_and_numbers_are_labels_together(rig):
    rig.send(pairs({("Cat", " cat"): 1, ("CAT ", 205): 1, ("205", 205): 1, (205, "205"): 1}))
    assert cells(rig.model()["total"]) == {("cat", "cat"): 1, ("cat", "205"): 1, ("205", "205"): 2}
    assert mcc(rig) == 0.577350


def test_only_an_explicit_null_withdraws_a_label(rig):
    missing = [outcome("b1", label, T + 300) for label in (math.nan, "", [1, 0])] + [
        {"id": "b1", "ts": T + 300}
    ]
    rig.send(base_set()).send([*missing, prediction("x", None), prediction("y", math.nan)])
    assert (rig.counts(), set_aside(rig)) == (B_COUNTS, 6)


def test_na_and_none_are_ordinary_labels(rig):
    rig.send(pairs({("NA", "NA"): 2, ("None", "None"): 1, ("None", "NA"): 1}))
    assert (rig.model()["total"]["matrix"], mcc(rig)) == ([[2, 0], [1, 1]], 0.577350)


def test_probabilities_sent_as_labels_point_to_score(rig):
    fractions = [event for i in range(1, 1000) for event in (prediction(i, i / 1000), outcome(i, 1))]
    report = rig.send(base_set() + fractions).status()
    assert (rig.counts(), set_aside(rig)) == (B_COUNTS, 999)
    assert "score" in report["rejects"][0]["samples"][0]["detail"]


@pytest.mark.parametrize("size", [1, 3, 7])
def test_scores_become_predictions_however_they_are_batched(rig, size):
    scored = [(0.9, 1), (0.5, 1), (0.49, 1), (0, 0), (3.2, 0), (math.nan, 0)]
    events = [{"id": i, "model": "m", "score": s, "actual": a} for i, (s, a) in enumerate(scored)]
    events.append(prediction("x", 0, score=0.8, actual=0))
    for first in range(0, 7, size):
        rig.send(events[first : first + size])
    assert (rig.counts(), mcc(rig), set_aside(rig)) == ([2, 1, 0, 2], 0.666667, 2)


def test_scores_on_another_scale_give_no_score_metrics_and_the_report_says_why(rig):
    margins = [event | {"score": -4 + i * 8 / 9} for i, event in enumerate(b_predictions())]
    model = rig.send(margins + b_outcomes()).model()
    assert (rig.counts(), set_aside(rig), model["total"]["metrics"]["roc_auc"]) == (B_COUNTS, 0, None)
    assert "outside 0 to 1" in model["notes"][0]


def test_ids_are_text_and_outlive_a_restart(any_rig):
    any_rig.send([prediction(id, label) for id, label in [(7, 1), ("007", 0), ("Ab", 1), ("ab", 0), (0, 0)]])
    any_rig.restart()
    any_rig.send(
        [outcome(*pair) for pair in [("7", 1), ("007", 0), ("Ab", 1), ("ab", 1), ("0", 0), ("07", 0)]]
    )
    assert (any_rig.counts(), any_rig.status()["events"]["unmatched_outcomes"]) == ([2, 1, 0, 2], 1)


def test_huge_numeric_ids_keep_every_digit(rig):
    ids = [9007199254740992, 9007199254740993, 18446744073709551617]
    rig.send([*map(prediction, ids, [1, 0, 0]), *map(outcome, map(str, ids), [1, 0, 1])])
    assert (rig.counts(), mcc(rig)) == ([1, 1, 0, 1], 0.5)


def test_an_epochs_unit_is_read_from_its_size(rig):
    stamped = [event | {"ts": T * 1000 ** (i % 4)} for i, event in enumerate(b_predictions())]
    rig.send(stamped + [prediction(f"x{ts}", 1, ts) for ts in ("soon", True, 1e30)] + b_outcomes())
    assert (rig.counts(), set_aside(rig)) == (B_COUNTS, 3)
    assert rig.sql("SELECT DISTINCT hour FROM mcc_counts") == [("2026-01-15 12:00:00",)]


def test_the_later_instant_wins_whatever_the_zones(rig, host_in_new_york):
    rig.now = 1762064400  # 2025-11-02T06:20Z
    events = [event | {"ts": "2025-11-02T05:30:00"} for event in base_set()]
    rig.send(
        [
            *events,
            outcome("b6", 1, "2025-11-02T01:15:00-05:00"),
            outcome("b6", 0, "2025-11-02T01:45:00-04:00"),
        ]
    )
    assert (four(rig.advance().model()["windows"]["1h"]), mcc(rig)) == ([5, 1, 1, 3], 0.583333)


def test_one_wrong_clock_spoils_nothing(rig):
    events, future = base_set(), "2099-01-01T00:00:00Z"
    rig.send([*events[:5], prediction("x", 1, future)]).advance().send(
        [*events[5:], outcome("b1", 0, future)]
    )
    assert (rig.counts(), list(rig.rejected().values())) == (B_COUNTS, [2])


def test_an_early_outcome_waits_and_serves_every_model(rig):
    rig.send([*b_outcomes(), outcome("zz", 1)]).send(b_predictions())
    rig.send([prediction(id, int(i < 6), model="m2") for i, id in enumerate(B)])
    assert (rig.counts(), rig.counts("m2"), mcc(rig, "m2")) == (B_COUNTS, [5, 0, 1, 4], 0.816497)
    assert rig.status()["events"]["unmatched_outcomes"] == 1


def test_the_earliest_prediction_counts_once(rig):
    rig.send(base_set() * 2).send(base_set())
    assert (rig.counts(), rig.status()["events"]["duplicates"]) == (B_COUNTS, 40)
    rig.send([prediction("b1", 0, T + 5), prediction("b5", 1, T - 5)])
    assert (rig.counts(), mcc(rig)) == ([5, 0, 2, 3], 0.654654)


@pytest.mark.parametrize("together", [True, False])
def test_of_two_at_the_very_same_time_the_one_read_later_wins(rig, together):
    events = [prediction("a", 0), outcome("a", 1), outcome("a", 0), prediction("a", 1), outcome("a", 1)]
    for batch in [events] if together else [[event] for event in events]:
        rig.send(batch)
    assert rig.counts() == [1, 0, 0, 0]


def test_corrections_apply_in_the_order_of_their_times(rig):
    rig.send(base_set())
    for id, label, minutes in [("b6", 1, 10), ("b6", 0, 5), ("b8", None, 10), ("b8", 0, 5)]:
        rig.send([outcome(id, label, T + minutes * MINUTE)])
    assert (rig.counts(), mcc(rig), rig.model()["unlabelled"]) == ([5, 1, 1, 2], 0.5, 1)
    rig.send([outcome("b8", 1, T + 15 * MINUTE)])
    assert (rig.counts(), mcc(rig)) == ([5, 2, 1, 2], 0.356348)


def test_the_most_specific_outcome_wins_however_old(rig):
    rig.send([prediction("a", 1, model=model) for model in ("fraud", "fraud-2", "churn")])
    rig.send([outcome("a", "named", T + 1, model="fraud")]).send([outcome("a", "any", T + 3)])
    rig.send([outcome("a", "pattern", T + 2)], applies_to="fraud*")
    labels = {model["model"]: next(iter(cells(model["total"])))[0] for model in rig.status()["models"]}
    assert labels == {"fraud": "named", "fraud-2": "pattern", "churn": "any"}


def test_a_shadow_prediction_counts_under_its_version_only(rig):
    live, shadow = b_predictions(version="7"), b_predictions(version="8", shadow=True, segments={"os": "x"})
    assert rig.send(live + shadow + b_outcomes()).counts() == B_COUNTS
    query = "SELECT segment, value, SUM(n) FROM mcc_counts WHERE clock = 'label' GROUP BY 1, 2 ORDER BY 2"
    assert rig.sql(query) == [(None, None, 10), ("version", "7", 10), ("version", "8", 10)]


def test_each_model_reads_a_shared_outcome_by_its_own_labels(rig):
    rig.restart(models={"m": {"labels": {"chargeback": 1}, "classes": [0, 1]}})
    rig.send([prediction(id, 1, model=model) for id in "ab" for model in ("m", "other")])
    rig.send([outcome("a", "chargeback"), outcome("b", 0), outcome("b", "chargebak", T + 90)])
    assert (rig.counts(), rig.rejected()) == ([1, 0, 1, 0], {"unknown_class": 1})
    assert cells(rig.model("other")["total"]) == {("chargeback", "1"): 1, ("chargebak", "1"): 1}
    sample = rig.status()["rejects"][0]["samples"][0]
    assert (sample["offset"], "the nearest is 'chargeback'" in sample["detail"]) == (6, True)


def test_a_change_of_labels_never_subtracts_from_another_cell(rig):
    rig.restart(models={"m": {"labels": {"cb": 1}}})
    rig.send([prediction("a", 1), outcome("a", "cb")]).restart(models={"m": {"labels": {"cb": 0}}})
    assert rig.send([outcome("a", "cb", T + 90)]).counts() == [0, 0, 1, 0]


def test_a_forgotten_id_cannot_count_twice(any_rig):
    rig = any_rig
    rig.restart(horizon="10d")
    rig.send(base_set()).advance().wait(T + 11 * DAY)
    assert rig.sql("SELECT COUNT(*) FROM runs") == [(0,)]
    rig.send([outcome("b1", 0, rig.now)]).restart()
    rig.send(base_set() + base_set("new", rig.now - HOUR))
    assert (rig.counts(), rig.rejected()) == ([8, 2, 4, 6], {"too_late": 20})


def test_an_id_that_is_touched_is_remembered_whole(rig):
    rig.restart(horizon="10d")
    rig.send(b_predictions()).wait(T + 8 * DAY).send(b_outcomes(ts=rig.now)).wait(T + 15 * DAY)
    rig.restart()
    rig.send([*b_predictions(), outcome("b6", 1, rig.now)])
    assert (rig.counts(), rig.rejected()) == ([5, 1, 1, 3], {})


def test_a_backlog_forgets_nothing(rig):
    rig.restart(horizon="1d")
    rig.send(b_predictions()).now = T + 50 * DAY
    assert rig.send(b_outcomes()).advance().counts() == B_COUNTS


def test_classes_past_the_limit_are_rejected_and_the_limit_is_named(rig):
    rig.send([prediction(i, f"c{i}") for i in range(1200)])
    rig.send([outcome(0, "c1"), outcome(1, "one more")])
    assert (rig.rejected(), rig.model()["total"]["n"]) == ({"too_many_classes": 201}, 1)
    assert "1,000 classes" in rig.status()["rejects"][0]["samples"][0]["detail"]


def test_free_text_in_outcomes_does_not_starve_other_models_of_labels(rig, monkeypatch):
    monkeypatch.setattr(catalog, "MAX_LABELS", 20)
    rig.restart(models={"m": {"labels": {"kitten": "cat"}}})
    rig.send([outcome(f"x{i}", f"note {i}") for i in range(30)])
    refused = rig.rejected()
    assert "20 active labels" in rig.status()["rejects"][0]["samples"][0]["detail"]
    rig.send([outcome(1, "dog"), prediction(1, "dog"), prediction(2, "cat"), outcome(2, "kitten")])
    assert (rig.model()["total"]["matrix"], rig.rejected()) == ([[1, 0], [0, 1]], refused)


def test_models_past_the_limit_are_rejected(rig, monkeypatch):
    monkeypatch.setattr(catalog, "MAX_MODELS", 3)
    report = rig.send([prediction(i, 1, model=f"m{i}", actual=1) for i in range(5)]).status()
    assert (len(report["models"]), report["events"]["rejected"]) == (3, {"too_many_models": 2})


def test_a_pair_past_the_segment_limits_still_counts_for_its_model(rig):
    rig.send([prediction(i, 1, actual=1, segments={"user": i}) for i in range(1100)])
    rig.send([prediction("wide", 1, actual=1, segments={f"s{i}": "x" for i in range(9)})])
    report = rig.status()
    assert (rig.counts(), report["events"]["segment_overflow"], rig.rejected()) == ([1101, 0, 0, 0], 102, {})
    assert rig.sql("SELECT COUNT(DISTINCT segment), COUNT(DISTINCT value) FROM mcc_counts") == [(8, 1001)]


def test_poison_is_recorded_and_stops_nothing(any_rig):
    poison = [b'{"id": "x", "predi', b"\xff\xfe", b"[1,2]", b"null", b"", b"[" * 100_000]
    poison += [{"prediction": 1}, prediction("\ud83d", 1), prediction("x", 1, model="m\0")]
    events = base_set()
    report = any_rig.send([*events[:7], *poison, *events[7:], None]).advance().status()
    assert (any_rig.counts(), set_aside(any_rig), report["events"]["tombstones"]) == (B_COUNTS, 9, 1)
    assert json.loads(json.dumps(report, allow_nan=False))["complete_to"] == rfc3339(any_rig.now)


def test_another_models_prediction_does_not_make_a_forgotten_id_known(rig):
    rig.restart(horizon="10d")
    rig.send(base_set()).wait(T + 12 * DAY).send(b_predictions(ts=rig.now, model="m2"))
    assert rig.send(b_outcomes()).send(b_predictions()).counts() == B_COUNTS


def test_what_is_sent_again_and_again_is_not_forgotten(rig):
    rig.restart(horizon="10d")
    timeless = [{name: value for name, value in event.items() if name != "ts"} for event in b_predictions()]
    for week in range(4):
        rig.wait(T + HOUR + week * 7 * DAY).send(timeless)
    assert rig.model()["unlabelled"] == 10


def test_a_shadow_past_the_limit_on_versions_displaces_nothing(rig, monkeypatch):
    monkeypatch.setattr(catalog, "MAX_SEGMENT_VALUES", 0)
    rig.send(b_predictions(version="7") + b_predictions(version="8", shadow=True) + b_outcomes())
    assert rig.counts() == B_COUNTS


def test_many_models_may_share_an_id_with_an_outcome_each(rig):
    rig.send([prediction("monday", 1, model=f"shop {i}", actual=i % 2) for i in range(300)])
    assert [four(model["total"]) for model in rig.status()["models"]] == [[0, 0, 1, 0], [1, 0, 0, 0]] * 150


@pytest.mark.parametrize(("every", "expected"), [(20, []), (2, [("rejects", "ticket")])])
def test_a_backlogs_rejects_are_judged_as_they_would_have_been_live(rig, every, expected):
    minutes = range(T - 2 * DAY, T, MINUTE)
    rig.send(b"{" if i % every == 0 else pairs([1, 0, 0, 0], at)[0] for i, at in enumerate(minutes))
    alerts = rig.advance(T + HOUR).status()["alerts"]
    assert [(alert["rule"], alert["severity"]) for alert in alerts if alert["rule"] == "rejects"] == expected
