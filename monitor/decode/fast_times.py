"""The usual times, RFC 3339 and epochs, read a column at once. Anything odd is left for `TimeReader.read`."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np

from monitor.core.columns import Column, Ints, distinct
from monitor.core.times import DAY, HOUR, MICROSECONDS, MINUTE
from monitor.decode.coding import code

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


def read(values: list[Any], zone: tzinfo) -> Ints:
    """Microseconds, or UNREAD or less."""
    try:
        return _texts(values, zone)
    except TypeError:
        kinds = code(list(map(type, values)))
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
    coded = code(layouts.split(b"\n")[:-1])
    if len(coded.codes) != len(texts):  # some have a line break of their own
        return _texts([text.replace("\n", "?") for text in texts], zone)
    widths = np.array([len(layout) + 1 for layout in coded.values]).take(coded.codes)
    starts = np.cumsum(widths) - widths
    for number, layout in enumerate(coded.values):
        if _RFC_3339.fullmatch(layout) or _is_epoch(layout):
            (rows,) = (coded.codes == number).nonzero()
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
