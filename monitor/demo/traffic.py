"""Simulated models, and the events that they and their outcomes would give."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
import numpy as np

from monitor.core.columns import Column, Mask

_EVER_LABELLED = 0.94


@dataclass(frozen=True)
class SimulatedModel:
    name: str
    classes: dict[str, float]  # with their shares; of two, the second is the positive one
    skill: float  # how many standard deviations its signal sets the right class apart
    segments: dict[str, dict[str, float]]
    version: str
    pace: int  # predictions in each moment of traffic
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Condition:
    """How a model differs from usual."""

    version: str | None = None
    blind_in: tuple[str, str] | None = None  # a segment in which its signal says nothing of the class
    stuck: bool = False  # on its first class


class Messages(NamedTuple):
    predictions: list[bytes]
    outcomes: list[bytes]


class Simulator:
    """Makes predictions and their outcomes. The same calls give the same events."""

    def __init__(self, seed: int = 1, first_id: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        self._made = first_id
        self._outcomes: defaultdict[int, list[bytes]] = defaultdict(list)

    def predictions(
        self, model: SimulatedModel, condition: Condition, at: int, n: int, delay: int
    ) -> list[bytes]:
        """Returns n predictions. Their outcomes fall due one to six times `delay` later."""
        events = []
        waits = (delay * self._random.geometric(0.6, n).clip(max=6)).tolist()
        cases = zip(self._cases(model, condition, n), waits, self._random.random(n).tolist(), strict=True)
        for (actual, said), wait, luck in cases:
            self._made += 1
            number, version = f"{model.name}-{self._made}", condition.version or model.version
            events.append(_json(id=number, model=model.name, ts=at, version=version, **said))
            if luck < _EVER_LABELLED:
                self._outcomes[at + wait].append(_json(id=number, ts=at + wait, actual=actual))
        return events

    def outcomes(self, until: int) -> list[bytes]:
        due = sorted(at for at in self._outcomes if at <= until)
        return [event for at in due for event in self._outcomes.pop(at)]

    def _cases(
        self, model: SimulatedModel, condition: Condition, n: int
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yields each case's true class, and what the model says of it."""
        classes, shares = list(model.classes), np.array(list(model.classes.values()))
        segments = {name: self._draw(values, n) for name, values in model.segments.items()}
        actual = self._random.choice(len(classes), n, p=shares)
        blind = segments[condition.blind_in[0]] == condition.blind_in[1] if condition.blind_in else False
        belief = self._beliefs(model.skill, shares, actual, np.broadcast_to(blind, n))
        if condition.stuck:
            belief = np.broadcast_to(shares, belief.shape)
        values = zip(*(column.tolist() for column in segments.values()), strict=True)
        columns = actual.tolist(), belief.argmax(axis=1).tolist(), belief[:, 1].round(4).tolist(), values
        for true, predicted, score, own in zip(*columns, strict=True):
            said = {"prediction": classes[predicted], "segments": dict(zip(segments, own, strict=True))}
            yield classes[true], said | {"score": score} if len(classes) == 2 else said

    def _beliefs(self, skill: float, shares: Column, actual: Column, blind: Mask) -> Column:
        """Returns each class's probability given a noisy signal, so a healthy model is calibrated."""
        signal = self._random.normal(size=(len(actual), len(shares)))
        signal[np.arange(len(actual)), np.where(blind, 0, actual)] += skill
        odds = shares * np.exp(skill * signal)
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def _draw(self, shares: dict[str, float], n: int) -> Column:
        return self._random.choice(list(shares), n, p=list(shares.values()))


def _json(**event: object) -> bytes:
    return msgspec.json.encode(event)
