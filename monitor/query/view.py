"""What every question is asked of, and how it names a model or a segment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from monitor.config import Config
from monitor.core.catalog import Catalog
from monitor.core.columns import Ints
from monitor.core.counts import Cells
from monitor.core.errors import UsageError
from monitor.core.labels import MAX_LENGTH, composed
from monitor.core.nearest import nearest
from monitor.core.profile import Profiles
from monitor.store import names, progress
from monitor.store.counts import CountReader
from monitor.store.database import Connection


class NotFound(UsageError):
    """There is no such model, segment or alert."""


@dataclass(frozen=True)
class View:
    """One transaction, with the settings and the time by which to read it."""

    db: Connection
    config: Config
    profiles: Profiles
    now: float

    @classmethod
    def of(cls, db: Connection, config: Config, now: float) -> Self:
        return cls(db, config, Profiles(config.model, names.load(db)), now)

    @property
    def catalog(self) -> Catalog:
        return self.profiles.catalog

    @cached_property
    def counts(self) -> CountReader:
        return CountReader(self.db, self.profiles, self.evaluated_to)

    @cached_property
    def evaluated_to(self) -> int | None:
        return progress.evaluated_to(self.db)

    def series(self, model: str, segment: str | None = None) -> int:
        """Returns the number of a model, or of its segment `NAME=VALUE`."""
        model, segment = composed(model), composed(segment or "")
        if model not in self.catalog.models:
            raise NotFound(f"There is no model {_nearest(model, self.catalog.models)}")
        if not segment:
            return self.catalog.models[model]
        known = self.segments(model)
        for spelling in (segment, "=".join(part.strip() for part in segment.split("=", 1))):
            if spelling in known:
                return known[spelling]
        raise NotFound(f"The model {model!r} has no segment {_nearest(segment, known)}")

    def segments(self, model: str) -> dict[str, int]:
        """Returns a model's segments as `NAME=VALUE`, with their numbers."""
        subjects = self.profiles.subjects
        return {name: number for number in self.profiles.family(model) if (name := subjects[number].segment)}

    def places(self, series: Sequence[int]) -> Ints:
        """Returns for every series its place among these, or -1."""
        place = np.full(len(self.catalog.series), -1)
        place[list(series)] = np.arange(len(series))
        return place

    def window(self, name: str, series: Sequence[int]) -> Cells:
        """Returns what a window holds for these series, with the place of each instead of its number."""
        cells = self.counts.window(name, series)
        return cells.replace(series=self.places(series)[cells.series])


def _nearest(name: str, known: Collection[str]) -> str:
    name = name[: 2 * MAX_LENGTH]
    meant = nearest(name, known, cutoff=0)
    return f"{name!r}; " + (f"the nearest is {meant!r}" if known else "none has appeared yet")
