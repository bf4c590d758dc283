"""The range that some figures have kept to, and whether they have left it."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct, field

from monitor.rules.shared.rhythm import WEEK

_SAMPLES_TO_LEARN = 24
_SAMPLES_TO_TURN = 2


class Outlier(NamedTuple):
    key: int
    value: float
    low: float
    high: float
    since: int


class UsualRange(Struct):
    """It learns for a week, so that it has seen every day's traffic, and then stays as it is."""

    first: int = 0
    samples: int = 0
    learnt: bool = False
    low: dict[int, float] = field(default_factory=dict)
    high: dict[int, float] = field(default_factory=dict)
    outside: bool = False
    against: list[int] = field(default_factory=list)  # the starts of the latest samples that say otherwise

    def learn(self, values: Mapping[int, float], start: int, end: int) -> None:
        """Widens the range to hold these figures. One that is absent is 0."""
        for key in values.keys() | self.low.keys():
            value = values.get(key, 0)
            self.low[key] = min(value, self.low.get(key, 0 if self.samples else value))
            self.high[key] = max(value, self.high.get(key, value))
        self.first = self.first or start
        self.samples += 1
        self.learnt = self.samples >= _SAMPLES_TO_LEARN and end - self.first >= WEEK

    def judge(
        self, values: Mapping[int, float], start: int, *, noise: float, least: float, rises: bool = True
    ) -> Outlier | None:
        """Updates `outside`, and returns the furthest figure if this sample is the one that turned it."""

        def margins_beyond(key: int) -> tuple[float, float, int]:
            """Returns how far out a figure is. Of two classes equally far out, the rarer sorts last."""
            value, low, high = values.get(key, 0), self.low.get(key, 0), self.high.get(key, 0)
            beyond = max(low - value, value - high if rises else 0)
            return round(beyond / max(least, (high - low) / 2 + 3 * noise), 6), -high, key

        margins, _, key = max(map(margins_beyond, values.keys() | self.low.keys()))
        disagrees = margins < 0.5 if self.outside else margins > 1
        self.against = [*self.against, start] if disagrees else []
        if len(self.against) < _SAMPLES_TO_TURN:
            return None
        since, self.against, self.outside = self.against[0], [], not self.outside
        return Outlier(key, values.get(key, 0), self.low.get(key, 0), self.high.get(key, 0), since)
