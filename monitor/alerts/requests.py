"""What people can ask of the alerts."""

import glob
import re
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase

from monitor.core.errors import UsageError
from monitor.core.times import YEAR, parse_duration, rfc3339
from monitor.rules import RULES
from monitor.rules.signal import Json


@dataclass(frozen=True, kw_only=True)
class Silence:
    """Alerts that match are recorded, and sent only if they outlast it."""

    id: int = 0
    model: str  # A name or a pattern. Only `*` covers the alerts about no one model.
    segment: str | None = None  # None covers the whole model and every segment.
    rule: str | None = None
    until: int
    by: str | None = None
    comment: str | None = None

    @property
    def name(self) -> str:
        """Its pattern or, if that only escapes one model's name, that name."""
        plain = re.sub(r"\[([*?[])]", r"\1", self.model)
        return plain if glob.escape(plain) == self.model else self.model

    def covers_model(self, model: str | None) -> bool:
        return self.model == model or fnmatchcase(model or "", self.model)

    def covers(self, model: str | None, segment: str | None, rule: str) -> bool:
        matches = self.segment in (None, segment) and self.rule in (None, rule) and self.covers_model(model)
        return matches and can_be_silenced(rule)

    def to_json(self) -> Json:
        return asdict(self) | {"until": rfc3339(self.until)}


def can_be_silenced(rule: str) -> bool:
    """A monitor that is blind must say so, even to someone who has silenced every model."""
    return RULES[rule].kind != "monitor"


def silence_seconds(length: str, option: str) -> int:
    """Returns how long a silence is to last. A refusal names the `option` that gave it."""
    try:
        seconds = parse_duration(length)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{option}: {error}") from None
    if not 0 < seconds <= YEAR:
        raise UsageError(
            f'{option} runs from 1s to 1y. To be rid of a rule for good, set its severity to "off"'
        )
    return seconds


@dataclass(frozen=True, kw_only=True)
class BaselineRequest:
    """A new baseline: pinned to a period or to a matrix's cells, or with neither, learnt afresh."""

    id: int = 0
    model: str
    segment: str | None = None  # None means the whole model and, unless `cells` are given, every segment.
    period: tuple[int, int] | None = None
    cells: list[tuple[str, str, int]] | None = None  # actual, predicted, n
    by: str | None = None
