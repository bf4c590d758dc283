"""Every model's windows, slid over the stored counts, with their snapshots and what the floors read."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.config import Config
from monitor.core.columns import Floats, Ints, Mask, distinct
from monitor.core.counts import Cells
from monitor.core.profile import Profiles
from monitor.core.settings import Window
from monitor.evaluate import snapshots
from monitor.evaluate.windows import SlidingWindow, WindowHistory, sliding_window
from monitor.rules.block import Readings
from monitor.rules.floor import Floor
from monitor.stats import limits
from monitor.stats.limits import Definition
from monitor.stats.mcc import Classes
from monitor.store import chunks
from monitor.store.counts import CountReader
from monitor.store.database import Connection
from monitor.store.snapshots import save


class _Gauge(NamedTuple):
    """One metric, as the series of a window that have a limit on it read it. The columns are by series."""

    name: str
    metric: Definition
    series: Ints
    limit: Ints
    label: Ints
    has_class: Mask
    costs: Floats


class _Members(NamedTuple):
    """The series that a window is kept for."""

    shown: Ints  # the models that list it under `windows`
    floored: Ints  # the series whose floor is judged on it
    gauges: list[_Gauge]


class Sliding:
    """All the windows of all models."""

    def __init__(self, config: Config, profiles: Profiles, *, takes_snapshots: bool) -> None:
        self._config, self._takes_snapshots = config, takes_snapshots
        self._windows: dict[Window, SlidingWindow] = {}
        self.use(profiles)

    def use(self, profiles: Profiles) -> None:
        """Takes in the series of a catalog that has grown."""
        self._profiles, self._members = profiles, _members(profiles)
        self._positives = snapshots.positive_labels(profiles)

    def reset(self) -> None:
        """Drops what the windows hold, so that the next slide reads them afresh."""
        self._windows.clear()

    def amend(self, late: Cells) -> None:
        """Takes in changes by label time, which do not concern the models that settle."""
        self._amend(late[~self._profiles.settles[late.series]])

    def slide(
        self, db: Connection, judged: Cells, start: int, end: int, until: int, out_of_use: Ints
    ) -> Readings:
        """Slides from `start` to `end`, in a run that ends at `until`. `judged` has just been stored.

        The models that are `out_of_use` get no snapshots of a window that stays empty.
        """
        self._amend(judged[self._profiles.settles[judged.series]])
        reader, step = CountReader(db, self._profiles, start), self._config.step
        readings: list[Readings] = []
        for window, members in self._members.items():
            shown, floored, _ = members
            if window not in self._windows:
                self._windows[window] = sliding_window(window, step, start)
            history = self._windows[window].slide(reader, np.union1d(shown, floored), end)
            readings += _readings(history, members, start, end)
            if self._takes_snapshots:
                models = shown[~np.isin(shown, out_of_use) | history.has_held(shown)]
                times = snapshots.moments(history, len(models), step, start, end, until)
                labels = self._profiles.catalog.labels
                for taken in snapshots.take(
                    window.name, history, models, times, until, self._positives, labels
                ):
                    save(db, taken)
        floors = Readings.concat(readings)
        return floors[np.lexsort((floors.limit, floors.series))]

    def publish(self, db: Connection) -> None:
        """Stores what the windows hold, for queries."""
        held = {
            window.name: own.content.of(self._members[window].shown) for window, own in self._windows.items()
        }
        chunks.save_windows(db, held)

    def _amend(self, cells: Cells) -> None:
        if len(cells):
            for window in self._windows.values():
                window.amend(cells)


def _members(profiles: Profiles) -> dict[Window, _Members]:
    shown: dict[Window, list[int]] = defaultdict(list)
    floored: dict[Window, list[int]] = defaultdict(list)
    for model, series in profiles.catalog.models.items():
        settings = profiles.settings(model)
        for window in dict.fromkeys(settings.windows):
            shown[window].append(series)
        if (floor := Floor.stated_in(settings)) and (judged := Floor.window(settings)):
            floored[judged] += profiles.family(model) if floor.segments else [series]
    return {
        window: _Members(
            np.array(shown[window], np.int64),
            own := np.array(sorted(floored[window]), np.int64),
            _gauges(profiles, own),
        )
        for window in (*shown, *floored)
    }


def _gauges(profiles: Profiles, floored: Ints) -> list[_Gauge]:
    rows = defaultdict(list)
    for series in floored.tolist():
        profile = profiles.of(series)
        floor = Floor.stated_in(profile.settings)
        for place, limit in enumerate(floor.limits if floor else ()):
            label = limit.label(profiles.catalog.labels.numbers, profile.positive_label)
            named = profile.positive if limit.of_class is None else limit.of_class
            has_class = limit.definition.cases is None or named in profile.classes
            row = series, place, label, has_class, profile.costs or (np.nan, np.nan)
            rows[place, limit.metric, limit.definition].append(row)
    return [_Gauge(*key[1:], *map(np.array, zip(*own, strict=True))) for key, own in rows.items()]


def _readings(history: WindowHistory, members: _Members, start: int, end: int) -> Iterator[Readings]:
    """Yields a reading of each limit whenever its window changed, and at the end."""
    series = members.floored
    if not len(series):
        return
    changed, when = history.changes(start)
    wanted = np.isin(changed, series)
    series, at = np.append(changed[wanted], series), np.append(when[wanted], np.full(len(series), end))
    rows, _ = distinct(series, at)
    series, at = series[rows], at[rows]
    for piece, matrices in history.matrices(series, at):
        classes = Classes(matrices)
        for gauge in members.gauges:
            yield _read(gauge, series[piece], at[piece], classes)


def _read(gauge: _Gauge, series: Ints, at: Ints, classes: Classes) -> Readings:
    own = np.searchsorted(gauge.series, series).clip(max=len(gauge.series) - 1)
    value, cases = limits.values(classes, gauge.name, gauge.metric, gauge.label[own], gauge.costs[own])
    stuck = (classes.total(classes.predicted > 0) == 1) & (classes.total(classes.actual > 0) > 1)
    missed = classes.total(classes.fn) * stuck
    found = Readings(series, gauge.limit[own], at, classes.n, value, cases, gauge.has_class[own], missed)
    return found[gauge.series[own] == series]
