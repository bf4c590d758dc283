"""`floor`: a window's MCC stays below a stated limit."""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np
from msgspec import Struct

from monitor.alerts.alert import Rule
from monitor.alerts.signal import Cleared, NoData, Raised, Signal
from monitor.alerts.subjects import Subjects
from monitor.config.rules import Floor
from monitor.core.columns import Ints, Mask, starts
from monitor.core.counts import Cells
from monitor.core.times import ceil
from monitor.evaluate.block import Readings
from monitor.rules.memory import Memory

_BEYOND_NOISE = 2.5  # standard errors
_MISSED = 10  # fewer may be the bad luck of a rare class


class Zone(IntEnum):
    CLEAR = 0
    BETWEEN = 1  # above the floor, but not by enough to resolve
    BELOW = 2
    UNDEFINED = 3
    THIN = 4  # too few pairs to say
    ONE_CLASS = 5  # MCC is undefined, and the model is no better than guessing


class Stay(Struct):
    """A series' time in any zone but the clear one."""

    zone: Zone = Zone.CLEAR
    since: int = 0
    due: int | None = None  # when it fires, if it is still below by then
    mcc: float | None = None  # the latest, while it is due


class Floors:
    def __init__(self, subjects: Subjects) -> None:
        self.subjects = subjects
        self.memory = Memory(Stay)
        self._limits = np.empty((0, 4))

    def review(self, readings: Readings, pairs: Cells, end: int) -> Iterator[Signal]:
        zones = self._zones(readings, pairs)
        first = starts(readings.series)
        before = np.roll(zones, 1)
        stays = map(self.memory.get, readings.series[first].tolist())
        before[first] = [stay.zone if stay else Zone.CLEAR for stay in stays]
        for row in np.flatnonzero(zones != before).tolist():
            series, at = int(readings.series[row]), int(readings.at[row])
            yield from self._fire_if_due(series, readings, at - 1)
            yield from self._enter(series, Zone(zones[row]), at, float(readings.mcc[row]))
        for series in [series for series, stay in self.memory.items() if stay.due]:
            yield from self._fire_if_due(series, readings, end)

    def _floor(self, series: int) -> Floor:
        return self.subjects.settings_of(series).floor or Floor(mcc=-1)

    def _zones(self, readings: Readings, pairs: Cells) -> Ints:
        if len(readings) and (new := range(len(self._limits), len(self.subjects))):
            limits = [(floor.mcc, floor.clears_at, floor.min_pairs) for floor in map(self._floor, new)]
            self._limits = np.vstack([self._limits, np.c_[limits, self.subjects.places[new.start :]]])
        floor, clear, min_pairs, place = self._limits[readings.series].T
        mcc = readings.mcc.round(12)  # so that a value exactly at a limit counts as at it
        # As a window drains, what is left of it is noisy enough to look like a recovery.
        noise = np.sqrt((1 - mcc**2).clip(0) / readings.n.clip(1))
        doubtful = (mcc >= clear) & (mcc < floor + _BEYOND_NOISE * noise)
        if doubtful.any():
            doubtful &= ~self._has_new_pairs(readings, pairs)
        # A segment may rightly get one class only.
        stuck = (readings.missed >= _MISSED) & (floor > 0) & (place == 0)
        return np.select(
            [readings.n < min_pairs, stuck, np.isnan(mcc), mcc < floor, (mcc < clear) | doubtful],
            [Zone.THIN, Zone.ONE_CLASS, Zone.UNDEFINED, Zone.BELOW, Zone.BETWEEN],
            Zone.CLEAR,
        )

    def _has_new_pairs(self, readings: Readings, pairs: Cells) -> Mask:
        count, ends = len(self.subjects), pairs.at + self.subjects.config.step
        return np.isin(readings.at * count + readings.series, ends * count + pairs.series)

    def _enter(self, series: int, zone: Zone, at: int, mcc: float) -> Iterator[Signal]:
        subject, stay = self.subjects[series], self.memory.edit(series)
        if Zone.THIN in (stay.zone, zone):
            yield NoData(at, subject, Rule.FLOOR, zone is Zone.THIN)
        stay.zone, stay.since, stay.due = zone, at, None
        if zone in (Zone.BELOW, Zone.ONE_CLASS):
            stay.due = ceil(at + self._floor(series).hold, self.subjects.config.step)
            stay.mcc = mcc if zone is Zone.BELOW else None
        elif zone is Zone.CLEAR:
            self.memory.forget([series])
            yield Cleared(at, subject, Rule.FLOOR)

    def _fire_if_due(self, series: int, readings: Readings, now: int) -> Iterator[Signal]:
        stay = self.memory.get(series)
        if not (stay and stay.due):
            return
        self.memory.edit(series)
        own = readings[slice(*np.searchsorted(readings.series, [series, series + 1]))]
        if stay.zone is Zone.BELOW and (taken := np.searchsorted(own.at, min(stay.due, now), "right")):
            stay.mcc = float(own.mcc[taken - 1])
        if stay.due <= now:
            floor = self._floor(series)
            window = floor.window or self.subjects.settings_of(series).windows[0]
            facts = {"mcc": stay.mcc, "floor": floor.mcc, "clear": floor.clears_at, "window": window.name}
            yield Raised(stay.due, self.subjects[series], Rule.FLOOR, stay.since, "page", facts)
            stay.due = None
