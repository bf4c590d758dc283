"""Debezium's times, its MongoDB documents and its CloudEvents."""

import json
from base64 import b64encode
from pathlib import Path

import pytest
from confluent_kafka.schema_registry.avro import AvroSerializer

from tests.support.events import column, decode, ids
from tests.support.formats import Sent, avro_record, change, read, serializer
from tests.support.rig import T, outcome

# Debezium 2.7 wrote these: by `JsonConverter`, and by `CloudEventsConverter` with and without a schema.
# Three hold a MongoDB document, and three a row whose timestamp is 13:00 with no zone.
WRITTEN = Path(__file__).with_name("debezium.jsonl").read_bytes().splitlines()
PARIS = {"format": "debezium", "timezone": "Europe/Paris"}
NOON, ONE = T * 10**6, (T + 3600) * 10**6


def ids_of(*texts):
    return ids(decode([outcome(text, 1) for text in texts]))


@pytest.mark.parametrize("format", ["debezium", ["cloudevents", "debezium"]])
def test_a_timestamp_with_no_zone_is_in_the_sources(format):
    events = read(WRITTEN[3:], **PARIS | {"format": format})
    assert (ids(events), events.at.tolist()) == (ids_of(7) * 3, [NOON] * 3)


@pytest.mark.parametrize("ts", [ONE // 1000, ONE, ONE * 1000])
def test_with_no_schema_that_goes_for_each_unit(ts):
    assert read([change("c", outcome(1, 1, ts))], **PARIS).at.tolist() == [NOON]


def test_instants_stay_as_they_are():
    typed = {"schema": {"fields": [{"field": "ts", "type": "int64"}]}, "payload": outcome(1, 1, T * 1000)}
    rows = [outcome(1, 1, ts) for ts in (T, "2026-01-15T12:00:00Z", None)]
    assert read([typed, *(change("c", row) for row in rows)], **PARIS).at.tolist() == [NOON] * 4
    flat = [{"id": 1, "actual": 1, "__source_ts_ms": T * 1000}]
    assert read(flat, **PARIS, fields={"ts": "__source_ts_ms"}).at.tolist() == [NOON]


@pytest.mark.parametrize(
    ("kind", "name", "ts", "expected"),
    [
        ("int", "Date", T // 86400, NOON - 13 * 3600 * 10**6),
        ("long", "MicroTimestamp", ONE, NOON),
        ("string", "IsoTimestamp", "2026-01-15T13:00:00Z", NOON),
        ("string", "ZonedTimestamp", "2026-01-15T12:00:00Z", NOON),
    ],
)
def test_times_in_avro(registry, kind, name, ts, expected):
    typed = {"type": kind, "connect.version": 1, "connect.name": f"io.debezium.time.{name}"}
    row = avro_record("Value", id="int", actual="int", ts=["null", typed])
    schema = avro_record("Envelope", before=["null", row], after=["null", "Value"], op="string")
    sent = [serializer(AvroSerializer, registry, json.dumps(schema))({"op": "c", "after": outcome(1, 1, ts)})]
    events = read(sent, **PARIS | {"format": ["debezium", "avro"], "registry": registry.url})
    assert events.at.tolist() == [expected]


@pytest.mark.parametrize(
    ("path", "id"),
    [("_id", "596e275826f08b2730779e1f"), ("order", 1004), ("u", "123e4567-e89b-12d3-a456-426614174000")],
)
def test_a_mongodb_document(path, id):
    events = read(WRITTEN[:3], **PARIS, fields={"id": path})
    assert (ids(events), column(events.label), set(events.at)) == (ids_of(id) * 6, ["1"] * 6, {NOON})
    assert events.score[0] == pytest.approx(0.91)


def test_a_mongodb_delete_has_its_id_in_the_key_and_a_partial_update_is_explained():
    keys = ['{"$oid": "596e275826f08b2730779e1f"}', '"a1"', "1004"]
    sent = [Sent(change("d"), key={"id": key}) for key in keys]
    sent.append(change("u") | {"updateDescription": {"updatedFields": '{"actual": 1}'}})
    events = read(sent, format="debezium", fields={"id": "$key.id"}, deletes_withdraw=True)
    assert ids(events) == ids_of("596e275826f08b2730779e1f", "a1", 1004)
    assert "capture.mode" in events.rejects[0].detail


def test_cloudevents_in_avro(registry):
    data = avro_record("Data", after=avro_record("Value", id="int", actual="int"))
    whole = avro_record("Event", iodebeziumop="string", time="string", data=data)
    event = {"iodebeziumop": "c", "time": "2026-01-15T12:00:00Z", "data": {"after": {"id": 1, "actual": 1}}}
    inner = b64encode(serializer(AvroSerializer, registry, json.dumps(data))(event["data"]).value).decode()
    sent = [event | {"specversion": "1.0", "datacontenttype": "application/avro", "data": inner}]
    sent.append(serializer(AvroSerializer, registry, json.dumps(whole))(event))
    events = read(sent, format=["debezium", "avro"], registry=registry.url)
    assert (column(events.label), events.at.tolist()) == (["1"] * 2, [NOON] * 2)
