"""What a rule keeps from one step to the next."""

from collections.abc import Iterable, Mapping
from typing import Generic, Protocol, TypeVar

import msgspec

T = TypeVar("T")

# The key of a state that belongs to no one series.
WHOLE_FEED = -1


class Storable(Protocol):
    def load(self, states: Mapping[int, bytes]) -> None: ...

    def dump(self) -> dict[int, bytes]:
        """Returns the states that have changed since the last dump. One that was forgotten is empty."""


class RuleState(dict[int, T], Generic[T]):
    """A state for each series, stored as JSON. Only those fetched with `edit` are saved again."""

    def __init__(self, kind: type[T]) -> None:
        self._kind = kind
        self._changed: set[int] = set()

    def edit(self, series: int) -> T:
        self._changed.add(series)
        if series not in self:
            self[series] = self._kind()
        return self[series]

    def forget(self, series: Iterable[int]) -> None:
        for number in series:
            if self.pop(number, None) is not None:
                self._changed.add(number)

    def load(self, states: Mapping[int, bytes]) -> None:
        decoder = msgspec.json.Decoder(self._kind)
        self.update({series: decoder.decode(state) for series, state in states.items()})

    def dump(self) -> dict[int, bytes]:
        changed, self._changed = self._changed, set()
        return {series: msgspec.json.encode(self[series]) if series in self else b"" for series in changed}
