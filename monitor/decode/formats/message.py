"""A record on its way through the layers, and JSON as producers really write it."""

import json
import re
from typing import Any

import msgspec

from monitor.decode.records import Rejected

Document = dict[str, Any]

# What Python and JavaScript write but JSON forbids: bare NaN and Infinity, half an emoji, a byte-order mark.
BEYOND_JSON = re.compile(rb"NaN|Infinity|\\u[dD]|\xef\xbb\xbf")
FAULTS = (msgspec.DecodeError, ValueError, RecursionError)
_APICURIO_HEADERS = [b"apicurio.value." + name for name in (b"globalId", b"contentId", b"artifactId")]


class WireMessage(msgspec.Struct, gc=False):
    """Each layer replaces `value` with what it holds, and notes what its wrapping said."""

    value: Any  # bytes, until a layer parses them
    headers: dict[bytes, bytes]
    envelope: Document = {}  # what `$envelope` paths read
    ts: Any = None  # the time of events that state none
    logical_types: dict[str, str] | None = None  # Connect's, by field, if the message has a schema
    awaiting: bool = False  # a null `actual` is a label that has not come yet
    deleted: bool = False  # whatever it holds, it withdraws its id's label

    def parsed(self) -> Any:
        if isinstance(self.value, bytes):
            self.value = loads(self.value)
        return self.value

    def document(self) -> Document:
        return self.value if type(self.value) is dict else as_object(self.parsed())


def loads(data: bytes) -> Any:
    try:
        try:
            return msgspec.json.decode(data)
        except msgspec.DecodeError as error:
            if not isinstance(error, msgspec.ValidationError) and not BEYOND_JSON.search(data):
                raise
        return json.loads(data.decode("utf-8-sig"))
    except FAULTS as error:
        raise not_json(data, error) from None


def loads_lines(data: bytes) -> list[Any]:
    """Parses one JSON value, or else one on each line."""
    try:
        return [loads(data)]
    except Rejected:
        if not data.strip():
            raise
    return [loads(line) for line in data.splitlines() if line.strip()]


def not_json(data: bytes, error: Exception) -> Rejected:
    if foreign := foreign_framing(data, {}):
        hint = foreign
    elif data.startswith(b"\0") and len(data) > 5:
        hint = "it looks framed for a Schema Registry, so set `format` to avro, protobuf or json_schema"
    else:
        hint = "send one JSON object, or set the source's `format`"
    cause = "nested too deeply" if isinstance(error, RecursionError) else error
    return Rejected("bad_json", f"the value is not JSON ({cause}); {hint}")


def foreign_framing(data: bytes, headers: dict[bytes, bytes]) -> str | None:
    """Names a registry's framing that is not Confluent's, with the way out."""
    if data.startswith((b"\3\0", b"\3\5")) and len(data) >= 18:  # a version, a compression and a UUID
        return "it is framed for AWS Glue's registry, which is not read; send JSON or Confluent's framing"
    has_long_id = data.startswith(bytes(5)) and len(data) > 9
    if has_long_id or not headers.keys().isdisjoint(_APICURIO_HEADERS):
        return (
            "it has Apicurio's own framing, which is not read; have the producer write a 4-byte content id "
            "with no headers, as Confluent's serializer does, and end `registry` in /apis/ccompat/v7"
        )
    return None


def as_object(value: object) -> Document:
    if not isinstance(value, dict):
        kind = "null" if value is None else f"of type {type(value).__name__}"
        raise Rejected("bad_json", f"the value is {kind}, not an object; send one object for each event")
    return value
