"""Deletes models, with their counts and all that the rules know of them.

Like a rewind, it is one transaction that shuts out any running worker. The events that the join remembers
stay until they expire, under no name, so a late outcome still meets its prediction and counts nowhere.
"""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from monitor.config import Config
from monitor.core.errors import UsageError
from monitor.core.nearest import nearest
from monitor.core.profile import Profiles
from monitor.evaluate.alerting import Alerting
from monitor.store import chunks, erase, names, requests, sharding
from monitor.store.database import Database


class Doomed(NamedTuple):
    models: list[str]
    predictions: int


def find(database: Database, pattern: str) -> Doomed:
    """Returns what deleting a name or a pattern would take away."""
    with database.read() as db:
        known = names.load(db).models
        models = _matching(pattern, known, "model")
        totals = chunks.TOTALS.read(db).of([known[model] for model in models])
    return Doomed(models, int(totals.n.sum()))


def delete(database: Database, config: Config, models: Collection[str], now: int) -> None:
    """Deletes these models. Their predictions up to `now` are rejected if they are read later."""
    with database.write() as db:
        sharding.shut_out_all(db)
        profiles = Profiles(config.model, names.load(db))
        series = np.array([number for model in models for number in profiles.family(model)], np.int64)
        Alerting(db, config, profiles).delete(db, set(models))
        erase.series(db, series)
        names.delete_series(db, series)
        requests.add_deletions(db, models, now)


def undo(database: Database, pattern: str) -> list[str]:
    """Lets the old predictions of deleted models count if they are read again. Returns those models."""
    with database.write() as db:
        models = _matching(pattern, requests.deleted(db), "deleted model")
        sharding.shut_out_all(db)
        requests.remove_deletions(db, models)
    return models


def _matching(pattern: str, known: Iterable[str], kind: str) -> list[str]:
    """A model's own name means that model alone, even if it could be read as a pattern."""
    known = sorted(known)
    found = [pattern] if pattern in known else [model for model in known if fnmatchcase(model, pattern)]
    if not found:
        advice = f"the nearest is {nearest(pattern[:500], known, cutoff=0)!r}" if known else "there is none"
        raise UsageError(f"No {kind} matches {pattern[:200]!r}; {advice}")
    return found
