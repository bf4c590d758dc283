"""Tests each class's recall and precision for a collapse, by Page's CUSUM on hourly counts.

A *watch* is one rate of one class. It weighs "half of the usual rate is left" against "an eighth is left".
So a swing that leaves a class half as good as usual counts in its favour, whatever the volume.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Column, Floats, Ints, Mask, distinct, starts
from monitor.core.counts import Cells
from monitor.core.times import DAY, HOUR, YEAR

RECALL, PRECISION = 0, 1
# With two classes, the collapse of one is that of MCC, which other rules report sooner.
FEWEST_CLASSES = 3

_TOLERATED, _COLLAPSED = 1 / 2, 1 / 8  # of the usual rate
_FALSE_PAGES = 0.2  # a year, for all the classes of a model
_ENOUGH_CASES = 30
_LEAST_USUAL = 0.3  # A class that was seldom right has nothing to lose.
_LEAST_HOURS = 12  # A shorter burst of like cases proves nothing, however many they are.
_DAYS_UNTIL_GONE = 7
_LABEL_BITS = 20

# Each tally is of a class's hits, its cases, its false alarms, and the cases of other classes.
WATCH = np.dtype(
    [
        *((name, "<i8") for name in ("series", "label", "rate")),
        ("first_at", "<i8"),  # the first hour that held the class
        ("seen_to", "<i8"),  # the end of the latest hour in which its model had pairs
        ("well_at", "<i8"),  # the end of the latest hour that left no evidence against it
        ("began_at", "<i8"),  # the first hour of the evidence
        ("days_absent", "<i8"),
        ("usual", "<f8", 4),
        ("today", "<f8", 4),
        ("evidence", "<f8"),
        ("peak", "<f8"),  # the most evidence since there was none
        ("record", "<f8"),  # the highest peak that came to nothing
        ("margin", "<f8"),  # the record as it stood at midnight
        ("collapsed", "?"),
        ("pinned", "?"),
    ]
)


class Turn(NamedTuple):
    """A watch that has found a collapse, or the end of one."""

    at: int
    watch: np.void  # as it was then
    is_gone: bool = False  # The class has not recovered, but no longer occurs.


def pinned_to(cells: Cells) -> Column:
    """Returns watches whose usual rates are those of these cells, for good."""
    cells = cells.replace(at=np.zeros_like(cells.at))
    watches = _with_classes_of(cells, np.empty(0, WATCH))
    watches["usual"], watches["pinned"] = _tallies(watches, cells, np.zeros(1, np.int64))[:, 0].T, True
    return watches


def usual_rate(watches: Column | np.void) -> Floats:
    hits, cases, false_alarms, _ = watches["usual"].T
    return np.asarray(hits / np.maximum(np.where(watches["rate"] == RECALL, cases, hits + false_alarms), 1))


def observe(watches: Column, pairs: Cells) -> tuple[Column, list[Turn]]:
    """Takes watches, which are in order of series, through the pairs of whole hours."""
    pairs = pairs[np.argsort(pairs.at, kind="stable")]
    watches = _with_classes_of(pairs, watches)
    turns: list[Turn] = []
    for first, end in pairwise([*np.flatnonzero(starts(pairs.at // DAY)).tolist(), len(pairs)]):
        turns += _observe_day(watches, pairs[first:end])
    return watches, turns


def _key(series: Ints, label: Ints) -> Ints:
    return series << _LABEL_BITS | label


def _with_classes_of(pairs: Cells, watches: Column) -> Column:
    """Adds the two watches of each class that is new in these pairs."""
    series, label = np.tile(pairs.series, 2), np.append(pairs.actual, pairs.predicted)
    rows, group = distinct(series, label)
    first_at = np.full(len(rows), np.iinfo(np.int64).max)
    np.minimum.at(first_at, group, np.tile(pairs.at // HOUR * HOUR, 2))
    is_new = ~np.isin(_key(series[rows], label[rows]), _key(watches["series"], watches["label"]))
    new = np.zeros(2 * is_new.sum(), WATCH)
    for name, column in {"series": series[rows], "label": label[rows], "first_at": first_at}.items():
        new[name] = column[is_new].repeat(2)
    new["rate"][1::2] = PRECISION
    watches = np.concatenate([watches, new])
    return watches[np.argsort(_key(watches["series"], watches["label"]), kind="stable")]


def _tallies(watches: Column, pairs: Cells, hours: Ints) -> Floats:
    """Returns the four counts of a tally, by hour and watch."""
    classes, hour = watches[::2], np.searchsorted(hours, pairs.at, "right") - 1
    keys = _key(classes["series"], classes["label"])

    def total(place: Ints, n: Ints) -> Column:
        return np.bincount(hour * len(keys) + place, n, len(hours) * len(keys)).reshape(len(hours), -1)

    row, column = (np.searchsorted(keys, _key(pairs.series, own)) for own in (pairs.actual, pairs.predicted))
    hits, cases = total(row, pairs.n * (row == column)), total(row, pairs.n)
    others = _over_model(classes["series"], cases) - cases
    tallies = np.stack([hits, cases, total(column, pairs.n) - hits, others])
    return np.asarray(tallies * (hours[:, None] >= classes["first_at"])).repeat(2, axis=2)


def _over_model(series: Ints, values: Column) -> Column:
    """Returns, in place of each value, the sum of those of its model."""
    first = starts(series)
    return np.add.reduceat(values, np.flatnonzero(first), axis=-1)[..., np.cumsum(first) - 1]


def _observe_day(watches: Column, pairs: Cells) -> Iterator[Turn]:
    hours = np.unique(pairs.at // HOUR) * HOUR
    tallies = _tallies(watches, pairs, hours)
    active = tallies[1] + tallies[3] > 0
    yield from _learn_from_yesterday(watches, hours, active)

    ends = np.where(active, hours[:, None] + HOUR, 0)
    seen_to = np.maximum.accumulate(np.vstack([watches["seen_to"], ends]))
    armed, limit = _armed(watches, int(hours[0]) // DAY * DAY)
    trials, evidence = _evidence(watches, tallies)
    # A file speaks for all the time since the one before it.
    most = limit * np.diff(seen_to, axis=0) / (_LEAST_HOURS * HOUR)
    yield from _accumulate(watches, hours, (trials > 0) & armed, np.minimum(evidence, most), limit)
    watches["today"] += tallies.sum(axis=1).T
    watches["seen_to"] = seen_to[-1]


def _learn_from_yesterday(watches: Column, hours: Ints, active: Mask) -> Iterator[Turn]:
    """At a model's first pairs of a day, adds those of the day before to the usual, unless in doubt."""
    due = active.any(axis=0) & ((watches["seen_to"] - 1) // DAY < hours[0] // DAY)
    if not due.any():
        return
    today, absent = watches["today"], watches["days_absent"]
    learns = due & (watches["evidence"] == 0) & ~watches["pinned"]
    watches["usual"][learns] += today[learns]
    is_judged = np.where(watches["rate"] == RECALL, today[:, 1], today[:, 3]) > 0
    absent[due] = np.where(is_judged, 0, absent + 1)[due]
    today[due], watches["margin"][due] = 0, watches["record"][due]
    for row in np.flatnonzero(due & watches["collapsed"] & (absent >= _DAYS_UNTIL_GONE)).tolist():
        watches["collapsed"][row], watches["evidence"][row], watches["peak"][row] = False, 0, 0
        yield Turn(int(hours[active[:, row].argmax()]) + HOUR, watches[row].copy(), is_gone=True)


def _armed(watches: Column, midnight: int) -> tuple[Mask, Floats]:
    """Returns which watches judge this day, and the evidence that each needs."""
    cases = watches["usual"][:, 1]
    classes = _over_model(watches["series"], (cases > 0).astype(np.int64)) // 2
    armed = (cases >= _ENOUGH_CASES) & (usual_rate(watches) >= _LEAST_USUAL) & (classes >= FEWEST_CLASSES)
    armed &= watches["first_at"] <= midnight - DAY
    return armed, np.log(2 * classes.clip(1) * YEAR / HOUR / _FALSE_PAGES) + watches["margin"]


def _evidence(watches: Column, tallies: Floats) -> tuple[Floats, Floats]:
    """Returns the trials of each hour, and the log likelihood ratio of a collapse.

    Precision also falls when a class goes out of season. So its trials are the cases of other classes,
    and it is judged by the rate of false alarms that would ruin it at the usual mix.
    """
    is_recall, usual = watches["rate"] == RECALL, usual_rate(watches).clip(_LEAST_USUAL)
    left = np.array([[_TOLERATED], [_COLLAPSED]]) * usual
    false_alarms = watches["usual"][:, 0].clip(1) * (1 / left - 1) / watches["usual"][:, 3].clip(1)
    # A common class cannot lose that much precision, and then no count is evidence.
    tolerated, collapsed = np.where(is_recall, 1 - left, false_alarms).clip(max=0.99)
    hits, cases, false_alarms, others = tallies
    trials, errors = np.where(is_recall, cases, others), np.where(is_recall, cases - hits, false_alarms)
    wrong, right = np.log(collapsed / tolerated), np.log((1 - collapsed) / (1 - tolerated))
    return trials, errors * wrong + (trials - errors) * right


def _accumulate(watches: Column, hours: Ints, judged: Mask, found: Floats, limit: Floats) -> Iterator[Turn]:
    """A collapse begins when the evidence reaches its limit, and ends when as much has told against it."""
    evidence, peak, record, collapsed = (watches[n] for n in ("evidence", "peak", "record", "collapsed"))
    # Nearly always no hour tells against any class, and then the order of the hours does not matter.
    if not (evidence.any() or (judged & (found > 0)).any()):
        np.maximum(watches["well_at"], (judged * (hours[:, None] + HOUR)).max(axis=0), out=watches["well_at"])
        return
    for hour, own, more in zip(hours.tolist(), judged, found, strict=True):
        watches["began_at"][own & (evidence == 0) & (more > 0)] = hour
        np.copyto(evidence, np.minimum(np.maximum(evidence + more, 0), limit), where=own)
        np.maximum(peak, evidence, out=peak)
        well = own & (evidence == 0)
        np.maximum(record, peak, out=record, where=well & ~collapsed)
        peak[well], watches["well_at"][well] = 0, hour + HOUR
        for row in np.flatnonzero(np.where(collapsed, well, own & (evidence >= limit))).tolist():
            collapsed[row] = not collapsed[row]
            yield Turn(hour + HOUR, watches[row].copy())
