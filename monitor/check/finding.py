"""One thing that the check has to say."""

from enum import StrEnum
from typing import Any, NamedTuple

import yaml


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"  # it may be meant, or the sample cannot tell
    PROBLEM = "problem"


class Finding(NamedTuple):
    level: Level
    kind: str  # a stable word
    subject: str
    text: str
    mend: str = ""  # lines of configuration


def lines(settings: dict[str, Any]) -> str:
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).rstrip()
