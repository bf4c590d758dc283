"""MongoDB's extended JSON, in which Debezium sends documents and their keys as text."""

from base64 import b64decode
from contextlib import suppress
from decimal import Decimal
from typing import Any
from uuid import UUID

from monitor.decode.formats.message import FAULTS, loads


def document(text: str) -> Any:
    return _plain(loads(text.encode()))


def key(value: Any) -> Any:
    """Returns a change's key with its `id` made plain, or any other key as it is."""
    match value:
        case {"id": str(text), **others} if not others and text.startswith(('{"', '{ "', '"')):
            with suppress(*FAULTS):
                return {"id": document(text)}
    return value


def _plain(value: Any) -> Any:
    match value:
        case list():
            return list(map(_plain, value))
        case {"$oid": inner} | {"$date": inner}:
            return _plain(inner)
        case {"$numberLong": str(text)} | {"$numberInt": str(text)}:
            return int(text)
        case {"$numberDouble": str(text)}:
            return float(text)
        case {"$numberDecimal": str(text)}:
            with suppress(ArithmeticError):
                return Decimal(text)
        case {"$binary": str(text), "$type": "04"} | {"$binary": {"base64": str(text), "subType": "04"}}:
            with suppress(ValueError):
                return str(UUID(bytes=b64decode(text)))
        case dict():
            return {name: _plain(inner) for name, inner in value.items()}
    return value
