"""The wanted paths of a document, as a typed struct, so that all else is skipped and never built."""

from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from itertools import repeat
from operator import iadd
from typing import Any

import msgspec

from monitor.ingest.decode.values import ABSENT

Steps = tuple[str, ...]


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


def follow(values: list[Any], steps: Iterable[str]) -> list[Any]:
    """The value that the steps lead to from each of some plain values."""
    for step in steps:
        try:
            values = list(map(dict.get, values, repeat(step), repeat(ABSENT)))
        except TypeError:
            index = _index(step)
            values = [v.get(step, ABSENT) if type(v) is dict else _item(v, index) for v in values]
    return values


def _item(value: object, index: int | None) -> Any:
    inside = index is not None and type(value) is list and -len(value) <= index < len(value)
    return value[index] if inside else ABSENT  # type: ignore[index]


def _index(step: str) -> int | None:
    return int(step) if step.removeprefix("-").isdecimal() else None


def _all_named(paths: Collection[Steps]) -> bool:
    return all(steps and _index(steps[0]) is None for steps in paths)


def _type(inner: object) -> Any:
    # Where an object is expected and something else is found, the path is merely absent.
    return inner.struct | str | int | float | bool | list | None if isinstance(inner, Shape) else Any
