"""Reads events' times, as microseconds since the epoch."""

import re
from bisect import bisect
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any

import numpy as np

from monitor.core.columns import Column, Ints, distinct
from monitor.core.events import NO_TIME
from monitor.core.times import DAY, HOUR, MICROSECONDS, MINUTE
from monitor.decode.dictionary import each, encode
from monitor.decode.raw_rows import RawRows
from monitor.decode.scalars import blank, missing, quoted

_FEW_VALUES = 16  # below this many values, NumPy's fixed costs outweigh its speed
_NUMBER = re.compile(r"-?\d{1,30}(\.\d{0,30})?(e\+?\d\d?)?", re.ASCII | re.IGNORECASE)
_BAD = -1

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

UNREAD = 0
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
# An epoch's unit is told by its size. A smaller number is rather a year, a day's number or a duration.
# The gap is for a date and time run together, as in 202603011200, which in ms would be a day of 1976.
EPOCH_SIZES = (10**8, 10**11, 2000 * 10**8, 2100 * 10**8, 10**14, 10**17, 9 * 10**18)
NANOSECONDS = (0, 10**9, 10**6, 0, 10**6, 10**3, 1, 0)

# A layout is a text with each of its digits made a zero.
_ZEROED = bytes.maketrans(b"123456789", b"0" * 9)
_RFC_3339 = re.compile(rb"0000-00-00(?:[T ]00:00:00(?:\.(0{1,9}))?(Z|[+-]00:00|[+-]0000|[+-]00)?)?")
_FIRST_DAYS = np.arange("1970-01", "2300-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)


def event_times(rows: RawRows, values: list[Any], reader: "TimeReader", now: float) -> Ints:
    if rows.wrapping_ts is not None:
        values = [outer if missing(own) else own for own, outer in zip(values, rows.wrapping_ts, strict=True)]
    stated = reader.read_all(values)
    rows.reject(stated == _BAD, "bad_time", lambda row: reader.fault(values[row]))
    at = np.where(stated == NO_TIME, np.maximum(rows.at, NO_TIME), stated)

    def ahead(row: int) -> str:
        what = f"`ts` {quoted(values[row])}" if stated[row] else "the record's time"
        return f"{what} is over an hour ahead of the clock; check the sender's clock, and `timezone`"

    rows.reject(at > (now + HOUR) * MICROSECONDS, "future", ahead)
    return at


@dataclass(frozen=True)
class TimeReader:
    """How one source writes its times."""

    zone: tzinfo = UTC
    date_format: str | None = None

    def read(self, value: object) -> int:
        """The rule for one value. A blank has NO_TIME."""
        if blank(value):
            return NO_TIME
        when = self._parsed(value)
        if isinstance(when, datetime):
            at = ((when if when.tzinfo else when.replace(tzinfo=self.zone)) - EPOCH) // MICROSECOND
            if at <= NO_TIME:
                raise ValueError("is not after 1970 began, so it is likely a placeholder; leave it out")
            return at
        unit = NANOSECONDS[bisect(EPOCH_SIZES, when)]
        if not unit:
            raise ValueError("is not a likely epoch in s, ms, µs or ns; send one, or set `date_format`")
        return when * unit // 1000 if isinstance(when, int) else round(when * (unit / 1000))

    def read_all(self, values: list[Any]) -> Ints:
        """What `read` gives for each value, with _BAD where it refuses."""
        if len(values) < _FEW_VALUES:
            return np.array([self._read_or_mark(value) for value in values], np.int64)
        at = np.full(len(values), UNREAD) if self.date_format else _read_column(values, self.zone)
        (rest,) = (at <= UNREAD).nonzero()
        if len(rest):
            others = values if len(rest) == len(values) else [values[row] for row in rest.data]
            at[rest] = each(encode(others), self._read_or_mark, np.int64)
        return at

    def fault(self, value: object) -> str:
        try:
            self.read(value)
        except ValueError as error:
            return f"`ts` {quoted(value)} {error}"
        raise AssertionError(f"{value!r} is a time")

    def _read_or_mark(self, value: object) -> int:
        try:
            return self.read(value)
        except ValueError:
            return _BAD

    def _parsed(self, value: object) -> datetime | int | float:
        if isinstance(value, date):
            return value if isinstance(value, datetime) else datetime.combine(value, time())
        if not isinstance(value, str | int | float | Decimal):
            raise ValueError(UNKNOWN)
        text = str(value).strip()
        if self.date_format:
            with suppress(ValueError):
                return datetime.strptime(text, self.date_format)  # noqa: DTZ007
        if not _NUMBER.fullmatch(text):
            return parse(text)
        whole = text.removesuffix(".0")
        if not whole.isdigit():
            return float(text)
        return parse(whole) if len(whole) == 8 and whole[:2] in ("19", "20") else int(whole)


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


def _read_column(values: list[Any], zone: tzinfo) -> Ints:
    """Microseconds, or UNREAD or less."""
    try:
        return _texts(values, zone)
    except TypeError:
        kinds = encode(list(map(type, values)))
    at = np.full(len(values), UNREAD)
    for number, kind in enumerate(kinds.values):
        if kind in (str, int, float):
            (rows,) = (kinds.codes == number).nonzero()
            some = values if len(rows) == len(values) else [values[row] for row in rows.data]
            at[rows] = _texts(some, zone) if kind is str else _epochs(_numbers(some, kind))
    return at


def _numbers(values: list[Any], kind: type) -> Column:
    try:
        return np.fromiter(values, kind, len(values))
    except OverflowError:
        return np.array([value if abs(value) < EPOCH_SIZES[-1] else 0 for value in values])


def _epochs(numbers: Column) -> Column:
    unit = np.array(NANOSECONDS).take(np.searchsorted(EPOCH_SIZES, numbers, "right"))
    if numbers.dtype.kind == "f":
        # Past 2**53 a float's digits are its shortest spelling's, which only the rule for one value reads.
        exact = np.where((unit > 0) & (numbers < 2**53), numbers, 0)
        return np.asarray(np.rint(exact * (unit / 1000)), np.int64)
    return np.where(unit == 1, numbers // 1000, numbers * (unit // 1000))


def _texts(texts: list[str], zone: tzinfo) -> Ints:
    data = "\n".join(texts).encode("ascii", "replace") + b"\n"
    layouts, chars = data.translate(_ZEROED), np.frombuffer(data, np.uint8)
    first = layouts[: len(texts[0]) + 1]
    if len(layouts) == len(first) * len(texts) and b"\n" not in first[:-1] and layouts == first * len(texts):
        return _of_layout(first[:-1], chars.reshape(len(texts), -1), zone)
    at = np.full(len(texts), UNREAD)
    encoded = encode(layouts.split(b"\n")[:-1])
    if len(encoded.codes) != len(texts):  # some have a line break of their own
        return _texts([text.replace("\n", "?") for text in texts], zone)
    widths = np.array([len(layout) + 1 for layout in encoded.values]).take(encoded.codes)
    starts = np.cumsum(widths) - widths
    for number, layout in enumerate(encoded.values):
        if _RFC_3339.fullmatch(layout) or _is_epoch(layout):
            (rows,) = (encoded.codes == number).nonzero()
            windows = np.lib.stride_tricks.sliding_window_view(chars, len(layout))
            at[rows] = _of_layout(layout, windows[starts[rows]], zone)
    return at


def _is_epoch(layout: bytes) -> bool:
    return layout.isdigit() and len(layout) <= 18


def _of_layout(layout: bytes, chars: Column, zone: tzinfo) -> Column:
    """Reads texts of one layout, given as a matrix with a row for each."""
    found = _RFC_3339.fullmatch(layout)
    if not found and not _is_epoch(layout):
        return np.full(len(chars), UNREAD)
    digits = np.subtract(chars.T, ord("0"), order="C")
    if not found:
        return _epochs(_number(digits[: len(layout)]))
    seconds, valid = _wall_clock(digits[: len(layout)])
    if not found[2]:
        seconds -= _zone_offsets(seconds, zone)
    elif found[2] != b"Z":
        sign = found.start(2)
        hours, minutes = _number(digits[sign + 1 : sign + 3]), _number(digits[sign + 3 : len(layout)][-2:])
        seconds -= (hours * HOUR + minutes * MINUTE) * (-1 if found[2].startswith(b"-") else 1)
        valid &= (hours < 24) & (minutes < 60)
    fraction = digits[slice(*found.span(1))][:6]
    return np.where(valid, seconds * MICROSECONDS + _number(fraction) * 10 ** (6 - len(fraction)), UNREAD)


def _number(digits: Column) -> Ints:
    """The numbers whose digits run down the columns."""
    number = np.zeros(digits.shape[1], np.int64)
    for digit in digits:
        number *= 10
        number += digit
    return number


def _wall_clock(digits: Column) -> tuple[Ints, Column]:
    """Seconds as if in UTC, and which of them are on the calendar."""
    pairs = digits[:-1] * 10 + digits[1:]
    century, year, month, day = pairs[[0, 2, 5, 8]].astype(np.int32)
    months = (century * 100 + year - 1970) * 12 + month - 1
    days = _FIRST_DAYS.take(months, mode="clip") + day - 1
    valid = (months >= 0) & (month >= 1) & (month <= 12) & (day >= 1)
    valid &= days < _FIRST_DAYS.take(months + 1, mode="clip")
    if len(digits) == len("0000-00-00"):
        return days * DAY, valid
    hour, minute, second = pairs[[11, 14, 17]].astype(np.int32)
    valid &= (hour < 24) & (minute < 60) & (second < 60)
    return days * DAY + (hour * HOUR + minute * MINUTE + second), valid


def _zone_offsets(seconds: Ints, zone: tzinfo) -> Ints | int:
    if zone is UTC:
        return 0
    rows, codes = distinct(seconds // MINUTE)
    walls = seconds[rows].astype("M8[s]").tolist()
    return np.array([(zone.utcoffset(wall) or timedelta()).total_seconds() for wall in walls], np.int64)[
        codes
    ]
