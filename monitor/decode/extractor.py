"""From records to a column of plain values for each path."""

from collections import defaultdict
from functools import cached_property, partial
from typing import Any

import numpy as np

from monitor.config.sources import steps
from monitor.core.columns import Ints
from monitor.decode.formats.message import Document, Message, loads
from monitor.decode.formats.stack import Stack
from monitor.decode.paths import follow, follow_past
from monitor.decode.plain_json import Parser, Shape
from monitor.decode.raw_rows import RawRows
from monitor.decode.record_results import EXCERPT_LENGTH, SKIPPED, TOMBSTONE, RecordResults
from monitor.decode.records import Records, Refused
from monitor.decode.scalars import ABSENT, quoted

MAX_EVENT_BYTES = 2**20


class Extractor:
    def __init__(self, stack: Stack, paths: list[str]) -> None:
        self._stack = stack
        self._within = {path: steps(path) for path in paths}
        self._beside = {
            path: self._within.pop(path)
            for path in paths
            if steps(path)[0] in ("$key", "$header", "$envelope")
        }

    def read(self, records: Records) -> RawRows:
        results = RecordResults(records.source, records.offset, partial(_excerpt, records))
        read = self._plain if self._stack.is_plain else self._layered
        return read(records, _readable(records, results), results)

    @cached_property
    def _shape(self) -> Shape:
        return Shape(self._within)

    @cached_property
    def _parser(self) -> Parser:
        return Parser(self._shape.struct)

    def _plain(self, records: Records, chosen: Ints, results: RecordResults) -> RawRows:
        values = records.values(chosen)
        structs, bad = self._parser.parse(values)
        if bad:
            results.report("bad_json", chosen[bad], lambda n: self._parser.fault(values[bad[n]]))
            chosen = np.delete(chosen, bad)
        columns = self._shape.columns(structs) | self._columns_beside(records, chosen, None)
        return RawRows(results, records.identity, chosen, records.at.take(chosen), columns)

    def _layered(self, records: Records, chosen: Ints, results: RecordResults) -> RawRows:
        headers = records.headers(chosen) if self._stack.reads_headers else [{}] * len(chosen)
        messages = list(map(Message, records.values(chosen), headers))
        documents, counts = self._unwrap(messages, chosen, results)
        owner = np.repeat(np.arange(len(chosen)), counts)

        def by_row(values: list[Any]) -> list[Any]:
            return [values[n] for n in owner.data]

        columns = {
            path: follow_past(self._stack.wrappers, documents, way) for path, way in self._within.items()
        }
        columns |= {path: by_row(v) for path, v in self._columns_beside(records, chosen, messages).items()}
        record = chosen.take(owner)
        if self._stack.is_binary:  # whose bytes would tell a reader little
            results.excerpt = lambda at: quoted(documents[np.searchsorted(record, at)], EXCERPT_LENGTH)
        return RawRows(
            results,
            "" if self._stack.needs_ids else records.identity,
            record,
            records.at.take(record),
            columns,
            wrapping_ts=by_row([message.ts for message in messages]),
            awaiting=np.array([message.awaiting for message in messages], bool).take(owner),
            deleted=np.array([message.deleted for message in messages], bool).take(owner),
        )

    def _unwrap(
        self, messages: list[Message], chosen: Ints, results: RecordResults
    ) -> tuple[list[Document], Ints]:
        """The events of all the messages, and how many each gave."""
        documents: list[Document] = []
        counts = []
        faults: dict[str, dict[int, str]] = defaultdict(dict)
        self._stack.begin_piece()
        for n, message in enumerate(messages):
            try:
                events = self._stack.events(message)
            except Refused as refused:
                faults[refused.args[0]][n] = refused.args[1]
                counts.append(-1)
            else:
                documents += events
                counts.append(len(events))
        for reason, details in faults.items():
            results.report(reason, chosen[list(details)], list(details.values()).__getitem__)
        given = np.array(counts, np.int64)
        results.note(SKIPPED, chosen[given == 0])
        return documents, given.clip(0)

    def _columns_beside(
        self, records: Records, chosen: Ints, messages: list[Message] | None
    ) -> dict[str, Any]:
        """For each record, the values that are in its key, its headers or its wrapping."""
        kinds = {way[0] for way in self._beside.values()}
        wanted = "$header" in kinds or ("$key" in kinds and self._stack.reads_headers)
        headers = records.headers(chosen) if wanted else [{}] * len(chosen)
        keys = records.keys(chosen) if "$key" in kinds else []
        if not self._stack.is_plain:
            keys = [key and self._stack.key(key, known) for key, known in zip(keys, headers, strict=False)]
        columns = {}
        for path, (kind, *rest) in self._beside.items():
            if kind == "$header":
                name = path.removeprefix("$header.").encode()
                columns[path] = _texts([known.get(name) for known in headers])
            elif kind == "$key":
                columns[path] = follow(list(map(_parsed, keys)), rest) if rest else _texts(keys)
            else:
                columns[path] = follow(
                    [m.envelope for m in messages] if messages else [None] * len(chosen), rest
                )
        return columns


def _readable(records: Records, results: RecordResults) -> Ints:
    """The records that have a value within the limit."""
    length = records.value_length
    (chosen,) = ((length >= 0) & (length <= MAX_EVENT_BYTES)).nonzero()
    if len(chosen) < len(records):
        results.note(TOMBSTONE, np.flatnonzero(length < 0))
        large = np.flatnonzero(length > MAX_EVENT_BYTES)
        detail = "the event is {:,} bytes, and the limit is 1 MB; leave out its large fields"
        results.report("too_large", large, lambda n: detail.format(length[large[n]]))
    return chosen


def _excerpt(records: Records, row: int) -> str:
    start, length = records.value_start[row], min(records.value_length[row], 4 * EXCERPT_LENGTH + 4)
    return records.buffer[start : start + length].decode(errors="backslashreplace")


def _texts(values: list[Any]) -> list[Any]:
    """Bytes that are not text become surrogates, which every check refuses."""
    return [
        v.decode("utf-8", "surrogateescape") if type(v) is bytes else ABSENT if v is None else v
        for v in values
    ]


def _parsed(key: Any) -> Any:
    try:
        return loads(key) if isinstance(key, bytes) else key
    except Refused:
        return ABSENT
