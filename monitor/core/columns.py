"""Tables held as NumPy columns: the one form in which bulk data moves and is stored."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import accumulate, pairwise
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


class _Packed(msgspec.Struct, array_like=True):
    dtype: str
    shape: tuple[int, ...]
    least: int
    data: memoryview


@dataclass(frozen=True)
class Table:
    """Columns of one length, each a field of a subclass."""

    @classmethod
    def empty(cls) -> Self:
        return cls(*(np.empty(0, np.int64) for _ in fields(cls)))

    @classmethod
    def concat(cls, tables: Iterable[Self]) -> Self:
        filled = [table for table in tables if len(table)]
        if len(filled) < 2:
            return filled[0] if filled else cls.empty()
        return cls(*map(np.concatenate, zip(*(table.columns() for table in filled), strict=True)))

    def columns(self) -> list[Column]:
        return list(vars(self).values())

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: Column | slice) -> Self:
        if isinstance(rows, slice):
            return type(self)(*(column[rows] for column in self.columns()))
        chosen = np.flatnonzero(rows) if rows.dtype == bool else rows
        if rows.dtype == bool and len(chosen) == len(self):
            return self
        return type(self)(*(column.take(chosen, axis=0) for column in self.columns()))

    def replace(self, **columns: Column) -> Self:
        return type(self)(**vars(self) | columns)

    def cut(self, size: int) -> Iterator[Self]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def pack(self) -> bytes:
        """Returns bytes for the database. Signed integers take the narrowest type that spans them."""
        return msgspec.msgpack.encode({name: _pack(column) for name, column in vars(self).items()})

    @classmethod
    def unpack(cls, *blobs: bytes) -> Self:
        """Returns the tables of these blobs, concatenated."""
        tables = [msgspec.msgpack.decode(blob, type=dict[str, _Packed]) for blob in blobs]
        if not tables:
            return cls.empty()
        return cls(**{name: _unpack([table[name] for table in tables]) for name in tables[0]})


def _pack(column: Column) -> _Packed:
    dtype, least = column.dtype.str, 0
    if column.dtype.kind == "i" and column.size:
        least = int(column.min())
        column = (column - least).astype(np.min_scalar_type(int(column.max()) - least))
    return _Packed(f"{dtype} {column.dtype.str}", column.shape, least, memoryview(column.tobytes()))


def _unpack(parts: list[_Packed]) -> Column:
    ends = [0, *accumulate(part.shape[0] for part in parts)]
    dtype = np.result_type(*{part.dtype.split()[0] for part in parts})
    column = np.empty((ends[-1], *parts[0].shape[1:]), dtype)
    for part, (start, end) in zip(parts, pairwise(ends), strict=True):
        column[start:end] = np.frombuffer(part.data, part.dtype.split()[1]).reshape(part.shape)
        if part.least:
            column[start:end] += part.least
    return column


def starts(*keys: Column) -> Mask:
    """Marks each row whose keys differ from those of the row before."""
    first = np.zeros(len(keys[0]), bool)
    first[:1] = True
    for key in keys:
        first[1:] |= key[1:] != key[:-1]
    return first


def spread(first: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Concatenates ranges. Returns, for each element, the number of its range and its own value."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return owner, np.arange(len(owner)) + (first - np.cumsum(lengths) + lengths)[owner]


def distinct(*keys: Column) -> tuple[Ints, Ints]:
    """Returns a row for each distinct combination of integer keys, in key order, and each row's group."""
    code, size = np.zeros(len(keys[0]), np.int64), 1
    if not len(code):
        return code, code
    for key in keys:
        least = int(key.min())
        span = int(key.max()) - least + 1
        if size * span >= 2**62:
            seen, code = np.unique(code, return_inverse=True)
            size = len(seen)
        if span > 1:
            code *= span
            code += key
            code -= least
            size *= span
    if size > 4 * len(code) + 1024:
        order, ordered = _sort(code, size)
        first = starts(ordered)
        code[order] = np.cumsum(first) - 1
        return order[first], code
    # There are few enough combinations to give each a slot, which avoids the sort.
    row = np.full(size, -1)
    row[code] = np.arange(len(code))
    used = np.flatnonzero(row >= 0)
    rows = row[used]
    row[used] = np.arange(len(used))
    return rows, row[code]


def _sort(code: Ints, size: int) -> tuple[Ints, Ints]:
    """Returns the order of the codes, and the codes in that order.

    `sort` is faster than `argsort`, so where there is room the row's number is put in the low bits.
    """
    bits = len(code).bit_length()
    if size << bits >= 2**63:
        order = np.argsort(code)
        return order, code[order]
    packed = np.sort(code << bits | np.arange(len(code)))
    return packed & (2**bits - 1), packed >> bits


def ripe_for_merging(sizes: Sequence[int]) -> int:
    """Returns the first of the pieces to merge into one: the oldest that the newer outweigh threefold.

    So pieces stay logarithmic in number, and a row is rewritten only a few times.
    """
    newer = sum(sizes)
    for first, size in enumerate(sizes):
        newer -= size
        if newer >= 3 * size:
            return first
    return len(sizes) - 1
