"""The configuration under examination. Each mend is applied at once, so that it uncovers the next fault."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from monitor.check.finding import lines
from monitor.check.sample import Sample, Values
from monitor.config import Config
from monitor.config.models import overlay
from monitor.config.sources import Source
from monitor.errors import MonitorError
from monitor.events import Events, Scope, Tally, Variant
from monitor.ingest.decode import Decoder
from monitor.ingest.decode.values import blank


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

    def but(self, **changes: Any) -> "Stream":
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
    def tally(self) -> Tally:
        tally = Tally()
        for piece in self.pieces:
            tally.add(piece.tally)
        return tally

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
        if any(isinstance(place, dict) for place in places):
            return list(range(max(map(len, self.values.values()), default=0)))
        columns = [self.values[place] for place in places if place in self.values]
        return sorted({row for column in columns for row, value in enumerate(column) if not blank(value)})

    @property
    def spare(self) -> list[str]:
        """The paths that no field reads."""
        return [path for path in self.values if path not in self.fields.values()]


@dataclass
class Setup:
    config: Config
    streams: list[Stream]
    changes: dict[str, Any] = field(default_factory=dict)  # outside `sources`

    def mend_source(self, index: int, **changes: Any) -> str:
        """Applies the changes, and gives their lines."""
        stream = self.streams[index] = self.streams[index].but(**changes)
        return lines({"sources": [naming(stream.source) | changes]})

    def mend(self, **changes: Any) -> str:
        self.changes = overlay([self.changes, changes])
        changed = Config.model_validate(overlay([{"models": self.config.models}, changes]))
        # Made anew, since a copy would keep the models' settings that it has cached.
        self.config = Config.model_construct(**stated(self.config) | stated(changed))
        self.streams = [replace(stream, config=self.config) for stream in self.streams]
        return lines(changes)

    def mended(self) -> str:
        """Whole sections, or whole entries of `models`, to take the place of those in the file."""
        sections = dict(self.changes)
        if "models" in sections:
            sections["models"] = {name: self.config.models[name] for name in sections["models"]}
        if any(stream.changes for stream in self.streams):
            sections = {"sources": [_written(stream.source) for stream in self.streams]} | sections
        return lines(sections) if sections else ""


def pairs(streams: list[Stream]) -> list[tuple[Event, Event]]:
    """Each prediction with the first outcome of its id."""
    outcomes: dict[int, Event] = {}
    for outcome in sorted((event for stream in streams for event in stream.outcomes), key=lambda e: e.at):
        outcomes.setdefault(outcome.id, outcome)
    return [
        (said, outcomes[said.id]) for stream in streams for said in stream.predictions if said.id in outcomes
    ]


def stated(settings: Source | Config) -> dict[str, Any]:
    return {
        key: getattr(settings, key) for key in type(settings).model_fields if key in settings.model_fields_set
    }


def naming(source: Source) -> dict[str, Any]:
    return source.model_dump(include={"topic", "topic_pattern", "file"}, exclude_none=True)


def _written(source: Source) -> dict[str, Any]:
    written = source.model_dump(mode="json", exclude_defaults=True, exclude={"registry"})
    if len(written.get("format", ())) == 1:
        written["format"] = source.format[0]
    return written | ({"registry": "AS BEFORE"} if source.registry else {})  # it may hold a password
