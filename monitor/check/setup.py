"""The configuration under examination, and the findings about it.

Each fix is applied at once, so that it uncovers the next fault.
"""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

import yaml

from monitor.check.sample import Event, SampledSource, stated
from monitor.config import Config
from monitor.config.models import overlay
from monitor.config.sources import Source


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"  # it may be meant, or the sample cannot tell
    PROBLEM = "problem"


class CheckResult(NamedTuple):
    level: Level
    kind: str  # a stable word
    subject: str
    text: str
    fix: str = ""  # lines of configuration


def lines(settings: dict[str, Any]) -> str:
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).rstrip()


@dataclass
class Setup:
    config: Config
    streams: list[SampledSource]
    changes: dict[str, Any] = field(default_factory=dict)  # outside `sources`

    def fix_source(self, index: int, **changes: Any) -> str:
        """Applies the changes to one source, and returns their lines."""
        stream = self.streams[index] = self.streams[index].replace(**changes)
        return suggestion(stream, **changes)

    def fix(self, **changes: Any) -> str:
        self.changes = overlay([self.changes, changes])
        changed = Config.model_validate(overlay([{"models": self.config.models}, changes]))
        # It is built anew, since a copy would keep the cached settings of the models.
        self.config = Config.model_construct(**stated(self.config) | stated(changed))
        self.streams = [replace(stream, config=self.config) for stream in self.streams]
        return lines(changes)

    def fixes(self) -> str:
        """Returns all the fixes, as whole sections or entries of `models` to replace those in the file."""
        sections = dict(self.changes)
        if "models" in sections:
            sections["models"] = {name: self.config.models[name] for name in sections["models"]}
        if any(stream.changes for stream in self.streams):
            sections = {"sources": [_written(stream.source) for stream in self.streams]} | sections
        return lines(sections) if sections else ""


def pairs(streams: list[SampledSource]) -> list[tuple[Event, Event]]:
    """Returns each prediction with the first outcome of its id."""
    outcomes: dict[int, Event] = {}
    for outcome in sorted((event for stream in streams for event in stream.outcomes), key=lambda e: e.at):
        outcomes.setdefault(outcome.id, outcome)
    return [
        (predicted, outcomes[predicted.id])
        for stream in streams
        for predicted in stream.predictions
        if predicted.id in outcomes
    ]


def suggestion(stream: SampledSource, **changes: Any) -> str:
    """Returns the lines that would change a source, without applying them."""
    naming = stream.source.model_dump(include={"topic", "topic_pattern", "file"}, exclude_none=True)
    return lines({"sources": [naming | changes]})


def _written(source: Source) -> dict[str, Any]:
    written = source.model_dump(mode="json", exclude_defaults=True, exclude={"registry"})
    if len(written.get("format", ())) == 1:
        written["format"] = source.format[0]
    return written | ({"registry": "AS BEFORE"} if source.registry else {})  # it may hold a password
