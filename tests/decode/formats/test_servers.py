"""KServe, Seldon and SageMaker: which output is what, and which row has which id."""

import json
import struct
from math import nan

import numpy as np
import pytest

from monitor.core.events import Scope, Variant
from tests.support.events import column, decode, ids, segments
from tests.support.formats import capture, kserve, read, seldon, tensor, truth
from tests.support.rig import T, encoded, outcome


def ids_of(*texts):
    return ids(decode([outcome(text, 1) for text in texts]))


def assert_predicts(events, labels, scores):
    assert (column(events.label), events.rejects) == (labels, [])
    np.testing.assert_array_equal(events.score, np.float32(scores))


@pytest.mark.parametrize(
    ("predictions", "labels", "scores"),
    [
        ([2.0, 0.0], ["2", "0"], [nan, nan]),
        (["cat", "dog"], ["cat", "dog"], [nan, nan]),
        ([1, 0.25], ["1", "0"], [1, 0.25]),
        ([[0.75], [0.0]], ["1", "0"], [0.75, 0]),
        ([[0.25, 0.75]], ["1"], [0.75]),
        ([[0.25, 0.25, 0.5]], ["2"], [nan]),
        ([{"churn": 0, "p": 0.75}], ["0"], [0.75]),
        ([{"user": "u1", "label": 0, "score": 1, "took": 0.2}], ["0"], [1]),
        ([{"prediction": 0.75}], ["1"], [0.75]),
        ([{"scores": 0.75}], ["1"], [0.75]),
        ([{"risk": 0.25, "embedding": [1.5, 0.5, 2.5]}], ["0"], [0.25]),
    ],
)
def test_kserve_v1_rows(predictions, labels, scores):
    assert_predicts(read([kserve({"predictions": predictions})], format="kserve"), labels, scores)


def test_kserve_gives_the_id_model_version_and_time():
    body = {"model_name": "inner", "model_version": "3", "outputs": [tensor("y", "INT64", [3], [1, 0, 1])]}
    events = read([kserve(body)], format="kserve")
    assert ids(events) == ids_of("req", "req#1", "req#2")
    assert (events.origin.values, set(events.at), events.counters.read) == (
        [Variant("m", "3")],
        {T * 10**6},
        3,
    )


def test_an_output_may_give_each_row_its_id_and_segment():
    outputs = [tensor("order", "BYTES", [2], ["a", "b"]), tensor("shop", "BYTES", [2, 1], [["x"], ["y"]])]
    outputs += [tensor("y", "INT64", [2], [1, 0]), tensor("took", "FP32", [1], [0.2])]
    fields = {"id": "outputs.order", "segments": ["outputs.shop"]}
    events = read([kserve({"outputs": outputs})], format="kserve", fields=fields)
    assert_predicts(events, ["1", "0"], [nan, nan])
    assert (ids(events), segments(events)) == (ids_of("a", "b"), [{"shop": "x"}, {"shop": "y"}])


def test_outputs_that_could_each_be_the_label_are_not_guessed_at():
    sent = [kserve({"outputs": [tensor("a", "INT64", [1], [1]), tensor("b", "INT64", [1], [0])]})]
    assert read(sent, format="kserve").counters.rejected == {"no_label": 1}
    assert_predicts(read(sent, format="kserve", fields={"prediction": "outputs.b"}), ["0"], [nan])


def test_a_mapped_score_is_not_overruled_by_a_guess():
    sent = [kserve({"predictions": [{"bucket": 7, "risk": 0.75}]})]
    assert_predicts(read(sent, format="kserve", fields={"score": "outputs.risk"}), ["1"], [0.75])


def test_binary_outputs():
    parts = [("BYTES", b"\x03\0\0\0cat\x03\0\0\0dog"), ("FP32", struct.pack("<2f", 0.25, 0.5))]
    outputs = [
        {"name": kind, "datatype": kind, "shape": [2], "parameters": {"binary_data_size": len(raw)}}
        for kind, raw in parts
    ]
    data = encoded({"outputs": outputs}) + b"".join(raw for _, raw in parts)
    assert_predicts(read([kserve(data)], format="kserve"), ["cat", "dog"], [0.25, 0.5])
    assert read([kserve(data[:-4])], format="kserve").counters.rejected == {"bad_format": 1}


def test_a_bad_row_spoils_no_other_row_of_its_batch():
    events = read([kserve({"predictions": [[0.5, 0.5], [nan, nan], [0, 1]]})], format="kserve")
    assert (ids(events), events.counters.rejected) == (ids_of("req", "req#2"), {"bad_label": 1})


def test_a_transformers_responses_count_only_when_asked_for():
    sent = [kserve({"predictions": [1]}, component="transformer")]
    assert read(sent, format="kserve").counters.skipped == 1
    assert_predicts(read(sent, format="kserve", where={"$envelope.component": "transformer"}), ["1"], [nan])


def test_seldon_feedback_with_only_the_truth_or_only_a_reward():
    sent = [
        seldon("feedback", {"truth": {"data": {"ndarray": [1, [0.0]]}}}),
        seldon("feedback", {"reward": 1}),
    ]
    events = read(sent, format="seldon")
    assert (ids(events), column(events.label)) == (ids_of("req", "req#1"), ["1", "0"])
    assert (events.origin.values, events.counters.skipped) == ([Scope("m")], 1)


def test_seldon_feedback_keeps_the_id_of_the_response_that_it_quotes():
    body = {"response": {"meta": {"puid": "first"}, "strData": "cat"}, "truth": {"jsonData": "dog"}}
    events = read([seldon("feedback", body, id="fresh")], format="seldon")
    assert (ids(events), column(events.label)) == (ids_of("first") * 2, ["cat", "dog"])


@pytest.mark.parametrize(
    ("data", "labels", "scores"),
    [
        ({"names": ["t:0", "t:1"], "ndarray": [0.25, 0.75]}, ["1"], [0.75]),
        ({"ndarray": [0.25, 0.75]}, ["0", "1"], [0.25, 0.75]),
        ({"names": ["label", "score"], "ndarray": [[0, 0.75]]}, ["0"], [0.75]),
        ({"tensor": {"shape": [2], "values": [1.0, 2.0]}}, ["1", "2"], [nan, nan]),
        (
            {"tftensor": {"tensorShape": {"dim": [{"size": "1"}, {"size": "2"}]}, "floatVal": [0, 1]}},
            ["1"],
            [1],
        ),
    ],
)
def test_seldon_responses(data, labels, scores):
    assert_predicts(read([seldon("inference.response", {"data": data})], format="seldon"), labels, scores)


@pytest.mark.parametrize(
    ("data", "encoding", "labels", "scores"),
    [
        ("0.75\n", "CSV", ["1"], [0.75]),
        ("0.75\r\n0.25\r\n", "CSV", ["1", "0"], [0.75, 0.25]),
        ("0.0, 0.75", "CSV", ["0"], [0.75]),
        ("0,1.0", "CSV", ["0"], [1]),
        ("0.25,0.25,0.5", "CSV", ["2"], [nan]),
        ('cat,"[0.25, 0.25, 0.5]"', "CSV", ["cat"], [nan]),
        ("MSwwLjkxCg==", "BASE64", ["1"], [0.91]),
        ("eyJzY29yZSI6IDAuMjV9", "BASE64", ["0"], [0.25]),
        ('{"predictions": [{"score": 0.75, "predicted_label": 0.0}]}', "JSON", ["0"], [0.75]),
        ("[0.25, 0.75]", "JSON", ["1"], [0.75]),
    ],
)
def test_sagemaker_outputs(data, encoding, labels, scores):
    assert_predicts(read([capture("a", data, encoding)], format="sagemaker"), labels, scores)


def test_sagemaker_ids():
    unnamed, inputs_only = capture(None, "1"), capture("c", "1") | {"captureData": {"endpointInput": {}}}
    events = read([capture("a", "1"), unnamed, inputs_only, truth("a", "1\n0")], format="sagemaker")
    assert (ids(events), events.counters.skipped) == (ids_of("a", "e-None", "a", "a#1"), 1)


@pytest.mark.parametrize("format", ["kserve", "seldon", "sagemaker", "json_schema"])
def test_a_message_of_another_format_points_to_the_setting(format):
    (sample,) = read([outcome(1, 1)], format=format).rejects
    assert sample.reason == "bad_format"
    assert sample.detail.endswith("check the source's `format`")


@pytest.mark.parametrize("names", [["predict"] * 3, ["input-0", "input-1", "input-2"]])
@pytest.mark.parametrize(
    ("shape", "rows", "scores"),
    [
        ([1], [[1], [0], [0]], [nan] * 3),
        ([], [1, 0, 0], [nan] * 3),
        ([-1], [[0.75], [0.25], [0.0]], [0.75, 0.25, 0]),
        ([2], [[0.25, 0.75], [0.75, 0.25], [1.0, 0.0]], [0.75, 0.25, 0]),
    ],
)
def test_torchserve_gives_each_row_an_output(names, shape, rows, scores):
    outputs = [tensor(name, "FP64", shape, row) for name, row in zip(names, rows, strict=True)]
    events = read([kserve({"outputs": outputs})], format="kserve")
    assert_predicts(events, ["1", "0", "0"], scores)
    assert ids(events) == ids_of("req", "req#1", "req#2")


def test_a_flat_tensor_that_may_be_one_row_is_not_guessed_at():
    sent = [kserve({"outputs": [tensor("predict", "FP64", [2], [0.25, 0.75])]})]
    assert "one row's probabilities, or a row each" in read(sent, format="kserve").rejects[0].detail
    assert_predicts(read(sent, format="kserve", fields={"probabilities": "outputs.predict"}), ["1"], [0.75])
    assert_predicts(
        read(sent, format="kserve", fields={"score": "outputs.predict"}), ["0", "1"], [0.25, 0.75]
    )


@pytest.mark.parametrize(("name", "row"), [("input-0", [0.5, 2.5]), ("pixels", [0.25, 0.75])])
def test_nor_is_one_that_torchserve_named_after_its_input(name, row):
    sent = [kserve({"outputs": [tensor(name, "FP64", [2], row)]})]
    assert read(sent, format="kserve").counters.rejected == {"bad_format": 1}


@pytest.mark.parametrize("names", [["a", "a", "b"], ["label", "p"]])
def test_outputs_whose_rows_do_not_line_up_are_rejected(names):
    outputs = [tensor(name, "FP64", [1], [1.0]) for name in names[:-1]]
    sent = [kserve({"outputs": [*outputs, tensor(names[-1], "FP64", [2], [0.25, 0.5])]})]
    assert read(sent, format="kserve").counters.rejected == {"bad_format": 1}


def asked(request, data, encoding):
    event = capture("a", data, encoding)
    is_json = not isinstance(request, str)
    sent = {"data": json.dumps(request) if is_json else request, "encoding": "JSON" if is_json else "CSV"}
    event["captureData"]["endpointInput"] = sent
    return [event]


@pytest.mark.parametrize(
    ("request_", "data", "encoding", "labels", "scores"),
    [
        ("1,2\n3,4\n", "[0.0, 1.0]", "JSON", ["0", "1"], [nan] * 2),
        ({"instances": [[1], [2], [3]]}, "0.0,1.0,0.0", "CSV", ["0", "1", "0"], [nan] * 3),
        ([[1], [2]], "0.25,0.75", "CSV", ["0", "1"], [0.25, 0.75]),
        ("1,2\n3,4\n", "0.0,0.75", "CSV", ["0", "1"], [0, 0.75]),
        ("1,2\n", "[0.0, 1.0]", "JSON", ["1"], [1]),
        ("age,size\n1,2\n", "0.25,0.75", "CSV", ["1"], [0.75]),
        ("1,2", "0.0,1.0,0.0", "CSV", ["1"], [nan]),
        ("1\n2", "[0.25, 0.75],[0.75, 0.25]", "CSV", ["1", "0"], [0.75, 0.25]),
    ],
)
def test_sagemakers_request_says_how_many_rows_a_line_holds(request_, data, encoding, labels, scores):
    assert_predicts(read(asked(request_, data, encoding), format="sagemaker"), labels, scores)


@pytest.mark.parametrize(("data", "encoding"), [("[0.0, 1.0]", "JSON"), ("0.0,1.0", "CSV")])
def test_without_the_request_only_the_mapping_says_so(data, encoding):
    sent = [capture("a", data, encoding)]

    def mapped(role):
        return read(sent, format="sagemaker", fields={role: "outputs.output"})

    assert read(sent, format="sagemaker").counters.rejected == {"bad_format": 1}
    assert read(asked("1\n2\n3", data, encoding), format="sagemaker").counters.rejected == {"bad_format": 1}
    assert_predicts(mapped("prediction"), ["0", "1"], [nan] * 2)
    assert_predicts(mapped("probabilities"), ["1"], [1])
