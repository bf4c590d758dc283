"""Joins a batch to what is remembered: the counts change by `resolve(old + new) − resolve(old)`.

Duplicates, early outcomes and corrections therefore need no case of their own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from monitor.config import Config
from monitor.core.catalog import Catalog, Limit
from monitor.core.columns import Ints, Mask, starts
from monitor.core.counts import Deltas, Excess, Flow, Traffic
from monitor.core.events import Events, IngestCounters, Reject
from monitor.core.times import MICROSECONDS
from monitor.join.admit import Arrivals, admit
from monitor.join.deltas import difference, flow
from monitor.join.id_samples import IdNews, id_news
from monitor.join.index import Index
from monitor.join.label_resolver import LabelResolver, Unusable, configured_labels, vocabularies
from monitor.join.pairing import Refusals, Resolved, resolve
from monitor.join.rows import Rows

# In place of its arrival, a remembered row is marked by its generation.
_OLDER, _CURRENT = -2, -1


@dataclass(frozen=True)
class Joined:
    rows: Rows  # to be remembered
    deltas: Deltas
    counters: IngestCounters
    rejects: list[Reject]
    excess: Excess
    id_news: IdNews


class Joiner:
    def __init__(self, config: Config, catalog: Catalog, index: Index) -> None:
        self._step = config.step
        self._vocabularies = vocabularies(config)
        self._configured_labels = configured_labels(self._vocabularies)
        self._catalog = catalog
        self._resolver = LabelResolver(catalog, config)
        self._index = index

    def join(self, pieces: Sequence[Events], batch: int, now: int, newest_forgotten: int | None) -> Joined:
        """Returns what a batch changes. It adds new names to the catalog, and leaves the index as it is."""
        # These are numbered whatever the limit on labels, so that free text cannot crowd them out.
        for label in self._configured_labels:
            self._catalog.labels.number(label)
        arrivals = Arrivals(pieces)
        admitted, arrival = admit(arrivals, self._catalog, self._vocabularies, batch)
        rows, arrival = self._with_remembered(admitted, arrival, now)
        self._resolver.refresh()
        ids = number_ids(rows)
        new = arrival >= 0
        if newest_forgotten is not None:
            late = new & _might_be_forgotten(rows, ids, ~new, newest_forgotten)
            arrivals.reject_as_late(arrival[late])
            new &= ~late

        before = resolve(rows, ids, np.flatnonzero(arrival < 0), self._resolver)
        chosen = new.copy()
        chosen[before.essential] = True
        after = resolve(rows, ids, np.flatnonzero(chosen), self._resolver)

        _count_repeats(after, rows, ids, np.where(new, arrival, _CURRENT), arrivals)
        arrivals.counters.unmatched_outcomes += len(after.unmatched) - len(before.unmatched)
        self._reject_refused(after.refusals, rows, arrival, arrivals)
        deltas = difference(rows, before, after, self._resolver, self._step)
        traffic = Traffic.concat([deltas.traffic, *self._traffic(rows.at[new], arrivals, now)])
        remembered = rows[_to_remember(ids, arrival, new, before.essential, after.essential)]
        news = id_news(arrivals, rows.high[before.unmatched], rows.high[after.unmatched], now)
        excess = Excess.concat(arrivals.excess).summed(self._step)
        return Joined(
            remembered, replace(deltas, traffic=traffic), arrivals.counters, arrivals.rejects, excess, news
        )

    def _with_remembered(self, new: Rows, arrival: Ints, now: int) -> tuple[Rows, Ints]:
        """Returns the new rows and the remembered rows of their ids, sorted by id, and their arrivals."""
        older, current = self._index.find(np.sort(new.high), self._index.generation(now))
        rows = Rows.concat([older, current, new])
        order = rows.order()
        marks = np.repeat([_OLDER, _CURRENT], [len(older), len(current)])
        return rows[order], np.concatenate([marks, arrival])[order]

    def _reject_refused(self, refusals: Refusals, rows: Rows, arrival: Ints, arrivals: Arrivals) -> None:
        """Rejects labels that a model cannot take. The prediction or outcome that came later is blamed."""
        completing = np.where(
            arrival[refusals.outcome] >= 0, arrival[refusals.outcome], arrival[refusals.prediction]
        )
        for why in (Unusable.UNKNOWN_CLASS, Unusable.TOO_MANY_CLASSES):
            fresh = (refusals.why == why) & (completing >= 0)

            def detail(of: int, fresh: Mask = fresh) -> str:
                refusal = refusals[np.flatnonzero(fresh & (completing == of))]
                predictor, outcome = rows.origin[refusal.prediction[0]], refusal.outcome[0]
                return self._resolver.why_refused(predictor, ~rows.origin[outcome], rows.label[outcome])

            arrivals.reject(np.unique(completing[fresh]), why.name.lower(), detail)
        full = (refusals.why == Unusable.TOO_MANY_CLASSES) & (completing >= 0)
        models = self._resolver.model[rows.origin[refusals.prediction[full]]]
        arrivals.exceed(completing[full], Limit.CLASSES, models)

    def _traffic(self, accepted_at: Ints, arrivals: Arrivals, now: int) -> list[Traffic]:
        """Counts the traffic. Rejected events may have no time, so they are spread among the accepted."""
        rejected = sum(arrivals.counters.rejected.values()) - arrivals.expected_rejects
        accepted = flow(Flow.ACCEPTED, accepted_at, self._step)
        among = accepted or flow(Flow.ACCEPTED, np.array([now * MICROSECONDS]), self._step)
        shares = np.diff(among.n.cumsum() * rejected // among.n.sum(), prepend=0)
        spread = Traffic(np.minimum(among.at, now), np.full(len(among), Flow.REJECTED), shares)
        return [accepted, spread.summed(self._step)]


def number_ids(rows: Rows) -> Ints:
    return np.cumsum(starts(rows.high, rows.low)) - 1


def _count_repeats(after: Resolved, rows: Rows, ids: Ints, arrival: Ints, arrivals: Arrivals) -> None:
    """Counts the new events that conflict in any of their rows, and those that repeat in all of them."""
    counters, conflicts = arrivals.counters, after.conflicts[arrival[after.conflicts] >= 0]
    conflicting = arrivals.events_among(arrival[conflicts])
    predictions = arrivals.events_among(arrival[conflicts[rows.origin[conflicts] >= 0]])
    counters.conflicts += conflicting
    counters.conflicting_labels += conflicting - predictions
    if len(after.repeats):
        repeats = np.zeros(len(rows), bool)
        repeats[after.repeats] = True
        beside = _of_ids(ids, repeats) & (arrival >= 0)
        fresh = arrivals.events_among(arrival[beside & ~repeats])
        counters.duplicates += arrivals.events_among(arrival[beside]) - fresh


def _might_be_forgotten(rows: Rows, ids: Ints, remembered: Mask, newest_forgotten: int) -> Mask:
    """Marks the events that are as old as expired ones, unless their id was clearly kept all along.

    Recent rows of the id do not prove that it was. An outcome may correct an expired pair, and a prediction
    may be another model's.
    """
    old, predicts = rows.at <= newest_forgotten, rows.origin >= 0
    predicted, predicted_then, labelled_then = (
        _of_ids(ids, remembered & kind) for kind in (predicts, predicts & old, ~predicts & old)
    )
    return old & ~np.where(predicts, predicted_then | (labelled_then & ~predicted), predicted | labelled_then)


def _to_remember(ids: Ints, arrival: Ints, new: Mask, mattered: Ints, matters: Ints) -> Mask:
    """Marks the new rows that matter, and their ids' rows of older generations, which a rewind needs.

    Even a duplicate carries its id forward, so an event that is sent again and again never expires.
    """
    kept = np.zeros(len(ids), bool)
    kept[matters[new[matters]]] = True
    carried = mattered[arrival[mattered] == _OLDER]
    kept[carried[_of_ids(ids, new)[carried]]] = True
    return kept


def _of_ids(ids: Ints, marked: Mask) -> Mask:
    """Marks every row of each id that has a marked one."""
    has = np.zeros(len(ids), bool)
    has[ids[marked]] = True
    return has[ids]
