"""The two ways in: records of bytes, and the cells of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from monitor.columns import Ints
from monitor.config import Config
from monitor.config.sources import EVENT_FIELDS, Source, steps
from monitor.events import Events
from monitor.ingest.decode.checks import Checks
from monitor.ingest.decode.ledger import EXCERPT_LENGTH, TOMBSTONE, Ledger, Refused
from monitor.ingest.decode.parsing import Parser, loads
from monitor.ingest.decode.rows import Rows
from monitor.ingest.decode.shape import Shape, follow
from monitor.ingest.decode.values import ABSENT, blank, quoted
from monitor.ingest.records import Records

MAX_EVENT_BYTES = 2**20


@dataclass(frozen=True)
class Cells:
    """Rows of a table or data frame. An empty `actual` there is a label that has not come yet."""

    source: str
    identity: str  # as for `Records`
    offset: Ints
    at: Ints
    columns: Mapping[str, list[Any]]  # for each of `Decoder.paths` that the table has
    day_first: bool | None = None  # how to read 01/03/2026; None refuses it


class Decoder:
    """Decodes the events of one source. The same piece always gives the same events."""

    def __init__(self, source: Source, config: Config) -> None:
        self._checks = Checks(source, {field: field for field in EVENT_FIELDS} | source.fields, config)
        self.paths = self._checks.paths
        self._beside = [path for path in self.paths if steps(path)[0] in ("$key", "$header", "$envelope")]
        self._shape = Shape({path: steps(path) for path in self.paths if path not in self._beside})
        self._parser = Parser(self._shape.struct)

    def decode(self, records: Records, now: float) -> Events:
        return self._decode(records, now, _ledger(records))

    def decode_table(self, cells: Cells, now: float) -> Events:
        def excerpt(row: int) -> str:
            return ", ".join(f"{path}={quoted(values[row])}" for path, values in cells.columns.items())

        columns = {path: [None if blank(v) else v for v in values] for path, values in cells.columns.items()}
        ledger, every = Ledger(cells.source, cells.offset, excerpt), np.arange(len(cells.offset))
        rows = Rows(
            ledger, cells.identity, every, cells.at, columns, from_table=True, day_first=cells.day_first
        )
        return self._checks.events(rows, now)

    def _decode(self, records: Records, now: float, ledger: Ledger) -> Events:
        chosen = _readable(records, ledger)
        values = records.values(chosen)
        structs, bad = self._parser.parse(values)
        if bad:
            ledger.reject("bad_json", chosen[bad], lambda n: self._parser.fault(values[bad[n]]))
            chosen = np.delete(chosen, bad)
        columns = self._shape.columns(structs)
        for path in self._beside:
            columns[path] = _beside(records, chosen, path)
        return self._checks.events(Rows(ledger, records.identity, chosen, records.at[chosen], columns), now)


def decode_shared(decoders: Sequence[Decoder], records: Records, now: float) -> list[Events]:
    """The events of each source that reads one topic. Between them, their tallies count a record once."""
    ledgers = [_ledger(records) for _ in decoders]
    pieces = [
        decoder._decode(records, now, ledger) for decoder, ledger in zip(decoders, ledgers, strict=True)
    ]
    if len(pieces) == 1:
        return pieces
    speaker = np.argmax([ledger.weights() for ledger in ledgers], axis=0)
    return [
        replace(piece, tally=ledger.tally(speaker == n), rejects=ledger.samples_of(speaker == n))
        for n, (piece, ledger) in enumerate(zip(pieces, ledgers, strict=True))
    ]


def _ledger(records: Records) -> Ledger:
    return Ledger(records.source, records.offset, partial(_excerpt, records))


def _readable(records: Records, ledger: Ledger) -> Ints:
    """The records that have a value within the limit."""
    length = records.value_length
    (chosen,) = ((length >= 0) & (length <= MAX_EVENT_BYTES)).nonzero()
    if len(chosen) < len(records):
        ledger.note(TOMBSTONE, np.flatnonzero(length < 0))
        large = np.flatnonzero(length > MAX_EVENT_BYTES)
        detail = "the event is {:,} bytes, and the limit is 1 MB; leave out its large fields"
        ledger.reject("too_large", large, lambda n: detail.format(length[large[n]]))
    return chosen


def _excerpt(records: Records, row: int) -> str:
    start, length = records.value_start[row], min(records.value_length[row], 4 * EXCERPT_LENGTH + 4)
    return records.buffer[start : start + length].decode(errors="backslashreplace")


def _beside(records: Records, chosen: Ints, path: str) -> list[Any]:
    first, *rest = steps(path)
    if first == "$header":
        name = path.removeprefix("$header.").encode()
        raw = [headers.get(name) for headers in records.headers(chosen)]
    else:
        raw = records.keys(chosen)
        if rest:
            return follow([_key(key) for key in raw], rest)
    return [ABSENT if value is None else value.decode(errors="surrogateescape") for value in raw]


def _key(key: bytes | None) -> Any:
    try:
        return loads(key or b"")
    except Refused:
        return ABSENT
