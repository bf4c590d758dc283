"""`no_predictions`: a model's predictions have stopped, or have never started."""

from collections.abc import Iterator

from msgspec import Struct, field

from monitor.core.profile import Subject
from monitor.core.times import ceil
from monitor.rules.block import Block
from monitor.rules.context import Context
from monitor.rules.rule import Inputs
from monitor.rules.shared.feeds import LATE
from monitor.rules.shared.rhythm import grace
from monitor.rules.shared.stopped import StoppedRule
from monitor.rules.signal import Cleared, Raised, Signal
from monitor.rules.state import WHOLE_FEED
from monitor.rules.wording import Case

_ANY_MODEL = ""


class Awaited(Struct):
    """The first predictions that have yet to come: of any model, or of those that are configured."""

    started: bool = False
    since: dict[str, int] = field(default_factory=dict)  # by model
    overdue: set[str] = field(default_factory=set)


class NoPredictions(StoppedRule):
    name = "no_predictions"
    reports_stopped = "predictions"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._awaited = self.state(Awaited)

    def evaluate(self, inputs: Inputs) -> Iterator[Signal]:
        yield from super().evaluate(inputs)
        block, awaited = inputs.block, self._awaited.edit(WHOLE_FEED)
        if not awaited.started:
            first = int(block.predictions.at[0]) if len(block.predictions) else None
            yield from self._await(awaited, _ANY_MODEL, block, first)
            awaited.started = first is not None
        elif inputs.live:  # A replayed file need not hold every model that is configured.
            absent = {name for name in self.context.named if name not in self.context.profiles.catalog.models}
            for name in sorted(absent | awaited.since.keys()):
                yield from self._await(
                    awaited, name, block, None if name in absent else block.end - block.step
                )

    def _await(self, awaited: Awaited, model: str, block: Block, first: int | None) -> Iterator[Signal]:
        subject, since = Subject(model or None), awaited.since.setdefault(model, block.start)
        every = self.settings(model).expect_every
        allowed = LATE * every if every else grace(since)
        due = max(ceil(since + allowed, block.step), block.start)
        if model not in awaited.overdue and due <= (first or block.end):
            awaited.overdue.add(model)
            yield Raised(due, subject, self.name, since, "ticket", {"started": False})
        if first:
            del awaited.since[model]
            awaited.overdue.discard(model)
            yield Cleared(first + block.step, subject, self.name)

    @classmethod
    def advice(cls, case: Case) -> str:
        return "Check the service that makes them. A model out of use needs `mcc-monitor retire`."
