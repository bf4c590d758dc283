"""Which of a table's columns holds each field that a source reads."""

import shlex
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from monitor.config.sources import Source
from monitor.ingest.files.content import BadFile
from monitor.ingest.files.grid import plain
from monitor.ingest.guess import likely

_SHOWN = 30  # columns, in a message


def with_segment_columns(source: Source, header: list[str]) -> Source:
    """Columns named `segments.country` stand for an object of segments."""
    place = source.fields.get("segments", "segments")
    prefix = f"{plain(place)}." if isinstance(place, str) else None
    named = {name.partition(".")[2]: name for name in header if prefix and plain(name).startswith(prefix)}
    return source.model_copy(update={"fields": source.fields | {"segments": named}}) if named else source


def locate(paths: list[str], header: list[str]) -> dict[str, int]:
    """The index of each path's column, for those that the table has."""
    found, loose = {}, list(map(plain, header))
    for path in paths:
        exact = [index for index, name in enumerate(header) if name == path]
        indexes = exact or [
            index for index, name in enumerate(loose) if name == plain(path.replace("\\.", "."))
        ]
        if len(indexes) > 1:
            first, second = (index + 1 for index in indexes[:2])
            raise BadFile(f"columns {first} and {second} are both named {path}; rename or remove one")
        if indexes:
            found[path] = indexes[0]
    return found


def require(
    source: Source, fields: Mapping[str, Any], header: list[str], found: Mapping[str, int], needs_id: bool
) -> list[str]:
    """Refuses a table that lacks a column it needs, and names the stated columns that it can do without.

    One source may read a table of predictions and another of outcomes, each with only its own columns.
    """
    has = {field for field, place in fields.items() if isinstance(place, dict) or place in found}
    spare = [name for index, name in enumerate(header) if name and index not in found.values()]
    predicts, labels = bool(has & {"prediction", "score"}), "actual" in has
    absent = {field: place for field, place in _stated(source).items() if place not in found}
    needed = {
        field: place
        for field, place in absent.items()
        if field.partition(".")[0] in ("id", "where")
        or (predicts and field != "actual")
        or _near(place, spare)
    }
    if "id" not in has and not (predicts and labels):
        needed |= absent
    if not needed and not (predicts or labels):
        needed = absent or {field: field for field in ("prediction", "score", "actual")}
    if not needed and "id" not in has and (needs_id or not (predicts and labels)):
        needed = {"id": "id"}
    if needed:
        raise BadFile(_missing(needed, has, header, spare))
    return list(absent.values())


def _stated(source: Source) -> dict[str, str]:
    """The paths that the user named, each by its field."""
    segments = source.fields.get("segments")
    named = {f"segments.{name}": at for name, at in segments.items()} if isinstance(segments, dict) else {}
    places = source.fields | named | {f"where.{path}": path for path in source.where}
    return {field: place for field, place in places.items() if isinstance(place, str)}


def _near(path: str, spare: list[str]) -> list[str]:
    names = {plain(name): name for name in spare}
    return [names[name] for name in get_close_matches(plain(path), names, cutoff=0.8)]


def _missing(needed: Mapping[str, str], has: set[str], header: list[str], spare: list[str]) -> str:
    mends: dict[str, str] = {}
    also = (
        ("actual", "score", "prediction", "ts")
        if "id" not in has or not has & {"prediction", "score", "actual"}
        else ()
    )
    for field in dict.fromkeys([*(field for field in needed if "." not in field), *also]):
        left = [name for name in spare if name not in mends.values()]
        if field not in has and (names := _near(needed.get(field, field), left) or likely(field, left)):
            mends[field] = names[0]
    if not mends.keys() & needed.keys():
        mends = {next(iter(needed)).partition(".")[0]: "COLUMN"} | mends
    named = [name[:60] for name in header if name]
    columns = ", ".join(named[:_SHOWN]) + (f" and {len(named) - _SHOWN} more" if len(named) > _SHOWN else "")
    said = f"it has no column {' or '.join(needed.values())}; its columns are {columns}."
    if "where" in mends:
        return f"{said} Mend `where`"
    options = " ".join(f"--field {shlex.quote(f'{field}={name}')}" for field, name in mends.items())
    return f"{said} Say which is which under the source's `fields`, or for replay as in {options}"
