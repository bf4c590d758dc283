"""`settle`: a model is judged on each hour of its predictions once, when that hour is old enough.

The hour is judged with the labels dated before then, so a backlog or a replay sees what a live run saw.
"""

import numpy as np

from monitor.core.columns import distinct
from monitor.core.counts import Cells, Clock, Deltas, Overdue
from monitor.core.profile import Profiles
from monitor.core.times import HOUR, ceil
from monitor.store import chunks, rule_states, settings
from monitor.store.counts import CountReader
from monitor.store.database import Connection

_STATE_NAME = "settled to"


class Settling:
    """Remembers how far each model has been judged, so a change of `settle` skips and repeats nothing."""

    def __init__(self, db: Connection) -> None:
        self._judged_to = {model: int(at) for model, at in rule_states.load(db, _STATE_NAME).items()}
        self._stored_settings = settings.load_settling(db)

    def enqueue_late(self, db: Connection, profiles: Profiles, deltas: Deltas) -> None:
        """Queues the changes, by prediction time, to hours that have been judged already."""
        if not self._judged_to:
            return
        changes = Cells.concat([deltas.by_prediction_time, _undoing(deltas.overdue, profiles)])
        judged_to = np.zeros(len(profiles.catalog.series), np.int64)
        judged_to[list(self._judged_to)] = list(self._judged_to.values())
        is_late = changes.at < judged_to[profiles.catalog.model_of[changes.series]]
        chunks.WAITING_SETTLED.add(db, changes[is_late])

    def due(self, db: Connection, profiles: Profiles, start: int, end: int) -> Cells:
        """Returns the pairs that settle by `end`, each at the last second before it does."""
        reader = CountReader(db, profiles, start)
        before, self._judged_to = self._judged_to, {}
        parts = []
        if before:
            late = _new_predictions(chunks.WAITING_SETTLED.take(db))
            parts.append(profiles.labelled(late[profiles.settles[late.series]]))
        for age, series in profiles.by_settle.items():
            settled_to = profiles.of(series[0]).settled_to(end)
            models, place = np.unique(profiles.catalog.model_of[series], return_inverse=True)
            since = [before[m] if m in before else _seen_to(reader, m, start) for m in models.tolist()]
            since_by_series = np.array(since)[place]
            for first in sorted(set(since)):
                own = series[since_by_series == first]
                if first >= settled_to:
                    continue
                overdue = _undoing(chunks.OVERDUE.read(db, first, settled_to).of(own), profiles)
                hours = Cells.concat([reader.pairs_and_unlabelled(own, first, settled_to), overdue]).summed()
                hours = profiles.labelled(hours[hours.n > 0])
                parts.append(hours.replace(at=hours.at + HOUR + age - 1))
            for model, first in zip(models.tolist(), since, strict=True):
                self._judged_to[model] = max(first, settled_to)
        moved = {model: b"%d" % at for model, at in self._judged_to.items() if at != before.get(model)}
        removed = dict.fromkeys(before.keys() - self._judged_to.keys(), b"")
        rule_states.save(db, _STATE_NAME, moved | removed)
        self._store_settings(db, profiles)
        return Cells.concat(parts)

    def _store_settings(self, db: Connection, profiles: Profiles) -> None:
        """Keeps the table up to date from which the view `mcc_counts` tells what has settled."""
        models = {
            settings.SettlingModel(
                profile.name, profile.settings.settle or 0, profile.settings.default_outcome
            )
            for profile in map(profiles.of, self._judged_to)
        }
        if models != self._stored_settings:
            settings.save_settling(db, models)
            self._stored_settings = models


def _undoing(overdue: Overdue, profiles: Profiles) -> Cells:
    """Returns the cells that undo the labels which are overdue under each model's present `settle`."""
    own = overdue[overdue.settle == profiles.settle_ages[overdue.series]]
    return Cells(own.at, own.series, own.actual, own.predicted, own.n)


def _seen_to(reader: CountReader, model: int, now: int) -> int:
    """Returns how far a model that has only now been given `settle` was judged, on its first labels."""
    return ceil(now, HOUR) if reader.extent(model, Clock.JUDGED) else 0


def _new_predictions(changes: Cells) -> Cells:
    """Returns the changes that are new predictions, and not labels for old ones."""
    # A label only moves a count within its predicted class, so the class's sum stays the same.
    changes = changes.summed()
    group = distinct(changes.at, changes.series, changes.predicted)[1]
    return changes[(changes.n > 0) & (np.bincount(group, changes.n)[group] > 0)]
