"""Events between their extraction and their checks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from monitor.core.columns import Ints, Mask
from monitor.core.events import DictionaryColumn
from monitor.decode.record_results import KEPT, SKIPPED, RecordResults
from monitor.decode.records import Refused
from monitor.decode.scalars import ABSENT


@dataclass
class RawRows:
    """A column of plain values for each path. The first fault found in a row counts."""

    results: RecordResults
    identity: str
    record: Ints  # which of the piece's records each row came from
    at: Ints  # the time of a row that states none
    columns: Mapping[str, list[Any]]
    wrapping_ts: list[Any] | None = None  # a better time for such a row, where its format gives one
    awaiting: Mask | bool = False  # where a null `actual` is a label that has not come yet
    deleted: Mask | None = None  # rows that withdraw their label, whatever they hold
    numbers_as_text: bool = False
    kept: Mask = field(init=False)

    def __post_init__(self) -> None:
        self.kept = np.ones(len(self), bool)

    def __len__(self) -> int:
        return len(self.record)

    @property
    def offset(self) -> Ints:
        return self.results.offset.take(self.record)

    def column(self, place: str | Mapping[str, Any] | None) -> list[Any]:
        """The values at a path, or of a constant."""
        if isinstance(place, str) and place in self.columns:
            return self.columns[place]
        return [place["value"] if isinstance(place, Mapping) else ABSENT] * len(self)

    def close(self) -> None:
        self.results.note(KEPT, self.record[self.kept])

    def skip(self, rows: Mask) -> None:
        self.results.note(SKIPPED, self.record[rows & self.kept])
        self.kept &= ~rows

    def reject(self, rows: Mask, reason: str, detail: Callable[[int], str]) -> None:
        (bad,) = (rows & self.kept).nonzero()
        if len(bad):
            self.kept[bad] = False
            self.results.report(reason, self.record[bad], lambda n: detail(int(bad[n])))

    def read(
        self, column: DictionaryColumn[Any], rule: Callable[[Any], Any], among: Mask
    ) -> DictionaryColumn[Any]:
        """Applies a rule to each value. A refused one becomes None, and rejects its rows `among` these."""
        results: list[Any] = []
        faults: dict[str, dict[int, str]] = {}
        for value in column.values:
            try:
                results.append(rule(value))
            except Refused as refused:
                faults.setdefault(refused.args[0], {})[len(results)] = refused.args[1]
                results.append(None)
        for reason, details in faults.items():
            self._reject_values(column, details, reason, among)
        return DictionaryColumn(column.codes, results)

    def _reject_values(
        self, column: DictionaryColumn[Any], details: dict[int, str], reason: str, among: Mask
    ) -> None:
        bad = np.zeros(len(column.values), bool)
        bad[list(details)] = True
        self.reject(bad.take(column.codes) & among, reason, lambda row: details[column.codes[row]])
