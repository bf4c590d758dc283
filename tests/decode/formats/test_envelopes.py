"""CloudEvents, Kafka Connect and Debezium."""

from base64 import b64encode
from math import nan

import pytest
from cloudevents.core.bindings.kafka import to_binary_event, to_structured_event

from tests.support.events import column, decode, ids
from tests.support.formats import Sent, change, cloud, decimal_field, read
from tests.support.rig import T, encoded, outcome


@pytest.mark.parametrize("write", [to_binary_event, to_structured_event])
def test_a_cloudevents_attributes_give_the_time_and_can_be_mapped(write):
    sent = [cloud(write, {"actual": 1}, subject="a"), cloud(write, {"actual": 1}, subject="b", type="other")]
    events = read(
        sent, format="cloudevents", fields={"id": "$envelope.subject"}, where={"$envelope.type": "scored"}
    )
    assert (ids(events), events.at.tolist()) == (ids(decode([outcome("a", 1)])), [T * 10**6])
    assert events.counters.skipped == 1


def test_a_structured_cloudevent_needs_no_header():
    data = [{"data": outcome(1, 1)}, {"data_base64": b64encode(encoded(outcome(1, 0))).decode()}, {}]
    data.append({"data": encoded(outcome(1, 2)).decode()})  # only a string
    events = read([{"specversion": "1.0", "time": None} | part for part in data], format="cloudevents")
    assert (column(events.label), events.counters.skipped, events.counters.rejected) == (
        ["1", "0"],
        1,
        {"bad_json": 1},
    )


def test_connect_decimals_and_dates_are_read_by_the_schema():
    day = {"field": "ts", "name": "org.apache.kafka.connect.data.Date"}
    schema = {"type": "struct", "fields": [decimal_field("id", 0), decimal_field("score", 4), day]}
    rows = [
        {"id": "Bw==", "score": score, "prediction": 1, "ts": T // 86400} for score in ("I4w=", "3HQ=", 0.91)
    ]
    rows[2]["other"] = nan
    events = read([{"schema": schema, "payload": row} for row in [*rows, None]], format="connect")
    assert events.score.tolist() == pytest.approx([0.91, -0.91, 0.91])
    assert (set(ids(events)), set(events.at)) == (set(ids(decode([outcome(7, 1)]))), {(T - 43200) * 10**6})
    assert events.counters.skipped == 1


def test_decimals_with_no_schema():
    rows = [{"id": 1, "score": "I4w="}, {"id": 1, "score": {"scale": 5, "value": "I4w="}}]
    assert read(rows, format="connect", scales={"score": 4}).score.tolist() == pytest.approx([0.91, 0.091])
    assert read(rows, format="connect").counters.rejected == {"bad_score": 1}


def test_a_connect_key_has_an_envelope_too():
    keys = [{"schema": {"type": "string"}, "payload": "7"}, b'"7"', b"7"]
    events = read([Sent({"actual": 1}, key=key) for key in keys], format="connect", fields={"id": "$key"})
    assert ids(events) == ids(decode([outcome(7, 1)])) * 3


def test_a_null_label_is_not_yet_known_unless_an_update_sets_it():
    row = {"id": 1, "actual": None}
    sent = [change("c", row), change("r", row), change("u", row, seconds=5), change("t"), change("m")]
    events = read(sent, format="debezium")
    assert (column(events.label), events.at.tolist(), events.counters.skipped) == (
        [None],
        [(T + 5) * 10**6],
        4,
    )


@pytest.mark.parametrize(
    "deletion",
    [
        change("d", before={"id": 1, "prediction": 1, "score": 0.5}),
        {"id": 1, "__deleted": "true", "__source_ts_ms": T * 1000},
    ],
)
def test_a_delete_changes_nothing_unless_the_source_says_so(deletion):
    source = {"format": "debezium", "fields": {"actual": {"value": 1}}}
    assert read([deletion], **source).counters.skipped == 1
    events = read([deletion], deletes_withdraw=True, **source)
    assert (column(events.label), events.at.tolist()) == ([None], [T * 10**6])


def test_a_changed_row_needs_an_id_and_a_placeholder_is_no_label():
    sent = [
        change("u", {"prediction": 1, "actual": 1}),
        change("u", {"id": 1, "actual": "__debezium_unavailable_value"}),
    ]
    assert read(sent, format="debezium").counters.rejected == {"no_id": 1, "no_label": 1}


def test_a_change_can_be_filtered_by_its_table():
    sent = [change("c", outcome(1, 1))]
    assert read(sent, format="debezium", where={"$envelope.source.table": "cases"}).counters.skipped == 0
    assert read(sent, format="debezium", where={"$envelope.source.table": "orders"}).counters.skipped == 1


@pytest.mark.parametrize(
    ("format", "way", "wrap"),
    [
        ("cloudevents", "data", lambda row: {"specversion": "1.0", "data": row}),
        ("connect", "payload", lambda row: {"schema": None, "payload": row}),
        ("debezium", "after", lambda row: {"op": "c", "after": row}),
        ("debezium", "payload.after", lambda row: {"schema": None, "payload": {"op": "c", "after": row}}),
    ],
)
def test_a_path_may_start_at_the_wrapping_unless_the_event_has_that_key(format, way, wrap):
    own = {"id": 2, "label": "cat", way.partition(".")[0]: {}}
    sent = [wrap({"id": 1, "label": "dog"}), wrap(own)]
    events = decode(sent, format=format, fields={"actual": f"{way}.label"})
    assert (column(events.label), events.counters.rejected) == (["dog"], {"no_label": 1})
