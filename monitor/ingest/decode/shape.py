"""The wanted paths of a document, as a typed struct, so that all else is skipped and never built."""

from collections.abc import Collection, Iterable, Mapping
from operator import attrgetter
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
        columns = {}
        for slot, (_, inner) in self._slots.items():
            try:
                values = list(map(attrgetter(slot), structs))
            except AttributeError:
                values = [getattr(struct, slot, ABSENT) for struct in structs]
            if isinstance(inner, Shape):
                columns.update(inner.columns(values))
            else:
                columns.update({path: follow(values, rest) for path, rest in inner.items()})
        return columns


def follow(values: list[Any], steps: Iterable[str]) -> list[Any]:
    """The value that the steps lead to from each of some plain values."""
    for step in steps:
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
