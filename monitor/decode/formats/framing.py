"""Schema Registry framing: a schema's id, in a header or before the data, says how to read the rest."""

from collections.abc import Callable
from importlib import import_module
from typing import Any
from uuid import UUID

from monitor.config.sources import Source
from monitor.core.errors import UsageError
from monitor.decode.formats.message import WireMessage, loads
from monitor.decode.records import Rejected

FORMATS = {"avro", "protobuf", "json_schema"}
VALUE_HEADER, KEY_HEADER = b"__value_schema_id", b"__key_schema_id"
_FRAME_LENGTHS = {b"\0": 5, b"\1": 17}  # a magic byte, then a number or a GUID

Reader = Callable[[bytes], Any]


class Framing:
    def __init__(self, source: Source) -> None:
        (self._format,) = FORMATS.intersection(source.format)
        self._readers: dict[bytes, Reader] = {}
        self._faults: dict[bytes, tuple[str, str]] = {}
        if self._format != "json_schema" and source.registry:
            from monitor.decode.formats.registry import RegistryClient

            self._registry = RegistryClient(source.registry, serialized=self._format == "protobuf")
            try:
                self._codec = import_module(f"monitor.decode.formats.{self._format}")
            except ImportError:
                install = f"pip install 'mcc-monitor[{self._format}]'"
                raise UsageError(f"`format: {self._format}` needs an extra library; run {install}") from None

    def unwrap(self, message: WireMessage, header: bytes = VALUE_HEADER) -> None:
        if not isinstance(message.value, bytes):
            raise ValueError("its data is JSON, not bytes")
        # The header holds the same bytes that would otherwise start the value.
        framed = message.headers.get(header, b"") + message.value
        length = _FRAME_LENGTHS.get(framed[:1], 0)
        if not 0 < length <= len(framed):
            raise ValueError("it has no schema id")
        frame = framed[:length]
        read = self._readers.get(frame) or self._learn(frame)
        message.value = read(framed[length:])

    def begin_piece(self, source: str) -> None:
        """Lets missing schemas be asked for again. It is called for each piece, not for each record."""
        self._faults.clear()

    def _learn(self, frame: bytes) -> Reader:
        if self._format == "json_schema":
            return loads  # JSON can be read without its schema
        if frame not in self._faults:
            try:
                read = self._readers[frame] = self._reader(frame)
                return read
            except Rejected as rejected:
                self._faults[frame] = rejected.args
        raise Rejected(*self._faults[frame])

    def _reader(self, frame: bytes) -> Reader:
        id = UUID(bytes=frame[1:]) if frame[0] else int.from_bytes(frame[1:], signed=True)
        schema = self._registry.schema(id)
        if schema.kind == "JSON":
            return loads
        if (kind := schema.kind.lower()) != self._format:
            raise Rejected("bad_format", f"schema {id} is {kind}, not {self._format}; set `format: {kind}`")
        try:
            read: Reader = self._codec.reader(schema)
        except Exception as error:  # the libraries have no one error for a bad schema
            raise Rejected(
                "bad_schema", f"schema {id} cannot be read ({error}); check it in the registry"
            ) from None
        return read
