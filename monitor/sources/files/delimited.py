"""CSV, with any usual separator. Polars parses it, once its quotes are where the standard puts them."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.sources.files.content import MAX_LINE, Content, CutShort, Text, utf8
from monitor.sources.files.grid import (
    HEADER_WITHIN,
    MAX_COLUMNS,
    Chunk,
    Grid,
    Header,
    find_header,
    numbered,
)

SEPARATORS = ",;\t|"
_STATED = re.compile(r'"?sep=([\t -~])"?\n', re.IGNORECASE)  # Excel's own first line
_SHIFTED = "the row has more cells than the header; put quotes around a value that holds the separator"
_OPEN_CELL = r'"(?:[^"]++|"")*+'
_SPARE_SPACES = re.compile(r'("[^"]*")|^ +| +(?= |$)', re.MULTILINE)
_END = "\x1f"  # marks where a row ends, since Polars pads short rows


def open_csv(content: Content, wanted: Collection[str]) -> Grid:
    with content.text() as text:
        block = text.block()
    utf8(block)
    opening = "\n".join(block.removesuffix("\n").split("\n", 2 * HEADER_WITHIN)[: 2 * HEADER_WITHIN]) + "\n"
    stated = _STATED.match(opening)
    marks = stated[1] if stated else [mark for mark in SEPARATORS if mark in opening] or ","
    tables = [_Csv.of(content, opening, mark, wanted) for mark in marks]
    # Names and titles have spaces too, so they separate cells only if nothing else does.
    if not stated and all(len(table.header.cells) < 2 for table in tables):
        tables.append(_Csv.of(content, opening, " ", wanted))
    table = max(tables, key=lambda table: table.header[:-1])
    return Grid(table.header.cells, table.read)


@dataclass(frozen=True)
class _Csv:
    content: Content
    separator: str
    header: Header

    @classmethod
    def of(cls, content: Content, opening: str, separator: str, wanted: Collection[str]) -> "_Csv":
        rows = _first_rows(opening, separator)
        header = find_header(rows, wanted)
        # With commas, an extra cell in each row is more often a decimal comma. R quotes its names.
        if (separator != "," or opening.startswith('"')) and _has_row_names(header, rows[header.row :]):
            header = header._replace(cells=["", *header.cells])
        return cls(content, separator, header)

    def read(self, columns: list[int]) -> Iterator[Chunk]:
        beyond, before = len(self.header.cells), 0
        shifted = pl.when(pl.col(str(beyond)).str.strip_chars() != "").then(pl.lit(_SHIFTED))
        with self.content.text() as text:
            while block := text.block():
                cells = _parse(self._rows(block, text, before), self.separator, sorted([*columns, beyond]))
                rows = numbered(cells, before, shifted).drop(str(beyond))
                yield Chunk(rows[max(0, self.header.row - before) :], text.stream.done)
                before += cells.height

    def _rows(self, block: str, rest: Text, before: int) -> bytes:
        """Returns the block as standard CSV. A quoted cell may run on into the rest of the file."""
        table = utf8(block, before)
        if self.separator != " " and _is_standard(table, self.separator):
            return table
        done, block = _requoted(block, self.separator)
        while block:
            size, lines = len(block), [block]
            is_open = re.fullmatch(f" *{_OPEN_CELL}", block)
            while is_open and size < MAX_LINE and (line := rest.line()):
                size += len(line)
                lines.append(line)
                is_open = None if '"' in line else is_open
            if len(lines) == 1 or is_open:
                row = before + _parse(utf8(f"{done}x", before), self.separator, [0]).height
                raise CutShort(
                    f"a quote that opens a cell in row {row} does not close it; "
                    'put the whole cell in quotes, and write a quote inside it as ""'
                )
            more, block = _requoted("".join(lines), self.separator)
            done += more
        return utf8(done if self.separator != " " else _SPARE_SPACES.sub(r"\1", done), before)


def _parse(table: bytes, separator: str, columns: list[int]) -> pl.DataFrame:
    names = separator.join(f'"{index}"' for index in range(columns[-1] + 1))
    return pl.read_csv(
        f"{names}\n".encode() + table,
        separator=separator,
        columns=columns,
        infer_schema=False,
        truncate_ragged_lines=True,
    )


def _first_rows(opening: str, separator: str) -> list[list[str]]:
    text, rest = _requoted(opening, separator)
    text += rest.replace('"', "")
    if separator == " ":
        text = _SPARE_SPACES.sub(r"\1", text)
    widest = max(line.count(separator) for line in re.sub(r'"[^"]*"', "", text).split("\n"))
    marked = text.replace("\n", f"{separator}{_END}\n").encode()
    rows = _parse(marked, separator, list(range(min(widest, MAX_COLUMNS) + 2))).head(HEADER_WITHIN).rows()
    return [
        [(cell or "").replace(separator + _END, "") for cell in row[: (*row, _END).index(_END)]]
        for row in rows
    ]


def _has_row_names(header: Header, rows: list[list[str]]) -> bool:
    """Returns whether each row starts with a name of its own that has no title, as R writes tables."""
    rows = [row for row in rows if any(row)]
    longer = all(len(row) == len(header.cells) + 1 for row in rows)
    return longer and any(row[-1].strip() for row in rows) and len({row[0] for row in rows}) == len(rows)


def _is_standard(table: bytes, separator: str) -> bool:
    """Returns whether each quote opens a cell, closes one, or is one of a pair inside it."""
    octets = np.frombuffer(table + b"\n", np.uint8)
    quotes = np.flatnonzero(octets == ord('"'))
    outside = np.append(octets[quotes[::2] - 1], octets[quotes[1::2] + 1])
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f'{separator}\n"'.encode())).all())


def _requoted(text: str, separator: str) -> tuple[str, str]:
    """Drops spaces around quoted cells, and quotes a cell such as `5" disk`.

    Returns the text up to the first quoted cell that does not close, and the rest as it was.
    """
    ends, padding = re.escape(separator) + r"\n", "" if separator == " " else " *+"
    cells = rf'(?<![^{ends}]){padding}(?:({_OPEN_CELL}"){padding}(?![^{ends}])|([^{ends}"]*+"[^{ends}]*))'
    parts, at = [], 0
    for cell in re.finditer(cells, text):
        quoted, bare = cell.groups()
        parts.append(text[at : cell.start()])
        if bare and bare.startswith('"') and bare.count('"') % 2:
            return "".join(parts), text[cell.start() :]
        parts.append(quoted or '"' + bare.replace('"', '""') + '"')
        at = cell.end()
    return "".join(parts) + text[at:], ""
