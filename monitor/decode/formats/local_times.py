"""Debezium's timestamps with no zone, which it writes as if the wall clock were in UTC."""

from datetime import datetime, timedelta
from typing import Any

from monitor.config.sources import Source, steps
from monitor.decode.formats.message import Document, WireMessage

_ZONELESS = {f"io.debezium.time.{unit}Timestamp" for unit in ("", "Micro", "Nano", "Iso")}
_CONNECTS = "org.apache.kafka.connect.data.Timestamp"  # other connectors send instants under this name
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001


class LocalTimes:
    """Rewrites such a `ts` as text with no zone, to which the source's `timezone` then applies."""

    def __init__(self, source: Source, path: str) -> None:
        self._column = steps(path)[-1]
        self._is_debezium = "debezium" in source.format
        self._types = _ZONELESS | {_CONNECTS} if self._is_debezium else _ZONELESS

    def rewrite(self, message: WireMessage, rows: list[Document]) -> None:
        if message.logical_types is None:
            # With no schema, the stated zone can be meant for nothing else. `__` marks Debezium's own fields.
            is_local = self._is_debezium and not self._column.startswith("__")
        else:
            is_local = message.logical_types.get(self._column) in self._types
        for row in rows:
            if is_local and self._column in row:
                row[self._column] = _wall_clock(row[self._column], message.logical_types is not None)


def _wall_clock(value: Any, has_schema: bool) -> Any:
    if isinstance(value, str) and has_schema:
        return value.removesuffix("Z")
    # Debezium writes ms, µs or ns. A smaller number is a column's own epoch in seconds.
    if type(value) is not int or not 3 * 10**11 <= value < 9 * 10**18:
        return value
    microseconds = value * 1000 if value < 10**14 else value if value < 10**17 else value // 1000
    return (_EPOCH + timedelta(microseconds=microseconds)).isoformat(timespec="microseconds")
