"""The stored pairs that a model is judged on: by label time or, under `settle`, as they came of age."""

import numpy as np

from monitor.columns import Ints
from monitor.counts import UNLABELLED, Cells, Clock
from monitor.evaluate.roster import Roster
from monitor.store import counts, ledgers
from monitor.store.database import Connection
from monitor.times import HOUR, floor


class StoredPast:
    """For one block, within which every window reads the same steps."""

    def __init__(self, db: Connection, roster: Roster) -> None:
        self._db, self._roster = db, roster
        self._steps: dict[tuple[Clock, int, int], Cells] = {}

    def steps(self, series: Ints, start: int, end: int) -> Cells:
        return Cells.concat(self._read(clock, start, end).of(own) for clock, own in self._by_clock(series))

    def hours(self, series: Ints, start: int, end: int) -> Cells:
        return Cells.concat(
            counts.hours(self._db, clock, own, start, end) for clock, own in self._by_clock(series)
        )

    def _read(self, clock: Clock, start: int, end: int) -> Cells:
        if (clock, start, end) not in self._steps:
            self._steps[clock, start, end] = ledgers.STEPS[clock].read(self._db, start, end).summed()
        return self._steps[clock, start, end]

    def _by_clock(self, series: Ints) -> list[tuple[Clock, Ints]]:
        settles = self._roster.settles[series]
        return [
            (clock, own)
            for clock, own in ((Clock.LABEL, series[~settles]), (Clock.JUDGED, series[settles]))
            if len(own)
        ]


def settled_to(at: int, age: int) -> int:
    """The predictions of the hours before this have settled."""
    return floor(at - age, HOUR)


def with_defaults(cells: Cells, default_outcome: Ints) -> Cells:
    """Settled predictions: an unlabelled one takes its model's default, or else is left out."""
    actual = np.where(cells.actual == UNLABELLED, default_outcome[cells.series], cells.actual)
    return cells.but(actual=actual)[actual != UNLABELLED]


def coming_of_age(db: Connection, roster: Roster, after: int, end: int) -> Cells:
    """The pairs that settle in these steps, each at the last second before it does."""
    parts = []
    for age, series in roster.settling.items():
        hours = counts.hours(db, Clock.PREDICTION, series, settled_to(after, age), settled_to(end, age))
        parts.append(hours.but(at=hours.at + HOUR + age - 1))
    return with_defaults(Cells.concat(parts), roster.default_outcome)
