"""`settle`: a model is judged on each hour of its predictions once, when that hour is old enough."""

import numpy as np

from monitor.core.columns import Ints, distinct
from monitor.core.counts import UNLABELLED, Cells, Clock
from monitor.core.times import HOUR, floor
from monitor.evaluate.roster import Roster
from monitor.store import chunks, counts, memories
from monitor.store.database import Connection

_MEMORY = "settled to"


def settled_to(at: int, age: int) -> int:
    """The predictions of the hours before this have settled."""
    return floor(at - age, HOUR)


def with_defaults(cells: Cells, default_outcome: Ints) -> Cells:
    """Settled predictions: an unlabelled one takes its model's default, or else is left out."""
    actual = np.where(cells.actual == UNLABELLED, default_outcome[cells.series], cells.actual)
    return cells.replace(actual=actual)[actual != UNLABELLED]


class Settling:
    """Remembers how far each model has been judged, so a change of `settle` skips and repeats nothing."""

    def __init__(self, db: Connection) -> None:
        self._judged_to = {model: int(at) for model, at in memories.load(db, _MEMORY).items()}

    def note(self, db: Connection, roster: Roster, changes: Cells) -> None:
        """Keeps the changes, by prediction time, to hours that have been judged already."""
        if self._judged_to:
            judged_to = np.zeros(len(roster.catalog.series), np.int64)
            judged_to[list(self._judged_to)] = list(self._judged_to.values())
            chunks.WAITING_SETTLED.add(
                db, changes[changes.at < judged_to[roster.catalog.model_of[changes.series]]]
            )

    def due(self, db: Connection, roster: Roster, start: int, end: int) -> Cells:
        """The pairs that settle by `end`, each at the last second before it does."""
        before, self._judged_to = self._judged_to, {}
        parts = [_new_predictions(chunks.WAITING_SETTLED.take(db))] if before else []
        for age, series in roster.settling.items():
            models, own = np.unique(roster.catalog.model_of[series], return_inverse=True)
            since = np.array([before[m] if m in before else _seen_to(db, m, start) for m in models.tolist()])
            for first in np.unique(since).tolist():
                hours = counts.hours(
                    db, Clock.PREDICTION, series[since[own] == first], first, settled_to(end, age)
                )
                parts.append(hours.replace(at=hours.at + HOUR + age - 1))
            self._judged_to.update(
                zip(models.tolist(), np.maximum(since, settled_to(end, age)).tolist(), strict=True)
            )
        moved = {model: b"%d" % at for model, at in self._judged_to.items() if at != before.get(model)}
        memories.save(db, _MEMORY, moved | dict.fromkeys(before.keys() - self._judged_to.keys(), b""))
        settled = Cells.concat(parts)
        return with_defaults(settled[roster.settles[settled.series]], roster.default_outcome)


def _seen_to(db: Connection, model: int, now: int) -> int:
    """A model that has only now been given `settle` was judged on its first labels so far."""
    return 0 if counts.extent(db, Clock.JUDGED, model) is None else floor(now - 1, HOUR) + HOUR


def _new_predictions(changes: Cells) -> Cells:
    """A label that comes or changes moves a count within its predicted class. Only a prediction adds one."""
    changes = changes.summed()
    group = distinct(changes.at, changes.series, changes.predicted)[1]
    return changes[(changes.n > 0) & (np.bincount(group, changes.n)[group] > 0)]
