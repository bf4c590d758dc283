"""The base set as each format's producers write it, by the official writer where there is one."""

import json
import struct
from base64 import b64encode
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from cloudevents.core.bindings.kafka import to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent
from confluent_kafka.schema_registry import (
    SchemaRegistryClient,
    header_schema_id_serializer,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.confluent.types import decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    struct_pb2,
    text_format,
    timestamp_pb2,
    wrappers_pb2,
)
from google.type import money_pb2

from tests.support.events import decode
from tests.support.rig import B, T, base_set, encoded

NOON = datetime.fromtimestamp(T, UTC)
PREDICTED, ACTUAL = map(list, zip(*B.values(), strict=True))
PAIRS = [(id, *labels) for id, labels in B.items()]
NAMED = {"model": {"value": "m"}}


class Sent(NamedTuple):
    value: object
    headers: list = []  # noqa: RUF012
    key: object = None


def read(sent, config=None, **source):
    sent = [record if isinstance(record, Sent) else Sent(record) for record in sent]
    records = {"keys": [encoded(r.key) for r in sent], "headers": [r.headers for r in sent]}
    return decode([record.value for record in sent], config=config, records=records, **source)


def cloud(write, data, **attributes):
    known = {"id": "ev", "type": "scored", "source": "/risk", "specversion": "1.0", "time": NOON}
    message = write(CloudEvent(known | {"datacontenttype": "application/json"} | attributes, data))
    return Sent(message.value, list(message.headers.items()))


def kserve(body, kind="response", write=to_binary_event, **attributes):
    known = {"id": "req", "inferenceservicename": "m", "component": "predictor"}
    return cloud(write, body, type=f"org.kubeflow.serving.inference.{kind}", **known | attributes)


def tensor(name, datatype, shape, data):
    return {"name": name, "datatype": datatype, "shape": shape, "data": data}


def seldon(kind, body, prefix="", id="req"):
    headers = {"type": f"io.seldon.serving.{kind}", "requestid": id, "inferenceservicename": "m"}
    return Sent(body, [(prefix + name, value.encode()) for name, value in headers.items()])


def capture(id, data, encoding="CSV"):
    about = {"eventId": f"e-{id}", "inferenceId": id, "inferenceTime": "2026-01-15T12:00:00Z"}
    return {"captureData": {"endpointOutput": {"data": data, "encoding": encoding}}, "eventMetadata": about}


def truth(id, data):
    return {"groundTruthData": {"data": data, "encoding": "CSV"}, "eventMetadata": {"eventId": id}}


def change(op, after=None, before=None, seconds=0):
    origin = {"table": "cases", "ts_ms": (T + seconds) * 1000}
    return {"op": op, "before": before, "after": after, "source": origin, "ts_ms": (T + 900) * 1000}


def decimal_field(name, scale):
    logical = "org.apache.kafka.connect.data.Decimal"
    return {"field": name, "type": "bytes", "name": logical, "parameters": {"scale": str(scale)}}


def serializer(kind, registry, schema, field="value", **conf):
    client = SchemaRegistryClient({"url": registry.url})
    conf = {"subject.name.strategy": topic_subject_name_strategy} | conf
    arguments = (client, schema) if kind is AvroSerializer else (schema, client)
    serialize = kind(*arguments, conf=conf)

    def write(value):
        context = SerializationContext("events", field, [])
        return Sent(serialize(value, context), context.headers)

    return write


def avro_record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


IN_HEADER = {"schema.id.serializer": header_schema_id_serializer}
AVRO = avro_record(
    "Event",
    id="string",
    model=["null", "string"],
    ts={"type": "long", "logicalType": "timestamp-micros"},
    score=["null", {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 4}],
    actual=["null", "boolean"],
)
_COMMON = """
    name: "shop/common.proto" package: "shop" syntax: "proto3"
    enum_type { name: "Verdict" value { name: "OK" number: 0 } value { name: "FRAUD" number: 1 } }
"""
_EVENTS = """
    name: "shop/events.proto" package: "shop" syntax: "proto3"
    dependency: ["shop/common.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto",
                 "google/protobuf/struct.proto", "google/type/money.proto", "%s"]
    message_type { name: "Scored"
        field { name: "id" number: 1 type: TYPE_STRING }
        field { name: "model" number: 2 type: TYPE_STRING }
        field { name: "prediction" number: 3 type: TYPE_INT32 }
        field { name: "ts" number: 4 type_name: ".google.protobuf.Timestamp" }
        field { name: "score" number: 5 type_name: ".confluent.type.Decimal" }
        field { name: "segments" number: 6 type_name: ".shop.Scored.SegmentsEntry" label: LABEL_REPEATED }
        field { name: "verdicts" number: 7 type_name: ".shop.Verdict" label: LABEL_REPEATED }
        field { name: "price" number: 8 type_name: ".google.type.Money" }
        field { name: "extra" number: 9 type_name: ".google.protobuf.Struct" }
        nested_type { name: "SegmentsEntry" options { map_entry: true }
            field { name: "key" number: 1 type: TYPE_STRING }
            field { name: "value" number: 2 type: TYPE_STRING } } }
    message_type { name: "Case" nested_type { name: "Closed"
        field { name: "id" number: 1 type: TYPE_STRING }
        field { name: "actual" number: 2 type_name: ".google.protobuf.BoolValue" } } }
"""


def _messages():
    assert all((money_pb2, struct_pb2, timestamp_pb2, wrappers_pb2))  # imported so that the pool has them
    pool = descriptor_pool.Default()
    for text in (_COMMON, _EVENTS % decimal_pb2.DESCRIPTOR.name):
        pool.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))
    names = ("shop.Scored", "shop.Case.Closed")
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in names]


Scored, Closed = _messages()


# Each sample takes the registry, and gives a topic's source settings and records for each topic.


def cloudevents_binary(_):
    return [({"format": "cloudevents"}, [cloud(to_binary_event, event) for event in base_set()])]


def cloudevents_structured(_):
    return [({"format": "cloudevents"}, [cloud(to_structured_event, event) for event in base_set()])]


def _with_row_labels(*responses):
    labels = [Sent({"id": "req", "n": n, "ts": T, "actual": actual}) for n, actual in enumerate(ACTUAL)]
    request = kserve({"instances": [[1.5]] * 10}, "request")
    return [({"format": "kserve"}, [request, *responses]), ({"fields": {"row": "n"}}, labels)]


def kserve_v1(_):
    explained = kserve({"predictions": [0] * 10}, component="explainer")
    return _with_row_labels(explained, kserve({"predictions": PREDICTED}))


def kserve_v2(_):
    data = [p for predicted in PREDICTED for p in ((0.1, 0.9) if predicted else (0.8, 0.2))]
    body = {"model_name": "inner", "id": "other", "outputs": [tensor("output-0", "FP32", [10, 2], data)]}
    return _with_row_labels(kserve(body, write=to_structured_event))


def kserve_binary(_):
    outputs = [
        {"name": "predict", "datatype": "INT64", "shape": [10, 1], "parameters": {"binary_data_size": 80}}
    ]
    return _with_row_labels(kserve(encoded({"outputs": outputs}) + struct.pack("<10q", *PREDICTED)))


def seldon_feedback(_):
    response = {
        "data": {"names": ["ok", "fraud"], "ndarray": [[0.9 - 0.8 * p, 0.1 + 0.8 * p] for p in PREDICTED]}
    }
    one_hot = {
        "data": {"tensor": {"shape": [10, 2], "values": [v for a in ACTUAL for v in (1.0 - a, 1.0 * a)]}}
    }
    sent = [
        seldon("inference.request", {"data": {"ndarray": [[1.5]] * 10}}),
        seldon("inference.response", response),
        seldon("feedback", {"response": response, "truth": one_hot, "reward": 1}, prefix="ce_"),
    ]
    return [({"format": "seldon"}, sent)]


def sagemaker(_):
    captures = [
        capture(id, b64encode(b"%d,0.5\n" % predicted).decode(), "BASE64") for id, predicted, _ in PAIRS
    ]
    lines = b"\n".join(encoded(truth(id, str(actual))) for id, _, actual in PAIRS)
    return [({"format": "sagemaker", "fields": NAMED}, [*map(Sent, captures), Sent(lines)])]


def connect(_):
    schema = {"type": "struct", "fields": [{"field": "id", "type": "string"}, decimal_field("score", 4)]}
    rows = [{"id": id, "model": "m", "score": "I4w=" if p else "AQ==", "actual": a} for id, p, a in PAIRS]
    return [({"format": "connect"}, [Sent({"schema": schema, "payload": row}) for row in rows])]


def debezium(_):
    """Each row is made with no label, given a wrong one, corrected, and at last archived."""
    sent = []
    for id, predicted, actual in PAIRS:
        row = {"id": id, "model": "m", "prediction": predicted, "actual": None}
        changes = [change("c", row), change("u", row | {"actual": not actual}, seconds=1)]
        changes += [
            change("u", row | {"actual": actual}, seconds=2),
            change("d", before={"id": id}, seconds=3),
        ]
        sent += [Sent({"schema": None, "payload": c}, key={"id": id}) for c in changes] + [
            Sent(None, key={"id": id})
        ]
    return [({"format": "debezium"}, sent)]


def avro(registry, **conf):
    write = serializer(AvroSerializer, registry, json.dumps(AVRO), **conf)
    scores = [{"id": id, "model": "m", "score": Decimal("0.9" if p else "0.1")} for id, p, _ in PAIRS]
    labels = [{"id": id, "actual": bool(actual)} for id, _, actual in PAIRS]
    sent = [write({"ts": NOON} | event) for event in scores + labels]
    return [({"format": "avro", "registry": registry.url}, sent)]


def avro_with_header(registry):
    return avro(registry, **IN_HEADER)


def debezium_in_avro(registry):
    row = avro_record("Row", model="string", prediction="int", actual="int")
    origin = avro_record("Source", table="string", ts_ms="long")
    schema = avro_record("Envelope", op="string", before=["null", row], after=["null", "Row"], source=origin)
    write = serializer(AvroSerializer, registry, json.dumps(schema))
    key = serializer(AvroSerializer, registry, json.dumps(avro_record("Key", id="string")), "key")
    sent = [
        write(change("r", {"model": "m", "prediction": p, "actual": a}))._replace(key=key({"id": id}).value)
        for id, p, a in PAIRS
    ]
    return [({"format": ["debezium", "avro"], "registry": registry.url, "fields": {"id": "$key.id"}}, sent)]


def protobuf(registry, **conf):
    scored, closed = (serializer(ProtobufSerializer, registry, kind, **conf) for kind in (Scored, Closed))
    sent = [scored(Scored(id=id, model="m", prediction=p, ts=NOON)) for id, p, _ in PAIRS]
    sent += [closed(Closed(id=id, actual={"value": bool(actual)})) for id, _, actual in PAIRS]
    return [({"format": "protobuf", "registry": registry.url}, sent)]


def protobuf_with_header(registry):
    return protobuf(registry, **IN_HEADER)


def json_schema(registry):
    write = serializer(JSONSerializer, registry, json.dumps({"title": "Event", "type": "object"}))
    return [({"format": "json_schema"}, list(map(write, base_set())))]


SAMPLES = [
    *(cloudevents_binary, cloudevents_structured, kserve_v1, kserve_v2, kserve_binary, seldon_feedback),
    *(sagemaker, connect, debezium, debezium_in_avro, avro, avro_with_header, protobuf, protobuf_with_header),
    json_schema,
]
