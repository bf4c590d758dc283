"""Events' times, as microseconds since the epoch."""

import re
from bisect import bisect
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, tzinfo
from decimal import Decimal
from typing import Any

import numpy as np

from monitor.core.columns import Ints
from monitor.core.events import NO_TIME
from monitor.core.times import HOUR, MICROSECONDS
from monitor.decode import fast_times, spelt_times
from monitor.decode.coding import code, each
from monitor.decode.fast_times import EPOCH, EPOCH_SIZES, MICROSECOND, NANOSECONDS, UNREAD
from monitor.decode.raw_rows import RawRows
from monitor.decode.scalars import blank, missing, quoted

_FEW = 16  # below this many values, NumPy's fixed costs outweigh its speed
_NUMBER = re.compile(r"-?\d{1,30}(\.\d{0,30})?(e\+?\d\d?)?", re.ASCII | re.IGNORECASE)
_BAD = -1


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
        if len(values) < _FEW:
            return np.array([self._read_or_mark(value) for value in values], np.int64)
        at = np.full(len(values), UNREAD) if self.date_format else fast_times.read(values, self.zone)
        (rest,) = (at <= UNREAD).nonzero()
        if len(rest):
            others = values if len(rest) == len(values) else [values[row] for row in rest.data]
            at[rest] = each(code(others), self._read_or_mark, np.int64)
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
            raise ValueError(spelt_times.UNKNOWN)
        text = str(value).strip()
        if self.date_format:
            with suppress(ValueError):
                return datetime.strptime(text, self.date_format)  # noqa: DTZ007
        if not _NUMBER.fullmatch(text):
            return spelt_times.parse(text)
        whole = text.removesuffix(".0")
        if not whole.isdigit():
            return float(text)
        return spelt_times.parse(whole) if len(whole) == 8 and whole[:2] in ("19", "20") else int(whole)
