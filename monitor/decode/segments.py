"""Segments: the names and values by which a prediction is sliced."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from monitor.core.catalog import VERSION
from monitor.core.columns import Column, Ints, Mask
from monitor.core.events import DictionaryColumn
from monitor.decode.dictionary import constant, each, encode, encode_exactly, gather, zipped
from monitor.decode.raw_rows import SEGMENT_OVERFLOW, RawRows
from monitor.decode.scalars import ABSENT, blank, missing, name, quoted

_FEW = 16
_NONE: dict[str, Any] = {}


class SegmentColumn(NamedTuple):
    """Row `row[i]` is in `segment[i]`, a name and a value; or in nothing, where that is None."""

    row: Ints
    segment: DictionaryColumn[Any]


def from_columns(rows: RawRows, columns: Mapping[str, list[Any]], among: Mask) -> list[SegmentColumn]:
    """Reads segments that each have a field of their own."""
    everyone = np.arange(len(rows))
    return [
        _checked(rows, everyone, constant(key, len(rows)), encode_exactly(values), among)
        for key, values in columns.items()
    ]


def from_objects(rows: RawRows, values: list[Any], field: str, among: Mask) -> list[SegmentColumn]:
    """Reads segments from objects of names and values. Any other value is one segment, named `field`."""
    if missing(values[0]) and len(encode(values).values) == 1:
        return []
    if (columns := _alike(values)) is not None:
        return from_columns(rows, columns, among)
    objects = [v if type(v) is dict else _NONE if v is ABSENT or blank(v) else {field: v} for v in values]
    names = list(chain.from_iterable(objects))
    cells = list(chain.from_iterable(map(dict.values, objects)))
    owner = np.repeat(np.arange(len(objects)), np.fromiter(map(len, objects), np.int64, len(objects)))
    return [_checked(rows, owner, encode(names), encode_exactly(cells), among)]


def _alike(objects: list[Any]) -> dict[str, list[Any]] | None:
    """Returns a column for each name if all the objects have the same few names, as is usual."""
    first = objects[0]
    with suppress(TypeError, KeyError):
        if type(first) is dict and 0 < len(first) <= _FEW and set(map(len, objects)) == {len(first)}:
            return {key: list(map(itemgetter(key), objects)) for key in first}
    return None


def _checked(
    rows: RawRows, owner: Ints, names: DictionaryColumn[Any], values: DictionaryColumn[Any], among: Mask
) -> SegmentColumn:
    """Reports and leaves out each segment that cannot be stored. Its prediction still counts."""
    pairs = zipped(names, values)
    segments: list[tuple[str, str] | None] = []
    faults: dict[int, str] = {}
    for key, value in pairs.values:
        try:
            segment = name(key), name(value)
        except ValueError as error:
            faults[len(segments)] = f"the pair counts for its model, but its segment {quoted(key)} {error}"
            segment = "", ""
        segments.append(segment if all(segment) else None)
    if faults:
        (lost,) = (np.isin(pairs.codes, list(faults)) & among[owner]).nonzero()
        rows.results.report(
            SEGMENT_OVERFLOW,
            rows.record[owner[lost]],
            lambda n: f"{faults[pairs.codes[lost[n]]]}; send a short name, or leave it out under `fields`",
        )
    return SegmentColumn(owner, DictionaryColumn(pairs.codes, segments))


def versions(rows: int, slices: list[SegmentColumn]) -> DictionaryColumn[str]:
    """Returns each row's first segment that is named `version`."""
    version = constant("", rows)
    for owner, segment in reversed(slices):
        if any(map(_is_version, segment.values)):
            fills, codes = each(segment, _is_version), version.codes.copy()
            codes[owner[fills]] = segment.codes[fills] + len(version.values)
            version = DictionaryColumn(
                codes, version.values + [pair[1] if pair else "" for pair in segment.values]
            )
    return version


def of_rows(slices: list[SegmentColumn], chosen: Mask) -> tuple[Column, DictionaryColumn[tuple[str, str]]]:
    """Returns the segments of the chosen rows, apart from `version`, with the rows renumbered."""
    slices = [some for some in slices if any(map(_is_other, some.segment.values))]
    if not slices:
        return np.zeros(0, np.int32), gather()
    number = np.cumsum(chosen, dtype=np.int32) - 1
    owners, parts = [], []
    for owner, segment in slices:
        wanted = chosen[owner] & each(segment, _is_other)
        owners.append(number[owner[wanted]])
        parts.append((segment, wanted))
    return np.concatenate(owners), gather(*parts)


def _is_other(segment: tuple[str, str] | None) -> bool:
    return segment is not None and segment[0] != VERSION


def _is_version(segment: tuple[str, str] | None) -> bool:
    return segment is not None and segment[0] == VERSION
