"""JSON as producers really write it."""

import json
import re
from collections.abc import Callable
from typing import Any

import msgspec

from monitor.ingest.decode.ledger import Refused

# What Python and JavaScript write but JSON forbids: bare NaN and Infinity, half an emoji, a byte-order mark.
_BEYOND_JSON = re.compile(rb"NaN|Infinity|\\u[dD]|\xef\xbb\xbf")
FAULTS = (ValueError, RecursionError)


def loads(data: bytes) -> Any:
    try:
        try:
            return msgspec.json.decode(data)
        except msgspec.DecodeError as error:
            if not isinstance(error, msgspec.ValidationError) and not _BEYOND_JSON.search(data):
                raise
        return json.loads(data.decode("utf-8-sig"))
    except FAULTS as error:
        raise _not_json(data, error) from None


def _not_json(data: bytes, error: Exception) -> Refused:
    if data.startswith(b"\0") and len(data) > 5:
        hint = "it looks framed for a Schema Registry, so set `format` to avro, protobuf or json_schema"
    else:
        hint = "send one JSON object, or set the source's `format`"
    cause = "nested too deeply" if isinstance(error, RecursionError) else error
    return Refused("bad_json", f"the value is not JSON ({cause}); {hint}")


def as_object(document: object) -> dict[str, Any]:
    if not isinstance(document, dict):
        kind = "null" if document is None else f"a {type(document).__name__}"
        raise Refused("bad_json", f"the value is {kind}, not an object; send one object for each event")
    return document


class Parser:
    """Parses each value on its own, so that a bad one can spoil no other."""

    def __init__(self, struct: type) -> None:
        self._struct = struct
        self._decode: Callable[[bytes], Any] = msgspec.json.Decoder(struct).decode

    def parse(self, values: list[bytes]) -> tuple[list[Any], list[int]]:
        """The structs of the values that are JSON objects, and the positions of the others."""
        structs: list[Any] = []
        bad: list[int] = []
        rest = map(self._decode, values)
        while True:
            try:
                structs.extend(rest)  # keeps what it took before a fault, and resumes after it
                return structs, bad
            except FAULTS as error:
                at = len(structs) + len(bad)
                if (struct := self._leniently(values[at], error)) is None:
                    bad.append(at)
                else:
                    structs.append(struct)

    def fault(self, value: bytes) -> str:
        try:
            self.fit(loads(value))
        except Refused as refused:
            return refused.args[1]
        return _not_json(value, RecursionError()).args[1]

    def fit(self, document: object) -> Any:
        """The struct of a document that is already parsed."""
        try:
            return msgspec.convert(as_object(document), self._struct)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise Refused("bad_json", f"the event cannot be read ({error}); check `fields`") from None

    def _leniently(self, value: bytes, error: Exception) -> Any:
        if not _BEYOND_JSON.search(value) and "out of range" not in str(error):
            return None
        # Mostly the NaN is in a field that is skipped. The stand-in fails anywhere else: its line breaks
        # are not allowed in text, and it is too large a number to be read.
        patched = value.replace(b"NaN", b"\n1e999\n").replace(b"-Infinity", b"Infinity")
        try:
            return self._decode(patched.replace(b"Infinity", b"\n1e999\n"))
        except FAULTS:
            pass
        try:
            return self.fit(loads(value))
        except Refused:
            return None
