"""Tables whose columns have types: Parquet files, and pandas or Polars frames."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

from monitor.sources.files.content import BadFile, CutShort
from monitor.sources.files.grid import CHUNK, Chunk, Grid, numbered

MAX_ROWS = 2_000_000_000
_UUID_BYTES = 16
_ASCII = r"^([2-7].)*$"  # in hexadecimal


def open_parquet(path: Path) -> Grid:
    try:
        return _open(pl.scan_parquet(path, glob=False, hive_partitioning=False))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise _damaged(error) from None


def open_frame(frame: Any) -> Grid:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return _open(frame.lazy())
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    return Grid([str(name) for name in frame.columns], partial(_read_pandas, frame), hand_edited=False)


def write_csv(grid: Grid, path: Path) -> None:
    with path.open("wb") as saved:
        saved.write(f"{grid.header!a}\n".encode())
        for rows in grid.read(list(range(len(grid.header)))):
            rows.cells.write_csv(saved, include_header=False)


def _open(frame: pl.LazyFrame) -> Grid:
    height = frame.select(pl.len()).collect().item()
    if height > MAX_ROWS:
        raise BadFile(f"it has more than the limit of {MAX_ROWS:,} rows; split it")
    schema = enumerate(frame.collect_schema().items())
    leaves = [leaf for index, (name, kind) in schema for leaf in _leaves(name, pl.nth(index), kind)]
    read = partial(_read, frame, [leaf for _, leaf in leaves], height)
    return Grid([name for name, _ in leaves], read, hand_edited=False)


def _leaves(name: str, column: pl.Expr, kind: Any) -> Iterator[tuple[str, pl.Expr]]:
    """Yields a column for each nested field, named by its dotted path."""
    if isinstance(kind, pl.Struct):
        for part in kind.fields:
            yield from _leaves(f"{name}.{part.name}", column.struct.field(part.name), part.dtype)
    elif isinstance(kind, pl.List | pl.Array):  # such as the probabilities of two classes
        items = column.cast(pl.List(kind.inner))
        if not kind.inner.is_nested():
            yield name, "[" + items.cast(pl.List(pl.String)).list.join(",", ignore_nulls=False) + "]"
        for index in (0, 1):
            yield from _leaves(f"{name}.{index}", items.list.get(index, null_on_oob=True), kind.inner)
    else:
        yield name, column


def _read(frame: pl.LazyFrame, leaves: list[pl.Expr], height: int, columns: list[int]) -> Iterator[Chunk]:
    chosen, before = frame.select(leaves[index].alias(str(index)) for index in columns), 0
    try:
        for cells in chosen.collect_batches(chunk_size=CHUNK):
            yield Chunk(numbered(pl.DataFrame(map(_simple, cells)), before), (before + cells.height) / height)
            before += cells.height
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise _damaged(error) from None


def _read_pandas(frame: Any, columns: list[int]) -> Iterator[Chunk]:
    for before in range(0, len(frame), CHUNK):
        part = frame.iloc[before : before + CHUNK]
        cells = pl.DataFrame(
            _simple(_from_pandas(part.iloc[:, index])).alias(str(index)) for index in columns
        )
        yield Chunk(numbered(cells, before), (before + len(part)) / len(frame))


def _from_pandas(column: Any) -> pl.Series:
    """Converts a column. Polars' own conversion needs pyarrow, and fails on mixed types."""
    if getattr(column.dtype, "tz", None):
        return pl.Series(column.dt.tz_convert(None).to_numpy("M8[us]")).dt.replace_time_zone("UTC")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufM":
        return pl.Series(column.to_numpy("M8[us]" if column.dtype.kind == "M" else None), nan_to_null=True)
    texts = [None if gone else _text(value) for value, gone in zip(column, column.isna(), strict=True)]
    return pl.Series(texts, dtype=pl.String)


def _text(value: object) -> str:
    if not isinstance(value, bytes):
        return str(value.tolist() if isinstance(value, np.ndarray) else value)
    with suppress(UnicodeError):
        if len(value) != _UUID_BYTES or value.decode().isprintable():
            return value.decode()
    return str(UUID(bytes=value)) if len(value) == _UUID_BYTES else value.hex()


def _simple(column: pl.Series) -> pl.Series:
    """Leaves numbers as they are, and turns the rest into the text that a CSV file would hold."""
    if column.dtype == pl.Float32:  # widened directly, 0.7 would fall just short of a threshold of 0.7
        return column.cast(pl.String).cast(pl.Float64).fill_nan(None)
    if column.dtype.is_numeric() and not column.dtype.is_decimal():
        return column.fill_nan(None) if column.dtype.is_float() else column
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).cast(pl.String) + "Z"
    if column.dtype == pl.Binary and not column.bin.encode("hex").str.contains(_ASCII).all():
        return pl.Series(
            column.name, [None if value is None else _text(value) for value in column], pl.String
        )
    return column.cast(pl.String)


def _damaged(error: BaseException) -> BadFile:
    return CutShort(f"it cannot be read ({str(error).splitlines()[0]}); export it again")
