"""Avro: one bare datum, read with the schema that wrote it."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

from fastavro import parse_schema, schemaless_reader

from monitor.decode.formats.registry import Schema


def reader(schema: Schema) -> Callable[[bytes], Any]:
    named: dict[str, Any] = {}
    for text in schema.imports.values():
        parse_schema(json.loads(text, object_hook=_with_epochs), named)
    parsed = parse_schema(json.loads(schema.text, object_hook=_with_epochs), named)
    hollow = _forbid_hollow_items([parsed, *named.values()], named)
    hint = ", or it fills an array whose items take no bytes" if hollow else ""

    def read(data: bytes) -> Any:
        stream = BytesIO(data)
        try:
            datum = schemaless_reader(stream, parsed, None)
        except Exception as error:  # damaged data fails in many ways, and some errors quote it
            raise ValueError(f"it does not fit its schema{hint}: {type(error).__name__}") from None
        if stream.read(1):
            raise ValueError("it goes on past the end of its schema")
        return datum

    # Raw bytes are written with no length.
    return bytes if parsed in ("bytes", {"type": "bytes"}) else read


def _forbid_hollow_items(schema: Any, named: dict[str, Any]) -> bool:
    """Makes arrays of zero-byte items unreadable unless they are empty, and returns whether there are any.

    Five bytes of data could otherwise announce a billion nulls.
    """
    if isinstance(schema, list):
        return any([_forbid_hollow_items(part, named) for part in schema])  # noqa: C419
    if not isinstance(schema, dict):
        return False
    if "items" in schema and _takes_no_bytes(schema["items"], named):
        schema["items"] = []  # a union of nothing
        return True
    return _forbid_hollow_items([schema.get(key) for key in ("type", "fields", "items", "values")], named)


def _takes_no_bytes(schema: Any, named: dict[str, Any]) -> bool:
    match schema:
        case "null":
            return True
        case {"fields": list(fields)}:
            return all(_takes_no_bytes(field["type"], named) for field in fields)
        case {"type": kind}:
            return _takes_no_bytes(kind, named)
    return isinstance(schema, str) and schema in named and _takes_no_bytes(named[schema], named)


def _with_epochs(schema: dict[str, Any]) -> dict[str, Any]:
    """Leaves instants as numbers, which are faster to read, and which cannot overflow."""
    if schema.get("logicalType") in ("timestamp-millis", "timestamp-micros", "timestamp-nanos"):
        del schema["logicalType"]
    return schema
