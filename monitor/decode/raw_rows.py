"""Rows between their extraction and their checks, and the result for each record that they came from."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from monitor.core.columns import Ints, Mask
from monitor.core.events import DictionaryColumn, IngestCounters, Reject
from monitor.decode.records import Rejected
from monitor.decode.scalars import ABSENT, storable

SAMPLES = 3  # for each reason, in each piece
_EXCERPT_LENGTH = 300
_DETAIL_LENGTH = 500

# An event's result is one of these, or the reason for which it was rejected.
KEPT, SKIPPED, TOMBSTONE = "kept", "skipped", "tombstone"
# An event that is kept may also lose a segment.
SEGMENT_OVERFLOW = "segment_overflow"
_WEIGHTS = {SKIPPED: 0, TOMBSTONE: 0, KEPT: 1, SEGMENT_OVERFLOW: 2}


@dataclass
class RecordResults:
    """What became of each record, by its position in the piece. One with several events is noted for each."""

    source: str
    offset: Ints
    field_names: Callable[[int], str]
    samples: list[Reject] = field(default_factory=list)
    _results: list[tuple[str, Ints]] = field(default_factory=list)

    def note(self, result: str, records: Ints) -> None:
        if len(records):
            self._results.append((result, records))

    def report(self, reason: str, records: Ints, detail: Callable[[int], str]) -> None:
        """Notes rejected records. `detail(n)` describes the nth, and is called only for the samples."""
        self.note(reason, records)
        room = SAMPLES - sum(sample.reason == reason for sample in self.samples)
        for n, record in enumerate(records[:room].tolist()):
            why, names = storable(detail(n), _DETAIL_LENGTH), self.field_names(record)
            excerpt = storable(f"fields: {names}", _EXCERPT_LENGTH) if names else ""
            self.samples.append(Reject(reason, why, self.source, int(self.offset[record]), excerpt))

    def counters(self, among: Mask | None = None) -> IngestCounters:
        n: Counter[str] = Counter()
        for result, records in self._results:
            n[result] += len(records) if among is None else int(among[records].sum())
        rejected = {result: count for result, count in n.items() if count and result not in _WEIGHTS}
        lost = n.pop(SEGMENT_OVERFLOW, 0)
        return IngestCounters(n.total(), n[TOMBSTONE], n[SKIPPED], segment_overflow=lost, rejected=rejected)

    def samples_of(self, among: Mask) -> list[Reject]:
        return [sample for sample in self.samples if sample.offset in self.offset[among]]

    def weights(self) -> Ints:
        """Returns how much there is to report of each record: most if rejected, least if skipped."""
        weight = np.zeros(len(self.offset), np.int64)
        for result, records in self._results:
            weight[records] = np.maximum(weight[records], _WEIGHTS.get(result, 3))
        return weight


@dataclass
class RawRows:
    """A column of plain values for each path. A row is rejected for the first fault found in it."""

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
        """Returns the values at a path, or those of a constant."""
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
        """Applies a rule to each value. Where it raises Rejected, gives None and rejects the rows `among`."""
        results: list[Any] = []
        faults: dict[str, dict[int, str]] = {}
        for value in column.values:
            try:
                results.append(rule(value))
            except Rejected as rejected:
                faults.setdefault(rejected.args[0], {})[len(results)] = rejected.args[1]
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
