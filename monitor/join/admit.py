"""Turns a batch's events into rows: names become numbers, and what is past a limit is rejected."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import accumulate, count, repeat
from typing import TypeVar

import numpy as np

from monitor.core import catalog as limits
from monitor.core.catalog import (
    DELETED,
    NO_SERIES,
    VERSION,
    Catalog,
    Days,
    Labeller,
    Limit,
    Predictor,
    Series,
)
from monitor.core.columns import Column, Ints, distinct, starts
from monitor.core.counts import UNLABELLED, Excess
from monitor.core.events import DictionaryColumn, Events, IngestCounters, Reject, Scope, Variant
from monitor.core.times import DAY, MICROSECONDS, rfc3339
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
        self.at = np.concatenate([piece.at for piece in pieces])
        self.expected_rejects = 0  # old rows of files read again, and those of deleted models
        self.excess: list[Excess] = []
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

    def exceed(self, arrivals: Ints, limit: Limit, model: Column | int = NO_SERIES) -> None:
        """Notes that these rows, of these models, are past a limit."""
        if len(arrivals):
            ones = np.ones(len(arrivals), np.int64)
            self.excess.append(Excess(self.at[arrivals] // MICROSECONDS, model * ones, limit * ones, ones))

    def overflow(self, arrivals: Ints, limit: Limit, model: Column, first: Series) -> None:
        """Notes that these rows count for their models, but not for their segments, such as `first`."""
        self.exceed(arrivals, limit, model)
        self.counters.segment_overflow += len(arrivals)
        detail = (
            f"the pair counts for {first.model!r} but not under {first.segment!r}: the limits are "
            f"{limits.MAX_SEGMENT_NAMES} active segment names a model, {limits.MAX_SEGMENT_VALUES:,} values "
            f"a name and a share of {limits.MAX_SERIES:,} series; list fewer `segments` under `fields`"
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

    origins = _without_deleted(_merged([piece.origin for piece in pieces]), catalog, arrivals)
    origin, model = _origins(origins, catalog, vocabularies, arrivals)
    labels = _merged([piece.label for piece in pieces])
    label = _labels(labels, model, origin != _REFUSED, catalog, arrivals)
    rows = Rows(
        high=column(lambda piece: piece.high),
        low=column(lambda piece: piece.low),
        at=arrivals.at,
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


def _by_first_day(group: Column, at: Ints) -> Iterable[tuple[int, Days]]:
    """Returns each group that has rows, with their days. Names are admitted in the order of these."""
    if not len(group):
        return []
    used = np.flatnonzero(np.bincount(group))
    whole = Days(_day(at.min()), _day(at.max()))
    if whole.first == whole.last:
        return zip(used.tolist(), repeat(whole))
    day = at // (DAY * MICROSECONDS)
    first, last = np.full(used[-1] + 1, whole.last), np.full(used[-1] + 1, whole.first)
    np.minimum.at(first, group, day)
    np.maximum.at(last, group, day)
    used = used[np.argsort(first[used], kind="stable")]
    return zip(used.tolist(), map(Days, first[used].tolist(), last[used].tolist()), strict=True)


def _day(microseconds: int) -> int:
    return int(microseconds) // (DAY * MICROSECONDS)


def _without_deleted(
    origins: DictionaryColumn[Variant | Scope], catalog: Catalog, arrivals: Arrivals
) -> DictionaryColumn[Variant | Scope]:
    """Rejects the predictions that a model made before it was deleted, as a rewind brings them again.

    They are remembered under no model's name, so that their outcomes are not taken to be unmatched.
    """
    if not catalog.deletions:
        return origins
    ends = [catalog.deletions.get(by.model, -1) if isinstance(by, Variant) else -1 for by in origins.values]
    gone = arrivals.at // MICROSECONDS <= np.array(ends, np.int64)[origins.codes]

    def why(row: int) -> str:
        code = origins.codes[row]
        return (
            f"{origins.values[code].model!r} was deleted, with all that it predicted up to "
            f"{rfc3339(ends[code])}; to read that again, run `delete --undo` and then `rewind`"
        )

    arrivals.reject(np.flatnonzero(gone), "deleted", why)
    arrivals.expected_rejects += arrivals.events_among(np.flatnonzero(gone))
    codes = np.where(gone, np.int32(len(origins.values)), origins.codes)
    return DictionaryColumn(codes, [*origins.values, Variant(DELETED.model)])


def _origins(
    origins: DictionaryColumn[Variant | Scope], catalog: Catalog, vocabularies: str, arrivals: Arrivals
) -> tuple[Column, Column]:
    """Returns the number of each row's origin and, for a prediction, the series of its model."""
    numbers, models = [_REFUSED] * len(origins.values), [NO_SERIES] * len(origins.values)
    overflowing, scopes = [], []
    for code, days in _by_first_day(origins.codes, arrivals.at):
        origin = origins.values[code]
        if isinstance(origin, Scope):
            scopes.append((code, Labeller(*origin, vocabularies), days.last))
        elif origin.model == DELETED.model:
            nobody = Predictor(catalog.series.number(DELETED), NO_SERIES, False)
            numbers[code] = catalog.predictors.number(nobody)
        elif (model := catalog.admit(Series(origin.model), days)) != NO_SERIES:
            name = origin.version or (_UNNAMED_SHADOW if origin.shadow else "")
            version = catalog.admit(Series(origin.model, VERSION, name), days) if name else NO_SERIES
            if name and version == NO_SERIES:
                overflowing.append(code)
            numbers[code] = catalog.predictors.number(Predictor(model, version, origin.shadow))
            models[code] = model
    # Outcomes come second, so that the models which they name are known.
    for code, labeller, day in sorted(scopes, key=lambda scope: scope[2]):
        if (number := catalog.admit_labeller(labeller, day)) is not None:
            numbers[code] = ~number
    origin_of, model_of = (np.array(of, np.int32)[origins.codes] for of in (numbers, models))
    refused = np.flatnonzero(origin_of == _REFUSED)
    arrivals.exceed(refused, Limit.MODELS)
    arrivals.reject(
        refused,
        "too_many_models",
        lambda row: (
            f"{origins.values[origins.codes[row]].model!r} is past the limit of {limits.MAX_MODELS:,} "
            "active models; check that `model` is mapped to the model's name, and `delete` the junk"
        ),
    )
    if overflowing:
        over = np.flatnonzero(np.isin(origins.codes, overflowing))
        first = Series(catalog.series[model_of[over[0]]].model, VERSION)
        arrivals.overflow(over, Limit.VERSIONS, model_of[over], first)
    return origin_of, model_of


def _labels(
    labels: DictionaryColumn[str | None], model: Column, wanted: Column, catalog: Catalog, arrivals: Arrivals
) -> Column:
    """Returns the number of each row's label, or _REFUSED."""
    day = _day(arrivals.at.max(initial=0))

    def number(series: int, code: int, is_wanted: bool) -> int:
        label = labels.values[code]
        if not is_wanted:
            return _REFUSED
        if label is None:
            return UNLABELLED
        known = catalog.admit_label(label, day) if series == NO_SERIES else catalog.admit_class(series, label)
        return _REFUSED if known is None else known

    # Predictions are numbered before outcomes, so that a class which a model predicts is known to its
    # outcomes even when another source's free text has used up the limit on labels.
    rows, kind = distinct(model == NO_SERIES, model, labels.codes, wanted)
    numbers = map(number, model[rows].tolist(), labels.codes[rows].tolist(), wanted[rows].tolist())
    label_of = np.fromiter(numbers, np.int32)[kind]

    def why(row: int) -> str:
        label = labels.values[labels.codes[row]] or ""
        return _too_many_labels(label) if model[row] == NO_SERIES else too_many_classes(label)

    refused = np.flatnonzero((label_of == _REFUSED) & wanted)
    arrivals.reject(refused, "too_many_classes", why)
    predictions = refused[model[refused] != NO_SERIES]
    arrivals.exceed(predictions, Limit.CLASSES, model[predictions])
    arrivals.exceed(refused[model[refused] == NO_SERIES], Limit.LABELS)
    return label_of


def _too_many_labels(label: str) -> str:
    return (
        f"{label!r} is past the limit of {limits.MAX_LABELS:,} active labels; check that every source's "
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
    names = [Series(catalog.series[whole].model, *segments.values[i]) for whole, i in pairs]
    numbers = np.empty(len(names), np.int32)
    for i, days in _by_first_day(kind, arrivals.at[row]):
        numbers[i] = catalog.admit(names[i], days)
    series = numbers[kind]
    if (over := series == NO_SERIES).any():
        arrivals.overflow(row[over], Limit.SEGMENTS, model[row[over]], names[kind[over][0]])

    row, series = row[~over], series[~over]
    entry = np.arange(len(row))
    # The column of each entry is its distance from the first entry of its row.
    place = entry - np.maximum.accumulate(entry * starts(row))
    table = np.full((len(model), place.max(initial=-1) + 1), NO_SERIES, np.int32)
    table[row, place] = series
    return table
