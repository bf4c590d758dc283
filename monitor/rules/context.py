"""What every rule knows, whatever the counts: the step, the models and their settings."""

from dataclasses import dataclass
from typing import Any

from monitor.core.profile import Profiles, Subject


@dataclass
class Context:
    step: int
    entries: list[str]  # The names and patterns under `models` in the configuration.
    named: list[str]  # The entries that are no patterns.
    profiles: Profiles  # It is replaced when the catalog grows.

    def subject(self, series: int) -> Subject:
        return self.profiles.subjects[series]

    def label(self, number: int) -> str:
        return self.profiles.catalog.labels[number]

    def rule_settings(self, rule: str, model: str | None) -> Any:
        """Returns the section of a model's entry that is named after a rule."""
        return getattr(self.profiles.settings(model), rule)
