"""`floor`: a metric of a window stays on the wrong side of a stated limit."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Annotated, Any

import numpy as np
from msgspec import Struct, field
from pydantic import BeforeValidator

from monitor.core.columns import Ints, Mask, starts
from monitor.core.counts import Cells
from monitor.core.figures import counted
from monitor.core.nearest import nearest
from monitor.core.profile import ModelSettings
from monitor.core.settings import Window
from monitor.core.times import ceil
from monitor.rules import wording
from monitor.rules.block import Readings
from monitor.rules.context import Context
from monitor.rules.floor_settings import FloorSettings
from monitor.rules.rule import Inputs, Rule, read_severity
from monitor.rules.signal import Cleared, Json, NoData, Raised, Reason, Severity, Signal
from monitor.rules.undefined import Undefined
from monitor.rules.wording import Case
from monitor.stats.limits import MetricLimit, values_of
from monitor.stats.mcc import Matrices

_BEYOND_NOISE = 2.5  # standard errors
_MISSED = 10  # Fewer misses may be the bad luck of a rare class.
_MCC = "mcc"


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
    NO_SUCH_CLASS = 6  # The limit can never be judged, which must not pass for health.


class LimitState(Struct):
    zone: Zone = Zone.CLEAR
    since: int = 0
    due: int | None = None  # when it fires, if it is still below by then
    value: float | None = field(default=None, name="mcc")  # the latest while it is due, and then it stays
    fired: bool | None = None


class FloorState(LimitState):
    """Where a series' MCC is, and its other limits by key. A series that is clear of all has no state."""

    others: dict[str, LimitState] = field(default_factory=dict)

    def of(self, key: str) -> LimitState:
        return self if key == _MCC else self.others.setdefault(key, LimitState())

    def all(self) -> dict[str, LimitState]:
        every = {_MCC: self} | self.others
        return {key: state for key, state in every.items() if state.zone is not Zone.CLEAR}


class Floor(Rule[FloorSettings]):
    name = "floor"
    needs = ("predictions", "outcomes")
    has_window = True
    when_raised_again = None  # It has crossed the floor again, without having cleared in between.

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._states = self.state(FloorState)
        self._table = np.empty((0, 8))  # a row for each limit of each series
        self._first_row = np.empty(0, np.int64)
        self._settings_are_new = True

    @classmethod
    def config_field(cls) -> tuple[Any, Any]:
        return Annotated[FloorSettings | None, BeforeValidator(_expand_short_forms)], None

    @classmethod
    def stated_in(cls, model: ModelSettings) -> FloorSettings | None:
        stated: FloorSettings | None = getattr(model, cls.name)
        return stated

    @classmethod
    def check(cls, model: ModelSettings, classes: tuple[str, ...]) -> None:
        floor = cls.stated_in(model)
        for limit in floor.limits if floor else ():
            if limit.metric == "cost" and not model.costs:
                raise ValueError(
                    "a floor on `cost` needs the model's `costs`, as in `costs: {fp: 5, fn: 120}`"
                )
            if classes and limit.of_class is not None and limit.of_class not in classes:
                like = nearest(limit.of_class, classes, cutoff=0)
                raise ValueError(
                    f"`floor` names {limit.of_class!r}, which is not one of the model's `classes`; "
                    f"the nearest is {like!r}"
                )

    @classmethod
    def window(cls, model: ModelSettings) -> Window | None:
        floor = cls.stated_in(model)
        return (floor.window or next(iter(model.windows), None)) if floor else None

    @classmethod
    def limit_of(cls, facts: Json) -> MetricLimit:
        return MetricLimit(facts.get("metric", _MCC), facts.get("class"), facts["floor"], facts["clear"])

    def start(self) -> None:
        self.forget([series for series in self._states if not self.stated_in(self._model(series))])
        for state in self._states.values():
            # A stored state may lack `fired`, but has a value from when it first fell due.
            if state.fired is None:
                state.fired = not state.due and (state.value is not None or state.zone is Zone.ONE_CLASS)

    def forget(self, series: list[int]) -> None:
        self._states.forget(series)

    def evaluate(self, inputs: Inputs) -> list[Signal]:
        """The order of series is fixed, so that alerts get the same numbers however time is cut."""
        numbers = self.context.profiles.numbers
        return sorted(self._signals(inputs), key=lambda signal: numbers[signal.subject])

    def _signals(self, inputs: Inputs) -> Iterator[Signal]:
        readings = inputs.block.floors
        if self._settings_are_new:
            self._settings_are_new = False
            yield from self._drop_removed_limits(inputs.block.start + inputs.block.step)
        zones = self._zones(readings, inputs.block.pairs)
        first = starts(readings.series, readings.limit)
        before = np.roll(zones, 1)
        before[first] = list(
            map(self._zone_of, readings.series[first].tolist(), readings.limit[first].tolist())
        )
        moved = np.flatnonzero(zones != before)
        # Within a step, a limit that is crossed goes before one that clears, so that the alert stays open.
        for row in moved[np.lexsort((zones[moved] == Zone.CLEAR, readings.at[moved]))].tolist():
            series, at = int(readings.series[row]), int(readings.at[row])
            yield from self._fire_if_due(series, readings, at - 1)
            limit = self._limits(series)[readings.limit[row]]
            yield from self._enter(series, limit, Zone(zones[row]), at, readings, row)
        for series in [
            n for n, state in self._states.items() if any(own.due for own in state.all().values())
        ]:
            yield from self._fire_if_due(series, readings, inputs.block.end)

    @classmethod
    def followed(cls, facts: Json, since: Json) -> Json | None:
        """Between the floor and a recovery, the alert keeps its last figures from below the floor."""
        limit, labels = cls.limit_of(facts), since["labels"]
        if facts.get("no_such_class") or limit.of_class not in (None, *labels):
            return None
        if limit.of_class is None:
            value = since["mcc"] if limit.metric == _MCC else since["metrics"].get(limit.metric)
        else:
            matrix = Matrices.from_dense(since["matrix"])
            value = float(values_of(limit, matrix, labels.index(limit.of_class), None)[0][0])
        if value is None or not limit.sign * (value - limit.floor) < 0:
            return None
        return facts | {"mcc": since["mcc"], "value": value}

    @classmethod
    def summary(cls, case: Case) -> str:
        limit, window = cls.limit_of(case.facts), case.facts["window"]
        if case.facts.get("no_such_class"):
            lack = "positive class" if limit.of_class is None else "such class"
            return (
                f"{case.who} has a floor on {limit.words} that cannot be judged, since it has had no {lack}"
            )
        value = case.facts.get("value", case.facts["mcc"])
        level = (
            "only one class predicted"
            if value is None
            else f"{limit.definition.words} {_beyond(value, limit)}"
        )
        level += "" if limit.of_class is None else f" for class {limit.of_class}"
        side = "above its ceiling" if limit.definition.lower_is_better else "below its floor"
        span = f"{window} cases" if window.isdecimal() else window
        text = f"{case.who} is {side} of {limit.floor:,g}: {level} over {span} since {case.began}"
        if others := case.facts.get("also"):
            named = " and ".join(others) if len(others) <= 2 else counted(len(others), "other metric")
            return f"{text}; it is also past its limit on {named}"
        mistakes = wording.mistakes(case) if limit.key == _MCC else None
        return f"{text}; it {mistakes}" if mistakes else text

    @classmethod
    def advice(cls, case: Case) -> str | None:
        if not case.facts.get("no_such_class"):
            return None
        if case.facts["class"] is None:
            return "Set the model's `positive`, or put the limit under a class in `floor.classes`."
        return "Check the spelling under `floor.classes`. If the class is only rare, this ends when it comes."

    def _model(self, series: int) -> ModelSettings:
        return self.context.profiles.settings(self.context.subject(series).model)

    def _floor(self, series: int) -> FloorSettings:
        floor: FloorSettings = self.settings(self.context.subject(series).model)
        return floor

    def _limits(self, series: int) -> list[MetricLimit]:
        floor = self.stated_in(self._model(series))
        return floor.limits if floor else []

    def _zone_of(self, series: int, limit: int) -> Zone:
        state = self._states.get(series)
        own = state and state.all().get(self._limits(series)[limit].key)
        return own.zone if own else Zone.CLEAR

    def _tabulate_new_series(self) -> None:
        rows: list[tuple[float, ...]] = []
        firsts = []
        for series in range(len(self._first_row), len(self.context.profiles.places)):
            firsts.append(len(self._table) + len(rows))
            for limit in self._limits(series):
                floor, metric = self._floor(series), limit.definition
                least = floor.min_pairs, floor.min_cases if metric.cases else 0
                rows.append(
                    (
                        limit.sign,
                        limit.floor,
                        limit.clear,
                        metric.least,
                        metric.most,
                        *least,
                        limit.key == _MCC,
                    )
                )
        if firsts:
            self._first_row = np.append(self._first_row, firsts)
            self._table = np.vstack([self._table, *([rows] if rows else [])])

    @np.errstate(invalid="ignore")
    def _zones(self, readings: Readings, pairs: Cells) -> Ints:
        if not len(readings):
            return np.empty(0, np.int64)
        self._tabulate_new_series()
        rows = self._table[self._first_row[readings.series] + readings.limit]
        sign, floor, clear, least, most, min_pairs, min_cases, is_mcc = rows.T
        value = readings.value.round(12)  # A value exactly at a limit must count as at it.
        above, is_clear = sign * (value - floor), sign * (value - clear) >= 0
        # As a window drains, what is left of it is noisy enough to look like a recovery.
        noise = np.sqrt(((value - least) * (most - value)).clip(0) / readings.cases.clip(1))
        doubtful = is_clear & ~(above >= _BEYOND_NOISE * noise)
        if doubtful.any():
            doubtful &= ~self._has_new_pairs(readings, pairs)
        # A segment may rightly get one class only.
        is_whole = self.context.profiles.places[readings.series] == 0
        zones = {
            Zone.TOO_FEW_PAIRS: (readings.n < min_pairs)
            | (readings.has_class & (readings.cases < min_cases)),
            Zone.NO_SUCH_CLASS: ~readings.has_class & is_whole,
            Zone.ONE_CLASS: (readings.missed >= _MISSED) & (is_mcc > 0) & (floor > 0) & is_whole,
            Zone.UNDEFINED: np.isnan(value) | (above == -np.inf) | ~readings.has_class,
            Zone.BELOW: above < 0,
            Zone.BETWEEN: ~is_clear | doubtful,
        }
        return np.select(list(zones.values()), list(zones), Zone.CLEAR)

    def _has_new_pairs(self, readings: Readings, pairs: Cells) -> Mask:
        count, ends = len(self._first_row), pairs.at + self.context.step
        return np.isin(readings.at * count + readings.series, ends * count + pairs.series)

    def _enter(
        self, series: int, limit: MetricLimit, zone: Zone, at: int, readings: Readings, row: int
    ) -> Iterator[Signal]:
        whole = self._states.edit(series)
        whole.fired = bool(whole.fired)
        state, was_blind = whole.of(limit.key), self._is_blind(series)
        was_unjudged = state.fired and not _was_judged(limit, state) and readings.has_class[row]
        state.zone, state.since, state.due = zone, at, None
        if zone in (Zone.BELOW, Zone.ONE_CLASS, Zone.NO_SUCH_CLASS):
            state.due = ceil(at + self._floor(series).hold, self.context.step)
            state.value = float(readings.value[row]) if zone is Zone.BELOW else None
        if was_blind != self._is_blind(series):
            yield NoData(at, self.context.subject(series), self.name, not was_blind)
        if zone is Zone.CLEAR:
            yield from self._fire_if_due(series, readings, at)
        if zone is Zone.CLEAR or was_unjudged:
            yield from self._end(series, limit.key, at, Reason.RECOVERED)

    def _is_blind(self, series: int) -> bool:
        """Returns whether no limit that has fired, or with none, no limit at all, has pairs to go by."""
        states = [self._states[series].of(limit.key) for limit in self._limits(series)]
        return all(s.zone is Zone.TOO_FEW_PAIRS for s in [s for s in states if s.fired] or states)

    def _end(self, series: int, key: str, at: int, reason: Reason) -> Iterator[Signal]:
        """Ends one limit's part in the alert, which stays open for any other that has fired."""
        whole = self._states.edit(series)
        had_fired, whole.of(key).fired = whole.of(key).fired, False
        if left := self._fired(series):
            if had_fired:
                yield self._raised(series, left[0], at, Reason.CHANGED)
        elif had_fired or key == _MCC:
            yield Cleared(at, self.context.subject(series), self.name, reason)
        if not whole.all():
            self._states.forget([series])

    def _drop_removed_limits(self, at: int) -> Iterator[Signal]:
        for series in list(self._states):
            kept = {limit.key for limit in self._limits(series)}
            for key, state in self._states[series].all().items():
                if key not in kept:
                    state.zone, state.due = Zone.CLEAR, None
                    yield from self._end(series, key, at, Reason.RULE_OFF)

    def _fired(self, series: int) -> list[MetricLimit]:
        return [limit for limit in self._limits(series) if self._states[series].of(limit.key).fired]

    def _fire_if_due(self, series: int, readings: Readings, now: int) -> Iterator[Signal]:
        states = self._states[series].all() if series in self._states else {}
        waiting = [
            (state.due, place, limit, state)
            for place, limit in enumerate(self._limits(series))
            if (state := states.get(limit.key)) and state.due
        ]
        for due, place, limit, state in sorted(waiting):
            self._states.edit(series)
            own = readings[slice(*np.searchsorted(readings.series, [series, series + 1]))]
            own = own[slice(*np.searchsorted(own.limit, [place, place + 1]))]
            if state.zone is Zone.BELOW and (taken := np.searchsorted(own.at, min(due, now), "right")):
                value = float(own.value[taken - 1])
                state.value = value if limit.sign * (value - limit.floor) < 0 else state.value
            if due <= now:
                reason = self._news(series, state)
                state.due, state.fired = None, True
                if state.zone is not Zone.NO_SUCH_CLASS or self._fired(series) == [limit]:
                    yield self._raised(series, limit, due, reason)

    def _news(self, series: int, state: LimitState) -> Reason | None:
        """Limits that are crossed together make one page, and one that is crossed later another."""
        others = [self._states[series].of(limit.key) for limit in self._fired(series)]
        if state.fired or not others:
            return None
        return Reason.SPREAD if all(other.since < state.since for other in others) else Reason.CHANGED

    def _raised(self, series: int, limit: MetricLimit, at: int, reason: Reason | None) -> Raised:
        whole = self._states[series]
        state, window = whole.of(limit.key), self._floor(series).window or self._model(series).windows[0]
        crossed = [each for each in self._fired(series) if _was_judged(each, whole.of(each.key))]
        facts = {
            "metric": limit.metric,
            "class": limit.of_class,
            "value": state.value,
            "mcc": state.value if limit.key == _MCC else None,
            "floor": limit.floor,
            "clear": limit.clear,
            "window": window.name,
            "also": [other.words for other in crossed if other != limit],
        }
        severity: Severity = "page"
        if not _was_judged(limit, state):
            facts["no_such_class"], severity = True, "ticket"
        same = Undefined.name if state.zone is Zone.ONE_CLASS else None
        return Raised(at, self.context.subject(series), self.name, state.since, severity, facts, same, reason)


def _was_judged(limit: MetricLimit, state: LimitState) -> bool:
    return state.value is not None or limit.key == _MCC


def _beyond(value: float, limit: MetricLimit) -> str:
    """Returns a value with the digits that it takes to show on the wrong side of its limit."""
    shows = (
        digits
        for digits in (2, 3)
        if round(value, digits) and limit.sign * (round(value, digits) - limit.floor) < 0
    )
    return f"{value:z,.{next(shows, 4) if abs(value) > 5e-5 else 2}f}"
