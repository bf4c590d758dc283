"""Time. Events carry microseconds since the epoch; everything after the join, whole seconds."""

import re
from datetime import UTC, datetime, tzinfo

MICROSECONDS = 1_000_000
MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
YEAR = 365 * DAY

_UNITS = {"y": YEAR, "w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": 1}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([ywdhms])\s*")


def floor(at: float, width: int) -> int:
    return int(at // width) * width


def ceil(at: float, width: int) -> int:
    return -floor(-at, width)


def moment(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def localise(when: datetime, zone: tzinfo) -> datetime:
    """Reads a time that names no zone as a local time of `zone`. Any other time stays as it is."""
    return when if when.tzinfo else when.replace(tzinfo=zone)


def rfc3339(at: float) -> str:
    return moment(at).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse_duration(text: str) -> int:
    """Returns the seconds in `90s`, `24h` or `1h30m`."""
    if re.search(r"\d\s*M\b", text):
        raise ValueError(f"{text!r} could mean months or minutes; give days, as in 90d, or minutes, as in 3m")
    lowered = text.strip().lower()
    if not lowered or _PART.sub("", lowered):
        raise ValueError(f"{text!r} is not a duration; give a number and a unit, such as 30s, 5m, 24h or 7d")
    return round(sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(lowered)))


def format_duration(seconds: float) -> str:
    """Rounds a duration for people to read: `45s`, `12m`, `36h`, `9d`."""
    unit = next((unit for unit in "dhm" if seconds >= 2 * _UNITS[unit] or seconds == _UNITS[unit]), "s")
    return f"{round(seconds / _UNITS[unit])}{unit}"
