"""Loads the rules and the alerts, steps them, and saves them.

An alert, what its rule has learnt and its notifications commit together.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from msgspec import Struct, field

from monitor.alerts.alert import Alert
from monitor.alerts.environment import Environment
from monitor.alerts.incidents import unresolved
from monitor.alerts.requests import BaselineRequest
from monitor.alerts.step import AlertState, step
from monitor.config import Config
from monitor.core.catalog import ACTIVE_DAYS
from monitor.core.columns import Ints
from monitor.core.counts import Cells, Clock, Resolution
from monitor.core.events import Gap
from monitor.core.profile import Profiles, Subject
from monitor.core.times import DAY
from monitor.rules.block import Block
from monitor.rules.engine import RuleEngine
from monitor.rules.gap import GapRule
from monitor.rules.signal import Cleared, Reason, Signal
from monitor.rules.state import WHOLE_FEED, RuleState
from monitor.store import alerts, incidents, outbox, progress, requests, rule_states
from monitor.store.counts import CountReader
from monitor.store.database import Connection

_CLOCK = "progress"
_WORSENINGS = (Reason.DROP_DOUBLED, Reason.SPREAD)


class AlertClock(Struct):
    """It is stored with the rules' states, so that a rewind takes it back with them."""

    now: int = 0
    live_since: int = 0
    retired: set[str] = field(default_factory=set)  # the retirements that have been carried out


class Alerting:
    """Its memory runs ahead of the database, so after any failure a new one must be made."""

    def __init__(self, db: Connection, config: Config, profiles: Profiles) -> None:
        self._config, self._context = config, config.rule_context(profiles)
        self._route = cache(config.route)
        self._rules = RuleEngine(self._context, partial(rule_states.load, db))
        self._clock = RuleState(AlertClock)
        self._clock.load(rule_states.load(db, _CLOCK))
        clock, told = self._clock.edit(WHOLE_FEED), incidents.load(db)
        # The monitor's own alert goes by the wall clock, and is the watchdog's.
        loaded = [alert for alert in alerts.find(db, open_only=True) if alert.kind != "monitor"]
        loaded += alerts.find(db, ids=unresolved(told.values()) - {alert.id for alert in loaded})
        self._state = AlertState({alert.id: alert for alert in loaded}, told, clock.now, clock.live_since)
        self._settings_are_new = True

    def use(self, profiles: Profiles) -> None:
        """Takes in the series of a catalog that has grown."""
        self._context.profiles = profiles

    def evaluate(self, db: Connection, block: Block, *, notify: bool) -> None:
        """Shows a block, whose counts have just been stored, to the rules."""
        reader = CountReader(db, self._context.profiles, block.start)
        self._state = replace(self._state, now=block.start)
        requested = self._carry_out_requests(db, reader, block.start + block.step)
        retired = self._clock[WHOLE_FEED].retired
        parts = self._rules.evaluate(
            block,
            lambda model, start, end: reader.scores(model, [start, end], Clock.LABEL),
            partial(reader.pairs, clock=Clock.JUDGED, resolution=Resolution.HOUR),
            reader.predictions,
            partial(self._baseline, reader),
            live=bool(self._state.live_since),
        )
        for end, found in parts:
            signals = [*requested, *(signal for signal in found if signal.subject.model not in retired)]
            self._step(db, reader, signals, end, notify=notify and end == block.end)
            requested = []
        self._save_rule_states(db)

    def out_of_use(self, now: int) -> Ints:
        """Returns the series of the models that are retired, or have long made no prediction."""
        models, since = self._context.profiles.catalog.models, now - ACTIVE_DAYS * DAY
        feeds = self._rules.feeds.states.items()
        idle = [series for series, feed in feeds if feed.retired or feed.predictions.last < since]
        retired = [models[model] for model in self._clock[WHOLE_FEED].retired if model in models]
        return np.array(idle + retired, np.int64)

    def report_gaps(self, db: Connection, gaps: Sequence[Gap], now: int) -> None:
        if gaps:
            # These are stamped by the wall clock, which must not make the alerts of a backlog expire.
            state = self._state
            self._state = replace(state, now=now)
            self._step(
                db, self._reader(db), [GapRule.signal(gap, now) for gap in gaps], state.now, notify=False
            )
            self._state = replace(self._state, now=state.now)

    def end_replay(self, db: Connection) -> None:
        """Withdraws the alerts that only mark the end of the files, in which labels outlast predictions."""
        last = self._rules.feeds.last_prediction
        stopped = (alert for alert in self._state.open if alert.definition.reports_stopped == "predictions")
        mistaken = [alert for alert in stopped if 0 < last < alert.fired_at]
        self._step(
            db, self._reader(db), self._cleared(mistaken, Reason.EXPIRED), self._state.now, notify=False
        )
        alerts.remove(db, [alert.id for alert in mistaken if alert.id not in self._state.alerts])

    def delete(self, db: Connection, models: Collection[str]) -> None:
        """Removes these models' alerts. Those whose resolve is still to be sent are ended, and stay."""
        ended = self._cleared((alert for alert in self._state.open if alert.model in models), Reason.DELETED)
        self._step(db, self._reader(db), ended, self._state.now, notify=False)
        own = [alert for alert in alerts.find(db) if alert.model in models]
        alerts.save(
            db, [replace(alert, reason=Reason.DELETED) for alert in own if alert.id in self._state.alerts]
        )
        alerts.remove(db, [alert.id for alert in own if alert.id not in self._state.alerts])

    def rewind(self, db: Connection, to: int) -> None:
        """Makes the alerts agree with that moment, just before the rules' states are put back to it."""
        self._ask_for_pins_again(db)
        touched = [alert for alert in alerts.find(db, start=to + 1) if alert.definition.rewinds]
        touched = [alert for alert in touched if alert.reason is not Reason.DELETED]
        later = [alert for alert in touched if alert.fired_at > to]
        unsent = [alert.id for alert in later if alert.incident not in self._state.incidents]
        # The resolves go before any alert is reopened, since reading again will most likely end it again.
        ended = self._cleared((alert for alert in later if alert.resolved_at is None), Reason.REWOUND)
        self._step(db, self._reader(db), ended, self._state.now, notify=True)
        alerts.remove(db, unsent)

        # What has happened to the others since is undone, so that it is no news when it happens again.
        open_then = [
            alert for alert in touched if alert.fired_at <= to and alert.reason is not Reason.REWOUND
        ]
        undone = alerts.take_history(db, [alert.id for alert in open_then], after=to)
        worsened = Counter(change.alert for change in undone if change.reason in _WORSENINGS)
        alerts.save(db, [_reopened(alert, worsened[alert.id]) for alert in open_then])
        self._save_rule_states(db)

    # --- Load, step, save

    def _step(
        self, db: Connection, reader: CountReader, signals: list[Signal], now: int, *, notify: bool
    ) -> None:
        before, silences = self._state, []
        if notify and (before.alerts or signals):
            before, silences = _acknowledged_as_stored(db, before), requests.silences_at(db, now)
        environment = Environment(
            context=self._context,
            past=reader,
            baseline=partial(self._baseline, reader),
            route=self._route,
            filtered={name for name, channel in self._config.channels.items() if channel.is_filtered},
            new_id=partial(next, alerts.new_ids(db)),
            alerts_url=self._config.alerts_url,
        )
        result = step(before, signals, silences, now, environment, notify=notify)

        # The old alerts go first, since a new one may take the place of one that has just been resolved.
        alerts.save(db, [alert for alert in result.changed if alert.id in before.alerts])
        alerts.add(db, [alert for alert in result.changed if alert.id not in before.alerts])
        alerts.add_history(db, result.transitions)
        alerts.clear_acknowledgements(db, result.unacknowledged)
        incidents.save(db, before.incidents, result.state.incidents)
        outbox.add(db, result.notifications, result.state.now)
        self._state = result.state

    def _save_rule_states(self, db: Connection) -> None:
        clock = self._clock.edit(WHOLE_FEED)
        clock.now, clock.live_since = self._state.now, self._state.live_since
        for name, states in (self._rules.dump() | {_CLOCK: self._clock.dump()}).items():
            rule_states.save(db, name, states)

    def _reader(self, db: Connection) -> CountReader:
        return CountReader(db, self._context.profiles, progress.evaluated_to(db))

    def _baseline(self, reader: CountReader, series: int, before: int) -> Cells:
        baselines = self._rules.baselines
        if pin := baselines.pins.get(series):
            return self._cells_of(series, pin.cells)
        status = baselines.detector.status(series)
        return reader.pairs(
            [series], status.learnt_from or 0, min(status.learnt_to or 0, before), Clock.JUDGED
        )

    def _cleared(
        self, ended: Iterable[Alert], reason: Reason, at: int | None = None, by: str | None = None
    ) -> list[Signal]:
        at = self._state.now if at is None else at
        return [Cleared(at, alert.subject, alert.rule, reason, by=by) for alert in ended]

    # --- What people have asked for

    def _carry_out_requests(self, db: Connection, reader: CountReader, at: int) -> list[Signal]:
        """Changes what the rules know, and returns the signals that end the alerts concerned."""
        signals: list[Signal] = []
        if self._settings_are_new:
            self._settings_are_new = False
            off = (a for a in self._state.open if not a.definition.watches(self._context, a.subject))
            signals += self._cleared(off, Reason.RULE_OFF, at)
        clock, retired = self._clock.edit(WHOLE_FEED), requests.retired(db)
        for model in sorted(retired ^ clock.retired):
            self._rules.forget(self._context.profiles.family(model))
            signals += self._cleared((a for a in self._state.open if a.model == model), Reason.RETIRED, at)
        clock.retired = retired
        for request in requests.waiting_baselines(db):
            signals += self._replace_baseline(db, reader, request, at)
        return signals

    def _replace_baseline(
        self, db: Connection, reader: CountReader, request: BaselineRequest, at: int
    ) -> Iterator[Signal]:
        """The request goes on waiting while its model, or a label of its matrix, is unknown."""
        profiles, matrix = self._context.profiles, request.cells or []
        first = profiles.numbers.get(Subject(request.model, request.segment))
        if first is None or len(cells := self._cells_of(first, matrix)) < len(matrix):
            return
        requests.remove_baseline(db, request)
        pin = self._rules.baselines.pins.get(first)
        if pin and matrix and set(pin.cells) == set(map(tuple, matrix)):
            return
        family = [first] if request.segment or matrix else profiles.family(request.model)
        if request.period:
            cells = reader.pairs(family, *request.period)
        self._rules.relearn(family)
        self._rules.baselines.pin(cells, request.period)
        subjects = {profiles.subjects[series] for series in family}
        ended = (alert for alert in self._state.open if alert.subject in subjects and alert.has_level)
        yield from self._cleared(ended, Reason.NEW_BASELINE, at, request.by)

    def _ask_for_pins_again(self, db: Connection) -> None:
        waiting = {Subject(request.model, request.segment) for request in requests.waiting_baselines(db)}
        for series, pin in self._rules.baselines.pins.items():
            model, segment = subject = self._context.subject(series)
            if model and subject not in waiting:
                requests.add_baseline(db, BaselineRequest(model=model, segment=segment, cells=pin.cells))

    def _cells_of(self, series: int, named: list[tuple[str, str, int]]) -> Cells:
        """Returns cells whose labels are text as counts, less those with a label that no event has had."""
        numbers = self._context.profiles.catalog.labels.numbers
        rows = [(0, series, numbers[a], numbers[p], n) for a, p, n in named if a in numbers and p in numbers]
        return Cells(*np.array(rows, np.int64).reshape(-1, 5).T)


def _acknowledged_as_stored(db: Connection, state: AlertState) -> AlertState:
    """People acknowledge from other processes, so the database knows best."""
    stored, updated = alerts.acknowledgements(db), dict(state.alerts)
    for alert in state.open:
        at, by = stored.get(alert.id, (None, None))
        if (at, by) != (alert.acknowledged_at, alert.acknowledged_by):
            updated[alert.id] = replace(alert, acknowledged_at=at, acknowledged_by=by)
    return replace(state, alerts=updated)


def _reopened(alert: Alert, worsenings_undone: int) -> Alert:
    facts = {
        name: fact for name, fact in alert.facts.items() if name not in ("as_of", "raised_at", "ended_at")
    }
    if worsenings_undone:
        facts.pop("worsened", None)
    escalations = max(alert.escalations - worsenings_undone, 0)
    return replace(
        alert, resolved_at=None, reason=Reason.FIRED, accepted_by=None, facts=facts, escalations=escalations
    )
