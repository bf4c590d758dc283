"""Excel workbooks."""

import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from monitor.sources.files.content import BLOCK, MB, BadFile, CutShort, check_size, setting
from monitor.sources.files.grid import CHUNK, HEADER_WITHIN, Chunk, Grid, Header, find_header, numbered

MAX_UNPACKED = 1000 * MB  # a sheet is read whole
MAX_CELLS = 30_000_000
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})([0-9]{1,9})"[^<>/]*>')
_EXACT_BELOW = 1e15  # Excel keeps 15 digits


def open_workbook(path: Path, wanted: Collection[str], name: str | None) -> Grid:
    try:
        _check_unpacked(path)
        with path.open("rb") as stored:
            sheet, header = _choose(CalamineWorkbook.from_filelike(stored), wanted, name)
    except (CalamineError, zipfile.BadZipFile, RuntimeError, ValueError) as error:
        raise CutShort(f"it cannot be read as a workbook ({error}); save it again as xlsx or CSV") from None
    return Grid(header.cells, partial(_read, sheet, header.row))


def _check_unpacked(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_size(path.stat().st_size, sum(part.file_size for part in archive.infolist()), MAX_UNPACKED)
        for part in archive.infolist():
            with archive.open(part) as stream:
                if _area(stream) > MAX_CELLS:
                    raise BadFile(
                        f"a sheet spans more than the limit of {MAX_CELLS:,} cells; "
                        "delete any stray cell far from the table, or save it as CSV"
                    )


def _area(sheet: IO[bytes]) -> int:
    """Counts the cells up to the last filled row and column. The reader takes memory for each."""
    height = width = 0
    block = b""
    while more := sheet.read(BLOCK):
        block = block[-200:] + more
        if found := _FILLED_CELL.findall(block):
            letters, rows = map(set, zip(*found, strict=True))
            width = max(width, *map(_column_number, letters))
            height = max(height, *map(int, rows))
    return height * width


def _column_number(letters: bytes) -> int:
    """Returns 1 for A, 26 for Z and 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _choose(
    book: CalamineWorkbook, wanted: Collection[str], name: str | None
) -> tuple[CalamineSheet, Header]:
    """Returns the stated sheet, or else the one with most of the wanted columns."""
    if name is None:
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    else:
        names = [title for title in book.sheet_names if title.casefold() == name.casefold()]
    if not names:
        raise BadFile(f"it has no sheet {name or 'to be seen'}; its sheets are {', '.join(book.sheet_names)}")
    sheets = [book.get_sheet_by_name(title, load_merged_cells=False) for title in names]
    found = [(sheet, find_header(list(islice(_rows(sheet), HEADER_WITHIN)), wanted)) for sheet in sheets]
    found.sort(key=lambda pair: (pair[1].known, pair[1].suggestive, pair[1].words), reverse=True)
    best = found[0][1]
    rivals = [
        sheet.name
        for sheet, header in found
        if header.known == best.known > 1 or header.cells == best.cells != []
    ]
    if len(rivals) > 1:
        choice = setting("sheet", rivals[0])
        raise BadFile(f"the sheets {', '.join(rivals)} all have the columns; choose one with {choice}")
    return found[0]


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    return (list(map(_text, row)) for row in _values(sheet))


def _values(sheet: CalamineSheet) -> Iterator[Sequence[object]]:
    return sheet.iter_rows(preserve_errors=True) if sheet.start else iter(())


def _read(sheet: CalamineSheet, before: int, columns: list[int]) -> Iterator[Chunk]:
    rows = ([_text(row[index]) for index in columns] for row in islice(_values(sheet), before, None))
    while chunk := list(islice(rows, CHUNK)):
        cells = pl.DataFrame(chunk, dict.fromkeys(map(str, columns), pl.String), orient="row")
        yield Chunk(numbered(cells, before), (before + len(chunk)) / (sheet.total_height + 1))
        before += len(chunk)


def _text(value: object) -> str:
    """Returns the cell as a CSV file would hold it, so that both kinds are read in one way."""
    if isinstance(value, float) and value.is_integer():
        return f"{value:.0f}" if abs(value) < _EXACT_BELOW else f"{value:.16E}"
    return value.value if isinstance(value, CellError) else str(value)
