"""What happens to the demo's models: ten days of past, and then second by second."""

from collections.abc import Iterator
from itertools import count
from math import cos, tau
from typing import NamedTuple

from monitor.core.times import DAY, HOUR, MINUTE, floor
from monitor.demo.traffic import Condition, Messages, SimulatedModel, Simulator

PAST = 10 * DAY
_MOMENT_OF_THE_PAST = 10 * MINUTE
_RUN_UP = MINUTE
_ROUND = 6 * MINUTE
_MISTAKE = b'{"id": "order-1", "actual": 0.73}'  # so that the feed's page has a reject to show

FRAUD = SimulatedModel(
    "fraud",
    {"0": 0.8, "1": 0.2},
    1.6,
    {"country": {"BR": 0.4, "US": 0.3, "DE": 0.2, "JP": 0.1}, "channel": {"web": 0.6, "app": 0.4}},
    version="7",
    pace=200,
    settings={"costs": {"fp": 5, "fn": 40}, "tags": {"team": "risk"}},
)
SPAM = SimulatedModel(
    "spam",
    {"ham": 0.7, "spam": 0.3},
    2.0,
    {"language": {"en": 0.6, "es": 0.25, "fr": 0.15}},
    version="12",
    pace=120,
    settings={"positive": "spam", "tags": {"team": "trust"}},
)
CHURN = SimulatedModel(
    "churn",
    {"no": 0.75, "yes": 0.25},
    1.2,
    {"plan": {"free": 0.5, "pro": 0.35, "team": 0.15}},
    version="4",
    pace=80,
    settings={"tags": {"team": "growth"}},
)
ROUTER = SimulatedModel(
    "ticket-router",
    {"billing": 0.3, "delivery": 0.25, "account": 0.2, "returns": 0.15, "other": 0.1},
    2.4,
    {"source": {"email": 0.5, "chat": 0.3, "phone": 0.2}},
    version="2",
    pace=60,
    settings={"tags": {"team": "support"}},
)
MODELS = FRAUD, SPAM, CHURN, ROUTER


class Episode(NamedTuple):
    """A time during which a model is not as usual, in seconds from the start of the live traffic."""

    model: SimulatedModel
    start: int
    end: int
    condition: Condition
    opening: str = ""
    closing: str = ""


_EARLIER = (
    Episode(CHURN, -2 * PAST, -4 * DAY, Condition(version="3")),
    Episode(FRAUD, -2 * PAST, -5 * DAY, Condition(version="6")),
    Episode(SPAM, -52 * HOUR, -44 * HOUR, Condition(stuck=True)),
    Episode(ROUTER, -70 * HOUR, -56 * HOUR, Condition(blind_in=("source", "chat"))),
)

_ASIDES = {
    0: ["All four models are healthy. Traffic now runs far faster than it did, so that you need not wait."],
    MINUTE: ["Both go wrong again in a minute, for longer. Try the buttons on an alert's page."],
}


def episodes(until: int) -> Iterator[Episode]:
    """Yields the episodes that have begun by then. Later rounds are longer, to give time to look around."""
    yield from _EARLIER
    for number in count():
        if number == 0:
            start, length = 4, 15
        else:
            start, length = number * _ROUND - 4 * MINUTE, 90
        if start > until:
            return
        version = str(int(FRAUD.version) + 1 + number)
        yield Episode(
            FRAUD,
            start,
            start + length,
            Condition(version, blind_in=("country", "BR")),
            f"fraud releases version {version}, which cannot read Brazilian addresses.",
            f"fraud rolls back to version {FRAUD.version}.",
        )
        yield Episode(
            SPAM,
            start + length + 2,
            start + 2 * length,
            Condition(stuck=True),
            "spam loses its feature store, and calls everything ham.",
            "spam gets its feature store back.",
        )


def _lines(second: int) -> Iterator[str]:
    yield from _ASIDES.get(second, ())
    for episode in episodes(second):
        if second in (episode.start, episode.end):
            yield episode.opening if second == episode.start else episode.closing


class Moment(NamedTuple):
    """One second of the live traffic."""

    sent: Messages
    lines: list[str]
    shows_mcc: bool


class Story:
    def __init__(self, now: int, first_id: int = 0) -> None:
        self._traffic = Simulator(first_id=first_id)
        self._next, self._second = now, 0

    def past(self) -> Iterator[Messages]:
        """Yields the past a day at a time. Its traffic is thin, and busiest in the afternoon."""
        end = floor(self._next - _RUN_UP, _MOMENT_OF_THE_PAST)
        for day in range(end - PAST, end, DAY):
            predictions = []
            for at in range(day + _MOMENT_OF_THE_PAST, day + DAY + 1, _MOMENT_OF_THE_PAST):
                busy = 0.25 + 0.1 * cos(tau * (at - 15 * HOUR) / DAY)
                predictions += self._predictions(at, at - end - 1, busy, _MOMENT_OF_THE_PAST)
            yield Messages(predictions, self._traffic.outcomes(day + DAY))
        yield self._healthy_traffic(self._next - _RUN_UP, self._next)

    @property
    def has_begun(self) -> bool:
        return self._second > 0

    def until(self, now: int) -> Iterator[Moment]:
        """Yields the seconds up to now. After a long pause, such as a laptop's sleep, it skips ahead."""
        if not self.has_begun or now - self._next > MINUTE:
            yield Moment(self._healthy_traffic(max(self._next, now - MINUTE), now), [], shows_mcc=False)
            self._next = now
        while self._next <= now:
            at, second = self._next, self._second
            self._next, self._second = at + 1, second + 1
            sent = Messages(self._predictions(at, second), self._traffic.outcomes(at))
            if second % 30 == 10:
                sent.outcomes.append(_MISTAKE)
            every = 5 if second < MINUTE else MINUTE
            yield Moment(sent, list(_lines(second)), shows_mcc=second % every == 0)

    def _healthy_traffic(self, start: int, end: int) -> Messages:
        predictions = [event for at in range(start, end) for event in self._predictions(at, second=0)]
        return Messages(predictions, self._traffic.outcomes(end - 1))

    def _predictions(self, at: int, second: int, busy: float = 1, delay: int = 1) -> list[bytes]:
        conditions = {e.model.name: e.condition for e in episodes(second) if e.start <= second < e.end}
        return [
            event
            for model in MODELS
            for event in self._traffic.predictions(
                model, conditions.get(model.name, Condition()), at, round(model.pace * busy), delay
            )
        ]
