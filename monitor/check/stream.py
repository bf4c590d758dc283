"""One source, as its sample shows it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from monitor.check.sample import Sample, Values
from monitor.config import Config
from monitor.config.models import overlay
from monitor.config.sources import Source
from monitor.core.errors import MonitorError
from monitor.core.events import Events, IngestCounters, Scope, Variant
from monitor.decode import Decoder
from monitor.decode.scalars import blank


class Event(NamedTuple):
    id: int
    at: int
    origin: Any  # a prediction's Variant, or an outcome's Scope
    label: str | None


@dataclass(frozen=True)
class Stream:
    """A source, and what its sample gives under its settings."""

    source: Source
    config: Config
    now: float
    samples: list[Sample] = field(default_factory=list)
    whole: bool = True  # the samples are all there is
    per_day: float | None = None  # how many times its sample the source brings in a day
    changes: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.source.name

    def replace(self, **changes: Any) -> "Stream":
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
        """Each row's value at each path that some row has."""
        parts: list[Values] = []
        for sample in self.samples:
            try:
                parts.append(sample.values(self.source, self.config))
            except MonitorError:
                continue  # it is among the refusals
        lengths = [max(map(len, part.values()), default=0) for part in parts]
        joined = {
            path: [
                value for part, n in zip(parts, lengths, strict=True) for value in part.get(path, [None] * n)
            ]
            for path in dict.fromkeys(path for part in parts for path in part)
        }
        return {path: values for path, values in joined.items() if not all(map(blank, values))}

    def rows_with(self, *fields: str) -> list[int]:
        """The rows that have a value for any of these fields."""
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
        return [path for path in self.values if path not in self.fields.values()]


def stated(settings: Source | Config) -> dict[str, Any]:
    return {
        key: getattr(settings, key) for key in type(settings).model_fields if key in settings.model_fields_set
    }
