"""Plain JSON events, parsed into typed structs of the wanted paths, so that all else is never built."""

from collections.abc import Callable, Collection, Mapping
from functools import reduce
from operator import iadd
from typing import Any

import msgspec

from monitor.decode.formats.message import BEYOND_JSON, FAULTS, as_object, loads, not_json
from monitor.decode.paths import Steps, follow, list_index
from monitor.decode.records import Refused
from monitor.decode.scalars import ABSENT

# Stands for NaN in a field that is skipped, and fails anywhere else: its line breaks are not allowed in
# text, and it is too large a number to be read.
_STAND_IN = b"\n1e999999\n"


class Shape:
    """One object of a document, and what is wanted from within it."""

    def __init__(self, paths: Mapping[str, Steps]) -> None:
        within: dict[str, dict[str, Steps]] = {}
        for path, (first, *rest) in paths.items():
            within.setdefault(first, {})[path] = tuple(rest)
        self._slots = {
            f"slot{n}": (key, Shape(rests) if _all_named(rests.values()) else rests)
            for n, (key, rests) in enumerate(within.items())
        }
        self.struct = msgspec.defstruct(
            "Event",
            [(slot, _type(inner), ABSENT) for slot, (_, inner) in self._slots.items()],
            rename={slot: key for slot, (key, _) in self._slots.items()},
            gc=False,
        )

    def columns(self, structs: list[Any]) -> dict[str, list[Any]]:
        """The values at each path, ABSENT where a document does not reach that far."""
        try:
            flat = _end_to_end(structs)
        except TypeError:
            empty = self.struct()
            flat = _end_to_end([found if type(found) is self.struct else empty for found in structs])
        columns = {}
        for n, (_, inner) in enumerate(self._slots.values()):
            values = flat[n :: len(self._slots)]
            if isinstance(inner, Shape):
                columns.update(inner.columns(values))
            else:
                columns.update({path: follow(values, rest) for path, rest in inner.items()})
        return columns


def _end_to_end(structs: list[Any]) -> list[Any]:
    # Slicing this is twice as fast as fetching each attribute by name.
    return reduce(iadd, map(msgspec.structs.astuple, structs), [])


def _all_named(paths: Collection[Steps]) -> bool:
    return all(steps and list_index(steps[0]) is None for steps in paths)


def _type(inner: object) -> Any:
    # Where an object is expected and something else is found, the path is merely absent.
    return inner.struct | str | int | float | bool | list | None if isinstance(inner, Shape) else Any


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
