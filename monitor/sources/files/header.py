"""Which of a table's columns holds each field that a source reads."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from monitor.config.sources import Source, steps
from monitor.decode.scalars import field_names, listed
from monitor.sources.files.content import BadFile, MissingColumn
from monitor.sources.files.grid import plain

_PREDICTION = {"prediction", "score", "probabilities"}
_SAY_WHICH = "Say which is which under the source's `fields`, or for replay with --field"
_SHOWN = 30  # columns, in a message
_VALUE = re.compile(r"-?\d*\.\d+|\d{9,}|\S+@\S+\.\w+")


def with_segment_columns(source: Source, header: list[str]) -> Source:
    """Returns the source with each column such as `segments.country` mapped to a segment."""
    place = source.fields.get("segments", "segments")
    prefix = f"{plain(place)}." if isinstance(place, str) else None
    named = {name.partition(".")[2]: name for name in header if prefix and plain(name).startswith(prefix)}
    return source.model_copy(update={"fields": source.fields | {"segments": named}}) if named else source


def locate(paths: list[str], header: list[str]) -> dict[str, int]:
    """Returns the index of each path's column, for those that the table has."""
    found, loose = {}, list(map(plain, header))
    for path in paths:
        exact = [index for index, name in enumerate(header) if name == path]
        indexes = exact or [index for index, name in enumerate(loose) if name == plain(".".join(steps(path)))]
        if len(indexes) > 1:
            first, second = (index + 1 for index in indexes[:2])
            raise BadFile(f"columns {first} and {second} are both named {path}; rename or remove one")
        if indexes:
            found[path] = indexes[0]
    return found


def require(
    source: Source, fields: Mapping[str, Any], header: list[str], found: Mapping[str, int], needs_id: bool
) -> list[str]:
    """Raises MissingColumn if one is needed. Returns the stated columns that the table can do without."""
    has = {field for field, place in fields.items() if isinstance(place, dict) or place in found}
    if isinstance(by_class := fields.get("probabilities"), dict) and found.keys().isdisjoint(
        map(str, by_class.values())
    ):
        has.remove("probabilities")
    spare = [name for index, name in enumerate(header) if name and index not in found.values()]
    absent = {field: place for field, place in source.places.items() if place not in found}
    lacking = _lacking(has, needs_id)
    # One source may read a table of predictions and another of outcomes, each with only its own columns.
    needed = {}
    for field, place in absent.items():
        always_needed = field == "id" or field.startswith("where.")
        describes_predictions = bool(has & _PREDICTION) and field != "actual"
        if lacking or always_needed or describes_predictions or _near(place, spare):
            needed[field] = place
    needed = needed or {field: field for field in lacking}
    if needed:
        there = _listed_names(header)
        said = f"it has no column {' or '.join(needed.values())}; its columns are {there}"
        meant = [name for place in needed.values() for name in _near(place, spare)[:1]]
        hint = f"Did you mean {listed(meant)}?" if meant and absent else _SAY_WHICH
        raise MissingColumn(f"{said}. {hint}")
    return list(absent.values())


def is_an_event(header: list[str]) -> bool:
    """Returns whether the first row has a fraction, a long number or an e-mail address in place of a name."""
    return any(map(_VALUE.fullmatch, header))


def _listed_names(header: list[str]) -> str:
    """Lists the columns. A first row with a number in it may be an event, so its data is hidden."""
    if any(name.replace(".", "", 1).isdecimal() for name in header):
        return field_names(dict.fromkeys(filter(None, header)))
    return listed(filter(None, header), _SHOWN)


def _lacking(has: set[str], needs_id: bool) -> list[str]:
    """Returns the fields of which a table needs one more before its rows can count."""
    predicts, labels = bool(has & _PREDICTION), "actual" in has
    if not (predicts or labels):
        return ["prediction", "score", "actual"]
    if "id" in has or (predicts and labels and not needs_id):
        return []
    if needs_id:
        return ["id"]
    return ["id", "actual"] if predicts else ["id", "prediction", "score"]


def _near(path: str, spare: list[str]) -> list[str]:
    names = {plain(name): name for name in spare}
    return [names[name] for name in get_close_matches(plain(path), names, cutoff=0.8)]
