"""`rejects` and `unmatched`: too large a share of the events cannot be counted."""

from collections.abc import Iterator
from math import sqrt

import numpy as np
from msgspec import Struct

from monitor.alerts.alert import Rule, Severity, Subject
from monitor.alerts.signal import Cleared, Raised, Signal
from monitor.alerts.subjects import Subjects
from monitor.core.columns import Ints
from monitor.core.counts import Flow
from monitor.core.times import DAY
from monitor.evaluate.block import Block
from monitor.rules.memory import Memory

_SAMPLE = 50  # events, at least
_STEPS = {Rule.REJECTS: 5, Rule.UNMATCHED: 15}  # that a sample spans, at least
_NEARLY_ALL = 0.9
_LATE_PREDICTIONS = 4 * DAY


class Share(Struct):
    # The sample being taken.
    start: int = 0
    n: int = 0
    wasted: int = 0
    # What earlier ones showed.
    severity: Severity | None = None
    bad_since: int | None = None
    has_worked: bool = False
    met_late: bool = False  # outcomes often come before their predictions


class UnusableEvents:
    def __init__(self, subjects: Subjects) -> None:
        self.settings = subjects.settings(None)
        self.memory = Memory(Share)

    def review(self, block: Block) -> Iterator[Signal]:
        steps, step_of = np.unique(block.traffic.at, return_inverse=True)
        flows = np.zeros((len(Flow), len(steps)), np.int64)
        np.add.at(flows, (block.traffic.flow, step_of), block.traffic.n)
        events = flows[Flow.ACCEPTED] + flows[Flow.REJECTED]
        for rule, n, wasted in (
            (Rule.REJECTS, events, flows[Flow.REJECTED]),
            (Rule.UNMATCHED, flows[Flow.LABELLED], flows[Flow.UNMATCHED]),
        ):
            state, active = self.memory.edit(rule.rank), (n != 0) | (wasted != 0)
            span = _STEPS[rule] * block.step
            for at in _samples(state, steps[active], n[active].clip(0), wasted[active], span, block):
                yield from self._judge(rule, state, at)

    def _judge(self, rule: Rule, state: Share, at: int) -> Iterator[Signal]:
        limit = getattr(self.settings, rule).share * state.n
        state.met_late |= state.wasted < -max(state.n / 2, _SAMPLE)
        if state.wasted < limit / 2:
            if state.severity:
                yield Cleared(at, Subject(), rule)
            state.severity, state.bad_since, state.has_worked = None, None, True
            return
        severity = _severity(rule, state, limit)
        state.bad_since = (state.bad_since or state.start) if severity or state.severity else None
        if not (severity and state.bad_since) or state.severity in (severity, "page"):
            return
        if not state.met_late or at - state.bad_since >= _LATE_PREDICTIONS:
            state.severity = severity
            facts = {"n": state.n, "wasted": min(state.wasted, state.n), "has_worked": state.has_worked}
            yield Raised(at, Subject(), rule, state.bad_since, severity, facts)


def _severity(rule: Rule, sample: Share, limit: float) -> Severity | None:
    nearly_all = sample.wasted >= max(_NEARLY_ALL * sample.n, limit)
    if rule is Rule.UNMATCHED and not sample.has_worked:
        # Outcomes may cover more than the models score, or be of predictions from before the monitor's time.
        return "ticket" if nearly_all else None
    return "page" if nearly_all else "ticket" if sample.wasted >= limit + 3 * sqrt(limit) else None


def _samples(sample: Share, at: Ints, n: Ints, wasted: Ints, span: int, block: Block) -> Iterator[int]:
    """Fills one sample after another, and gives the time at which each is complete."""
    events, waste = np.append(0, n.cumsum()), np.append(0, wasted.cumsum())
    taken = 0
    while sample.start or taken < len(at):
        sample.start = sample.start or int(at[taken])
        end = sample.start + span
        if sample.n < _SAMPLE:
            filling = int(events.searchsorted(events[taken] + _SAMPLE - sample.n)) - 1
            end = max(end, (int(at[filling]) if filling < len(at) else block.end) + block.step)
        stop = int(at.searchsorted(end))
        sample.n += int(events[stop] - events[taken])
        sample.wasted += int(waste[stop] - waste[taken])
        if end > block.end:
            return
        yield end
        sample.start, sample.n, sample.wasted, taken = 0, 0, 0, stop
