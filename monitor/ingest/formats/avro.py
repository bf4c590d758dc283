"""Avro: one bare datum, read with the schema that wrote it."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

from fastavro import parse_schema, schemaless_reader

from monitor.ingest.formats.registry import Schema


def reader(schema: Schema) -> Callable[[bytes], Any]:
    named: dict[str, Any] = {}
    for text in schema.imports.values():
        parse_schema(json.loads(text, object_hook=_with_epochs), named)
    parsed = parse_schema(json.loads(schema.text, object_hook=_with_epochs), named)

    def read(data: bytes) -> Any:
        stream = BytesIO(data)
        try:
            datum = schemaless_reader(stream, parsed, None)
        except Exception as error:  # damaged data fails in many ways
            raise ValueError(f"it does not fit its schema: {error!r}") from None
        if stream.read(1):
            raise ValueError("it goes on past the end of its schema")
        return datum

    # Raw bytes are written with no length.
    return bytes if parsed in ("bytes", {"type": "bytes"}) else read


def _with_epochs(schema: dict[str, Any]) -> dict[str, Any]:
    """Leaves instants as numbers, which are faster to read, and which cannot overflow."""
    if schema.get("logicalType") in ("timestamp-millis", "timestamp-micros", "timestamp-nanos"):
        del schema["logicalType"]
    return schema
