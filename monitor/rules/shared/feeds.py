"""Follows each model's predictions and outcomes, and finds when one of them stops or resumes.

`no_predictions` and `no_outcomes` share it, since outcomes are missed only while predictions go on.
"""

from collections.abc import Iterator
from heapq import merge
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.core.columns import Ints, distinct, starts
from monitor.core.counts import Delays, Predictions
from monitor.core.times import DAY, ceil
from monitor.rules.block import Block
from monitor.rules.context import Context
from monitor.rules.shared.rhythm import LULL, NIGHT, TERM, WEEK, Rhythm, grace
from monitor.rules.signal import Json
from monitor.rules.state import RuleState

FEEDS = "feeds"  # The name of its stored state, which queries read too.
LATE = 1.5  # times `expect_every`

FeedName = Literal["predictions", "outcomes"]


class FeedChange(NamedTuple):
    at: int
    series: int
    feed: FeedName
    event: Literal["stopped", "resumed", "retired"]
    # These describe a feed that has stopped.
    since: int = 0
    started: bool = True
    longest_silence: int | None = None
    sparse: bool = False

    @property
    def facts(self) -> Json:
        return {"started": self.started, "longest_silence": self.longest_silence}


class FeedState(Struct, array_like=True):
    predictions: Rhythm = field(default_factory=Rhythm)
    outcomes: Rhythm = field(default_factory=Rhythm)
    no_predictions: bool = False
    no_outcomes: bool = False
    resumed_at: int = 0  # when predictions last came back from an outage or a long pause
    retired: bool = False  # by `retire_after`, until it predicts again


class _Activity(NamedTuple):
    """The steps in which models had events, in order of model and time."""

    series: Ints
    at: Ints
    n: Ints


class _Burst(NamedTuple):
    """Steps in which a model had events, with no silence between them that could matter."""

    series: int
    start: int
    feed: FeedName
    end: int
    events: int


class Feeds:
    def __init__(self, context: Context) -> None:
        self._context, self._step = context, context.step
        self.states = RuleState(FeedState)
        stated = [LULL]
        for entry in ["*", *context.entries]:
            stated += [self._expect_every(entry, "predictions"), self._expect_every(entry, "outcomes")]
            stated.append(context.profiles.settings(entry).retire_after or 0)
        self._shortest_silence = min(seconds for seconds in stated if seconds)

    @property
    def last_prediction(self) -> int:
        return max((state.predictions.last for state in self.states.values()), default=0)

    def observe(self, block: Block) -> Iterator[FeedChange]:
        predicted, labelled = _active_steps(block.predictions), _active_steps(block.delays)
        bursts = merge(self._bursts(labelled, "outcomes"), self._bursts(predicted, "predictions"))
        for series, own in groupby(bursts, lambda burst: burst.series):
            state = self.states.edit(series)
            for burst in own:
                yield from self._wait(series, state, burst.start, predicted, block.start)
                yield from self._take(state, burst)
        for series, state in self.states.items():
            yield from self._wait(series, state, block.end, predicted, block.start)

    def _expect_every(self, model: str | None, feed: FeedName) -> int:
        return self._context.rule_settings(f"no_{feed}", model).expect_every or 0

    def _bursts(self, active: _Activity, feed: FeedName) -> Iterator[_Burst]:
        series, at, n = active
        first = starts(series, at // TERM)
        first[1:] |= np.diff(at) - self._step >= self._shortest_silence
        ends, events = at[np.roll(first, -1)] + self._step, np.add.reduceat(n, np.flatnonzero(first))
        for number, start, end, count in np.c_[series[first], at[first], ends, events].tolist():
            yield _Burst(number, start, feed, end, count)

    def _take(self, state: FeedState, burst: _Burst) -> Iterator[FeedChange]:
        at = burst.start + self._step
        if burst.feed == "predictions":
            if state.no_predictions:
                yield FeedChange(at, burst.series, burst.feed, "resumed")
            paused = state.predictions.last <= min(state.outcomes.last, burst.start - NIGHT)
            if state.no_predictions or paused:
                state.resumed_at = at
            state.no_predictions = state.retired = False
            state.predictions = self._rhythm_after(state.predictions, burst)
        else:
            if state.no_outcomes:
                yield FeedChange(at, burst.series, burst.feed, "resumed")
            state.no_outcomes = False
            state.outcomes = self._rhythm_after(state.outcomes, burst)

    def _rhythm_after(self, rhythm: Rhythm, burst: _Burst) -> Rhythm:
        silence = burst.start - rhythm.last
        if silence >= self._shortest_silence:
            retire_after = self._context.profiles.settings(self._model(burst.series)).retire_after
            # A retirement is no part of a model's rhythm.
            if retire_after and silence >= retire_after:
                rhythm = Rhythm()
        rhythm.add(burst.start, burst.end, burst.events)
        return rhythm

    def _model(self, series: int) -> str:
        return self._context.profiles.catalog.series[series].model

    def _wait(
        self, series: int, state: FeedState, now: int, predicted: _Activity, earliest: int
    ) -> list[FeedChange]:
        """Returns what falls due up to `now`, if no more events come."""
        last_prediction = state.predictions.last
        last_outcome = state.outcomes.last or state.predictions.first
        silence = now - min(last_prediction, last_outcome)
        if state.retired or not last_prediction or silence < self._shortest_silence:
            return []
        model, changes = self._model(series), []
        retire_after = self._context.profiles.settings(model).retire_after
        retires = ceil(last_prediction + retire_after, self._step) if retire_after else None
        if not state.no_outcomes:
            due = self._due(state.outcomes, last_outcome, self._expect_every(model, "outcomes"))
            # A hole in the predictions comes back as a hole in their labels.
            due = max(due, state.resumed_at + NIGHT)
            # Outcomes are missed only while predictions go on. Otherwise there is nothing to label.
            if due < now and due < last_prediction and (at := _next_step(predicted, series, due, now)):
                state.no_outcomes = True
                changes.append(_stopped(at + self._step, series, "outcomes", state.outcomes, last_outcome))
        if not state.no_predictions:
            rhythm, expect_every = state.predictions, self._expect_every(model, "predictions")
            sparse = rhythm.sparse and not expect_every
            due = max(self._due(rhythm, last_prediction, expect_every), earliest)
            if sparse and not rhythm.known:
                due = max(due, ceil(last_prediction + WEEK + DAY, self._step))
            if due <= min(now, retires or now):
                state.no_predictions = True
                stopped = _stopped(due, series, "predictions", rhythm, last_prediction)
                changes.append(stopped._replace(sparse=sparse))
        if retires and retires <= now:
            state.retired, state.no_predictions, state.no_outcomes = True, False, False
            changes.append(FeedChange(max(retires, earliest), series, "predictions", "retired"))
        if changes:
            self.states.edit(series)
        return changes

    def _due(self, rhythm: Rhythm, last: int, expect_every: int) -> int:
        if expect_every:
            return ceil(last + LATE * expect_every, self._step)
        return ceil(last + (rhythm.allowed_silence(self._step) if rhythm.last else grace(last)), self._step)


def _active_steps(counted: Predictions | Delays) -> _Activity:
    rows, group = distinct(counted.series, counted.at)
    return _Activity(counted.series[rows], counted.at[rows], np.bincount(group, counted.n).astype(np.int64))


def _next_step(active: _Activity, series: int, start: int, end: int) -> int | None:
    own = active.at[slice(*np.searchsorted(active.series, [series, series + 1]))]
    later = own[np.searchsorted(own, start) :]
    return int(later[0]) if len(later) and later[0] < end else None


def _stopped(at: int, series: int, feed: FeedName, rhythm: Rhythm, last: int) -> FeedChange:
    longest = rhythm.longest if rhythm.known else None
    return FeedChange(at, series, feed, "stopped", last, bool(rhythm.last), longest)
