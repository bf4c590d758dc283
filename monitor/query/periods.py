"""The calendar: times as people type them, and where periods begin. Counts are filed by the UTC hour."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count, pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from monitor.core.columns import Ints
from monitor.core.counts import Cells
from monitor.core.errors import UsageError
from monitor.core.times import DAY, HOUR, YEAR, ceil, floor, localise, parse_duration, rfc3339
from monitor.core.zones import zone_named

MAX_PERIODS = 10_000

UTC = ZoneInfo("UTC")
_EVEN = ("1s", "2s", "5s", "10s", "30s", "1m", "2m", "5m", "15m", "30m", "1h", "3h", "6h", "12h")
# The lengths that a period can have, and about how many seconds each is.
WIDTHS = {name: parse_duration(name) for name in _EVEN}
WIDTHS |= {"day": DAY, "week": 7 * DAY, "month": 30 * DAY, "quarter": 91 * DAY, "year": YEAR}

When = str | float | None

# With fewer pairs than this in a period, a line shows more noise than change.
_STEADY_PAIRS = 400
_LAST_TIME = 230 * YEAR
_SYNONYMS = {"hour": "1h", "hourly": "1h", "day": "1d", "daily": "1d", "week": "1w", "weekly": "1w"}
_MONTHS = {"month": 1, "monthly": 1, "quarter": 3, "quarterly": 3, "year": 12, "yearly": 12}


def time_zone(name: str) -> ZoneInfo:
    try:
        return zone_named(name)
    except ValueError as error:
        raise UsageError(str(error)) from None


def instant(when: str | float, now: float, zone: ZoneInfo) -> float:
    """Returns seconds since the epoch, from `7d` (ago), `now`, a date, RFC 3339 or an epoch."""
    try:
        at = _read(when.strip(), now, zone) if isinstance(when, str) else when
    except (ValueError, OverflowError):
        raise UsageError(
            f"{str(when)[:60]!r} is not a time; give one such as 7d (ago), 2026-03-01 or 2026-03-01T12:00:00Z"
        ) from None
    if not -DAY <= at <= _LAST_TIME:
        raise UsageError(f"{str(when)[:60]!r} is out of range; give a time between 1970 and 2199")
    return at


def _read(text: str, now: float, zone: ZoneInfo) -> float:
    if text.lower() == "now":
        return now
    if re.fullmatch(r"\d{9,10}(\.\d+)?|\d{12,13}", text):
        is_milliseconds = len(text) > 11 and "." not in text
        return float(text) / 1000 if is_milliseconds else float(text)
    with suppress(ValueError):
        return now - parse_duration(text.removeprefix("now").removeprefix("-").removesuffix("ago"))
    if re.fullmatch(r"\d{4}(-\d\d)?", text):
        text = f"{text}-01-01"[:10]
    # In a URL, the plus of an offset arrives as a space.
    local = datetime.fromisoformat(re.sub(r"(:[\d.]+) (\d\d:?\d\d)$", r"\1+\2", text.upper()))
    return localise(local, zone).timestamp()


def hours_between(start: When, end: When, now: float, zone: ZoneInfo) -> tuple[int | None, int | None]:
    """Returns a range, widened to whole UTC hours. Its end is not part of it."""
    first, last = (None if when is None or when == "" else instant(when, now, zone) for when in (start, end))
    if first is not None and last is not None and first >= last:
        raise UsageError(
            f"The range from {rfc3339(first)} to {rfc3339(last)} is empty. `to` is not part of a range, "
            "so give a later one"
        )
    if last is not None:
        # In a half-hour zone, the end of one range must be the start of the next.
        local = datetime.fromtimestamp(last, zone)
        is_on_the_hour = not (local.minute or local.second)
        last = floor(last, HOUR) if is_on_the_hour else ceil(last, HOUR)
    return None if first is None else floor(first, HOUR), last


class Calendar(NamedTuple):
    """Periods of so many seconds or months, by the clocks of a zone."""

    zone: ZoneInfo
    seconds: int = 0
    months: int = 0

    @classmethod
    def of(cls, every: str, zone: ZoneInfo) -> "Calendar":
        every = every.strip().lower()
        if every in _MONTHS:
            return cls(zone, months=_MONTHS[every])
        with suppress(ValueError, OverflowError):
            seconds = parse_duration(_SYNONYMS.get(every, every))
            if seconds == 7 * DAY or (seconds and seconds % HOUR == 0 and DAY % seconds == 0):
                return cls(zone, seconds)
        raise UsageError(
            f"{every[:60]!r} is not a period; give 1h, 6h (or other hours that divide a day), "
            "day, week, month, quarter or year"
        )

    def periods(self, start: int, end: int) -> tuple[list[int], list[str]]:
        """Returns the edges and the names of the whole periods that cover a range."""
        if (about := (end - start) // (self.seconds or self.months * 30 * DAY)) > MAX_PERIODS:
            raise UsageError(
                f"From {rfc3339(start)} to {rfc3339(end)} are about {about:,} periods, and the limit is "
                f"{MAX_PERIODS:,}. Give a shorter range or a longer period"
            )
        # A period that the clocks skip has the same edge as the next, which replaces it here.
        names: dict[int, str] = {}
        for edge, local in self._beginnings(start):
            if edge <= start:
                names.clear()
            names[edge] = self._name(local)
            if edge >= end:
                break
        return list(names), list(names.values())[:-1]

    def _beginnings(self, start: int) -> Iterator[tuple[int, datetime]]:
        if self.seconds == HOUR:
            # Going by UTC gives both of the hours that the clocks repeat.
            return ((at, datetime.fromtimestamp(at, self.zone)) for at in count(start, HOUR))
        day = datetime.fromtimestamp(start, self.zone).replace(hour=0, minute=0, second=0, fold=0)
        if self.months:
            months = count(12 * day.year + (day.month - 1) // self.months * self.months, self.months)
            times = (day.replace(year=month // 12, month=month % 12 + 1, day=1) for month in months)
        else:
            first = day - timedelta(days=day.weekday() if self.seconds > DAY else 0)
            times = (first + timedelta(seconds=seconds) for seconds in count(0, self.seconds))
        return ((floor(local.timestamp(), HOUR), local) for local in times)

    def _name(self, local: datetime) -> str:
        if self.months == 3:
            return f"{local.year}-Q{local.month // 3 + 1}"
        if self.months:
            return local.strftime("%Y" if self.months == 12 else "%Y-%m")
        return local.strftime("%Y-%m-%d" if self.seconds >= DAY else "%Y-%m-%d %H:%M")


def edges_of(start: int, end: int, width: str, zone: ZoneInfo = UTC) -> Ints:
    """Returns the edges of the whole periods that cover a span."""
    if (seconds := WIDTHS[width]) < HOUR:
        return np.arange(floor(start, seconds), ceil(end, seconds) + 1, seconds)
    return np.array(Calendar.of(width, zone).periods(floor(start, HOUR), end)[0])


def period_of(at: Ints, edges: Ints) -> Ints:
    """Returns the number of the period that each time lies in."""
    return np.searchsorted(edges, at, "right") - 1


def choose_width(
    start: int,
    end: int,
    *,
    most: int,
    among: Iterable[str] = WIDTHS,
    resolution: int = 1,
    pairs: Cells | None = None,
    fewest: int = 0,
) -> str:
    """Returns the shortest period that cuts a span into at most `most`, and is a multiple of `resolution`.

    Given `pairs`, it widens until a typical period holds enough of them, or only `fewest` periods are left.
    """
    whole = [name for name in among if WIDTHS[name] % resolution == 0]
    fitting = [name for name in whole if end - start <= most * WIDTHS[name]] or whole[-1:]
    for name, wider in pairwise(fitting):
        if pairs is None or end - start < fewest * WIDTHS[wider] or _is_steady(pairs, start, WIDTHS[name]):
            return name
    return fitting[-1]


def _is_steady(cells: Cells, start: int, seconds: int) -> bool:
    """Returns whether the median period of this length holds enough pairs. Empty ones do not count."""
    pairs = np.bincount((cells.at - start) // seconds, cells.n)
    return not pairs.any() or bool(np.median(pairs[pairs > 0]) >= _STEADY_PAIRS)
