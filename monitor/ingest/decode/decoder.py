"""The two ways in: records of bytes, and the cells of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from monitor.columns import Ints
from monitor.config import Config
from monitor.config.sources import Source
from monitor.events import Events
from monitor.ingest.decode.checks import Checks
from monitor.ingest.decode.ledger import Ledger
from monitor.ingest.decode.reading import Reader
from monitor.ingest.decode.rows import Rows
from monitor.ingest.decode.values import quoted
from monitor.ingest.formats.stack import Stack
from monitor.ingest.records import Records


@dataclass(frozen=True)
class Cells:
    """Rows of a table or data frame. An empty `actual` there is a label that has not come yet."""

    source: str
    identity: str  # as for `Records`
    offset: Ints
    at: Ints
    columns: Mapping[str, list[Any]]  # for each of `Decoder.paths` that the table has; None is an empty cell
    day_first: bool | None = None  # how to read 01/03/2026; None refuses it


class Decoder:
    """Decodes the events of one source. The same piece always gives the same events."""

    def __init__(self, source: Source, config: Config) -> None:
        stack = Stack(source)
        self.fields = stack.fields  # where each field is, with the defaults and the format's presets
        self._checks = Checks(
            source.model_copy(update={"fields": stack.fields, "where": stack.where}), config
        )
        self.paths = self._checks.paths
        self._reader = Reader(stack, self.paths)

    def decode(self, records: Records, now: float) -> Events:
        """Raises `Unavailable` while a schema registry is away; the piece can then be given again."""
        return self._checks.events(self._reader.read(records), now)

    def decode_table(self, cells: Cells, now: float) -> Events:
        def excerpt(row: int) -> str:
            return ", ".join(f"{path}={quoted(values[row], 60)}" for path, values in cells.columns.items())

        rows = Rows(
            Ledger(cells.source, cells.offset, excerpt),
            cells.identity,
            np.arange(len(cells.offset)),
            cells.at,
            cells.columns,
            awaiting=True,
            numbers_as_text=True,
            day_first=cells.day_first,
        )
        return self._checks.events(rows, now)


def decode_shared(decoders: Sequence[Decoder], records: Records, now: float) -> list[Events]:
    """The events of each source that reads one topic. Between them, their tallies count a record once."""
    if len(decoders) < 2:
        return [decoder.decode(records, now) for decoder in decoders]
    pieces, ledgers = [], []
    for decoder in decoders:
        rows = decoder._reader.read(records)
        pieces.append(decoder._checks.events(rows, now))
        ledgers.append(rows.ledger)
    speaker = np.argmax([ledger.weights() for ledger in ledgers], axis=0)
    return [
        replace(piece, tally=ledger.tally(speaker == n), rejects=ledger.samples_of(speaker == n))
        for n, (piece, ledger) in enumerate(zip(pieces, ledgers, strict=True))
    ]
