"""Decides whether a row is a prediction, an outcome, both or neither."""

from collections.abc import Callable
from datetime import UTC
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from monitor.config import Config
from monitor.config.sources import Source, is_by_name, steps
from monitor.core.catalog import VERSION
from monitor.core.columns import Mask
from monitor.core.events import DictionaryColumn, Events, Scope, Variant
from monitor.decode import segments
from monitor.decode.classes import ClassMapper, from_probabilities, read_labels, read_scores
from monitor.decode.dictionary import constant, each, encode, encode_exactly, gather, zipped
from monitor.decode.ids import hashed_ids, sampled
from monitor.decode.raw_rows import RawRows
from monitor.decode.records import Rejected
from monitor.decode.scalars import ABSENT, blank, loose_form, missing, name, quoted, unboxed
from monitor.decode.segments import SegmentColumn
from monitor.decode.times import TimeReader, event_times

DEFAULT_MODEL = "default"
_NOTHING = (
    "the event has no `prediction`, `score` or `actual`; say where they are, as in "
    "`fields: {actual: result.label}`, or leave such events out with `where`"
)


class Interpreter:
    """Turns rows of plain values into events. The source's `fields` must give the place of every field."""

    def __init__(self, source: Source, config: Config) -> None:
        self._source, self._fields = source, source.fields
        self._where = {path: set(map(loose_form, values)) for path, values in source.where.items()}
        self._anyone = Scope(pattern=source.applies_to)
        self._time_reader = TimeReader(
            UTC if source.timezone == "UTC" else ZoneInfo(source.timezone), source.date_format
        )
        self._classes = ClassMapper(config)
        self.paths = source.paths

    def events(self, rows: RawRows, now: float) -> Events:
        for path, wanted in self._where.items():
            rows.skip(~each(encode(rows.column(path)), lambda value: loose_form(value) in wanted))  # noqa: B023
        named = rows.read(_unboxed(self._column(rows, "model"), encode_exactly), _model, rows.kept)
        model = DictionaryColumn(named.codes, [value or DEFAULT_MODEL for value in named.values])

        predicted, raw_scores, actual = self._labels(rows, model)
        scores, scored = read_scores(raw_scores)
        predicts, labelled = _roles(rows, predicted, scored, actual)
        joined = predicts & each(actual, lambda value: value is not ABSENT)
        ids, hashes, named_by_place = hashed_ids(rows, self._source, joined)
        at = event_times(rows, self._times(rows), self._time_reader, now)

        prediction = self._classes.predicted(rows, model, predicted, scores, predicts)
        if self._fields.get("confidence"):
            confidence, _ = read_scores(self._column(rows, "confidence"))
            scores = np.where(scored, scores, self._classes.of_confidence(model, prediction, confidence))
        truth = read_labels(rows, actual, "actual")
        # The join maps an outcome's label. Here it is only checked, against the model that it names.
        self._classes.of_labels(rows, named, truth, labelled)
        variant, slices = self._variants(rows, model, predicts)
        scope = DictionaryColumn(
            named.codes, [Scope(value) if value else self._anyone for value in named.values]
        )

        rows.close()
        (first,), (second,) = (predicts & rows.kept).nonzero(), (labelled & rows.kept).nonzero()
        both = np.concatenate([first, second])
        segment_row, segment = segments.of_rows(slices, predicts & rows.kept)
        return Events(
            source=rows.results.source,
            offset=rows.offset.take(both),
            high=hashes[:, 0].take(both),
            low=hashes[:, 1].take(both),
            at=at.take(both),
            origin=gather((variant, first), (scope, second)),
            label=gather((prediction, first), (truth, second)),
            score=np.concatenate([scores.take(first), np.full(len(second), np.nan)], dtype=np.float32),
            segment_row=segment_row,
            segment=segment,
            counters=rows.results.counters(),
            rejects=rows.results.samples,
            named_by_place=named_by_place,
            sampled_ids=sampled(ids, first, second),
        )

    def _column(self, rows: RawRows, field: str) -> list[Any]:
        return rows.column(self._fields[field])

    def _times(self, rows: RawRows) -> list[Any]:
        times = self._column(rows, "ts")
        first = next((time for time in times if time is not None), None)
        return list(map(unboxed, times)) if type(first) is dict else times

    def _vectors(self, rows: RawRows) -> list[Any]:
        """Returns each row's probabilities, which may be gathered from a place for each class."""
        place = self._fields["probabilities"]
        if not is_by_name(place):
            return rows.column(place)
        by_row = zip(*map(rows.column, place.values()), strict=True)
        return [None if all(map(missing, row)) else dict(zip(place, row, strict=True)) for row in by_row]

    def _labels(
        self, rows: RawRows, model: DictionaryColumn[str]
    ) -> tuple[DictionaryColumn[Any], list[Any], DictionaryColumn[Any]]:
        """Returns each row's `prediction`, `score` and `actual`."""
        predicted, scores, actual = (self._column(rows, field) for field in ("prediction", "score", "actual"))
        if self._fields.get("probabilities"):
            vectors, models = self._vectors(rows), [model.values[n] for n in model.codes.data]
            predicted, scores = from_probabilities(vectors, models, predicted, scores, self._classes.settings)
        if rows.deleted is not None and rows.deleted.any():
            gone = rows.deleted.tolist()
            predicted, scores, actual = (
                [None if deleted else value for value, deleted in zip(values, gone, strict=True)]
                for values in (predicted, scores, actual)
            )
        return _unboxed(predicted), scores, _unboxed(actual)

    def _variants(
        self, rows: RawRows, model: DictionaryColumn[str], predicts: Mask
    ) -> tuple[DictionaryColumn[Any], list[SegmentColumn]]:
        """Returns the variant that made each prediction, and its segments, which include its version."""
        if not predicts.any():
            return constant(None, len(rows)), []
        shadow = rows.read(encode(self._column(rows, "shadow")), _shadow, predicts)
        kept = predicts & rows.kept
        slices = segments.from_columns(rows, {VERSION: self._column(rows, "version")}, kept)
        if isinstance(place := self._fields["segments"], dict):
            slices += segments.from_columns(rows, {key: rows.column(at) for key, at in place.items()}, kept)
        elif place:
            slices += segments.from_objects(rows, rows.column(place), steps(place)[-1], kept)
        parts = zipped(model, segments.versions(len(rows), slices), shadow)
        return DictionaryColumn(parts.codes, [Variant(*values) for values in parts.values]), slices


def _unboxed(
    values: list[Any], encoded: Callable[[list[Any]], DictionaryColumn[Any]] = encode
) -> DictionaryColumn[Any]:
    column = encoded(values)
    return (
        column if {list, dict}.isdisjoint(map(type, column.values)) else encoded(list(map(unboxed, values)))
    )


def _roles(
    rows: RawRows, predicted: DictionaryColumn[Any], scored: Mask, actual: DictionaryColumn[Any]
) -> tuple[Mask, Mask]:
    """Returns which rows are predictions, and which outcomes. Skips or rejects those that are neither."""
    predicts = scored | ~each(predicted, missing)
    labelled = ~each(actual, blank)
    neither = ~(predicts | labelled)
    if not neither.any():
        return predicts, labelled
    null = neither & each(actual, lambda value: value is None)
    rows.skip(null & rows.awaiting)
    rows.reject(neither & each(actual, lambda value: value is ABSENT), "no_label", lambda _: _NOTHING)
    detail = "`actual` is empty or NaN; send a label, or null to withdraw one"
    rows.reject(neither & ~null, "bad_label", lambda _: detail)
    return predicts, labelled | null


def _model(value: object) -> str:
    try:
        return name(value)
    except ValueError as error:
        raise Rejected("bad_model", f"`model` {error}; map it to a field that holds a name") from None


def _shadow(value: object) -> bool:
    word = loose_form(value)
    if word not in ("1", "yes", "0", "no", ""):
        raise Rejected("bad_shadow", f"`shadow` is {quoted(value)}; send true or false, or map it to null")
    return word in ("1", "yes")
