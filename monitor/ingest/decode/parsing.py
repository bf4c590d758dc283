"""Plain JSON events, parsed straight into the structs of the wanted paths."""

from collections.abc import Callable
from typing import Any

import msgspec

from monitor.ingest.formats.message import BEYOND_JSON, FAULTS, as_object, loads, not_json
from monitor.ingest.records import Refused

# Stands for NaN in a field that is skipped, and fails anywhere else: its line breaks are not allowed in
# text, and it is too large a number to be read.
_STAND_IN = b"\n1e999999\n"


class Parser:
    """Parses each value on its own, so that a bad one can spoil no other."""

    def __init__(self, struct: type) -> None:
        self._struct = struct
        self._decode: Callable[[bytes], Any] = msgspec.json.Decoder(struct).decode

    def parse(self, values: list[bytes]) -> tuple[list[Any], list[int]]:
        """The structs of the values that are JSON objects, and the positions of the others."""
        structs: list[Any] = []
        bad: list[int] = []
        rest, patching = map(self._decode, values), False
        while True:
            try:
                structs.extend(rest)  # keeps what it took before a fault, and resumes after it
                return structs, bad
            except FAULTS as error:
                at = len(structs) + len(bad)
                if not (BEYOND_JSON.search(values[at]) or "out of range" in str(error)):
                    bad.append(at)
                elif not patching:  # a producer that writes NaN once will do so again
                    rest, patching = map(self._decode, map(_without_nan, values[at:])), True
                else:
                    try:
                        structs.append(self._leniently(values[at]))
                    except Refused:
                        bad.append(at)

    def fault(self, value: bytes) -> str:
        try:
            self._leniently(value)
        except Refused as refused:
            return refused.args[1]
        return not_json(value, RecursionError()).args[1]

    def _leniently(self, value: bytes) -> Any:
        try:
            return msgspec.convert(as_object(loads(value)), self._struct)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise not_json(value, error) from None


def _without_nan(value: bytes) -> bytes:
    return value.replace(b"NaN", _STAND_IN).replace(b"-Infinity", _STAND_IN).replace(b"Infinity", _STAND_IN)
