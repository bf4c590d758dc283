"""The values at a path."""

from collections.abc import Collection, Iterable
from itertools import repeat
from typing import Any

from monitor.decode.scalars import ABSENT

Steps = tuple[str, ...]


def follow(values: list[Any], steps: Iterable[str]) -> list[Any]:
    """The value that the steps lead to from each of some plain values."""
    for step in steps:
        try:
            values = list(map(dict.get, values, repeat(step), repeat(ABSENT)))
        except TypeError:
            index = list_index(step)
            values = [v.get(step, ABSENT) if type(v) is dict else _item(v, index) for v in values]
    return values


def follow_past(wrappers: Collection[str], documents: list[dict[str, Any]], steps: Steps) -> list[Any]:
    """People copy a path such as `payload.id` from the whole message, whose wrapping is off by now."""
    values = follow(documents, steps)
    if len(steps) == 1 or steps[0] not in wrappers:
        return values
    rows = zip(documents, values, follow_past(wrappers, documents, steps[1:]), strict=True)
    return [whole if steps[0] in document else shorter for document, whole, shorter in rows]


def _item(value: object, index: int | None) -> Any:
    inside = index is not None and type(value) is list and -len(value) <= index < len(value)
    return value[index] if inside else ABSENT  # type: ignore[index]


def list_index(step: str) -> int | None:
    return int(step) if step.removeprefix("-").isdecimal() else None
