"""Segments: the names and values by which a prediction is sliced."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from monitor.columns import Column, Ints, Mask
from monitor.events import Coded
from monitor.ingest.decode.coding import code, code_exactly, constant, each, gather, zipped
from monitor.ingest.decode.rows import Rows
from monitor.ingest.decode.values import ABSENT, blank, missing, name, quoted

_FEW = 16
_NONE: dict[str, Any] = {}
_WAY_OUT = "list the ones to keep, as in `fields: {segments: [country]}`"


class Segments(NamedTuple):
    """Row `row[i]` is in `segment[i]`, a name and a value; or in nothing, where that is None."""

    row: Ints
    segment: Coded[Any]


def from_columns(rows: Rows, columns: Mapping[str, list[Any]], among: Mask) -> list[Segments]:
    """Segments that each have a field of their own."""
    everyone = np.arange(len(rows))
    return [
        _checked(rows, everyone, constant(key, len(rows)), code_exactly(values), among)
        for key, values in columns.items()
    ]


def from_objects(rows: Rows, values: list[Any], field: str, among: Mask) -> list[Segments]:
    """Segments that come as an object of names and values. Anything else is one segment, named `field`."""
    if missing(values[0]) and len(code(values).values) == 1:
        return []
    if (columns := _alike(values)) is not None:
        return from_columns(rows, columns, among)
    objects = [v if type(v) is dict else _NONE if v is ABSENT or blank(v) else {field: v} for v in values]
    names = list(chain.from_iterable(objects))
    cells = list(chain.from_iterable(map(dict.values, objects)))
    owner = np.repeat(np.arange(len(objects)), np.fromiter(map(len, objects), np.int64, len(objects)))
    return [_checked(rows, owner, code(names), code_exactly(cells), among)]


def _alike(objects: list[Any]) -> dict[str, list[Any]] | None:
    """A column for each name, if all are objects with the same few names, as they mostly are."""
    first = objects[0]
    with suppress(TypeError, KeyError):
        if type(first) is dict and 0 < len(first) <= _FEW and set(map(len, objects)) == {len(first)}:
            return {key: list(map(itemgetter(key), objects)) for key in first}
    return None


def _checked(rows: Rows, owner: Ints, names: Coded[Any], values: Coded[Any], among: Mask) -> Segments:
    pairs = zipped(names, values)
    read = Coded(pairs.codes, [_segment(*pair) for pair in pairs.values])
    if any(isinstance(segment, str) for segment in read.values):
        (faulty,) = each(read, lambda segment: isinstance(segment, str)).nonzero()
        fault = np.full(len(rows), -1)
        fault[owner[faulty]] = read.codes[faulty]
        rows.reject(among & (fault >= 0), "bad_segment", lambda row: str(read.values[fault[row]]))
    return Segments(owner, read)


def _segment(key: object, value: object) -> tuple[str, str] | str | None:
    """A name and a value, None for a blank, or what is wrong."""
    try:
        segment = name(key), name(value)
    except ValueError as error:
        return f"the segment {quoted(key)} {error}; {_WAY_OUT}"
    return segment if all(segment) else None


def or_segment(version: Coded[Any], slices: list[Segments]) -> Coded[Any]:
    """Each row's version; for a row with none, the value of its segment of that name."""
    for owner, segment in slices:
        values = [pair[1] if _is_version(pair) else "" for pair in segment.values]
        if any(values):
            fills = each(segment, _is_version) & ~each(version, bool)[owner]
            codes = version.codes.copy()
            codes[owner[fills]] = segment.codes[fills] + len(version.values)
            version = Coded(codes, version.values + values)
    return version


def of_rows(slices: list[Segments], chosen: Mask) -> tuple[Column, Coded[tuple[str, str]]]:
    """The segments of the chosen rows, which are numbered anew."""
    if not slices:
        return np.zeros(0, np.int32), gather()
    number = np.cumsum(chosen, dtype=np.int32) - 1
    owners, parts = [], []
    for owner, segment in slices:
        wanted = chosen[owner] & each(segment, lambda pair: isinstance(pair, tuple) and not _is_version(pair))
        owners.append(number[owner[wanted]])
        parts.append((segment, wanted))
    return np.concatenate(owners), gather(*parts)


def _is_version(segment: object) -> bool:
    return isinstance(segment, tuple) and segment[0] == "version"
