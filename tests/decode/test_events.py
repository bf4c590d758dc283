"""What makes an event a prediction or an outcome, and what sets it aside."""

from itertools import cycle
from math import inf, nan

import numpy as np
import pytest

from monitor.config import Config
from monitor.core.events import IngestCounters, Scope, Variant
from tests.support.events import BASE_MATRIX, column, decode, ids, matrix, segments
from tests.support.rig import T, base_set, encoded, outcome, prediction


def configured(**settings):
    return Config(models={"m": settings})


def scored(id, score, **fields):
    return {"id": id, "model": "m", "ts": T, "score": score, **fields}


def test_a_prediction_and_its_outcome():
    sent = prediction("a", 1, score=0.93, version=7, segments={"country": "NL"})
    events = decode([outcome("a", True), sent], records={"first": 40})
    assert events.offset.tolist() == [41, 40]
    assert column(events.origin) == [Variant("m", "7"), Scope()]
    assert column(events.label) == ["1", "1"]
    assert events.at.tolist() == [T * 10**6, (T + 60) * 10**6]
    np.testing.assert_array_equal(events.score, np.float32([0.93, nan]))
    assert segments(events) == [{"country": "NL"}, {}]
    assert len(set(ids(events))) == 1
    assert (events.counters.read, events.counters.rejected) == (2, {})


def test_an_event_that_is_both_gives_two_rows_and_is_read_once():
    events = decode([{"id": 1, "prediction": 0, "actual": 1}, prediction(2, 1, actual=0)], applies_to="f*")
    assert column(events.origin) == [Variant("default"), Variant("m"), Scope(pattern="f*"), Scope("m")]
    assert column(events.label) == ["0", "1", "1", "0"]
    assert events.counters.read == 2


@pytest.mark.parametrize("empty", [None, nan, ""])
def test_other_fields_and_an_empty_actual_beside_a_prediction_mean_nothing(empty):
    extra = {"features": {"age": nan, "limit": inf, "floor": -inf, "bio": "\ud83d"}, "actual": empty}
    events = decode([extra | event for event in base_set()])
    assert (matrix(events), len(events.offset), events.counters.rejected) == (BASE_MATRIX, 20, {})


def test_nan_within_text_is_only_text():
    texts = ["xNaNx", "-Infinity", "NaN"]
    with_nan = decode([prediction(text, text, features=[nan]) for text in texts])
    assert ids(with_nan) == ids(decode([outcome(text, 1) for text in texts]))
    assert column(with_nan.label) == ["xnanx", "-infinity", "nan"]


def test_spellings_of_a_label_are_one_label():
    spellings = {1: cycle([1, 1.0, "1", "1.0", True, "True", "+1"]), 0: cycle([0, 0.0, "0", False, " FALSE"])}
    sent = [
        event | {key: next(spellings[event[key]]) for key in ("prediction", "actual") if key in event}
        for event in base_set()
    ]
    events = decode(sent)
    assert (matrix(events), sorted(events.label.values)) == (BASE_MATRIX, ["0", "1"])


def test_words_and_codes_are_labels():
    sent = ["Cat", " cat", 205, "205", "NA", "None", "007", "1e5", "caf\u00e9", "cafe\u0301", "猫\u3000科"]
    read = ["cat", "cat", "205", "205", "na", "none", "007", "1e5", "café", "café", "猫\u3000科"]
    assert column(decode([outcome(1, label) for label in sent]).label) == read


def test_only_an_explicit_null_withdraws_a_label():
    broken = [outcome("b1", nan), outcome("b1", ""), outcome("b1", [1, 0]), {"id": "b1"}]
    events = decode([*base_set(), *broken, prediction("x", None), prediction("y", nan)])
    assert (matrix(events), events.counters.rejected) == (BASE_MATRIX, {"bad_label": 4, "no_label": 2})
    assert column(decode([outcome("b1", None)]).label) == [None]


def test_probabilities_sent_as_labels_point_to_score():
    fractions = [prediction(n, n / 1000) for n in range(1, 1000)] + [
        prediction(0, "0.5"),
        outcome(0, "1e-05"),
    ]
    events = decode(base_set() + fractions)
    assert (matrix(events), events.counters.rejected) == (BASE_MATRIX, {"score_as_label": 1001})
    assert [sample.offset for sample in events.rejects] == [20, 21, 22]
    assert events.rejects[0].detail == "`prediction`: 0.001 is a fraction, not a label; map it to `score`"


def test_a_score_stands_for_the_class_on_its_side_of_the_threshold():
    pairs = [(0.9, 1), (0.5, 1), ("0.49", 1), (0, 0), (3.2, 0), (nan, 0)]
    sent = [scored(n, score, actual=actual) for n, (score, actual) in enumerate(pairs)]
    events = decode([*sent, scored("x", 0.8, prediction=0, actual=0)])
    assert matrix(events) == {("1", "1"): 2, ("1", "0"): 1, ("0", "0"): 2}
    assert events.counters.rejected == {"bad_score": 2}


def test_a_score_on_another_scale_needs_a_prediction_or_a_threshold():
    beside = decode(
        [prediction(1, 1, score=-4), prediction(2, 1, score=1e300), prediction(3, 1, score="high")]
    )
    np.testing.assert_array_equal(beside.score, [-4, nan, nan])
    events = decode(
        [scored(1, 3.2), scored(2, 0.7), scored(3, 0.6999999999)], config=configured(threshold=0.7)
    )
    assert column(events.label) == ["1", "1", "0"]


@pytest.mark.parametrize(
    ("settings", "classes"),
    [
        ({"positive": 0}, ["0", "1"]),
        ({"positive": "yes"}, ["yes", "no"]),
        ({"classes": ["no", "yes"]}, ["yes", "no"]),
        ({"classes": [-1, 1]}, ["1", "-1"]),
        ({"positive": "fraud", "classes": ["fraud", "ok"]}, ["fraud", "ok"]),
        ({"labels": {"chargeback": 1}}, ["1", "0"]),
        ({"labels": {1: "fraud", 0: "ok"}}, ["fraud", "ok"]),
        ({"positive": "fraud"}, []),
        ({"positive": "fraud", "labels": {"chargeback": "fraud", "?": "unknown"}}, []),
        ({"classes": ["cat", "dog"]}, []),
        ({"classes": [0, 1, 2]}, []),
    ],
)
def test_the_two_classes_of_a_score_are_never_guessed(settings, classes):
    events = decode([scored(1, 0.9), scored(2, 0.1)], config=configured(**settings))
    assert column(events.label) == classes
    assert events.counters.rejected == ({} if classes else {"no_classes": 2})


def test_labels_and_classes_apply_to_predictions_and_only_refuse_outcomes_that_name_the_model():
    config = configured(labels={"chargeback": 1}, classes=[0, 1])
    sent = [prediction(1, "Chargeback"), prediction(2, "chargbak"), prediction(3, "odd", model="other")]
    sent += [outcome(1, "chargeback", model="m"), outcome(2, "odd"), outcome(3, "odd", model="m")]
    events = decode(sent, config=config)
    assert column(events.label) == ["1", "odd", "chargeback", "odd"]
    assert events.counters.rejected == {"unknown_class": 2}
    assert "the nearest is 'chargeback'" in events.rejects[0].detail


@pytest.mark.parametrize(
    ("vector", "settings", "label", "score"),
    [
        ([0.25, 0.75], {}, "1", 0.75),
        ([0.5, 0.5], {}, "1", 0.5),
        ([0.25, 0.75], {"positive": 0}, "1", 0.25),
        ([0.75, 0.25], {"threshold": 0.2}, "1", 0.25),
        ([0.75, 0.25], {"labels": {0: "fraud", 1: "ok"}, "positive": "fraud"}, "fraud", 0.75),
        ({"Yes": 0.25, "no": 0.75}, {}, "no", 0.25),
        ({"cat": 0.25, "dog": 0.75}, {}, "dog", nan),
        ([0.1, 0.2, 0.7], {}, "2", nan),
        ([3.5, -1], {"threshold": -2}, "0", nan),
    ],
)
def test_class_probabilities_give_the_class_and_the_score(vector, settings, label, score):
    sent = [{"id": 1, "model": "m", "p": p} for p in (vector, [nan, 1], ["a", "b"], 0.5)]
    events = decode(sent, config=configured(**settings), fields={"probabilities": "p"})
    assert (column(events.label), events.counters.rejected) == ([label], {"bad_label": 3})
    np.testing.assert_array_equal(events.score, [score])


@pytest.mark.parametrize(
    ("one", "other"),
    [(7, "7"), (7.0, " 7 "), (0, "0"), (-1, "-1"), (2**64 + 1, "18446744073709551617"), (1.5, "1.5")],
)
def test_spellings_of_an_id_are_one_id(one, other):
    assert ids(decode([outcome(one, 1)])) == ids(decode([outcome(other, 1)]))


def test_ids_that_differ_stay_apart():
    different = [7, "007", "07", "Ab", "ab", 2**53, 2**53 + 1, 10**400, "é", "a b"]
    assert len(set(ids(decode([outcome(id, 1) for id in different])))) == len(different)


def test_an_ids_hash_never_changes():
    # Stored state is keyed by it.
    assert ids(decode([outcome("tx-1", 1)])) == [(0xB1EBEC63FE254637, 0xF12B02EDF03F9BC)]


def test_a_ready_joined_row_with_no_id_is_known_by_its_place():
    sent = [{"prediction": 1, "actual": 1}, {"prediction": 1, "actual": None}]
    first, second, again = ids(decode(sent))
    assert first == again != second
    assert ids(decode(sent[:1], records={"first": 1}))[0] == second
    assert first not in ids(decode(sent, records={"identity": "made anew"}))
    assert decode(sent, records={"identity": ""}).counters.rejected == {"no_id": 2}


def test_versions_and_shadows():
    sent = [
        {"version": " v2 ", "shadow": True},
        {"version": 3.0, "shadow": "no"},
        {"segments": {"version": 4}},
    ]
    events = decode([prediction(1, 1, **fields) for fields in sent] + [outcome(1, 1, shadow=[], version={})])
    assert column(events.origin) == [Variant("m", "v2", True), Variant("m", "3"), Variant("m", "4"), Scope()]
    assert events.segment.values == []


def test_segments_belong_to_the_predictions_that_are_kept():
    sent = [
        outcome(0, 1, segments={"a": "x"}),
        prediction(1, 0.5, segments={"a": "y"}),
        prediction(2, 1, segments={"a": True, "b": 1, "c": None, "d": " "}),
        prediction(3, 1),
        prediction(4, 1, segments={"a": 1.0, "b": "Nl"}),
    ]
    events = decode(sent)
    assert segments(events) == [{"a": "true", "b": "1"}, {}, {"a": "1", "b": "Nl"}, {}]
    assert len(events.segment.values) == 4


@pytest.mark.parametrize(
    "odd",
    [
        *({"segments": {"os": "x", "a": value}} for value in ("N\tL", "two\nlines", "x" * 201, [1])),
        {"segments": {"os": "x", "a\0": 1}},
        {"segments": {"os": "x"}, "version": "\udc00"},
        {"segments": ["a"]},
    ],
)
def test_a_segment_that_cannot_be_stored_is_reported_and_its_pair_counts(odd):
    events = decode([prediction("x", 1, actual=1, **odd), prediction("y", 1, shadow="maybe", **odd)])
    assert matrix(events) == {("1", "1"): 1}
    assert segments(events)[0] == ({"os": "x"} if "os" in odd["segments"] else {})
    assert events.counters == IngestCounters(read=2, segment_overflow=1, rejected={"bad_shadow": 1})
    sample = events.rejects[-1]
    assert (sample.reason, sample.offset) == ("segment_overflow", 0)
    assert (sample.detail + sample.excerpt).isprintable()


def test_an_accent_saved_apart_from_its_letter_makes_no_other_name():
    whole, apart = "caf\u00e9", "cafe\u0301"
    sent = [prediction(name, "x", model=name, version=name, segments={name: name}) for name in (whole, apart)]
    config = Config(models={apart: {"labels": {"x": apart}}})
    events = decode([*sent, outcome(apart, whole)], config=config, applies_to=apart)
    assert events.origin.values == [Variant(whole, whole), Scope(pattern=whole)]
    assert (events.segment.values, events.label.values) == ([(whole, whole)], [whole])
    assert len(set(ids(events))) == 1


POISON = [
    (b'{"id": "x", "prediction": ', "bad_json"),
    (b"1}", "bad_json"),  # which must not complete its neighbour
    (b'{"id": "x", "actual": 1}{"id": "y", "actual": 1}', "bad_json"),
    (b"\xff\xfe", "bad_json"),
    (b"[1,2]", "bad_json"),
    (b"null", "bad_json"),
    (b"", "bad_json"),
    (b"[" * 100_000, "bad_json"),
    (b'{"x": NaN, "y":' + b"[" * 100_000, "bad_json"),
    (b'{"id": "\xff", "actual": 1}', "bad_json"),
    (b'{"id": "x", "score": 1e999}', "bad_score"),
    (prediction("x", 1, note="x" * 2**20), "too_large"),
    ({"prediction": 1}, "no_id"),
    (prediction(" ", 1), "no_id"),
    (prediction("\ud83d", 1), "bad_id"),
    (prediction("a\0", 1), "bad_id"),
    (prediction(True, 1), "bad_id"),
    (prediction({"a": 1}, 1), "bad_id"),
    (prediction(1e17, 1), "bad_id"),
    (prediction("x", 1, model="m\0"), "bad_model"),
    (prediction("x", 1, model="m" * 201), "bad_model"),
    (prediction("x", 1, shadow="maybe"), "bad_shadow"),
    (prediction("x", "a\0"), "bad_label"),
    (prediction("x", 1, actual=inf), "bad_label"),
    (prediction("x", 1, ts="soon"), "bad_time"),
    (outcome("b1", 0, ts="2099-01-01T00:00:00Z"), "future"),
]


@pytest.mark.parametrize(("poison", "reason"), POISON, ids=range(len(POISON)))
def test_a_bad_record_spoils_no_other_and_leaves_a_sample_that_can_be_stored(poison, reason):
    good = base_set()
    events = decode([*good[:5], poison, *good[5:]])
    assert (matrix(events), events.counters.read, events.counters.rejected) == (BASE_MATRIX, 21, {reason: 1})
    (sample,) = events.rejects
    assert (sample.reason, sample.source, sample.offset) == (reason, "events/0", 5)
    assert "; " in sample.detail
    assert (sample.detail + sample.excerpt).isprintable()
    assert len(sample.excerpt) <= 300


def test_all_the_bad_records_together_and_a_tombstone():
    events = decode([poison for poison, _ in POISON] + base_set() + [None])
    assert matrix(events) == BASE_MATRIX
    assert (sum(events.counters.rejected.values()), events.counters.tombstones) == (len(POISON), 1)
    assert events.counters.read == len(POISON) + 21


def test_a_byte_order_mark_and_line_ends_do_no_harm():
    assert matrix(decode([b"\xef\xbb\xbf" + encoded(event) + b"\r\n" for event in base_set()])) == BASE_MATRIX


def test_an_empty_piece():
    events = decode([])
    assert (len(events.offset), events.counters.read, events.label.values) == (0, 0, [])
