"""Debezium's change events, whole or flattened: each gives its row as it now is."""

from typing import Any

from monitor.config.sources import Source
from monitor.decode.formats import mongodb
from monitor.decode.formats.connect import with_decimals
from monitor.decode.formats.message import Document, WireMessage, as_object
from monitor.decode.records import Rejected

_UNCHANGED = "__debezium_unavailable_value"


def events(source: Source, message: WireMessage) -> list[Document]:
    change = message.document()
    if "iodebeziumop" in change:  # a CloudEvent that is itself in Avro
        change, message.envelope, message.ts = as_object(change.get("data")), change, change.get("time")
    if op := message.envelope.get("iodebeziumop"):
        change = {"op": op, "after": None} | change
    if "op" in change and not change.keys().isdisjoint(("before", "after", "source")):
        op = change["op"]
        row = change.get("before" if op == "d" else "after")
        message.ts = _changed_at(change) or message.ts
    else:
        op = "d" if change.get("__deleted") in (True, "true") else change.get("__op")
        row = change
        message.ts = change.get("__source_ts_ms") or message.ts
    if op in ("t", "m") or (op == "d" and not source.deletes_withdraw):
        return []
    if op == "d":
        row = row or {}  # the id may still be in the key
    if isinstance(row, str):
        row, message.logical_types = mongodb.document(row), {}  # its dates are all instants
    if row is None and (change.get("updateDescription") or change.get("patch")):
        detail = "the update holds no whole document; set `capture.mode=change_streams_update_full`"
        raise Rejected("bad_format", detail)
    if not isinstance(row, dict):
        raise ValueError("`after` holds no row")
    message.envelope = message.envelope | change
    message.deleted = op == "d"
    message.awaiting = op in ("c", "r")
    return [with_decimals(source, {column: value for column, value in row.items() if value != _UNCHANGED})]


def _changed_at(change: Document) -> Any:
    """Returns when the database made the change. The envelope's own `ts_ms` is only when it was read."""
    origin = change.get("source")
    return (origin.get("ts_us") or origin.get("ts_ms")) if isinstance(origin, dict) else None
