"""Samples of a source's events, kept undecoded so that other settings can be tried on them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from monitor.config import Config
from monitor.config.models import overlay
from monitor.config.sources import Source
from monitor.core.errors import MonitorError
from monitor.core.events import Events, IngestCounters, Scope, Variant
from monitor.decode import Decoder
from monitor.decode.extractor import Extractor
from monitor.decode.formats.message import Document, WireMessage, loads
from monitor.decode.formats.stack import FormatStack
from monitor.decode.records import Records, Rejected
from monitor.decode.scalars import ABSENT, blank

_LOOKED_AT = 500  # records, to learn which paths there are
_MOST_PATHS = 200
_DEEPEST = 6

Values = dict[str, list[Any]]


class RawSample(Protocol):
    def decode(self, source: Source, config: Config, now: float) -> list[Events]: ...

    def values(self, source: Source, config: Config) -> Values:
        """Returns each row's value at each path that the sample has."""


class RecordSample:
    """Records of a topic, or of a JSON file."""

    def __init__(self, pieces: list[Records]) -> None:
        self.pieces = pieces

    def decode(self, source: Source, config: Config, now: float) -> list[Events]:
        decoder = Decoder(source, config)
        return [decoder.decode(piece, now) for piece in self.pieces]

    def values(self, source: Source, config: Config) -> Values:
        stack, seen = FormatStack(source), Counter[str]()
        for key, message in self.messages():
            seen.update(f"$header.{name.decode(errors='replace')}" for name in message.headers)
            seen.update(_key_paths(key and stack.key(key, message.headers)))
            seen.update(path for document in unwrapped(stack, message) for path in _paths(document))
        paths = list({*Decoder(source, config).paths, *dict(seen.most_common(_MOST_PATHS))})
        extractor = Extractor(stack, paths)
        columns = [extractor.read(piece).columns for piece in self.pieces]
        return {path: [value for piece in columns for value in piece[path]] for path in sorted(paths)}

    def messages(self) -> Iterator[tuple[bytes | None, WireMessage]]:
        """Yields a few messages from all through the sample, with their keys."""
        step = sum(map(len, self.pieces)) // _LOOKED_AT + 1
        for piece in self.pieces:
            rows = np.flatnonzero(piece.value_length > 0)[::step]
            yield from zip(
                piece.keys(rows), map(WireMessage, piece.values(rows), piece.headers(rows)), strict=True
            )


def unwrapped(stack: FormatStack, message: WireMessage) -> list[Document]:
    with suppress(Rejected):
        return stack.events(message)
    return []


def _paths(value: Any, above: tuple[str, ...] = ()) -> Iterator[str]:
    if not isinstance(value, dict | list):
        yield ".".join(above)
    elif len(above) < _DEEPEST:
        if isinstance(value, list):  # It may be a row's probabilities.
            yield ".".join(above)
        parts = value.items() if isinstance(value, dict) else enumerate(value[:2])
        for name, part in islice(parts, _MOST_PATHS):
            if str(name).isprintable() and str(name).strip() and not str(name).startswith("$"):
                yield from _paths(part, (*above, str(name).replace(".", r"\.")))


def _key_paths(key: Any) -> Iterator[str]:
    if isinstance(key, bytes) and key.startswith(b"{"):
        with suppress(Rejected):
            key = loads(key)
    return _paths(key, ("$key",)) if key else iter(())


class Event(NamedTuple):
    id: int
    at: int
    origin: Any  # a prediction's Variant, or an outcome's Scope
    label: str | None


@dataclass(frozen=True)
class SampledSource:
    """A source, and what its sample gives under its settings."""

    source: Source
    config: Config
    now: float
    samples: list[RawSample] = field(default_factory=list)
    whole: bool = True  # the samples are all there is
    per_day: float | None = None  # how many times its sample the source brings in a day
    changes: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.source.name

    def replace(self, **changes: Any) -> "SampledSource":
        source = Source.model_validate(overlay([stated(self.source), changes]))
        return replace(self, source=source, changes=overlay([self.changes, changes]))

    @cached_property
    def _decoded(self) -> tuple[list[Events], list[str]]:
        pieces, refusals = [], []
        for sample in self.samples:
            try:
                pieces += sample.decode(self.source, self.config, self.now)
            except MonitorError as error:
                refusals.append(str(error))
        return pieces, refusals

    @property
    def pieces(self) -> list[Events]:
        return self._decoded[0]

    @property
    def refusals(self) -> list[str]:
        """Why whole samples could not be read."""
        return self._decoded[1]

    @cached_property
    def counters(self) -> IngestCounters:
        counters = IngestCounters()
        for piece in self.pieces:
            counters.add(piece.counters)
        return counters

    @cached_property
    def predictions(self) -> list[Event]:
        return list(self._events(Variant))

    @cached_property
    def outcomes(self) -> list[Event]:
        return list(self._events(Scope))

    def _events(self, kind: type) -> Iterator[Event]:
        for piece in self.pieces:
            origins = (piece.origin.values[code] for code in piece.origin.codes.data)
            labels = (piece.label.values[code] for code in piece.label.codes.data)
            events = map(Event, piece.low.tolist(), piece.at.tolist(), origins, labels)
            yield from (event for event in events if isinstance(event.origin, kind) and event.label)

    @cached_property
    def fields(self) -> dict[str, Any]:
        return Decoder(self.source, self.config).fields

    @cached_property
    def values(self) -> Values:
        """Each row's value at each path where some row has one."""
        return {path: values for path, values in self._columns.items() if not all(map(blank, values))}

    @cached_property
    def paths(self) -> set[str]:
        """The paths that some row has, if only with an empty value."""
        return {path for path, values in self._columns.items() if values.count(ABSENT) < len(values)}

    @cached_property
    def _columns(self) -> Values:
        parts: list[Values] = []
        for sample in self.samples:
            try:
                parts.append(sample.values(self.source, self.config))
            except MonitorError:
                continue  # it is among the refusals
        lengths = [max(map(len, part.values()), default=0) for part in parts]
        return {
            path: [
                value
                for part, n in zip(parts, lengths, strict=True)
                for value in part.get(path, [ABSENT] * n)
            ]
            for path in dict.fromkeys(path for part in parts for path in part)
        }

    def rows_with(self, *fields: str) -> list[int]:
        """Returns the rows that have a value for any of these fields."""
        places = [self.fields[name] for name in fields]
        if {"prediction", "score"} & set(fields) and (place := self.fields.get("probabilities")):
            places.append(place)
        if any(isinstance(place, dict) for place in places):
            return list(range(max(map(len, self.values.values()), default=0)))
        columns = [self.values[place] for place in places if place in self.values]
        return sorted({row for column in columns for row, value in enumerate(column) if not blank(value)})

    @property
    def spare(self) -> list[str]:
        """The paths that no field reads."""
        return [path for path in self.values if path not in (*self.fields.values(), *self.source.paths)]


def stated(settings: Source | Config) -> dict[str, Any]:
    return {
        key: getattr(settings, key) for key in type(settings).model_fields if key in settings.model_fields_set
    }
