"""What makes a row a prediction, an outcome, both or neither."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from monitor import labels
from monitor.columns import Floats, Mask
from monitor.config import Config
from monitor.config.sources import Source, steps
from monitor.events import Coded, Events, Scope, Variant
from monitor.ingest.decode import segments
from monitor.ingest.decode.classes import Classes, read_labels, read_scores
from monitor.ingest.decode.clock import Clock, event_times
from monitor.ingest.decode.coding import code, code_exactly, constant, each, gather, zipped
from monitor.ingest.decode.ids import hashed_ids
from monitor.ingest.decode.ledger import Refused
from monitor.ingest.decode.rows import Rows
from monitor.ingest.decode.segments import Segments
from monitor.ingest.decode.values import ABSENT, blank, missing, name, quoted, spelt

DEFAULT_MODEL = "default"
_NOTHING = (
    "the event has no `prediction`, `score` or `actual`; say where they are, as in "
    "`fields: {actual: result.label}`, or leave such events out with `where`"
)


class Checks:
    """Turns rows of plain values into events, by one source's settings."""

    def __init__(self, source: Source, fields: Mapping[str, Any], config: Config) -> None:
        self._fields = fields
        self._where = {path: set(map(_loosely, values)) for path, values in source.where.items()}
        self._anyone = Scope(pattern=source.applies_to)
        self._clock = Clock(
            UTC if source.timezone == "UTC" else ZoneInfo(source.timezone), source.date_format
        )
        self._classes = Classes(config)

    @property
    def paths(self) -> list[str]:
        places = dict(self._fields)
        named = places.pop("segments") if isinstance(places["segments"], dict) else {}
        wanted = (*places.values(), *named.values(), *self._where)
        return list(dict.fromkeys(place for place in wanted if isinstance(place, str)))

    def events(self, rows: Rows, now: float) -> Events:
        column = partial(self._column, rows)
        for path, wanted in self._where.items():
            rows.skip(~each(code(_at(rows, path)), lambda value: _loosely(value) in wanted))  # noqa: B023

        predicted, actual = code(column("prediction")), code(column("actual"))
        scores, scored = read_scores(column("score"))
        predicts, labelled = _roles(rows, predicted, scored, actual)
        joined = predicts & each(actual, lambda value: value is not ABSENT)
        hashes = hashed_ids(rows, column("id"), column("row") if self._fields.get("row") else None, joined)
        at = event_times(rows, column("ts"), replace(self._clock, day_first=rows.day_first), now)

        named = rows.read(code_exactly(column("model")), partial(_name, "model"), rows.kept)
        model = Coded(named.codes, [value or DEFAULT_MODEL for value in named.values])
        prediction = self._predictions(rows, model, predicted, scores, predicts)
        truth = read_labels(rows, actual, "actual")
        self._classes.of_labels(rows, named, truth, labelled)
        slices = self._segments(rows, predicts)
        variant = self._variants(rows, model, slices, predicts)
        scope = Coded(named.codes, [Scope(value) if value else self._anyone for value in named.values])

        (first,), (second,) = (predicts & rows.kept).nonzero(), (labelled & rows.kept).nonzero()
        both = np.concatenate([first, second])
        segment_row, segment = segments.of_rows(slices, predicts & rows.kept)
        rows.close()
        return Events(
            source=rows.ledger.source,
            offset=rows.offset.take(both),
            high=hashes[:, 0].take(both),
            low=hashes[:, 1].take(both),
            at=at.take(both),
            origin=gather((variant, first), (scope, second)),
            label=gather((prediction, first), (truth, second)),
            score=np.concatenate([scores.take(first), np.full(len(second), np.nan)], dtype=np.float32),
            segment_row=segment_row,
            segment=segment,
            tally=rows.ledger.tally(),
            rejects=rows.ledger.samples,
        )

    def _column(self, rows: Rows, field: str) -> list[Any]:
        return _at(rows, self._fields[field])

    def _predictions(
        self, rows: Rows, model: Coded[str], predicted: Coded[Any], scores: Floats, predicts: Mask
    ) -> Coded[Any]:
        """Each row's predicted class: the one it states, or else the one that its score implies."""
        stated = self._classes.of_labels(rows, model, read_labels(rows, predicted, "prediction"), predicts)
        unstated = predicts & each(predicted, blank)
        if not unstated.any():
            return stated
        raw = self._column(rows, "score")
        unusable = unstated & np.isnan(scores)
        rows.reject(
            unusable & ~each(predicted, missing),
            "bad_label",
            lambda _: "`prediction` is empty or NaN, and there is no score; send one of them",
        )
        rows.reject(
            unusable,
            "bad_score",
            lambda row: f"`score` is {quoted(raw[row])}; send a finite number, or a `prediction` with it",
        )
        implied = self._classes.of_scores(rows, model, scores, unstated)
        codes = np.where(unstated, implied.codes + len(stated.values), stated.codes)
        return Coded(codes, stated.values + implied.values)

    def _segments(self, rows: Rows, predicts: Mask) -> list[Segments]:
        place = self._fields["segments"]
        if place is None or not predicts.any():
            return []
        if isinstance(place, dict):
            return segments.from_columns(rows, {key: _at(rows, at) for key, at in place.items()}, predicts)
        return segments.from_objects(rows, _at(rows, place), steps(place)[-1], predicts)

    def _variants(self, rows: Rows, model: Coded[str], slices: list[Segments], predicts: Mask) -> Coded[Any]:
        if not predicts.any():
            return constant(None, len(rows))
        version = rows.read(code_exactly(self._column(rows, "version")), partial(_name, "version"), predicts)
        shadow = rows.read(code(self._column(rows, "shadow")), _shadow, predicts)
        parts = zipped(model, segments.or_segment(version, slices), shadow)
        return Coded(parts.codes, [Variant(*values) for values in parts.values])


def _at(rows: Rows, place: str | Mapping[str, Any] | None) -> list[Any]:
    """The column at a path, or of a constant."""
    if isinstance(place, str) and place in rows.columns:
        return rows.columns[place]
    return [place["value"] if isinstance(place, Mapping) else ABSENT] * len(rows)


def _roles(rows: Rows, predicted: Coded[Any], scored: Mask, actual: Coded[Any]) -> tuple[Mask, Mask]:
    """Which rows are predictions, and which outcomes. Those that are neither are set aside."""
    predicts = scored | ~each(predicted, missing)
    labelled = ~each(actual, blank)
    neither = ~(predicts | labelled)
    if not neither.any():
        return predicts, labelled
    null = neither & each(actual, lambda value: value is None)
    if rows.from_table:
        rows.skip(null)  # not labelled yet
    rows.reject(neither & each(actual, lambda value: value is ABSENT), "no_label", lambda _: _NOTHING)
    detail = "`actual` is empty or NaN; send a label, or null to withdraw one"
    rows.reject(neither & ~null, "bad_label", lambda _: detail)
    return predicts, labelled | null


def _name(field: str, value: object) -> str:
    try:
        return name(value)
    except ValueError as error:
        raise Refused(f"bad_{field}", f"`{field}` {error}; map it to a field that holds a name") from None


def _shadow(value: object) -> bool:
    word = _loosely(value)
    if word not in ("1", "yes", "0", "no", ""):
        raise Refused("bad_shadow", f"`shadow` is {quoted(value)}; send true or false, or map it to null")
    return word in ("1", "yes")


def _loosely(value: object) -> str | None:
    """A spelling under which `where` finds values equal as labels are, fractions and blanks included."""
    rule: Callable[[object], str]
    for rule in (labels.canonical, spelt):
        try:
            return rule(value)
        except ValueError:
            continue
    return None
