"""A model's settings, and how entries for names and patterns combine."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, create_model, model_validator

from monitor.core.nearest import nearest
from monitor.core.profile import ModelSettings
from monitor.core.settings import Label, Settings
from monitor.rules import RULES

_WILDCARDS = "*?["


class Vocabulary(Settings):
    """How a model's labels are spelt."""

    labels: dict[Label, Label] = Field(default_factory=dict)
    classes: tuple[Label, ...] = ()

    def read(self, label: str) -> str:
        """The class that a canonical label stands for."""
        meant = self.labels.get(label, label)
        if self.classes and meant not in self.classes:
            like = nearest(label, [*self.classes, *self.labels], cutoff=0)
            raise ValueError(
                f"{label!r} is not one of the model's `classes`; the nearest is {like!r}. "
                "Add it there, or map it under `labels`"
            )
        return meant


class _Entry(Vocabulary, ModelSettings):
    predicted_labels: dict[Label, Label] = Field(default_factory=dict)  # applied before `labels`
    threshold: float | None = Field(None, allow_inf_nan=False)  # 0.5, and then scores must be probabilities

    @model_validator(mode="after")
    def _rules_fit(self) -> Self:
        for rule in RULES.values():
            rule.check(self, self.classes)
        return self


# A model's entry also has a key for each rule, which only that rule reads.
if TYPE_CHECKING:
    Model = _Entry
else:
    _RULE_KEYS = {name: rule.config_field() for name, rule in RULES.items()}
    Model = create_model("Model", __base__=_Entry, __module__=__name__, **_RULE_KEYS)


def is_pattern(name: str) -> bool:
    return any(mark in name for mark in _WILDCARDS)


def specificity(pattern: str) -> int:
    """A name outranks every pattern, and a pattern with more fixed letters outranks one with fewer."""
    wild = sum(map(pattern.count, _WILDCARDS))
    return len(pattern) - wild if wild else 10_000


def matching(patterns: Iterable[str], model: str) -> tuple[str, ...]:
    """The patterns that cover a model, the most specific last."""
    return tuple(sorted((p for p in patterns if p == model or fnmatchcase(model, p)), key=specificity))


def overlay(entries: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Later entries win, key by key, at any depth."""
    merged: dict[str, Any] = {}
    for entry in entries:
        for key, value in entry.items():
            both = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = overlay([merged[key], value]) if both else value
    return merged
