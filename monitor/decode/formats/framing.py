"""Schema Registry framing: a schema's id, in a header or before the data, says how to read the rest."""

import json
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple
from uuid import UUID

from monitor.config.sources import Source
from monitor.core.errors import UsageError
from monitor.decode.formats.connect import logical_types
from monitor.decode.formats.message import WireMessage, foreign_framing, loads
from monitor.decode.records import Rejected

FORMATS = {"avro", "protobuf", "json_schema"}
VALUE_HEADER, KEY_HEADER = b"__value_schema_id", b"__key_schema_id"
_FRAME_LENGTHS = {b"\0": 5, b"\1": 17}  # a magic byte, then a number or a GUID


class _Codec(NamedTuple):
    read: Callable[[bytes], Any]
    logical_types: dict[str, str] | None = None


_JSON = _Codec(loads)


class Framing:
    def __init__(self, source: Source) -> None:
        (self._format,) = FORMATS.intersection(source.format)
        self._topic = ""
        # An id names a schema only within a context, which the topic's subject decides.
        self._codecs: dict[tuple[str, bytes, bytes], _Codec] = {}
        self._faults: dict[tuple[bytes, bytes], tuple[str, str]] = {}
        if self._format != "json_schema" and source.registry:
            from monitor.decode.formats.registry import RegistryClient

            self._registry = RegistryClient(source.registry, serialized=self._format == "protobuf")
            try:
                self._library = import_module(f"monitor.decode.formats.{self._format}")
            except ImportError:
                install = f"pip install 'mcc-monitor[{self._format}]'"
                raise UsageError(f"`format: {self._format}` needs an extra library; run {install}") from None

    def unwrap(self, message: WireMessage, header: bytes = VALUE_HEADER) -> None:
        if not isinstance(message.value, bytes):
            raise ValueError("its data is JSON, not bytes")
        # The header holds the same bytes that would otherwise start the value.
        framed = message.headers.get(header, b"") + message.value
        if header == VALUE_HEADER and (foreign := foreign_framing(framed, message.headers)):
            raise Rejected("bad_format", foreign)
        length = _FRAME_LENGTHS.get(framed[:1], 0)
        frame = framed[:length]
        if not 0 < length <= len(framed) or not any(frame):  # a small `Long` key starts with zeros too
            raise ValueError("it has no schema id")
        codec = self._codecs.get((self._topic, header, frame)) or self._learn(header, frame)
        message.value, message.logical_types = codec.read(framed[length:]), codec.logical_types

    def begin_piece(self, source: str) -> None:
        """Notes the topic, and lets missing schemas be asked for again: once a piece, not once a record."""
        topic, _, partition = source.rpartition("/")
        self._topic = topic if partition.isdecimal() else ""
        self._faults.clear()

    def _learn(self, header: bytes, frame: bytes) -> _Codec:
        if self._format == "json_schema":
            return _JSON  # JSON can be read without its schema
        if (header, frame) not in self._faults:
            subject = self._topic and f"{self._topic}-{'key' if header == KEY_HEADER else 'value'}"
            try:
                codec = self._codecs[self._topic, header, frame] = self._codec(frame, subject)
                return codec
            except Rejected as rejected:
                self._faults[header, frame] = rejected.args
        raise Rejected(*self._faults[header, frame])

    def _codec(self, frame: bytes, subject: str) -> _Codec:
        id = UUID(bytes=frame[1:]) if frame[0] else int.from_bytes(frame[1:], signed=True)
        schema = self._registry.schema(id, subject)
        if schema.kind == "JSON":
            return _JSON
        if (kind := schema.kind.lower()) != self._format:
            raise Rejected("bad_format", f"schema {id} is {kind}, not {self._format}; set `format: {kind}`")
        try:
            texts = (schema.text, *schema.imports.values())
            types = logical_types([json.loads(text) for text in texts]) if kind == "avro" else None
            return _Codec(self._library.reader(schema), types)
        except Exception as error:  # the libraries have no one error for a bad schema
            raise Rejected(
                "bad_schema", f"schema {id} cannot be read ({error}); check it in the registry"
            ) from None
