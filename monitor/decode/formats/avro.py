"""Avro: one bare datum, read with the schema that wrote it."""

import json
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any

from fastavro import parse_schema, schemaless_reader
from fastavro.read import LOGICAL_READERS

from monitor.decode.formats import connect
from monitor.decode.formats.registry import Schema

_LENIENT = "-or-raw"


def _or_raw(read: Callable[..., Any], value: Any, *schemas: Any) -> Any:
    """Leaves a value that its logical type cannot hold as it is. It matters only if its field is mapped."""
    try:
        return read(value, *schemas)
    except (ValueError, ArithmeticError):
        return value


def _decimal(value: bytes, schema: dict[str, Any], _: object) -> object:
    return connect.decimal(schema.get("scale", 0), value)


# Instants are left as numbers, which are faster to read.
_READERS: dict[str, Callable[..., Any]] = {
    kind: _decimal if kind.endswith("decimal") else read
    for kind, read in LOGICAL_READERS.items()
    if not kind.startswith("long-timestamp") and not kind.endswith(_LENIENT)
}
LOGICAL_READERS.update({kind + _LENIENT: partial(_or_raw, read) for kind, read in _READERS.items()})


def reader(schema: Schema) -> Callable[[bytes], Any]:
    named: dict[str, Any] = {}
    for text in schema.imports.values():
        parse_schema(json.loads(text, object_hook=_relaxed), named)
    parsed = parse_schema(json.loads(schema.text, object_hook=_relaxed), named)
    hollow = _forbid_hollow_items([parsed, *named.values()], named)
    hint = ", or it fills an array whose items take no bytes" if hollow else ""

    def read(data: bytes) -> Any:
        stream = BytesIO(data)
        try:
            datum = schemaless_reader(stream, parsed, None, handle_unicode_errors="surrogateescape")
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


def _relaxed(schema: dict[str, Any]) -> dict[str, Any]:
    """Removes what a reader does not need, and what fastavro checks more strictly than a registry does."""
    schema.pop("default", None)
    schema.pop("aliases", None)
    if schema.get("connect.name") in connect.DATES:
        schema["logicalType"] = "date"
    if "logicalType" in schema:
        schema["logicalType"] = f"{schema['logicalType']}{_LENIENT}"
    return schema
