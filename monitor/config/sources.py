"""Where events come from, where their fields are, and where their schemas are."""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, FilePath, SecretStr, field_validator, model_validator

from monitor.config.http import Token
from monitor.core.nearest import nearest
from monitor.core.settings import Name, OneOrMore, Settings
from monitor.core.zones import zone_named

# Each is looked for under its own name, unless `fields` says otherwise.
EVENT_FIELDS = ("id", "model", "ts", "prediction", "score", "actual", "version", "shadow", "segments")
# These are read only where `fields` or a format maps them.
_MAPPED_ONLY = ("confidence", "probabilities", "row")
# No value is two of these.
OUTPUTS = ("prediction", "score", "confidence", "probabilities", "actual")
FOLDER = "$folder."  # starts the place of a value in a folder's name, such as model=fraud
# From the outside in: formats that stack do so in this order.
FORMATS = (
    "cloudevents",
    *("json", "json_schema", "avro", "protobuf"),
    "connect",
    *("debezium", "kserve", "seldon", "sagemaker"),
)
_RIVALS = (FORMATS[1:5], FORMATS[6:])
_ENVELOPED = {"cloudevents", "debezium", "kserve", "seldon"}
_BESIDE_THE_VALUE = re.compile(r"\$key([.\[].+)?|\$(header|envelope)\..+")


class Registry(Settings):
    """A Schema Registry, and how to sign in to it."""

    url: SecretStr  # it may hold a password
    username: str | None = None
    password: SecretStr | None = None
    token: Token | None = None
    headers: dict[str, Token] = Field(default_factory=dict)
    ca_file: FilePath | None = None
    subject: str | None = None  # where the schemas are, if not under the topic's name, as in `:.staging:`

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: object) -> object:
        return {"url": value} if isinstance(value, str) else value

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: SecretStr) -> SecretStr:
        try:
            parts = urlsplit(url.get_secret_value())
            whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:  # its message would quote the address
            whole = False
        if not whole or "@" in parts.path + parts.query + parts.fragment:
            raise ValueError(
                "give an address such as https://registry:8081, and any password under `password`"
            )
        return url


def steps(path: str) -> tuple[str, ...]:
    r"""Returns the names and indexes along `a.b.0` or `a.b[0]`. A dot within a name is written `\.`."""
    dotted = re.sub(r"\[(-?\d+)\]", r".\1", path).removeprefix(".")
    return tuple(step.replace(r"\.", ".") for step in re.split(r"(?<!\\)\.", dotted))


def _known(name: str, valid: Collection[str], kind: str) -> str:
    if name in valid:
        return name
    meant = nearest(name, valid, cutoff=0.5)
    hint = f"did you mean {meant!r}?" if meant else f"use one of {', '.join(valid)}"
    raise ValueError(f"{name!r} is not {kind}; {hint}")


def _path(path: str) -> str:
    if not path.strip():
        raise ValueError("a path cannot be empty; name a field, such as order.id")
    if path.startswith(("$key", "$head", "$env")) and not _BESIDE_THE_VALUE.fullmatch(path):
        raise ValueError(f"{path!r} is not a path; write $key, $key.PATH, $header.NAME or $envelope.PATH")
    return path


def _place(name: str, place: object) -> object:
    """Checks where one field is: at a path, or a constant."""
    match place:
        case str():
            return _path(place)
        case {"value": str() | int() | float() | None, **others} if not others:
            return place
    raise ValueError(f"{name} must be a path such as order.id, or a constant such as {{value: 1}}")


def is_by_name(place: object) -> bool:
    """Returns whether `probabilities` has a place for each class. A constant has only one key."""
    return isinstance(place, dict) and len(place) > 1


def _segments(places: object) -> object:
    """Checks `segments`: a path to an object of them, a list of paths, or a place for each name."""
    if isinstance(places, list | tuple):
        if not all(isinstance(path, str) for path in places):
            raise ValueError(
                "segments must be a list of paths, or names with a path each: {land: user.country}"
            )
        paths = [_path(path) for path in places if path != "version"]  # the version is always a segment
        names = [steps(path)[-1] for path in paths]
        places = {n if names.count(n) == 1 else path: path for n, path in zip(names, paths, strict=True)}
    if not isinstance(places, dict):
        return _place("segments", places)
    return {str(name): _place(f"segments.{name}", place) for name, place in places.items()}


class Source(Settings):
    """How to read events. One that names no topic or file serves a replay."""

    topic: str | None = None
    topic_pattern: str | None = None
    file: str | None = Field(None, min_length=1)
    format: Annotated[tuple[str, ...], OneOrMore] = ("json",)
    fields: dict[str, Any] = Field(default_factory=dict)
    where: dict[
        Annotated[str, AfterValidator(_path)], Annotated[tuple[Any, ...], OneOrMore, Field(min_length=1)]
    ] = Field(default_factory=dict)
    applies_to: Name = Field("*", min_length=1)
    id_prefix: str = ""  # taken off the ids that have it
    id_case: Literal["keep", "lower"] = "keep"
    timezone: str = "UTC"
    date_format: str | None = None
    # For tables in files.
    sheet: str | None = None
    encoding: str = "utf-8-sig"
    decimal: Literal[".", ","] | None = None
    # For some formats.
    registry: Registry | None = None
    scales: dict[str, int] = Field(default_factory=dict)  # of Connect's decimals, where no schema is sent
    deletes_withdraw: bool = False  # whether a row that Debezium reports deleted takes its label back

    @property
    def name(self) -> str:
        return self.topic or self.topic_pattern or self.file or ""

    @property
    def paths(self) -> list[str]:
        """Each path that `fields` and `where` name."""
        return list(dict.fromkeys(self.places.values()))

    @property
    def places(self) -> dict[str, str]:
        """Each path by what it is for, such as `id`, `segments.country` or `where.reason`."""
        places = dict(self.fields)
        for field, place in self.fields.items():
            if isinstance(place, dict) and (field == "segments" or is_by_name(place)):
                places |= {f"{field}.{name}": at for name, at in place.items()}
        places |= {f"where.{path}": path for path in self.where}
        return {field: place for field, place in places.items() if isinstance(place, str)}

    @field_validator("topic")
    @classmethod
    def _is_a_topic(cls, topic: str | None) -> str | None:
        if topic is not None and not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
            raise ValueError(
                f"{topic!r} is not a topic's name, which has only letters, digits and . _ -; "
                "for several topics, give a regular expression as `topic_pattern`"
            )
        return topic

    @field_validator("topic_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(
                f"{pattern!r} is not a regular expression ({error}); for any text write .*"
            ) from None
        return pattern

    @field_validator("format")
    @classmethod
    def _stack(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        chosen = {_known(name.strip().lower(), FORMATS, "a format") for name in names}
        for rivals in _RIVALS:
            if len(both := sorted(chosen.intersection(rivals))) > 1:
                raise ValueError(f"a message cannot be both {both[0]} and {both[1]}; keep one")
        return tuple(name for name in FORMATS if name in chosen) or ("json",)

    @field_validator("fields")
    @classmethod
    def _are_places(cls, fields: dict[str, Any]) -> dict[str, Any]:
        checked = dict(fields)
        for name, place in fields.items():
            _known(name, (*EVENT_FIELDS, *_MAPPED_ONLY), "a field")
            if name == "probabilities" and is_by_name(place):
                checked[name] = {str(label): _place(f"{name}.{label}", at) for label, at in place.items()}
            elif place is not None:  # null means that the field is ignored
                checked[name] = _segments(place) if name == "segments" else _place(name, place)
        if isinstance(checked.get("id"), dict) or str(checked.get("id")).startswith(FOLDER):
            raise ValueError("id cannot be a constant, or all events would be one; give a path")
        return checked

    @field_validator("where")
    @classmethod
    def _are_values(cls, where: dict[str, tuple[Any, ...]]) -> dict[str, tuple[Any, ...]]:
        for path, values in where.items():
            if any(isinstance(value, dict | list) for value in values):
                raise ValueError(f"{path} takes a value or a list of values; for a nested field write a.b")
        return where

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, zone: str) -> str:
        return zone if zone == "UTC" else zone_named(zone).key

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError(f"{encoding!r} is not an encoding; give one such as cp1252 or utf-16") from None
        return encoding

    @field_validator("date_format")
    @classmethod
    def _gives_a_date(cls, pattern: str | None) -> str | None:
        day = datetime(2026, 3, 14, tzinfo=UTC)
        try:
            if pattern is None or datetime.strptime(day.strftime(pattern), pattern).date() == day.date():  # noqa: DTZ007
                return pattern
        except (ValueError, re.error):
            pass
        raise ValueError(f"{pattern!r} does not spell a year, month and day; write one like %d/%m/%Y %H:%M")

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if sum(place is not None for place in (self.topic, self.topic_pattern, self.file)) > 1:
            raise ValueError("a source has one of `topic`, `topic_pattern` and `file`; make it two sources")
        if self.registry is None and (framed := {"avro", "protobuf"}.intersection(self.format)):
            raise ValueError(f"{framed.pop()} needs its schemas; add `registry: https://HOST:8081`")
        for path in self.paths:
            if self.file and path.startswith(("$key", "$header")):
                raise ValueError(f"a file has no keys or headers; in place of {path}, name a field or column")
            if path.startswith("$envelope") and _ENVELOPED.isdisjoint(self.format):
                raise ValueError(f"{path} needs a `format` with an envelope, such as cloudevents or debezium")
        if self.deletes_withdraw and "debezium" not in self.format:
            raise ValueError("`deletes_withdraw` is for change events; add `format: debezium`, or remove it")
        return self


def _named(source: Source) -> Source:
    if not source.name:
        raise ValueError("a source needs a `topic`, a `topic_pattern` or a `file`")
    return source


LiveSource = Annotated[Source, AfterValidator(_named)]
