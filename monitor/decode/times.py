"""Reads events' times, as microseconds since the epoch.

`TimeReader.read` is the rule for one value. The usual forms, RFC 3339 and epochs, also have a fast path that
reads a whole column with NumPy, and leaves anything unusual to that rule.
"""

import re
from bisect import bisect
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from monitor.core.columns import Column, Ints, distinct
from monitor.core.events import NO_TIME
from monitor.core.times import DAY, HOUR, MICROSECONDS, MINUTE, localise
from monitor.decode.dictionary import each, encode
from monitor.decode.raw_rows import RawRows
from monitor.decode.scalars import blank, missing, quoted

_FEW_VALUES = 16  # below this many values, NumPy's fixed costs outweigh its speed
_NUMBER = re.compile(r"-?\d{1,30}(\.\d{0,30})?(e\+?\d\d?)?", re.ASCII | re.IGNORECASE)
_BAD = -1

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:length]: n for n, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)}
_FORMATTED = re.compile(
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
_NUMERIC_DATE = re.compile(r"(\d\d?)(\D)(\d\d?)\D(\d+)")
_UNKNOWN = "is not a time; send RFC 3339 (2026-03-01T12:00:00Z) or an epoch, or set `date_format`"
_OPEN_ORDER = "is in a format that may have the day or the month first; set `date_format`, such as %d/%m/%Y"

_UNREAD = 0  # the fast path gives this, or less, for a value that it leaves to the rule
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
# An epoch's size tells its unit. A smaller number is more likely a year, a day's number or a duration.
# The gap is for a date and time run together, as in 202603011200, which in ms would be a day of 1976.
_EPOCH_SIZES = (10**8, 10**11, 2000 * 10**8, 2100 * 10**8, 10**14, 10**17, 9 * 10**18)
_NANOSECONDS = (0, 10**9, 10**6, 0, 10**6, 10**3, 1, 0)

# A layout is a text with each of its digits made a zero.
_ZEROED = bytes.maketrans(b"123456789", b"0" * 9)
_RFC_3339 = re.compile(rb"0000-00-00(?:[T ]00:00:00(?:\.(0{1,9}))?(Z|[+-]00:00|[+-]0000|[+-]00)?)?")
_FIRST_DAYS = np.arange("1970-01", "2300-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)


def event_times(rows: RawRows, values: list[Any], reader: "TimeReader", now: float) -> Ints:
    """Returns each row's own time, or else its record's. Rejects unreadable and future times."""
    if rows.wrapping_ts is not None:
        values = [outer if missing(own) else own for own, outer in zip(values, rows.wrapping_ts, strict=True)]
    reader = replace(reader, in_table=rows.numbers_as_text)
    stated = reader.read_all(values)
    rows.reject(stated == _BAD, "bad_time", lambda row: reader.why_invalid(values[row]))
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
    in_table: bool = False  # a spreadsheet writes 1-Mar-26, and always with the day first

    def read(self, value: object) -> int:
        """Returns one value's time, or NO_TIME for a blank. Raises ValueError for anything else."""
        if blank(value):
            return NO_TIME
        when = self._parsed(value)
        if isinstance(when, datetime):
            at = (localise(when, self.zone) - _EPOCH) // _MICROSECOND
            if at <= NO_TIME:
                raise ValueError("is not after 1970 began, so it is likely a placeholder; leave it out")
            return at
        unit = _NANOSECONDS[bisect(_EPOCH_SIZES, when)]
        if not unit:
            raise ValueError("is not a likely epoch in s, ms, µs or ns; send one, or set `date_format`")
        return when * unit // 1000 if isinstance(when, int) else round(when * (unit / 1000))

    def read_all(self, values: list[Any]) -> Ints:
        """Returns what `read` gives for each value, with _BAD where it raises."""
        if len(values) < _FEW_VALUES:
            return np.array([self._read_or_mark(value) for value in values], np.int64)
        at = np.full(len(values), _UNREAD) if self.date_format else _read_column(values, self.zone)
        (rest,) = (at <= _UNREAD).nonzero()
        if len(rest):
            others = values if len(rest) == len(values) else [values[row] for row in rest.data]
            at[rest] = each(encode(others), self._read_or_mark, np.int64)
        return at

    def why_invalid(self, value: object) -> str:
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
            raise ValueError(_UNKNOWN)
        text = str(value).strip()
        if self.date_format:
            with suppress(ValueError):
                return datetime.strptime(text, self.date_format)  # noqa: DTZ007
        if not _NUMBER.fullmatch(text):
            _refuse_ambiguous(text, self.in_table)
            return parse(text, day_first=True)
        whole = text.removesuffix(".0")
        if not whole.isdigit():
            return float(text)
        is_compact_date = len(whole) == 8 and whole[:2] in ("19", "20")  # such as 20260301
        return parse(whole) if is_compact_date else int(whole)


class NumericDate(NamedTuple):
    """A date such as 01/02/2026, which may have its day or its month first."""

    first: int
    separator: str
    second: int
    year: str

    @property
    def has_month(self) -> bool:
        return 0 < min(self.first, self.second) <= 12

    @property
    def order_matters(self) -> bool:
        return self.first != self.second

    @property
    def day_first(self) -> bool | None:
        """The order that this date proves, if any. Countries that write dots put the day first."""
        if self.second > 12:
            return False
        if self.first > 12 or self.separator.startswith("."):
            return True
        return None


def numeric_dates(texts: Iterable[str]) -> dict[str, NumericDate]:
    """Returns those of the texts that are such a date in either order, each with its parts."""
    matches = filter(None, map(_NUMERIC_DATE.fullmatch, texts))
    dates = {found.string: NumericDate(int(found[1]), found[2], int(found[3]), found[4]) for found in matches}
    return {text: each for text, each in dates.items() if each.has_month}


def proven_order(texts: Iterable[str]) -> bool | None:
    """Returns whether these dates have the day first, or None if they prove neither order, or both."""
    proofs = {each.day_first for each in numeric_dates(texts).values()} - {None}
    return proofs.pop() if len(proofs) == 1 else None


def _refuse_ambiguous(text: str, in_table: bool) -> None:
    """Raises ValueError for a date whose format can be read in more than one way.

    What one value proves is not used: 13/03/2026 would be read, and the 01/04/2026 after it would not.
    """
    found = _FORMATTED.fullmatch(" ".join(text.lower().split()))
    if not found or (found["a"].isdigit() and len(found["a"]) == 4):
        return
    is_numeric = found["a"].isdigit() and found["b"].isdigit()
    if len(found["c"]) == 2 and (is_numeric or not in_table):
        raise ValueError("could have its year first or last; set `date_format`, such as %y-%m-%d or %d/%m/%y")
    if is_numeric and not found["mark"].startswith("."):  # countries that write dots put the day first
        raise ValueError(_OPEN_ORDER)


def parse(text: str, day_first: bool | None = None) -> datetime:
    """Reads a formatted date or time. The result has a zone only if the text gives one."""
    found = _FORMATTED.fullmatch(" ".join(text.lower().split()))
    if not found:
        if _COMPACT.fullmatch(text.lower()):
            return _iso(text.upper())
        raise ValueError(_UNKNOWN)
    year, month, day = _date(found, day_first)
    hour = int(found["hour"] or 0)
    if found["half"] and hour <= 12:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    # A leap second stays in its minute.
    second = "59" if found["second"] == "60" else found["second"] or "00"
    clock = f"{hour:02}:{found['minute'] or '00'}:{second}.{found['fraction'] or '0'}"
    zone = found["offset"] or ("Z" if found["utc"] else "")
    return _iso(f"{year:04}-{month:02}-{day:02}T{clock}{zone}")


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
        raise ValueError(_UNKNOWN)
    if not (a.isdigit() and b.isdigit()):
        day_first = a.isdigit()
    elif day_first is None:
        numeric = NumericDate(int(a), found["mark"], int(b), c)
        day_first = numeric.day_first
        if day_first is None and numeric.order_matters:
            raise ValueError(_OPEN_ORDER)
    day, month = (a, b) if day_first else (b, a)
    return _year(c), _month(month), int(day)


def _year(text: str) -> int:
    """Reads two digits as `strptime` does: a year from 1969 to 2068."""
    year = int(text)
    if len(text) == 4:
        return year
    return year + (1900 if year >= 69 else 2000)


def _month(text: str) -> int:
    if not text.isdigit() and text not in _MONTH:
        raise ValueError(_UNKNOWN)
    return _MONTH.get(text) or int(text)


def _read_column(values: list[Any], zone: tzinfo) -> Ints:
    """The fast path: returns microseconds for the usual forms, and _UNREAD or less for the rest."""
    try:
        return _read_texts(values, zone)
    except TypeError:
        kinds = encode(list(map(type, values)))
    at = np.full(len(values), _UNREAD)
    for number, kind in enumerate(kinds.values):
        if kind in (str, int, float):
            (rows,) = (kinds.codes == number).nonzero()
            some = values if len(rows) == len(values) else [values[row] for row in rows.data]
            at[rows] = _read_texts(some, zone) if kind is str else _read_epochs(_numbers(some, kind))
    return at


def _numbers(values: list[Any], kind: type) -> Column:
    try:
        return np.fromiter(values, kind, len(values))
    except OverflowError:
        return np.array([value if abs(value) < _EPOCH_SIZES[-1] else 0 for value in values])


def _read_epochs(numbers: Column) -> Column:
    unit = np.array(_NANOSECONDS).take(np.searchsorted(_EPOCH_SIZES, numbers, "right"))
    if numbers.dtype.kind == "f":
        # Past 2**53, a float must be read from its shortest decimal form, which only `TimeReader.read` does.
        exact = np.where((unit > 0) & (numbers < 2**53), numbers, 0)
        return np.asarray(np.rint(exact * (unit / 1000)), np.int64)
    return np.where(unit == 1, numbers // 1000, numbers * (unit // 1000))


def _read_texts(texts: list[str], zone: tzinfo) -> Ints:
    """Groups the texts by layout and reads each group. Usually they all have one layout."""
    data = "\n".join(texts).encode("ascii", "replace") + b"\n"
    layouts, chars = data.translate(_ZEROED), np.frombuffer(data, np.uint8)
    first = layouts[: len(texts[0]) + 1]
    if len(layouts) == len(first) * len(texts) and b"\n" not in first[:-1] and layouts == first * len(texts):
        return _read_layout(first[:-1], chars.reshape(len(texts), -1), zone)
    at = np.full(len(texts), _UNREAD)
    encoded = encode(layouts.split(b"\n")[:-1])
    if len(encoded.codes) != len(texts):  # some have a line break of their own
        return _read_texts([text.replace("\n", "?") for text in texts], zone)
    widths = np.array([len(layout) + 1 for layout in encoded.values]).take(encoded.codes)
    starts = np.cumsum(widths) - widths
    for number, layout in enumerate(encoded.values):
        if _RFC_3339.fullmatch(layout) or _is_epoch(layout):
            (rows,) = (encoded.codes == number).nonzero()
            windows = np.lib.stride_tricks.sliding_window_view(chars, len(layout))
            at[rows] = _read_layout(layout, windows[starts[rows]], zone)
    return at


def _is_epoch(layout: bytes) -> bool:
    return layout.isdigit() and len(layout) <= 18


def _read_layout(layout: bytes, chars: Column, zone: tzinfo) -> Column:
    """Reads texts of one layout, given as a matrix with a row for each."""
    found = _RFC_3339.fullmatch(layout)
    if not found and not _is_epoch(layout):
        return np.full(len(chars), _UNREAD)
    digits = np.subtract(chars.T, ord("0"), order="C")
    if not found:
        return _read_epochs(_number(digits[: len(layout)]))
    seconds, valid = _wall_clock(digits[: len(layout)])
    if not found[2]:
        seconds -= _zone_offsets(seconds, zone)
    elif found[2] != b"Z":
        sign = found.start(2)
        hours, minutes = _number(digits[sign + 1 : sign + 3]), _number(digits[sign + 3 : len(layout)][-2:])
        seconds -= (hours * HOUR + minutes * MINUTE) * (-1 if found[2].startswith(b"-") else 1)
        valid &= (hours < 24) & (minutes < 60)
    fraction = digits[slice(*found.span(1))][:6]
    return np.where(valid, seconds * MICROSECONDS + _number(fraction) * 10 ** (6 - len(fraction)), _UNREAD)


def _number(digits: Column) -> Ints:
    """Returns the number that each column of digits makes."""
    number = np.zeros(digits.shape[1], np.int64)
    for digit in digits:
        number *= 10
        number += digit
    return number


def _wall_clock(digits: Column) -> tuple[Ints, Column]:
    """Returns the seconds as if the times were in UTC, and which of the times are on the calendar."""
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
    """Returns the zone's offset at each local time. It is looked up once for each distinct minute."""
    if zone is UTC:
        return 0
    rows, codes = distinct(seconds // MINUTE)
    local_times = seconds[rows].astype("M8[s]").tolist()
    offsets = [(zone.utcoffset(local) or timedelta()).total_seconds() for local in local_times]
    return np.array(offsets, np.int64)[codes]
