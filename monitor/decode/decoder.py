"""The two ways in: records of bytes, and the cells of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from monitor.config import Config
from monitor.config.sources import OUTPUTS, Source
from monitor.core.columns import Ints
from monitor.core.events import Events
from monitor.decode.extractor import Extractor
from monitor.decode.formats.stack import FormatStack
from monitor.decode.interpreter import Interpreter
from monitor.decode.raw_rows import RawRows, RecordResults
from monitor.decode.records import Records


@dataclass(frozen=True)
class TableCells:
    """Rows of a table or data frame. An empty `actual` there is a label that has not come yet."""

    source: str
    identity: str  # as for `Records`
    offset: Ints
    at: Ints
    columns: Mapping[str, list[Any]]  # for each of `Decoder.paths` that the table has; None is an empty cell


class Decoder:
    """Decodes the events of one source. The same piece always gives the same events."""

    def __init__(self, source: Source, config: Config) -> None:
        stack = FormatStack(source)
        taken = {str(source.fields.get(field)).casefold() for field in OUTPUTS}
        # Where each field is, with the defaults and the format's presets. With `confidence: score`, the
        # value named score is not also the score.
        self.fields = stack.fields | dict.fromkeys(taken.intersection(OUTPUTS) - source.fields.keys())
        self._interpreter = Interpreter(
            source.model_copy(update={"fields": self.fields, "where": stack.where}), config
        )
        self.paths = self._interpreter.paths
        self._extractor = Extractor(stack, self.paths)

    def decode(self, records: Records, now: float) -> Events:
        """Raises `Unavailable` if a schema registry cannot be reached. The piece can be given again."""
        return self._interpreter.events(self._extractor.read(records), now)

    def decode_table(self, cells: TableCells, now: float) -> Events:
        rows = RawRows(
            RecordResults(cells.source, cells.offset, lambda _: ", ".join(cells.columns)),
            cells.identity,
            np.arange(len(cells.offset)),
            cells.at,
            cells.columns,
            awaiting=True,
            numbers_as_text=True,
        )
        return self._interpreter.events(rows, now)


def decode_shared(decoders: Sequence[Decoder], records: Records, now: float) -> list[Events]:
    """Decodes a piece for each source that reads its topic.

    Each record is counted once, by the source that has most to report about it.
    """
    if len(decoders) < 2:
        return [decoder.decode(records, now) for decoder in decoders]
    pieces, all_results = [], []
    for decoder in decoders:
        rows = decoder._extractor.read(records)
        pieces.append(decoder._interpreter.events(rows, now))
        all_results.append(rows.results)
    owner = np.argmax([results.weights() for results in all_results], axis=0)
    return [
        replace(
            piece, counters=results.counters(owner == n), rejects=results.samples_of(owner == n), shared=n > 0
        )
        for n, (piece, results) in enumerate(zip(pieces, all_results, strict=True))
    ]
