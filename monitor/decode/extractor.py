"""Turns records into a column of plain values for each path.

Plain JSON is parsed into typed structs of the wanted paths, so the other fields are never built. Any other
format goes through its stack of layers, a message at a time.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property, partial, reduce
from itertools import repeat
from operator import iadd
from typing import Any

import msgspec
import numpy as np

from monitor.config.sources import steps
from monitor.core.columns import Ints
from monitor.decode.formats.message import (
    BEYOND_JSON,
    FAULTS,
    Document,
    WireMessage,
    as_object,
    loads,
    not_json,
)
from monitor.decode.formats.stack import FormatStack
from monitor.decode.raw_rows import SKIPPED, TOMBSTONE, RawRows, RecordResults
from monitor.decode.records import Records, Rejected
from monitor.decode.scalars import ABSENT, field_names

MAX_EVENT_BYTES = 2**20

# JSON has no NaN, so it is replaced by this. That parses in a field that is skipped, and fails elsewhere:
# its line breaks are not allowed in a string, and the number is too large to be read.
_STAND_IN = b"\n1e999999\n"

Steps = tuple[str, ...]


class Shape:
    """One object of a document, and what is wanted from within it."""

    def __init__(self, paths: Mapping[str, Steps]) -> None:
        within: dict[str, dict[str, Steps]] = {}
        for path, (first, *rest) in paths.items():
            within.setdefault(first, {})[path] = tuple(rest)
        self._slots = {
            f"slot{n}": (key, Shape(rests) if _all_named(rests.values()) else rests)
            for n, (key, rests) in enumerate(within.items())
        }
        self.struct = msgspec.defstruct(
            "Event",
            [(slot, _type(inner), ABSENT) for slot, (_, inner) in self._slots.items()],
            rename={slot: key for slot, (key, _) in self._slots.items()},
            gc=False,
        )

    def columns(self, structs: list[Any]) -> dict[str, list[Any]]:
        """Returns the values at each path, with ABSENT where a document does not reach that far."""
        try:
            flat = _end_to_end(structs)
        except TypeError:
            empty = self.struct()
            flat = _end_to_end([found if type(found) is self.struct else empty for found in structs])
        columns = {}
        for n, (_, inner) in enumerate(self._slots.values()):
            values = flat[n :: len(self._slots)]
            if isinstance(inner, Shape):
                columns.update(inner.columns(values))
            else:
                columns.update({path: follow(values, rest) for path, rest in inner.items()})
        return columns


def _end_to_end(structs: list[Any]) -> list[Any]:
    # Slicing this is twice as fast as fetching each attribute by name.
    return reduce(iadd, map(msgspec.structs.astuple, structs), [])


def _all_named(paths: Collection[Steps]) -> bool:
    return all(steps and list_index(steps[0]) is None for steps in paths)


def _type(inner: object) -> Any:
    # Where an object is expected and something else is found, the path is merely absent.
    return inner.struct | str | int | float | bool | list | None if isinstance(inner, Shape) else Any


class Parser:
    """Parses each value on its own, so that a bad one can spoil no other."""

    def __init__(self, struct: type) -> None:
        self._struct = struct
        self._decode: Callable[[bytes], Any] = msgspec.json.Decoder(struct).decode

    def parse(self, values: list[bytes]) -> tuple[list[Any], list[int]]:
        """Returns the structs of the values that are JSON objects, and the positions of the others."""
        structs: list[Any] = []
        bad: list[int] = []
        rest, patching = map(self._decode, values), False
        while True:
            try:
                # `extend` keeps what it took before an error, and `rest` resumes after the bad value.
                structs.extend(rest)
                return structs, bad
            except FAULTS as error:
                at = len(structs) + len(bad)
                if not (BEYOND_JSON.search(values[at]) or "out of range" in str(error)):
                    bad.append(at)
                elif not patching:  # a producer that writes NaN once will do so again
                    rest, patching = map(self._decode, map(_without_nan, values[at:])), True
                else:
                    try:
                        structs.append(self._leniently(values[at]))
                    except Rejected:
                        bad.append(at)

    def fault(self, value: bytes) -> str:
        try:
            self._leniently(value)
        except Rejected as rejected:
            return rejected.args[1]
        return not_json(value, RecursionError()).args[1]

    def _leniently(self, value: bytes) -> Any:
        try:
            return msgspec.convert(as_object(loads(value)), self._struct)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise not_json(value, error) from None


def _without_nan(value: bytes) -> bytes:
    return value.replace(b"NaN", _STAND_IN).replace(b"-Infinity", _STAND_IN).replace(b"Infinity", _STAND_IN)


class Extractor:
    def __init__(self, stack: FormatStack, paths: list[str]) -> None:
        self._stack = stack
        self._within = {path: steps(path) for path in paths}
        self._beside = {
            path: self._within.pop(path)
            for path in paths
            if steps(path)[0] in ("$key", "$header", "$envelope")
        }

    def read(self, records: Records) -> RawRows:
        results = RecordResults(records.source, records.offset, partial(_field_names, records))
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
        messages = list(map(WireMessage, records.values(chosen), headers))
        self._stack.begin_piece(records.source)
        documents, counts = self._unwrap(messages, chosen, results)
        owner = np.repeat(np.arange(len(chosen)), counts)

        def by_row(values: list[Any]) -> list[Any]:
            return [values[n] for n in owner.data]

        columns = {
            path: follow_past(self._stack.wrappers, documents, way) for path, way in self._within.items()
        }
        columns |= {path: by_row(v) for path, v in self._columns_beside(records, chosen, messages).items()}
        record = chosen.take(owner)
        # From here on, a fault lies within the wrapping, where paths start.
        results.field_names = lambda at: field_names(documents[np.searchsorted(record, at)])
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
        self, messages: list[WireMessage], chosen: Ints, results: RecordResults
    ) -> tuple[list[Document], Ints]:
        """Returns the events of all the messages, and how many each gave."""
        documents: list[Document] = []
        counts = []
        faults: dict[str, dict[int, str]] = defaultdict(dict)
        for n, message in enumerate(messages):
            try:
                events = self._stack.events(message)
            except Rejected as rejected:
                faults[rejected.args[0]][n] = rejected.args[1]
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
        self, records: Records, chosen: Ints, messages: list[WireMessage] | None
    ) -> dict[str, Any]:
        """Returns, for each record, the values that are in its key, its headers or its envelope."""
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
                columns[path] = follow(list(map(_parsed, keys)), rest) if rest else _texts(_integers(keys))
            else:
                envelopes = [message.envelope for message in messages] if messages else [None] * len(chosen)
                columns[path] = follow(envelopes, rest)
        return columns


def _readable(records: Records, results: RecordResults) -> Ints:
    """Returns the records whose value is within the size limit, and accounts for the others."""
    length = records.value_length
    (chosen,) = ((length >= 0) & (length <= MAX_EVENT_BYTES)).nonzero()
    if len(chosen) < len(records):
        results.note(TOMBSTONE, np.flatnonzero(length < 0))
        large = np.flatnonzero(length > MAX_EVENT_BYTES)
        detail = "the event is {:,} bytes, and the limit is 1 MB; leave out its large fields"
        results.report("too_large", large, lambda n: detail.format(length[large[n]]))
    return chosen


def _field_names(records: Records, row: int) -> str:
    """Returns the names in a JSON object. In any other record, names cannot be told from values."""
    if records.value_length[row] > MAX_EVENT_BYTES:
        return ""
    try:
        return field_names(as_object(loads(records.values(np.array([row]))[0])))
    except Rejected:
        return ""


def _texts(values: list[Any]) -> list[Any]:
    """Decodes keys or headers. Bytes that are not UTF-8 become surrogates, which every check rejects."""
    return [
        v.decode("utf-8", "surrogateescape") if type(v) is bytes else ABSENT if v is None else v
        for v in values
    ]


def _integers(keys: list[Any]) -> list[Any]:
    """Reads the keys that Java's serializers of `Long` and `Integer` wrote."""
    return [
        int.from_bytes(key, signed=True)
        if type(key) is bytes and len(key) in (4, 8) and _is_binary(key)
        else key
        for key in keys
    ]


def _is_binary(key: bytes) -> bool:
    return not key.isalnum() and not key.decode("utf-8", "surrogateescape").rstrip("\r\n").isprintable()


def _parsed(key: Any) -> Any:
    try:
        return loads(key) if isinstance(key, bytes) else key
    except Rejected:
        return ABSENT


def follow(values: list[Any], steps: Iterable[str]) -> list[Any]:
    """Returns the value that the steps lead to in each of these plain values."""
    for step in steps:
        try:
            values = list(map(dict.get, values, repeat(step), repeat(ABSENT)))
        except TypeError:
            index = list_index(step)
            values = [v.get(step, ABSENT) if type(v) is dict else _item(v, index) for v in values]
    return values


def follow_past(wrappers: Collection[str], documents: list[dict[str, Any]], steps: Steps) -> list[Any]:
    """Follows a path that may start with the key of an envelope that has been removed.

    People copy a path such as `payload.id` from the whole message.
    """
    values = follow(documents, steps)
    if len(steps) == 1 or steps[0] not in wrappers:
        return values
    rows = zip(documents, values, follow_past(wrappers, documents, steps[1:]), strict=True)
    return [whole if steps[0] in document else shorter for document, whole, shorter in rows]


def _item(value: object, index: int | None) -> Any:
    inside = index is not None and type(value) is list and -len(value) <= index < len(value)
    return value[index] if inside else ABSENT  # type: ignore[index]


def list_index(step: str) -> int | None:
    return int(step) if step.removeprefix("-").isdecimal() else None
