"""A table as it was saved, whatever its kind, before its cells are understood."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from monitor.core.labels import composed
from monitor.decode.guess import has_role
from monitor.sources.files.content import BadFile

ROW = "row"  # its number, as the user sees it
FAULT = "fault"  # why the row cannot be trusted, or null

HEADER_WITHIN = 100  # rows
CHUNK = 50_000  # rows
MAX_COLUMNS = 20_000


class Chunk(NamedTuple):
    cells: pl.DataFrame  # ROW, FAULT, and each column asked for, named by its index
    done: float  # the share of the table that is now read


class Grid(NamedTuple):
    header: list[str]
    read: Callable[[list[int]], Iterator[Chunk]]  # each call starts at the first row under the header
    hand_edited: bool = True  # so it may have a row of totals, or its header again


class Header(NamedTuple):
    """A row that may be the header. Of two, the greater is the likelier."""

    known: int  # cells that name a column which the source reads, if several do; one may be a title
    suggestive: int  # cells that do so, or whose name suggests a field
    words: int
    height: int  # 0 for the first row, then falling
    cells: list[str]

    @property
    def row(self) -> int:
        return 1 - self.height


def plain(name: str) -> str:
    """Returns a column's name without what people vary: `Order ID ` is `order_id`."""
    return re.sub(r"[\s_-]+", "_", composed(name.strip().casefold()))


def find_header(rows: Sequence[list[str]], wanted: Collection[str]) -> Header:
    """Finds the header among a table's first rows, which may hold a title or notes above it."""
    if any(len(cells) > MAX_COLUMNS for cells in rows):
        raise BadFile(f"it is over the limit of {MAX_COLUMNS:,} columns; export only those that are needed")
    names = set(map(plain, wanted))
    candidates = (
        Header(
            known=known if (known := len(names.intersection(map(plain, cells)))) > 1 else 0,
            suggestive=sum(plain(cell) in names or _suggests_a_field(cell) for cell in set(cells)),
            words=sum(cell.strip()[:1].isalpha() for cell in cells),
            height=-index,
            cells=[cell.strip() for cell in cells],
        )
        for index, cells in enumerate(rows)
    )
    return max(candidates, default=Header(0, 0, 0, 0, []))


def _suggests_a_field(cell: str) -> bool:
    is_a_name = 0 < len(cell) < 40 and cell.count(" ") < 3 and not cell[0].isdigit()
    return is_a_name and plain(cell) not in ("true", "no", "y", "real") and has_role(cell)


def numbered(cells: pl.DataFrame, before: int, fault: pl.Expr | pl.Series | None = None) -> pl.DataFrame:
    rows = pl.int_range(before + 1, before + 1 + cells.height, eager=True)
    return cells.with_columns(**{ROW: rows, FAULT: pl.lit(None, pl.String) if fault is None else fault})
