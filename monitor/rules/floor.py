"""`floor`: a window's MCC stays below a stated limit."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Struct
from pydantic import BeforeValidator, Field, model_validator

from monitor.core.columns import Ints, Mask, starts
from monitor.core.counts import Cells
from monitor.core.profile import ModelSettings
from monitor.core.settings import Duration, Window, WindowSetting
from monitor.core.times import ceil
from monitor.rules import wording
from monitor.rules.block import Readings
from monitor.rules.context import Context
from monitor.rules.rule import Inputs, Rule, SegmentRuleSettings, read_severity
from monitor.rules.signal import Cleared, Json, NoData, Raised, Signal
from monitor.rules.undefined import Undefined
from monitor.rules.wording import Case

_BEYOND_NOISE = 2.5  # standard errors
_MISSED = 10  # Fewer misses may be the bad luck of a rare class.


class FloorSettings(SegmentRuleSettings):
    mcc: float = Field(ge=-1, le=1)
    window: WindowSetting | None = None  # the model's first, unless stated
    hold: Duration = Field(0, alias="for")
    clear: float | None = Field(None, ge=-1, le=1)
    min_pairs: int = Field(100, ge=1)

    @property
    def clears_at(self) -> float:
        return min(round(self.mcc + 0.05, 12), 1) if self.clear is None else self.clear

    @model_validator(mode="after")
    def _can_fire_and_clear(self) -> Self:
        if self.clears_at < self.mcc:
            raise ValueError(f"`clear` is the MCC at which the alert resolves, so make it {self.mcc} or more")
        return self


def _expand_short_forms(value: object) -> object:
    """Reads `floor: 0.4` and `floor: off`."""
    stated = value.get("severity") if isinstance(value, dict) else value
    if read_severity(stated) == "off":
        return None
    return {"mcc": value} if isinstance(value, str | int | float) else value


class Zone(IntEnum):
    CLEAR = 0
    BETWEEN = 1  # above the floor, but not by enough to resolve
    BELOW = 2
    UNDEFINED = 3
    TOO_FEW_PAIRS = 4
    ONE_CLASS = 5  # MCC is undefined, and the model is no better than guessing.


class FloorState(Struct):
    """Where a series is, unless that is the clear zone."""

    zone: Zone = Zone.CLEAR
    since: int = 0
    due: int | None = None  # when it fires, if it is still below by then
    mcc: float | None = None  # the latest, while it is due


class Floor(Rule[FloorSettings]):
    name = "floor"
    needs = ("predictions", "outcomes")
    has_window = True
    when_raised_again = None  # It has crossed the floor again, without having cleared in between.

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._states = self.state(FloorState)
        self._limits = np.empty((0, 3))

    @classmethod
    def config_field(cls) -> tuple[Any, Any]:
        return Annotated[FloorSettings | None, BeforeValidator(_expand_short_forms)], None

    @classmethod
    def stated_in(cls, model: ModelSettings) -> FloorSettings | None:
        stated: FloorSettings | None = getattr(model, cls.name)
        return stated

    @classmethod
    def window(cls, model: ModelSettings) -> Window | None:
        floor = cls.stated_in(model)
        return (floor.window or next(iter(model.windows), None)) if floor else None

    def start(self) -> None:
        self.forget([series for series in self._states if not self.stated_in(self._model(series))])

    def forget(self, series: list[int]) -> None:
        self._states.forget(series)

    def evaluate(self, inputs: Inputs) -> Iterator[Signal]:
        readings = inputs.block.floors
        zones = self._zones(readings, inputs.block.pairs)
        first = starts(readings.series)
        before = np.roll(zones, 1)
        states = map(self._states.get, readings.series[first].tolist())
        before[first] = [state.zone if state else Zone.CLEAR for state in states]
        for row in np.flatnonzero(zones != before).tolist():
            series, at = int(readings.series[row]), int(readings.at[row])
            yield from self._fire_if_due(series, readings, at - 1)
            yield from self._enter(series, Zone(zones[row]), at, float(readings.mcc[row]))
        for series in [series for series, state in self._states.items() if state.due]:
            yield from self._fire_if_due(series, readings, inputs.block.end)

    @classmethod
    def followed(cls, facts: Json, since: Json) -> Json | None:
        """Between the floor and a recovery, the alert keeps its last figures from below the floor."""
        if since["mcc"] is None or since["mcc"] >= facts["floor"]:
            return None
        return facts | {"mcc": since["mcc"]}

    @classmethod
    def summary(cls, case: Case) -> str:
        mcc, floor, window = (case.facts[name] for name in ("mcc", "floor", "window"))
        if mcc is None:
            level = "only one class predicted"
        else:
            digits = next((digits for digits in (2, 3) if round(mcc, digits) < floor), 4)
            level = f"MCC {mcc:.{digits}f}"
        span = f"{window} cases" if window.isdecimal() else window
        text = f"{case.who} is below its floor of {floor:g}: {level} over {span} since {case.began}"
        mistakes = wording.mistakes(case)
        return f"{text}; it {mistakes}" if mistakes else text

    def _model(self, series: int) -> ModelSettings:
        return self.context.profiles.settings(self.context.subject(series).model)

    def _floor(self, series: int) -> FloorSettings:
        return self.stated_in(self._model(series)) or FloorSettings(mcc=-1)

    def _zones(self, readings: Readings, pairs: Cells) -> Ints:
        if not len(readings):
            return np.empty(0, np.int64)
        places = self.context.profiles.places
        if new := range(len(self._limits), len(places)):
            limits = [(floor.mcc, floor.clears_at, floor.min_pairs) for floor in map(self._floor, new)]
            self._limits = np.vstack([self._limits, limits])
        floor, clear, min_pairs = self._limits[readings.series].T
        mcc = readings.mcc.round(12)  # A value exactly at a limit must count as at it.
        # As a window drains, what is left of it is noisy enough to look like a recovery.
        noise = np.sqrt((1 - mcc**2).clip(0) / readings.n.clip(1))
        doubtful = (mcc >= clear) & (mcc < floor + _BEYOND_NOISE * noise)
        if doubtful.any():
            doubtful &= ~self._has_new_pairs(readings, pairs)
        # A segment may rightly get one class only.
        stuck = (readings.missed >= _MISSED) & (floor > 0) & (places[readings.series] == 0)
        return np.select(
            [readings.n < min_pairs, stuck, np.isnan(mcc), mcc < floor, (mcc < clear) | doubtful],
            [Zone.TOO_FEW_PAIRS, Zone.ONE_CLASS, Zone.UNDEFINED, Zone.BELOW, Zone.BETWEEN],
            Zone.CLEAR,
        )

    def _has_new_pairs(self, readings: Readings, pairs: Cells) -> Mask:
        count, ends = len(self._limits), pairs.at + self.context.step
        return np.isin(readings.at * count + readings.series, ends * count + pairs.series)

    def _enter(self, series: int, zone: Zone, at: int, mcc: float) -> Iterator[Signal]:
        subject, state = self.context.subject(series), self._states.edit(series)
        if Zone.TOO_FEW_PAIRS in (state.zone, zone):
            yield NoData(at, subject, self.name, zone is Zone.TOO_FEW_PAIRS)
        state.zone, state.since, state.due = zone, at, None
        if zone in (Zone.BELOW, Zone.ONE_CLASS):
            state.due = ceil(at + self._floor(series).hold, self.context.step)
            state.mcc = mcc if zone is Zone.BELOW else None
        elif zone is Zone.CLEAR:
            self._states.forget([series])
            yield Cleared(at, subject, self.name)

    def _fire_if_due(self, series: int, readings: Readings, now: int) -> Iterator[Signal]:
        state = self._states.get(series)
        if not (state and state.due):
            return
        self._states.edit(series)
        own = readings[slice(*np.searchsorted(readings.series, [series, series + 1]))]
        if state.zone is Zone.BELOW and (taken := np.searchsorted(own.at, min(state.due, now), "right")):
            state.mcc = float(own.mcc[taken - 1])
        if state.due <= now:
            floor = self._floor(series)
            window = floor.window or self._model(series).windows[0]
            facts = {"mcc": state.mcc, "floor": floor.mcc, "clear": floor.clears_at, "window": window.name}
            same = Undefined.name if state.mcc is None else None
            yield Raised(state.due, self.context.subject(series), self.name, state.since, "page", facts, same)
            state.due = None
