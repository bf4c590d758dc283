"""Rules speak only of changes. This repeats one that went unheard, once its rule is switched on."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from msgspec import Struct

from monitor.alerts.alert import Rule
from monitor.alerts.signal import Cleared, Raised, Signal
from monitor.alerts.subjects import Subjects
from monitor.rules.memory import FEED, Memory


class Trouble(Struct):
    latest: Raised
    watched: bool


class Ongoing:
    """The troubles that have yet to clear."""

    def __init__(self, subjects: Subjects) -> None:
        self.subjects = subjects
        self.memory = Memory(list[Trouble])
        self._shadows: set[int] | None = None

    def note(self, signal: Signal) -> None:
        series, key = self.subjects.numbers.get(signal.subject, FEED), (signal.subject, signal.rule)
        if isinstance(signal, Raised | Cleared) and (errors := self.memory.get(series)):
            self._keep(series, [each for each in errors if (each.latest.subject, each.latest.rule) != key])
        if isinstance(signal, Raised):
            self.memory.edit(series).append(Trouble(signal, self.subjects.watches(*key)))

    def newly_watched(self, at: int) -> Iterator[Raised]:
        """What is watched changes with the settings, and when a shadow version goes live."""
        if self._shadows == self.subjects.shadows:
            return
        self._shadows = self.subjects.shadows
        for series in self.memory:
            for trouble in self.memory.edit(series):
                was = trouble.watched
                trouble.watched = self.subjects.watches(trouble.latest.subject, trouble.latest.rule)
                if trouble.watched and not was:
                    yield replace(trouble.latest, at=at)

    def forget(self, series: list[int], rules: Collection[Rule]) -> None:
        for number in self.memory.keys() & series:
            self._keep(number, [each for each in self.memory[number] if each.latest.rule not in rules])

    def _keep(self, series: int, errors: list[Trouble]) -> None:
        self.memory.forget([series])
        if errors:
            self.memory.edit(series).extend(errors)
