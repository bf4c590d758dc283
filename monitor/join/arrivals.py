"""A batch's events in the order read, and the account of what became of them."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np

from monitor.core import catalog as limits
from monitor.core.columns import Ints, distinct
from monitor.core.events import Events, IngestCounters, Reject

_SAMPLES = 3


class Arrivals:
    """An arrival is a row's number among those of all the pieces."""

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
        """An event that is both prediction and outcome has two rows, and counts once."""
        if not len(arrivals):
            return 0
        offset = np.concatenate([piece.offset for piece in self.pieces])[arrivals]
        id_bits = np.concatenate([piece.low for piece in self.pieces])[arrivals].astype(np.uint32)
        return len(distinct(self._piece_of(arrivals), offset, id_bits)[0])

    def _piece_of(self, arrivals: Ints) -> Ints:
        return np.searchsorted(self.first, arrivals, "right") - 1

    def _sample(self, arrival: int, reason: str, detail: str) -> Reject:
        number = int(self._piece_of(np.array([arrival]))[0])
        piece = self.pieces[number]
        return Reject(reason, detail, piece.source, int(piece.offset[arrival - self.first[number]]))
