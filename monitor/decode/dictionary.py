"""Dictionary encoding, so that a rule runs once for each distinct value and not once for each row."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import count
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from monitor.core.columns import Column, Mask, distinct
from monitor.core.events import DictionaryColumn

T = TypeVar("T")


def constant(value: T, rows: int) -> DictionaryColumn[T]:
    return DictionaryColumn(np.zeros(rows, np.int32), [value][:rows])


def encode(values: list[Any]) -> DictionaryColumn[Any]:
    """Encodes any values. Those that Python finds equal, such as 1 and True, get one code."""
    if values and type(values[0]) not in (list, dict) and values == values[:1] * len(values):
        return constant(values[0], len(values))
    try:
        return _encode(values)
    except TypeError:
        return _encode_by_type(values)


def encode_exactly(values: list[Any]) -> DictionaryColumn[Any]:
    """Encodes as `encode` does, but keeps True and False apart from 1 and 0."""
    encoded = encode(values)
    if 0 in encoded.values or 1 in encoded.values:
        kinds = set(map(type, values))
        if bool in kinds and len(kinds) > 1:
            return _encode_by_type(values)
    return encoded


def _encode(values: Sequence[Any]) -> DictionaryColumn[Any]:
    # A new value gets the next number. `itemgetter` and `bytes` keep the loop over the rows in C.
    index: dict[Any, int] = defaultdict(count().__next__)
    codes = itemgetter(*values)(index) if len(values) > 1 else [index[value] for value in values]
    column = np.frombuffer(bytes(codes), np.uint8) if len(index) <= 256 else np.array(codes)
    return DictionaryColumn(column.astype(np.int32), list(index))


def _encode_by_type(values: list[Any]) -> DictionaryColumn[Any]:
    # No rule accepts a list or an object, so one of each can stand for them all.
    keys = [v if (kind := type(v)) is str else (kind, v) if isinstance(v, Hashable) else kind for v in values]
    try:
        codes = _encode(keys).codes
    except TypeError:  # a tuple that holds a list
        codes = np.arange(len(values), dtype=np.int32)
    return DictionaryColumn(codes, [values[row] for row in distinct(codes)[0].tolist()])


def each(encoded: DictionaryColumn[Any], rule: Callable[[Any], Any], dtype: type = bool) -> Column:
    """Returns the rule's result for every row."""
    return np.array([rule(value) for value in encoded.values], dtype).take(encoded.codes)


def zipped(*columns: DictionaryColumn[Any]) -> DictionaryColumn[tuple[Any, ...]]:
    """Combines several columns into one column of tuples."""
    varied = [column for column in columns if len(column.values) != 1]
    if len(varied) < 2:
        leader = (varied or columns)[0]
        size = len(leader.values)
        parts = [column.values if column is leader else column.values * size for column in columns]
        return DictionaryColumn(leader.codes, list(zip(*parts, strict=True)))
    rows, codes = distinct(*(column.codes for column in varied))
    parts = [[column.values[at] for at in column.codes[rows].tolist()] for column in columns]
    return DictionaryColumn(codes.astype(np.int32), list(zip(*parts, strict=True)))


def gather(*parts: tuple[DictionaryColumn[Any], Mask | Column]) -> DictionaryColumn[Any]:
    """Concatenates chosen rows of several columns. The result lists only the values that are used."""
    index: dict[Hashable, int] = defaultdict(count().__next__)
    columns = [np.zeros(0, np.int32)]
    for encoded, rows in parts:
        codes = encoded.codes[rows]
        if len(codes):
            used = np.bincount(codes, minlength=len(encoded.values)).tolist()
            renumbered = [index[value] if n else 0 for value, n in zip(encoded.values, used, strict=True)]
            columns.append(np.array(renumbered, np.int32).take(codes))
    return DictionaryColumn(np.concatenate(columns), list(index))
