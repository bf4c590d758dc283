"""Dates and times as people and spreadsheets spell them."""

import re
from datetime import datetime

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:length]: n for n, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)}
_SPELLING = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/.]|\.? )"
    r"(?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.]|[.,]? )(?P<c>\d{1,4})"
    r"(?:(?:t|,? )(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?"
    # After an offset, Go and Java also name the zone.
    r"(?:(?P<offset>[+-]\d\d(?::?[0-5]\d)?)(?: [a-z]{3,5})?)?(?:(?(offset)|(?<=z))\[[\w/+-]+\])?)?",
    re.ASCII,
)
_COMPACT = re.compile(r"\d{8}(t\d{6}(\.\d+)?(z|[+-]\d{4})?)?", re.ASCII)
UNKNOWN = "is not a time; send RFC 3339 (2026-03-01T12:00:00Z) or an epoch, or set `date_format`"


def parse(text: str, day_first: bool | None = None) -> datetime:
    """The time that a text names, with a zone only if it gives one."""
    found = _SPELLING.fullmatch(" ".join(text.lower().split()))
    if not found:
        if _COMPACT.fullmatch(text.lower()):
            return _iso(text.upper())
        raise ValueError(UNKNOWN)
    year, month, day = _date(found, day_first)
    hour = int(found["hour"] or 0)
    if found["half"] and hour <= 12:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    # A leap second stays in its minute.
    second = "59" if found["second"] == "60" else found["second"] or "00"
    clock = f"{hour:02}:{found['minute'] or '00'}:{second}.{found['fraction'] or '0'}"
    return _iso(f"{year:04}-{month:02}-{day:02}T{clock}{found['offset'] or 'Z' * bool(found['utc'])}")


def _iso(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            "is not on the calendar; if its parts are in another order, set `date_format`"
        ) from None


def _date(found: re.Match[str], day_first: bool | None) -> tuple[int, int, int]:
    a, b, c = found["a"], found["b"], found["c"]
    if a.isdigit() and len(a) == 4:
        return int(a), _month(b), int(c)
    if len(c) not in (2, 4) or not (a.isdigit() or b.isdigit()):
        raise ValueError(UNKNOWN)
    if not (a.isdigit() and b.isdigit()):
        day_first = a.isdigit()
    elif day_first is None:
        day_first = proves_day_first(int(a), found["mark"], int(b))
        if day_first is None and int(a) != int(b):
            raise ValueError("could have the day or the month first; set `date_format`, such as %d/%m/%Y")
    day, month = (a, b) if day_first else (b, a)
    century = 0 if len(c) == 4 else 1900 if int(c) >= 69 else 2000
    return century + int(c), _month(month), int(day)


def _month(text: str) -> int:
    if not text.isdigit() and text not in _MONTH:
        raise ValueError(UNKNOWN)
    return _MONTH.get(text) or int(text)


def proves_day_first(first: int, mark: str, second: int) -> bool | None:
    """By a date's first two numbers, or else by its dots, which go with the day first wherever usual."""
    return False if second > 12 else True if first > 12 or mark.startswith(".") else None
