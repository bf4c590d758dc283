"""Turns a batch's events into rows: names become numbers, and what is past a limit is rejected."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import accumulate, count
from typing import Any, TypeVar

import numpy as np

from monitor.core import catalog as limits
from monitor.core.catalog import NO_SERIES, VERSION, Catalog, Labeller, Predictor, Series
from monitor.core.columns import Column, Ints, distinct, starts
from monitor.core.counts import UNLABELLED
from monitor.core.events import DictionaryColumn, Events, IngestCounters, Reject, Scope, Variant
from monitor.join.rows import Rows

_SAMPLES = 3

T = TypeVar("T", bound=Hashable)

_REFUSED = np.iinfo(np.int32).min
_UNNAMED_SHADOW = "shadow"


class Arrivals:
    """A batch's events in the order read, and an account of those that are rejected.

    An arrival is a row's number among the rows of all the pieces.
    """

    def __init__(self, pieces: Sequence[Events]) -> None:
        self.pieces = pieces
        self.first = list(accumulate((len(piece.at) for piece in pieces), initial=0))[:-1]
        self.counters = IngestCounters()
        self.rejects = [reject for piece in pieces for reject in piece.rejects]
        self.expected_rejects = 0  # old rows of files read again
        for piece in pieces:
            self.counters.add(piece.counters)

    def reject(self, arrivals: Ints, reason: str, detail: Callable[[int], str]) -> None:
        if len(arrivals):
            self.counters.add(IngestCounters(rejected={reason: self.events_among(arrivals)}))
            self.rejects += [self._sample(row, reason, detail(row)) for row in arrivals[:_SAMPLES].tolist()]

    def reject_as_late(self, arrivals: Ints) -> None:
        self.reject(
            arrivals,
            "too_late",
            lambda _: (
                "it is as old as events that have been forgotten, so it might count twice; raise `horizon`"
            ),
        )
        again = np.array([piece.read_before for piece in self.pieces])
        self.expected_rejects += self.events_among(arrivals[again[self._piece_of(arrivals)]])

    def overflow(self, arrivals: Ints, name: Callable[[int], str]) -> None:
        if len(arrivals):
            self.counters.segment_overflow += len(arrivals)
            detail = (
                f"the pair counts for its model but not under {name(0)!r}: the limits are "
                f"{limits.MAX_SEGMENT_NAMES} segment names a model, {limits.MAX_SEGMENT_VALUES:,} values "
                f"a name and {limits.MAX_SERIES:,} series; list fewer `segments` under `fields`"
            )
            self.rejects.append(self._sample(int(arrivals[0]), "segment_overflow", detail))

    def events_among(self, arrivals: Ints) -> int:
        """Counts the events behind these rows, as `read` does.

        One that is both prediction and outcome has two rows, and so has one that two sources read.
        """
        if not len(arrivals):
            return 0
        offset = np.concatenate([piece.offset for piece in self.pieces])[arrivals]
        id_bits = np.concatenate([piece.low for piece in self.pieces])[arrivals].astype(np.uint32)
        piece = self._piece_of(arrivals)
        events = distinct(piece, offset, id_bits)[0]
        if not any(each.shared for each in self.pieces):
            return len(events)
        # A record counts as it does for the source that finds most events in it.
        piece, offset = piece[events], offset[events]
        reading = distinct(piece, offset)[1]
        records, record = distinct(np.cumsum([not each.shared for each in self.pieces])[piece], offset)
        most = np.zeros(len(records), np.int64)
        np.maximum.at(most, record, np.bincount(reading)[reading])
        return int(most.sum())

    def _piece_of(self, arrivals: Ints) -> Ints:
        return np.searchsorted(self.first, arrivals, "right") - 1

    def _sample(self, arrival: int, reason: str, detail: str) -> Reject:
        number = int(self._piece_of(np.array([arrival]))[0])
        piece = self.pieces[number]
        return Reject(reason, detail, piece.source, int(piece.offset[arrival - self.first[number]]))


def admit(arrivals: Arrivals, catalog: Catalog, vocabularies: str, batch: int) -> tuple[Rows, Ints]:
    """Returns the admitted rows, and the arrival number of each."""
    pieces = arrivals.pieces

    def column(of: Callable[[Events], Column]) -> Column:
        return np.concatenate([of(piece) for piece in pieces])

    origins = _merged([piece.origin for piece in pieces])
    origin, model = _origins(origins, catalog, vocabularies, arrivals)
    labels = _merged([piece.label for piece in pieces])
    label = _labels(labels, model, origin != _REFUSED, catalog, arrivals)
    rows = Rows(
        high=column(lambda piece: piece.high),
        low=column(lambda piece: piece.low),
        at=column(lambda piece: piece.at),
        origin=origin,
        label=label,
        score=column(lambda piece: piece.score),
        batch=np.full(len(origin), batch, np.int32),
        segments=_segments(np.where(label == _REFUSED, NO_SERIES, model), catalog, arrivals),
    )
    admitted = np.flatnonzero(label != _REFUSED)
    return (rows if len(admitted) == len(rows) else rows[admitted]), admitted


def _merged(columns: Sequence[DictionaryColumn[T]]) -> DictionaryColumn[T]:
    numbers: dict[T, int] = defaultdict(count().__next__)
    codes = [np.fromiter(map(numbers.__getitem__, part.values), np.int32)[part.codes] for part in columns]
    return DictionaryColumn(np.concatenate(codes), list(numbers))


def _origins(
    origins: DictionaryColumn[Variant | Scope], catalog: Catalog, vocabularies: str, arrivals: Arrivals
) -> tuple[Column, Column]:
    """Returns the number of each row's origin and, for a prediction, the series of its model."""
    numbers, models, overflowing = [], [], []
    named = {labeller.model for labeller in catalog.labellers}
    for code, origin in enumerate(origins.values):
        model, number = NO_SERIES, _REFUSED
        if isinstance(origin, Scope):
            if origin.model in named or origin.model in catalog.models or len(named) <= limits.MAX_MODELS:
                named.add(origin.model)
                number = ~catalog.labellers.number(Labeller(*origin, vocabularies))
        elif (model := catalog.admit(Series(origin.model))) != NO_SERIES:
            name = origin.version or (_UNNAMED_SHADOW if origin.shadow else "")
            version = catalog.admit(Series(origin.model, VERSION, name)) if name else NO_SERIES
            if name and version == NO_SERIES:
                overflowing.append(code)
            number = catalog.predictors.number(Predictor(model, version, origin.shadow))
        numbers.append(number)
        models.append(model)
    origin_of = np.array(numbers, np.int32)[origins.codes]
    arrivals.reject(
        np.flatnonzero(origin_of == _REFUSED),
        "too_many_models",
        lambda row: (
            f"{origins.values[origins.codes[row]].model!r} is past the limit of {limits.MAX_MODELS:,} "
            "models; check that `model` is mapped to the model's name"
        ),
    )
    if overflowing:
        arrivals.overflow(np.flatnonzero(np.isin(origins.codes, overflowing)), lambda _: VERSION)
    return origin_of, np.array(models, np.int32)[origins.codes]


def _labels(
    labels: DictionaryColumn[str | None], model: Column, wanted: Column, catalog: Catalog, arrivals: Arrivals
) -> Column:
    """Returns the number of each row's label, or _REFUSED."""

    def number(series: int, code: int, is_wanted: bool) -> int:
        label = labels.values[code]
        if not is_wanted:
            return _REFUSED
        if label is None:
            return UNLABELLED
        known = catalog.admit_label(label) if series == NO_SERIES else catalog.admit_class(series, label)
        return _REFUSED if known is None else known

    # Predictions are numbered before outcomes, so that a class which a model predicts is known to its
    # outcomes even when another source's free text has used up the limit on labels.
    rows, kind = distinct(model == NO_SERIES, model, labels.codes, wanted)
    numbers = map(number, model[rows].tolist(), labels.codes[rows].tolist(), wanted[rows].tolist())
    label_of = np.fromiter(numbers, np.int32)[kind]

    def why(row: int) -> str:
        label = labels.values[labels.codes[row]] or ""
        return _too_many_labels(label) if model[row] == NO_SERIES else too_many_classes(label)

    arrivals.reject(np.flatnonzero((label_of == _REFUSED) & wanted), "too_many_classes", why)
    return label_of


def _too_many_labels(label: str) -> str:
    return (
        f"{label!r} is past the limit of {limits.MAX_LABELS:,} labels in all; check that every source's "
        "`actual` is mapped to a label, and `rewind` once it is"
    )


def too_many_classes(label: str) -> str:
    return (
        f"{label!r} is past the limit of {limits.MAX_CLASSES:,} classes a model; "
        "check that `prediction` and `actual` are mapped to labels"
    )


def _segments(model: Column, catalog: Catalog, arrivals: Arrivals) -> Column:
    """Returns a table of each row's segment series, padded with NO_SERIES."""
    pieces = arrivals.pieces
    row = np.concatenate(
        [piece.segment_row + first for piece, first in zip(pieces, arrivals.first, strict=True)]
    )
    segments = _merged([piece.segment for piece in pieces])
    order = np.argsort(row, kind="stable")
    order = order[model[row[order]] != NO_SERIES]
    row, code = row[order], segments.codes[order]

    firsts, kind = distinct(model[row], code)
    pairs = zip(model[row[firsts]].tolist(), code[firsts].tolist(), strict=True)
    names = [(catalog.series[whole].model, *segments.values[i]) for whole, i in pairs]
    known: Mapping[Any, int] = catalog.series.numbers
    numbers = (known.get(name) or catalog.admit(Series(*name)) for name in names)
    series = np.fromiter(numbers, np.int32)[kind]
    over = series == NO_SERIES
    arrivals.overflow(row[over], lambda i: segments.values[code[over][i]][0])

    row, series = row[~over], series[~over]
    entry = np.arange(len(row))
    # The column of each entry is its distance from the first entry of its row.
    place = entry - np.maximum.accumulate(entry * starts(row))
    table = np.full((len(model), place.max(initial=-1) + 1), NO_SERIES, np.int32)
    table[row, place] = series
    return table
