"""`no_predictions` and `no_outcomes`: a feed has stopped, or has never started."""

from collections.abc import Iterator
from dataclasses import replace
from heapq import merge
from itertools import groupby
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from monitor.alerts.alert import Reason, Rule, Subject
from monitor.alerts.signal import Cleared, Raised, Signal
from monitor.alerts.subjects import Subjects
from monitor.config.rules import FeedRule
from monitor.core.columns import Ints, distinct, starts
from monitor.core.counts import Delays, Predictions
from monitor.core.times import DAY, ceil
from monitor.evaluate.block import Block
from monitor.rules.memory import Memory
from monitor.rules.rhythm import LATE, LULL, NIGHT, TERM, WEEK, Rhythm, grace


class Feeds(Struct, array_like=True):
    predictions: Rhythm = field(default_factory=Rhythm)
    outcomes: Rhythm = field(default_factory=Rhythm)
    no_predictions: bool = False
    no_outcomes: bool = False
    resumed_at: int = 0  # when predictions last came back from an outage or a long pause
    retired: bool = False  # by `retire_after`, until it predicts again


class Activity(NamedTuple):
    """The steps in which models were heard from, in order of model and time."""

    series: Ints
    at: Ints
    n: Ints


class Spell(NamedTuple):
    """Steps in which a model was heard from, with no silence between them that could matter."""

    series: int
    start: int
    predicting: bool  # otherwise, outcomes came
    end: int
    events: int


class StoppedFeeds:
    def __init__(self, subjects: Subjects) -> None:
        self.subjects = subjects
        self.memory = Memory(Feeds)
        self._step = subjects.config.step
        settings = map(subjects.settings, ["*", *subjects.config.models])
        stated = [
            (s.no_predictions.expect_every, s.no_outcomes.expect_every, s.retire_after) for s in settings
        ]
        self._shortest = min([LULL, *(seconds for row in stated for seconds in row if seconds)])

    def review(self, block: Block) -> Iterator[Signal]:
        """A model that `retire_after` retires gives a `no_predictions` cleared for that reason."""
        predicted = _active_steps(block.predictions)
        labelled = _active_steps(block.delays)
        spells = merge(self._spells(labelled, predicting=False), self._spells(predicted, predicting=True))
        for series, own in groupby(spells, lambda spell: spell.series):
            feeds = self.memory.edit(series)
            for spell in own:
                yield from self._wait(series, feeds, spell.start, predicted, block.start)
                yield from self._hear(feeds, spell)
        for series, feeds in self.memory.items():
            yield from self._wait(series, feeds, block.end, predicted, block.start)

    @property
    def last_prediction(self) -> int:
        return max((feeds.predictions.last for feeds in self.memory.values()), default=0)

    def _spells(self, active: Activity, *, predicting: bool) -> Iterator[Spell]:
        series, at, n = active
        first = starts(series, at // TERM)
        first[1:] |= np.diff(at) - self._step >= self._shortest
        ends, events = at[np.roll(first, -1)] + self._step, np.add.reduceat(n, np.flatnonzero(first))
        for number, start, end, count in np.c_[series[first], at[first], ends, events].tolist():
            yield Spell(number, start, predicting, end, count)

    def _hear(self, feeds: Feeds, spell: Spell) -> Iterator[Signal]:
        at, subject = spell.start + self._step, self.subjects[spell.series]
        if spell.predicting:
            if feeds.no_predictions:
                yield Cleared(at, subject, Rule.NO_PREDICTIONS)
            paused = feeds.predictions.last <= min(feeds.outcomes.last, spell.start - NIGHT)
            if feeds.no_predictions or paused:
                feeds.resumed_at = at
            feeds.no_predictions = feeds.retired = False
            feeds.predictions = self._after(feeds.predictions, spell)
        else:
            if feeds.no_outcomes:
                yield Cleared(at, subject, Rule.NO_OUTCOMES)
            feeds.no_outcomes = False
            feeds.outcomes = self._after(feeds.outcomes, spell)

    def _after(self, rhythm: Rhythm, spell: Spell) -> Rhythm:
        """A retirement is no part of a model's rhythm."""
        if (silence := spell.start - rhythm.last) >= self._shortest:
            retire_after = self.subjects.settings_of(spell.series).retire_after
            rhythm = Rhythm() if retire_after and silence >= retire_after else rhythm
        rhythm.hear(spell.start, spell.end, spell.events)
        return rhythm

    def _wait(self, series: int, feeds: Feeds, now: int, predicted: Activity, earliest: int) -> list[Signal]:
        """What falls due up to `now`, if nothing more is heard."""
        last_prediction = feeds.predictions.last
        last_outcome = feeds.outcomes.last or feeds.predictions.first
        if feeds.retired or not last_prediction or now - min(last_prediction, last_outcome) < self._shortest:
            return []
        subject, settings = self.subjects[series], self.subjects.settings_of(series)
        retires = ceil(last_prediction + settings.retire_after, self._step) if settings.retire_after else None
        signals: list[Signal] = []
        if not feeds.no_outcomes:
            due = self._due(feeds.outcomes, last_outcome, settings.no_outcomes)
            # A hole in the predictions comes back as a hole in their labels.
            due = max(due, feeds.resumed_at + NIGHT)
            # Outcomes are missed only while predictions go on. Otherwise there is nothing to label.
            if due < now and due < last_prediction and (at := _next_step(predicted, series, due, now)):
                feeds.no_outcomes = True
                signals.append(
                    _silent(at + self._step, subject, Rule.NO_OUTCOMES, feeds.outcomes, last_outcome)
                )
        if not feeds.no_predictions:
            rhythm = feeds.predictions
            sparse = rhythm.sparse and not settings.no_predictions.expect_every
            due = max(self._due(rhythm, last_prediction, settings.no_predictions), earliest)
            if sparse and not rhythm.known:
                due = max(due, ceil(last_prediction + WEEK + DAY, self._step))
            if due <= min(now, retires or now):
                feeds.no_predictions = True
                stopped = _silent(due, subject, Rule.NO_PREDICTIONS, rhythm, last_prediction)
                signals.append(replace(stopped, severity="ticket") if sparse else stopped)
        if retires and retires <= now:
            feeds.retired, feeds.no_predictions, feeds.no_outcomes = True, False, False
            signals.append(Cleared(max(retires, earliest), subject, Rule.NO_PREDICTIONS, Reason.RETIRED))
        if signals:
            self.memory.edit(series)
        return signals

    def _due(self, rhythm: Rhythm, last: int, settings: FeedRule) -> int:
        if settings.expect_every:
            return ceil(last + LATE * settings.expect_every, self._step)
        return ceil(last + (rhythm.patience(self._step) if rhythm.last else grace(last)), self._step)


def _active_steps(counted: Predictions | Delays) -> Activity:
    rows, group = distinct(counted.series, counted.at)
    return Activity(counted.series[rows], counted.at[rows], np.bincount(group, counted.n).astype(np.int64))


def _next_step(active: Activity, series: int, start: int, end: int) -> int | None:
    own = active.at[slice(*np.searchsorted(active.series, [series, series + 1]))]
    found = own[np.searchsorted(own, start) :][:1]
    return int(found[0]) if len(found) and found[0] < end else None


def _silent(at: int, subject: Subject, rule: Rule, rhythm: Rhythm, last: int) -> Raised:
    facts = {"started": bool(rhythm.last), "longest_silence": rhythm.longest if rhythm.known else None}
    return Raised(at, subject, rule, last, "page" if rhythm.last else "ticket", facts)
