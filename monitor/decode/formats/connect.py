"""Kafka Connect's JSON: a `payload` beside the `schema` that says how its decimals and dates are written."""

from base64 import b64decode
from collections.abc import Callable
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

import msgspec

from monitor.config.sources import Source
from monitor.decode.formats.message import FAULTS, Document, WireMessage

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
DATES = ("org.apache.kafka.connect.data.Date", "io.debezium.time.Date")
_MAX_DIGITS = 1000  # as in PostgreSQL

Reader = Callable[[Any], Any]


class _Envelope(msgspec.Struct, forbid_unknown_fields=True):
    schema: msgspec.Raw  # most of each message, and always the same, so it is parsed once
    payload: Any


class _Schema(msgspec.Struct):
    field: str = ""
    name: str | None = None
    fields: list["_Schema"] = []
    parameters: dict[str, Any] | None = None


_envelope = msgspec.json.Decoder(_Envelope).decode


def unwrap(message: WireMessage) -> None:
    """Leaves the payload. A message with no envelope passes as it is."""
    try:
        envelope = _envelope(message.value)
        schema, payload = bytes(envelope.schema), envelope.payload
    except (*FAULTS, TypeError):
        value = message.parsed()
        if not isinstance(value, dict) or value.keys() != {"schema", "payload"}:
            return
        schema, payload = msgspec.json.encode(value["schema"]), value["payload"]
    read, message.logical_types = _reading_of(schema)
    message.value = read(payload) if read else payload


def events(source: Source, message: WireMessage) -> list[Document]:
    return [with_decimals(source, message.document())]


def with_decimals(source: Source, row: Document) -> Document:
    """Reads the decimals that no schema explains: those with a scale of their own, or one in `scales`."""
    for column, value in row.items():
        if type(value) is dict and value.keys() == {"scale", "value"}:
            row[column] = decimal(value["scale"], value["value"])
    for column, scale in source.scales.items():
        if column in row:
            row[column] = decimal(scale, row[column])
    return row


def decimal(scale: object, value: object) -> object:
    """Returns a big-endian two's-complement integer times 10 ** -scale, or any other value as it is."""
    try:
        data = b64decode(value, validate=True) if isinstance(value, str) else value
        places = int(str(scale))
    except ValueError:
        return value
    if not isinstance(data, bytes) or not data or max(len(data), abs(places)) > _MAX_DIGITS:
        return value
    return Decimal(f"{int.from_bytes(data, signed=True)}e{-places}")


@lru_cache(maxsize=32)
def _reading_of(schema: bytes) -> tuple[Reader | None, dict[str, str] | None]:
    parsed: _Schema | None = msgspec.json.decode(schema, type=_Schema | None)
    return (_reader(parsed), logical_types(msgspec.json.decode(schema))) if parsed else (None, None)


def logical_types(schema: Any) -> dict[str, str]:
    """Returns the logical type of each field that has one, in Connect's schema or its Avro form."""
    match schema:
        case list():
            return {name: kind for part in schema for name, kind in logical_types(part).items()}
        case {"fields": fields}:
            return logical_types(fields)
        case {"field": str(name), "name": str(kind)}:
            return {name: kind}
        case {"name": str(name), "type": kinds}:
            options = kinds if isinstance(kinds, list) else [kinds]
            named = [each.get("connect.name") for each in options if isinstance(each, dict)]
            own = next(filter(None, named), None)
            return {name: own} if own else logical_types(options)
    return {}


def _reader(schema: _Schema) -> Reader | None:
    """Returns a function that makes a value of this schema plain, or None if it already is."""
    if schema.name == _DECIMAL:
        return partial(decimal, (schema.parameters or {}).get("scale"))
    if schema.name in DATES:
        return _day
    readers = {field.field: read for field in schema.fields if (read := _reader(field))}
    return partial(_struct, readers) if readers else None


def _struct(readers: dict[str, Reader], value: object) -> object:
    if isinstance(value, dict):
        value.update({field: read(value[field]) for field, read in readers.items() if field in value})
    return value


def _day(days: object) -> object:
    try:
        return date(1970, 1, 1) + timedelta(days) if isinstance(days, int) else days
    except OverflowError:  # PostgreSQL's infinity
        return days
