"""`no_predictions` before there has been any: at all, or from a model that the configuration names."""

from collections.abc import Iterator

from msgspec import Struct, field

from monitor.alerts.alert import Rule, Subject
from monitor.alerts.signal import Cleared, Raised, Signal
from monitor.alerts.subjects import Subjects
from monitor.core.times import ceil
from monitor.evaluate.block import Block
from monitor.rules.memory import FEED, Memory
from monitor.rules.rhythm import LATE, grace

_ANY = ""


class Waits(Struct):
    started: bool = False
    since: dict[str, int] = field(default_factory=dict)  # by model
    overdue: set[str] = field(default_factory=set)


class NeverStarted:
    def __init__(self, subjects: Subjects) -> None:
        self.subjects = subjects
        self.memory = Memory(Waits)

    def review(self, block: Block, live: bool) -> Iterator[Signal]:
        """Named models are awaited only once the daemon is live, since a file need not hold them all."""
        waits = self.memory.edit(FEED)
        if not waits.started:
            first = int(block.predictions.at[0]) if len(block.predictions) else None
            yield from self._wait(waits, _ANY, block, first)
            waits.started = first is not None
        elif live:
            absent = {name for name in self.subjects.named if name not in self.subjects.catalog.models}
            for name in sorted(absent | waits.since.keys()):
                yield from self._wait(waits, name, block, None if name in absent else block.end - block.step)

    def _wait(self, waits: Waits, name: str, block: Block, first: int | None) -> Iterator[Signal]:
        subject, since = Subject(name or None), waits.since.setdefault(name, block.start)
        every = self.subjects.settings(name).no_predictions.expect_every
        patience = LATE * every if every else grace(since)
        due = max(ceil(since + patience, block.step), block.start)
        if name not in waits.overdue and due <= (first or block.end):
            waits.overdue.add(name)
            yield Raised(due, subject, Rule.NO_PREDICTIONS, since, "ticket", {"started": False})
        if first:
            del waits.since[name]
            waits.overdue.discard(name)
            yield Cleared(first + block.step, subject, Rule.NO_PREDICTIONS)
