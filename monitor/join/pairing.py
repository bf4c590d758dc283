"""The pairing rule: what the events about an id contribute to the counts.

- Of an id's predictions by one model and version, the earliest counts.
- Of the outcomes that apply to the model, the most specific gives the label, and of those the latest.
- Between events of the very same time, the one read later wins.
- A pair's label time is the later of its prediction and its first label.
- Under `settle`, the outcomes dated before the prediction's hour settled give the label that is judged.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from monitor.core.catalog import NO_SERIES
from monitor.core.columns import Column, Ints, Mask, Table, distinct, spread, starts
from monitor.core.counts import UNLABELLED
from monitor.core.events import NO_TIME
from monitor.core.times import HOUR, MICROSECONDS
from monitor.join.label_resolver import LabelResolver, Unusable
from monitor.join.rows import Rows

_MATCHES_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Pairs(Table):
    """The predictions that count, labelled or not."""

    key: Ints  # the id and the slot, ascending
    row: Ints
    actual: Ints
    first_actual: Ints
    labelled_at: Ints  # microseconds; meaningless without a first label


@dataclass(frozen=True)
class Refusals(Table):
    """Outcomes whose label a prediction's model cannot take."""

    prediction: Ints
    outcome: Ints
    why: Ints


@dataclass(frozen=True)
class SettledLabels(Table):
    """The pairs that have an outcome dated after they settled, with the labels that they had by then."""

    pair: Ints
    settle: Ints
    actual: Ints


@dataclass(frozen=True)
class Resolved:
    """What some events contribute to the counts. Each event is given by its row number."""

    pairs: Pairs
    essential: Ints  # the events that can still matter, whatever else comes
    repeats: Ints  # they say what an event that was read earlier said
    conflicts: Ints  # they say something else
    labelled: Ints  # one outcome of each id that has any
    unmatched: Ints  # those of them whose id has no prediction that an outcome applies to
    refusals: Refusals
    settled: SettledLabels


@dataclass(frozen=True)
class _Matches(Table):
    """Outcomes that may apply to a prediction, in the order of the predictions."""

    pair: Ints
    outcome: Ints
    label: Ints  # or why it is unusable


def resolve(rows: Rows, ids: Ints, chosen: Ints, resolver: LabelResolver) -> Resolved:
    """Resolves the chosen rows. `ids` numbers the ids in ascending order; each id's rows are as read."""
    key = ids * len(resolver.slot) + resolver.slot[rows.origin]
    essential, repeats, conflicts = _deduplicate(rows, key, chosen[np.argsort(key[chosen], kind="stable")])
    predicts = rows.origin[essential] >= 0
    predictions, outcomes = essential[predicts], np.sort(essential[~predicts], kind="stable")

    predicted, model = ids[predictions], resolver.model[rows.origin[predictions]]
    matches = _Matches.concat(_labelled_matches(rows, ids, predicted, model, outcomes, resolver))
    pair, outcome, label = matches.columns()

    matched = np.zeros(len(rows), bool)
    matched[predicted[pair]] = True
    labelled = outcomes[starts(ids[outcomes])]
    refused = np.flatnonzero(label < UNLABELLED)
    refusals = Refusals(predictions[pair[refused]], outcome[refused], label[refused])

    at = rows.at[outcome]
    latest = _best(pair, label >= UNLABELLED, resolver.rank[~rows.origin[outcome]], at)
    first = _best(pair, label > UNLABELLED, -at)
    actual, first_actual = np.full((2, len(predictions)), UNLABELLED)
    actual[pair[latest]] = label[latest]
    first_actual[pair[first]] = label[first]
    labelled_at = rows.at[predictions]
    labelled_at[pair[first]] = np.maximum(labelled_at[pair[first]], at[first])

    pairs = Pairs(key[predictions], predictions, actual, first_actual, labelled_at)
    unmatched = labelled[~matched[ids[labelled]]]
    settled = SettledLabels.empty()
    if resolver.any_settles:
        settled, deciding = _settled_labels(rows, ids, chosen, predictions, matches[latest], resolver)
        essential = np.append(essential, np.setdiff1d(deciding, outcomes))
    return Resolved(pairs, essential, repeats, conflicts, labelled, unmatched, refusals, settled)


def _settled_labels(
    rows: Rows, ids: Ints, chosen: Ints, predictions: Ints, latest: _Matches, resolver: LabelResolver
) -> tuple[SettledLabels, Ints]:
    """Returns the settled labels of the pairs whose `latest` outcome is overdue, and their outcomes."""
    made = predictions[latest.pair]
    model = resolver.model[rows.origin[made]]
    settle = resolver.settle(model)
    settled_at = ((rows.at[made] // (HOUR * MICROSECONDS) + 1) * HOUR + settle) * MICROSECONDS
    late = np.flatnonzero(
        (settle >= 0) & (rows.at[made] != NO_TIME) & (rows.at[latest.outcome] >= settled_at)
    )

    # An outcome that a later one repeats may be the one that decides, so none is left out here.
    predicted, outcomes = ids[made[late]], chosen[rows.origin[chosen] < 0]
    outcomes = outcomes[np.isin(ids[outcomes], predicted)]
    matches = _Matches.concat(_labelled_matches(rows, ids, predicted, model[late], outcomes, resolver))
    pair, outcome, label = matches.columns()
    in_time = (label >= UNLABELLED) & (rows.at[outcome] < settled_at[late][pair])
    best = _best(pair, in_time, resolver.rank[~rows.origin[outcome]], rows.at[outcome])
    actual = np.full(len(late), UNLABELLED)
    actual[pair[best]] = label[best]
    return SettledLabels(latest.pair[late], settle[late], actual), outcome[best]


def _labelled_matches(
    rows: Rows, ids: Ints, predicted: Ints, model: Ints, outcomes: Ints, resolver: LabelResolver
) -> Iterator[_Matches]:
    """Yields the matches in parts that fit in memory, since an id may have many models and many labels."""
    labelled, named = ids[outcomes], resolver.named[~rows.origin[outcomes]]
    of_id = np.bincount(labelled[named == NO_SERIES], minlength=predicted.max(initial=0) + 1)
    cuts = np.flatnonzero(starts(np.cumsum(of_id[predicted]) // _MATCHES_AT_ONCE))
    for start, end in pairwise([*cuts, len(predicted)]):
        pair, outcome = _matches(predicted[start:end], model[start:end], labelled, named)
        pair, outcome = pair + start, outcomes[outcome]
        label = resolver.classes(model[pair], ~rows.origin[outcome], rows.label[outcome])
        # Of the refusals, one for each outcome and the first of each prediction tell which events to reject.
        kept = label >= UNLABELLED
        for why in (Unusable.UNKNOWN_CLASS, Unusable.TOO_MANY_CLASSES):
            refused = np.flatnonzero(label == why)
            kept[refused[distinct(outcome[refused])[0]]] = True
            kept[refused[_best(pair[refused], np.ones(len(refused), bool), -outcome[refused])]] = True
        yield _Matches(pair, outcome, label)[kept]


def _matches(predicted: Ints, model: Ints, labelled: Ints, named: Ints) -> tuple[Ints, Ints]:
    """Matches each prediction, in order, with each outcome of its id that names its model or none."""
    general, specific = np.flatnonzero(named == NO_SERIES), np.flatnonzero(named > NO_SERIES)
    of_id = np.bincount(labelled[general], minlength=predicted.max(initial=0) + 1)
    prediction, outcome = spread((np.cumsum(of_id) - of_id)[predicted], of_id[predicted])
    outcome = general[outcome]
    if len(specific):
        # Looked up by id and model, since a thousand models may share an id.
        key, wanted = labelled[specific] << 32 | named[specific], predicted << 32 | model
        by_key = np.argsort(key, kind="stable")
        first, last = (np.searchsorted(key[by_key], wanted, side) for side in ("left", "right"))
        own_prediction, own_outcome = spread(first, last - first)
        prediction = np.append(prediction, own_prediction)
        outcome = np.append(outcome, specific[by_key[own_outcome]])
        order = np.argsort(prediction, kind="stable")
        return prediction[order], outcome[order]
    return prediction, outcome


def _deduplicate(rows: Rows, key: Ints, events: Ints) -> tuple[Ints, Ints, Ints]:
    """Returns the essential events, repeats and conflicts, of events in key order. Most keys have one event.

    Of the predictions 1@9, 0@5, 1@7 (label@time), 0@5 is essential. Of the outcomes a@1, a@2, b@3, a@4,
    all but a@2 are.
    """
    alone = starts(key[events])
    alone[:-1] &= alone[1:].copy()
    if alone.all():
        return events, events[:0], events[:0]
    contenders = events[~alone]
    predicts = rows.origin[contenders] >= 0
    claim = distinct(key[contenders], np.where(predicts, 0, rows.label[contenders]))[1]
    repeats, conflicts = _compare(rows, key, contenders, claim)

    order = np.lexsort((rows.at[contenders], key[contenders]))
    order = order[_differs(rows[contenders[order]], key[contenders[order]])]
    order = order[np.argsort(claim[order], kind="stable")]
    contenders, claim, predicts = contenders[order], claim[order], predicts[order]
    # Any label's first and last outcome may yet decide, since models differ in the labels that they take.
    earliest = _best(claim, np.ones_like(predicts), -rows.at[contenders])
    latest = _best(claim, ~predicts, rows.at[contenders])
    kept = np.zeros(len(rows), bool)
    kept[events[alone]] = kept[contenders[earliest]] = kept[contenders[latest]] = True
    return events[kept[events]], repeats, conflicts


def _compare(rows: Rows, key: Ints, events: Ints, claim: Ints) -> tuple[Ints, Ints]:
    """Returns the repeats and the conflicts, of events in key order.

    A later prediction repeats the first one read, or conflicts with its label or score. An outcome repeats a
    label that was read before, or conflicts with the others. A withdrawal conflicts with nothing.
    """
    first = events[np.unique(claim, return_index=True)[1][claim]]
    score = rows.score.view(np.int32)
    differs = (rows.label[events] != rows.label[first]) | (score[events] != score[first])
    labels = events[(events == first) & (rows.label[events] != UNLABELLED)]
    return events[(events != first) & ~differs], np.append(events[differs], labels[~starts(key[labels])])


def _differs(rows: Rows, key: Ints) -> Mask:
    """Marks the rows that are no exact copy of the one before."""
    return starts(key, rows.at, rows.origin, rows.label, rows.score.view(np.int32), *np.sort(rows.segments).T)


def _best(group: Ints, eligible: Mask, *ranks: Column) -> Ints:
    """Returns each group's eligible member with the highest ranks, and the last one of a tie."""
    members = np.flatnonzero(eligible)
    for rank in (*ranks, np.arange(len(group))):
        first = starts(group[members])
        if first.all():
            break
        highest = np.maximum.reduceat(rank[members], np.flatnonzero(first))
        members = members[rank[members] == highest[np.cumsum(first) - 1]]
    return members
