"""Finding releases, from how a model's pairs are shared among its versions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Ints
from monitor.core.counts import Cells
from monitor.stats.mcc import sums

# A version counts as released once its share of the pairs has grown this many times over.
_GROWTH = 3


class Release(NamedTuple):
    version: int  # its series
    at: int
    replaced: int | None = None


def release_between(versions: Sequence[int], before: Cells, since: Cells) -> Release | None:
    """Returns the version that has a far larger share of the pairs than it had just before, if any."""
    before, since = before.of(versions), since.of(versions)
    if not len(since):
        return None
    ordered, both = sorted(versions), Cells.concat([before, since])
    side = np.repeat([0, 1], [len(before), len(since)])
    pairs = _pairs_by_period(ordered, both, side, 2)
    was, now = pairs / np.maximum(pairs.sum(axis=1, keepdims=True), 1)
    new, old = int((now - was).argmax()), int((now - was).argmin())
    if was[new] >= now[new] / _GROWTH:
        return None
    first_seen = int(both.at[both.series == ordered[new]].min())
    return Release(ordered[new], first_seen, ordered[old] if was[old] > now[old] else None)


def releases_over_time(versions: Sequence[int], cells: Cells, edges: Ints) -> list[Release]:
    """Returns the periods in which a version first appeared, or took the lead again."""
    cells = cells.of(versions)
    if not len(cells):
        return []
    ordered, period = sorted(versions), (np.searchsorted(edges, cells.at, "right") - 1).clip(0)
    pairs = _pairs_by_period(ordered, cells, period, len(edges) - 1)
    filled = np.flatnonzero(pairs.any(axis=1))
    if not len(filled):
        return []
    first_period = (pairs > 0).argmax(axis=0)
    found = {(first, version) for version, first in enumerate(first_period.tolist()) if first > filled[0]}
    leaders = pairs[filled].argmax(axis=1)
    for turn in np.flatnonzero(np.diff(leaders)) + 1:
        # A new version takes the lead soon after it appears, which is no second release.
        was_absent = pairs[filled[turn - 1], leaders[turn]] == 0
        if was_absent or leaders[turn] in leaders[:turn]:
            found.add((int(filled[turn]), int(leaders[turn])))
    return [Release(ordered[version], int(edges[first])) for first, version in sorted(found)]


def _pairs_by_period(versions: list[int], cells: Cells, period: Ints, periods: int) -> Ints:
    """Returns a row for each period, and a column for each of the sorted versions."""
    place = period * len(versions) + np.searchsorted(versions, cells.series)
    pairs: Ints = sums(place, cells.n, periods * len(versions)).reshape(periods, len(versions))
    return pairs
