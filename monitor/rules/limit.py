"""`limit`: a limit on names has been reached, so something is not being tracked."""

from collections.abc import Iterator

from msgspec import Struct, field

from monitor.core import catalog
from monitor.core.catalog import NO_SERIES, Limit
from monitor.core.profile import Subject
from monitor.core.times import DAY
from monitor.rules.context import Context
from monitor.rules.rule import Inputs, Rule, RuleSettings
from monitor.rules.signal import Cleared, Raised, Signal
from monitor.rules.wording import Case

_OVER_AFTER = DAY  # with nothing past a limit

_WHAT_HAPPENS = {
    "models": f"events of new models are rejected, past {catalog.MAX_MODELS:,} active ones",
    "labels": f"outcomes with new labels are rejected, past {catalog.MAX_LABELS:,} active ones",
    "classes": f"events with new classes are rejected, past {catalog.MAX_CLASSES:,}",
    "versions": "its new versions are not tracked",
    "segments": "its new segments are not tracked",
}


class Reached(Struct):
    limits: list[str] = field(default_factory=list)
    since: int = 0
    latest: int = 0


class LimitRule(Rule[RuleSettings]):
    """A limit that all models share is reported for the whole feed, and any other for its model."""

    name = "limit"
    kind = "feed"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._states = self.state(Reached)

    def forget(self, series: list[int]) -> None:
        self._states.forget(series)

    def evaluate(self, inputs: Inputs) -> Iterator[Signal]:
        block = inputs.block
        for start, series, number, _ in zip(*(c.tolist() for c in block.excess.columns()), strict=True):
            yield from self._end_if_over(series, start)
            state, limit = self._states.edit(series), Limit(number).name.lower()
            state.since, state.latest = state.since or start, start + block.step
            if limit not in state.limits:
                state.limits.append(limit)
                facts = {"limits": list(state.limits)}
                yield Raised(state.latest, self._subject(series), self.name, state.since, "ticket", facts)
        for series in list(self._states):
            yield from self._end_if_over(series, block.end)

    @classmethod
    def summary(cls, case: Case) -> str:
        who = case.who if case.subject.model else "The monitor"
        effects = "; ".join(_WHAT_HAPPENS[limit] for limit in case.facts["limits"])
        return f"{who} reached a limit at {case.began}: {effects}"

    @classmethod
    def advice(cls, case: Case) -> str:
        return "A field may be mapped to an id or to free text. `mcc-monitor rejects` has samples."

    def _end_if_over(self, series: int, now: int) -> Iterator[Signal]:
        if series in self._states and (end := self._states[series].latest + _OVER_AFTER) <= now:
            self._states.forget([series])
            yield Cleared(end, self._subject(series), self.name)

    def _subject(self, series: int) -> Subject:
        return Subject() if series == NO_SERIES else self.context.subject(series)
