"""Schema Registry framing, Avro and Protobuf."""

import json
import logging
import sys
import traceback
from base64 import b64encode

import pytest
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer

from monitor.config import Config
from monitor.config.sources import Source
from monitor.core.errors import Unavailable, UsageError
from monitor.decode import Decoder
from monitor.decode.records import Records
from tests.support import formats
from tests.support.events import BASE_MATRIX, NOW, column, decode, ids, matrix, segments
from tests.support.formats import Closed, Scored, Sent, avro_record, read, serializer
from tests.support.registry import Registry
from tests.support.rig import outcome

SECRET = "s3cr3t"


def framed(id, data):
    return b"\0" + id.to_bytes(4) + data


def register(registry, schema, subject="s", **more):
    return registry.register(subject, {"schema": json.dumps(schema), **more})["id"]


@pytest.mark.parametrize("status", [401, 403, 404, 429, 500, 503])
def test_a_registry_in_trouble_rejects_nothing_and_a_schema_is_fetched_once(registry, status):
    ((source, sent),) = formats.avro(registry)
    decoder, records = Decoder(Source(**source), Config()), Records.of([record.value for record in sent])
    registry.status = status
    with pytest.raises(Unavailable, match=f"HTTP {status}"):
        decoder.decode(records, NOW)
    registry.status, registry.asked = None, []
    assert [matrix(decoder.decode(records, NOW)) for _ in range(2)] == [BASE_MATRIX] * 2
    assert registry.asked == ["/schemas/ids/1"]


def test_a_registry_that_is_down():
    with Registry() as registry:
        ((source, sent),) = formats.avro(registry)
    with pytest.raises(Unavailable, match="cannot be reached"):
        read(sent, **source)


@pytest.mark.parametrize(
    ("settings", "authorization"),
    [
        ({"username": "me", "password": SECRET}, "Basic " + b64encode(f"me:{SECRET}".encode()).decode()),
        ({"url": f"me:{SECRET}%21@"}, "Basic " + b64encode(f"me:{SECRET}!".encode()).decode()),
        ({"token": SECRET + "\n"}, f"Bearer {SECRET}"),
        ({"headers": {"Authorization": SECRET}}, SECRET),
    ],
)
def test_credentials_reach_the_registry_and_no_output(registry, caplog, settings, authorization):
    ((source, sent),) = formats.avro(registry)
    source["registry"] = settings | {"url": registry.url.replace("//", "//" + settings.get("url", ""))}
    caplog.set_level(logging.DEBUG)
    registry.authorization = authorization
    assert matrix(read(sent, **source)) == BASE_MATRIX
    registry.authorization = "another"
    with pytest.raises(Unavailable) as caught:
        read(sent, **source)
    assert SECRET not in "".join(traceback.format_exception(caught.value)) + caplog.text + repr(
        Source(**source)
    )


def test_an_unknown_schema_is_rejected_and_asked_for_once_a_piece(registry):
    decoder = Decoder(Source(format="avro", registry=registry.url), Config())
    records = Records.of([framed(1, b"\x04a1\x02")] * 3)
    assert decoder.decode(records, NOW).counters.rejected == {"unknown_schema": 3}
    assert len(registry.asked) == 1
    register(registry, avro_record("Late", id="string", actual="int"))
    assert column(decoder.decode(records, NOW).label) == ["1"] * 3


def test_avro_references_and_data_that_does_not_fit(registry):
    register(registry, {"type": "enum", "name": "Verdict", "symbols": ["OK", "FRAUD"]}, "types/verdict")
    references = [{"name": "Verdict", "subject": "types/verdict", "version": 1}]
    id = register(registry, avro_record("Case", id="string", actual="Verdict"), references=references)
    broken = register(registry, {"type": "recrod"})
    data = [b"\x04a1\x02", b"\x04a1", b"\x04a1\x02\x02", b"\x04a1\x08"]
    events = read([*(framed(id, d) for d in data), framed(broken, b"")], format="avro", registry=registry.url)
    assert (column(events.label), events.counters.rejected) == (["fraud"], {"bad_format": 3, "bad_schema": 1})


def test_avro_nested_without_end_is_rejected(registry):
    chain = register(registry, avro_record("Link", next=["null", "Link"]))
    events = read([framed(chain, b"\x02" * 500_000 + b"\0")], format="avro", registry=registry.url)
    assert events.counters.rejected == {"bad_format": 1}


@pytest.mark.parametrize(
    "items",
    ["null", {"type": "null"}, avro_record("Pair", a=avro_record("Nil"), b="Nil")],
)
def test_an_avro_array_of_items_that_take_no_bytes_must_be_empty(registry, items):
    case = avro_record("Case", id="string", actual="int", more=["null", {"type": "array", "items": items}])
    id, million = register(registry, case), b"\x80\x89\x7a"
    sent = [framed(id, b"\x04a1\x02\x02" + count + b"\0") for count in (b"", million)]
    events = read(sent, format="avro", registry=registry.url)
    assert (column(events.label), events.counters.rejected) == (["1"], {"bad_format": 1})
    assert "items take no bytes" in events.rejects[0].detail


def test_an_avro_key_and_the_sample_of_a_rejected_event(registry):
    write = serializer(AvroSerializer, registry, json.dumps(avro_record("Case", actual="double")))
    key = serializer(AvroSerializer, registry, '"string"', "key")("a").value
    sent = [write({"actual": 1})._replace(key=key), write({"actual": 0})._replace(key=b"a")]
    sent.append(write({"actual": 0.5})._replace(key=key))
    events = read(sent, format="avro", registry=registry.url, fields={"id": "$key"})
    assert ids(events) == ids(decode([outcome("a", 1)])) * 2
    assert events.rejects[0].excerpt == "fields: actual"


def test_protobuf_types(registry):
    scored, closed = (serializer(ProtobufSerializer, registry, kind) for kind in (Scored, Closed))
    message = Scored(
        id="a", score={"value": b"\x23\x8c", "scale": 4}, segments={"shop": "x"}, verdicts=[1, 0]
    )
    message.price.units = 5
    message.extra.update({"build": 7})
    fields = {"prediction": "verdicts.0", "version": "extra.build"}
    events = read(
        [scored(message), closed(Closed(id="a"))], format="protobuf", registry=registry.url, fields=fields
    )
    assert (column(events.label), segments(events)) == (["fraud"], [{"shop": "x"}])
    assert (events.score.tolist(), events.origin.values[0].version) == ([pytest.approx(0.91)], "7")
    assert events.counters.rejected == {"no_label": 1}


def test_the_wrong_format_is_named(registry):
    ((source, sent),) = formats.protobuf(registry)
    assert "set `format: protobuf`" in read(sent, **source | {"format": "avro"}).rejects[0].detail
    assert "set `format` to avro, protobuf or json_schema" in read(sent).rejects[0].detail


@pytest.mark.parametrize(("format", "library"), [("avro", "fastavro"), ("protobuf", "google.protobuf")])
def test_a_missing_extra_is_named(monkeypatch, registry, format, library):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"monitor.decode.formats.{format}", raising=False)
    with pytest.raises(UsageError, match=rf"pip install 'mcc-monitor\[{format}\]'"):
        Decoder(Source(format=format, registry=registry.url), Config())


def test_a_stray_record_does_not_stall_a_registry_that_has_no_guids(registry):
    ((source, sent),) = formats.avro(registry)
    registry.has_guids, stray = False, b"\1" + b"not a schema's GUID"
    events = read([stray, *sent], **source)
    assert (matrix(events), events.counters.rejected) == (BASE_MATRIX, {"unknown_schema": 1})
    with pytest.raises(Unavailable, match="HTTP 404"):
        read([stray], format="avro", registry=f"{registry.url}/wrong")


@pytest.mark.parametrize(
    ("field", "data"),
    [
        ({"type": "string", "default": None}, b"\2x"),
        ({"type": ["null", "int"], "default": "none"}, b"\0"),
        ({"type": "string"}, b"\2\xff"),
        ({"type": {"type": "string", "logicalType": "uuid"}}, b"\6n/a"),
        ({"type": {"type": "int", "logicalType": "date"}}, b"\xfe\xff\xff\xff\x0f"),
        ({"type": {"type": "int", "logicalType": "time-millis"}}, b"\1"),
        ({"type": {"type": "long", "logicalType": "local-timestamp-micros"}}, b"\xfe" + b"\xff" * 8 + b"\1"),
        ({"type": {"type": "bytes", "logicalType": "decimal", "precision": 1, "scale": 4}}, b"\2\7"),
    ],
)
def test_avro_is_no_stricter_than_the_registry_about_a_field_that_is_not_mapped(registry, field, data):
    schema = avro_record("Case", id="string", actual="int")
    schema["fields"].append({"name": "other", **field})
    events = read(
        [framed(register(registry, schema), b"\4a1\2" + data)], format="avro", registry=registry.url
    )
    assert (column(events.label), events.rejects) == (["1"], [])


@pytest.mark.parametrize(("subject", "stated"), [("events-value", {}), ("cases", {"subject": ":.staging:"})])
def test_a_schema_and_its_references_are_found_in_another_context(registry, subject, stated):
    for context, symbols in (("", ["A", "B"]), (":.staging:", ["OK", "FRAUD"])):
        register(registry, {"type": "enum", "name": "Verdict", "symbols": symbols}, f"{context}verdict")
    register(registry, avro_record("Unrelated", n="int"))
    references = [{"name": "Verdict", "subject": "verdict", "version": 1}]
    case = avro_record("Case", id="string", actual="Verdict")
    id = register(registry, case, f":.staging:{subject}", references=references)
    events = read([framed(id, b"\4a1\2")], format="avro", registry={"url": registry.url} | stated)
    assert (id, column(events.label)) == (2, ["fraud"])


@pytest.mark.parametrize("format", ["avro", "json_schema"])
def test_a_long_key_is_not_taken_for_a_framed_one(registry, format):
    data = b"\2" if format == "avro" else b'{"actual": 1}'
    value, keys = framed(register(registry, avro_record("Case", actual="int")), data), [7, 0x313233, 2**40]
    sent = [Sent(value, key=key.to_bytes(8)) for key in keys]
    events = read(sent, format=format, registry=registry.url, fields={"id": "$key"})
    assert ids(events) == ids(decode([outcome(key, 1) for key in keys]))


@pytest.mark.parametrize("format", ["json", "avro", "json_schema"])
@pytest.mark.parametrize(
    ("value", "name"),
    [
        (b"\3\0" + bytes(range(16)) + b"\4a1\2", "Glue"),
        (b"\3\5" + bytes(range(16)) + b"x\x9c", "Glue"),
        (b"\0" + (7).to_bytes(8) + b"\4a1\2", "Apicurio"),
    ],
)
def test_another_registrys_framing_is_named(registry, format, value, name):
    assert name in read([value], format=format, registry=registry.url).rejects[0].detail


def test_apicurios_headers_are_named(registry):
    sent = [Sent(b"\4a1\2", [("apicurio.value.globalId", (7).to_bytes(8))])]
    assert "Apicurio" in read(sent, format="avro", registry=registry.url).rejects[0].detail
