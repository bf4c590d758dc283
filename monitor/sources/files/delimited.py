"""CSV, with any usual separator."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import polars as pl

from monitor.sources.files.content import MAX_LINE, Content, CutShort, Text, utf8
from monitor.sources.files.grid import HEADER_WITHIN, Chunk, Grid, Header, find_header, numbered

SEPARATORS = ",;\t|"
_STATED = re.compile(r'"?sep=([\t -~])"?\n', re.IGNORECASE)  # Excel's own first line
_SHIFTED = "the row has more cells than the header; put quotes around a value that holds the separator"

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


def open_csv(content: Content, wanted: Collection[str]) -> Grid:
    with content.text() as text:
        opening = text.block()
    utf8(opening)
    stated = _STATED.match(opening)
    headers = {mark: _header(opening, mark, wanted) for mark in (stated[1] if stated else SEPARATORS)}
    separator = max(
        headers, key=lambda mark: (headers[mark].known, headers[mark].words, headers[mark].height)
    )
    return Grid(headers[separator].cells, _Csv(content, separator, headers[separator]).read)


def _parser(lines: Iterator[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _header(opening: str, separator: str, wanted: Collection[str]) -> Header:
    return find_header(list(islice(_parser(io.StringIO(opening), separator), HEADER_WITHIN)), wanted)


@dataclass(frozen=True)
class _Csv:
    content: Content
    separator: str
    header: Header

    def read(self, columns: list[int]) -> Iterator[Chunk]:
        beyond = len(self.header.cells)
        shifted = pl.when(pl.col(str(beyond)).str.strip_chars() != "").then(pl.lit(_SHIFTED))
        with self.content.text() as text:
            before = sum(1 for _ in islice(_parser(iter(text.line, ""), self.separator), self.header.row))
            while block := text.block():
                cells = self._cells(block, text, sorted([*columns, beyond]), before)
                yield Chunk(numbered(cells, before, shifted).drop(str(beyond)), text.stream.done)
                before += cells.height

    def _cells(self, block: str, rest: Text, columns: list[int], before: int) -> pl.DataFrame:
        # Polars is ten times as fast, but takes quotes only where the standard puts them.
        names = self.separator.join(f'"{index}"' for index in range(columns[-1] + 1))
        table = f"{names}\n".encode() + utf8(block, before)
        if self._standard(table):
            with suppress(pl.exceptions.ComputeError):
                return pl.read_csv(
                    table,
                    separator=self.separator,
                    columns=columns,
                    infer_schema=False,
                    truncate_ragged_lines=True,
                )
        rows = list(self._loosely(block, rest, before))
        cells = {str(index): [row[index] if index < len(row) else None for row in rows] for index in columns}
        return pl.DataFrame(cells, dict.fromkeys(cells, pl.String))

    def _standard(self, table: bytes) -> bool:
        """Returns whether each quote opens a cell, closes one, or is one of a pair inside it."""
        octets = np.frombuffer(table + b"\n", np.uint8)
        quotes = np.flatnonzero(octets == ord('"'))
        outside = np.append(octets[quotes[::2] - 1], octets[quotes[1::2] + 1])
        return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f'{self.separator}\n"'.encode())).all())

    def _loosely(self, block: str, rest: Text, before: int) -> Iterator[list[str]]:
        """Parses the block with Python's reader. A quoted cell may run on into the rest of the file."""
        lines = io.StringIO(block)
        further = (utf8(line, before).decode() for line in iter(rest.line, ""))
        rows = _parser(chain(lines, further), self.separator, strict=True)
        try:
            while lines.tell() < len(block):
                before += 1
                yield next(rows)
        except csv.Error:
            raise CutShort(
                f"a quote that opens a cell in row {before} does not close it; "
                'put the whole cell in quotes, and write a quote inside it as ""'
            ) from None
