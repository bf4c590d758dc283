"""What `rejects` and `unmatched` have in common: too large a share of the events cannot be counted."""

from collections.abc import Iterator
from math import sqrt
from typing import ClassVar, Generic, TypeVar

import numpy as np
from msgspec import Struct

from monitor.core.columns import Ints
from monitor.core.counts import Flow
from monitor.core.profile import Subject
from monitor.core.times import DAY
from monitor.rules.block import Block
from monitor.rules.context import Context
from monitor.rules.rule import Inputs, Rule, RuleSettings
from monitor.rules.signal import Cleared, Raised, Severity, Signal
from monitor.rules.state import WHOLE_FEED
from monitor.rules.wording import Case

_LEAST_EVENTS = 50  # in a sample
_NEARLY_ALL = 0.9
_LATE_PREDICTIONS = 4 * DAY


class WasteSettings(RuleSettings):
    share: float


class WasteState(Struct):
    # The sample being taken.
    start: int = 0
    n: int = 0
    wasted: int = 0
    # What earlier ones showed.
    severity: Severity | None = None
    bad_since: int | None = None
    has_worked: bool = False
    met_late: bool = False  # Outcomes often come before their predictions.


S = TypeVar("S", bound=WasteSettings)


class WasteRule(Rule[S], Generic[S]):
    kind = "feed"
    feed_wide = True
    counted: ClassVar[tuple[Flow, ...]]  # Together, these flows are the whole.
    wasted: ClassVar[Flow]
    least_steps: ClassVar[int]  # in a sample
    what_happened: ClassVar[str]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._states = self.state(WasteState)

    def evaluate(self, inputs: Inputs) -> Iterator[Signal]:
        block, state = inputs.block, self._states.edit(WHOLE_FEED)
        steps, step_of = np.unique(block.traffic.at, return_inverse=True)
        flows = np.zeros((len(Flow), len(steps)), np.int64)
        np.add.at(flows, (block.traffic.flow, step_of), block.traffic.n)
        n, wasted = flows[list(self.counted)].sum(axis=0), flows[self.wasted]
        active = (n != 0) | (wasted != 0)
        for at in self._fill_samples(state, steps[active], n[active].clip(0), wasted[active], block):
            yield from self._judge(state, at)

    def severity_of(self, sample: WasteState, limit: float) -> Severity | None:
        """Returns how bad a sample is, in which `limit` events may be wasted."""
        if sample.wasted >= max(_NEARLY_ALL * sample.n, limit):
            return "page"
        return "ticket" if sample.wasted >= limit + 3 * sqrt(limit) else None

    @classmethod
    def summary(cls, case: Case) -> str:
        wasted, n = case.facts["wasted"], case.facts["n"]
        return f"{wasted:,} of the last {n:,} {cls.what_happened}; it began at {case.began}"

    def _judge(self, state: WasteState, at: int) -> Iterator[Signal]:
        limit = self.settings(None).share * state.n
        state.met_late |= state.wasted < -max(state.n / 2, _LEAST_EVENTS)
        if state.wasted < limit / 2:
            if state.severity:
                yield Cleared(at, Subject(), self.name)
            state.severity, state.bad_since, state.has_worked = None, None, True
            return
        severity = self.severity_of(state, limit)
        if not (severity or state.severity):
            state.bad_since = None
            return
        state.bad_since = state.bad_since or state.start
        if severity is None or state.severity in (severity, "page"):
            return
        if not state.met_late or at - state.bad_since >= _LATE_PREDICTIONS:
            state.severity = severity
            facts = {"n": state.n, "wasted": min(state.wasted, state.n), "has_worked": state.has_worked}
            yield Raised(at, Subject(), self.name, state.bad_since, severity, facts)

    def _fill_samples(
        self, sample: WasteState, at: Ints, n: Ints, wasted: Ints, block: Block
    ) -> Iterator[int]:
        """Fills one sample after another, and yields the time at which each is complete."""
        events, waste = np.append(0, n.cumsum()), np.append(0, wasted.cumsum())
        taken = 0
        while sample.start or taken < len(at):
            sample.start = sample.start or int(at[taken])
            end = sample.start + self.least_steps * block.step
            if sample.n < _LEAST_EVENTS:
                filling = int(events.searchsorted(events[taken] + _LEAST_EVENTS - sample.n)) - 1
                filled_in = int(at[filling]) if filling < len(at) else block.end
                end = max(end, filled_in + block.step)
            stop = int(at.searchsorted(end))
            sample.n += int(events[stop] - events[taken])
            sample.wasted += int(waste[stop] - waste[taken])
            if end > block.end:
                return
            yield end
            sample.start, sample.n, sample.wasted, taken = 0, 0, 0, stop
