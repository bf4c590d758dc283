"""From a table's cells to events."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import polars as pl

from monitor.config import Config
from monitor.config.sources import Source
from monitor.core.events import Events
from monitor.decode import Decoder, TableCells
from monitor.decode.raw_rows import RecordResults
from monitor.sources.files import cells
from monitor.sources.files.columns import DateColumn, LabelColumn, ScoreColumn, stated_order
from monitor.sources.files.content import FilePiece, Origin
from monitor.sources.files.grid import FAULT, ROW, Chunk, Grid
from monitor.sources.files.header import is_an_event, locate, require, with_segment_columns

log = logging.getLogger(__name__)

_LABELS = ("prediction", "actual")


def read_table(grid: Grid, origin: Origin, source: Source, config: Config, now: float) -> Iterator[FilePiece]:
    if not any(grid.header):
        return
    table = _Table(grid, origin, source, config)
    for rows, following in pairwise(chain(table.rows(), [None])):
        assert rows
        frame = rows.cells if following else table.mark_totals(rows.cells)
        if (fresh := frame.filter(pl.col(ROW) > origin.after)).height:
            yield FilePiece(table.decode(fresh, now), fresh[ROW][-1], rows.done)


def has_ids(grid: Grid, source: Source) -> bool:
    """Returns whether every row has an id."""
    path = source.fields.get("id", "id")
    found = list(locate([path], grid.header).values()) if path else []
    return bool(found) and not any(rows.cells[str(found[0])].has_nulls() for rows in grid.read(found))


def first_values(
    grid: Grid, paths: list[str], shown: list[str], pieces: int, most: int | None
) -> dict[str, list[Any]]:
    """Returns cells from the first pieces: at each of the paths, and in the other columns to be shown."""
    found = {index: path for path, index in locate(paths, grid.header).items()}
    if not found and is_an_event(grid.header):
        return {}  # advice would repeat its values as names
    names = {index: name for index, name in enumerate(grid.header) if name and name in shown} | found
    parts = [rows.cells for rows in islice(grid.read(sorted(names)), pieces if names else 0)]
    if most:
        parts = [part.sample(min(most, part.height), seed=0) for part in parts]
    header = {str(index): grid.header[index] for index in names} if grid.hand_edited else None
    parts = [cells.without_filler(cells.stripped(part), header) for part in parts]
    return {name: [v for part in parts for v in part[str(index)].to_list()] for index, name in names.items()}


class _Table:
    def __init__(self, grid: Grid, origin: Origin, source: Source, config: Config) -> None:
        self._grid, self._origin = grid, origin
        order = stated_order(source.date_format)
        plainer = source if order is None else source.model_copy(update={"date_format": None})
        self._decoder = Decoder(with_segment_columns(plainer, grid.header), config)
        self._found = locate(self._decoder.paths, grid.header)
        fields = self._decoder.fields
        for name in require(source, fields, grid.header, self._found, not origin.identity):
            message = "%s has no column %s, and is read without it"
            log.info(message, origin.name, name, extra={"action": "column_absent"})
        self._paths = {f: path for f, path in fields.items() if isinstance(path, str) and path in self._found}
        self._normalisers: dict[str, Callable[[pl.Series], pl.Series]] = {
            path: LabelColumn(partial(self._whole, path))
            for field, path in self._paths.items()
            if field in _LABELS
        }
        if path := self._paths.get("id"):
            self._normalisers[path] = cells.ids
        for field, path in (source.places | self._paths).items():
            if field.startswith(("score", "confidence", "probabilities.")):
                self._normalisers[path] = ScoreColumn(path, partial(self._whole, path), source.decimal)
        if (path := self._paths.get("ts")) and not plainer.date_format:
            self._normalisers[path] = DateColumn(path, partial(self._whole, path), order)

    def rows(self) -> Iterator[Chunk]:
        """Yields the rows that hold something, in the columns that are read."""
        indexes = set(self._found.values())
        if self._grid.hand_edited:  # the first column is where a row of totals says so
            indexes.add(next(index for index, name in enumerate(self._grid.header) if name))
        wanted = sorted(indexes)
        header = {str(index): self._grid.header[index] for index in wanted}
        for rows in self._grid.read(wanted):
            frame = cells.without_filler(
                cells.stripped(rows.cells), header if self._grid.hand_edited else None
            )
            if frame.height:
                yield Chunk(frame, rows.done)

    def mark_totals(self, last: pl.DataFrame) -> pl.DataFrame:
        labels = {str(self._found[path]) for field, path in self._paths.items() if field in _LABELS}
        last = cells.mark_totals(last) if self._grid.hand_edited else last
        return cells.mark_sums(last, sorted(labels), lambda: (rows.cells for rows in self.rows()))

    def decode(self, frame: pl.DataFrame, now: float) -> Events:
        names = {path: str(index) for path, index in self._found.items()}
        frame = cells.mark_faults(frame, names, self._paths)
        good, bad = frame.filter(pl.col(FAULT).is_null()), frame.filter(pl.col(FAULT).is_not_null())
        values = {path: self._normalised(path, good[name]).to_list() for path, name in names.items()}
        origin, at = self._origin, np.full(good.height, self._origin.at)
        events = self._decoder.decode_table(
            TableCells(origin.name, origin.identity, good[ROW].to_numpy(), at, values), now
        )
        results = RecordResults(origin.name, bad[ROW].to_numpy(), lambda _: ", ".join(names))
        results.report("bad_row", np.arange(bad.height), lambda n: bad[FAULT][n])
        events.counters.add(results.counters())
        events.rejects.extend(results.samples)
        return events

    def _normalised(self, path: str, column: pl.Series) -> pl.Series:
        if column.dtype != pl.String:
            return column
        if path != self._paths.get("score"):  # a score of NaN is a model's fault, and is rejected
            column = column.set(column == "NaN", None)
        return self._normalisers[path](column) if path in self._normalisers else column

    def _whole(self, path: str) -> Iterator[pl.Series]:
        columns = (rows.cells[str(self._found[path])] for rows in self.rows())
        return (column.set(column.eq_missing("NaN"), None) for column in columns)
