"""Times, states and links, as the pages write them."""

import re
from datetime import datetime
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from markupsafe import Markup

from monitor.core.figures import counted, figure
from monitor.core.times import DAY, HOUR, MINUTE, format_duration
from monitor.query.periods import UTC, WIDTHS
from monitor.query.timeseries import Point

WHY_UNDEFINED = {
    "no_data": "no pairs",
    "one_predicted_class": "only one class was predicted",
    "one_actual_class": "the outcomes were all of one class",
    "one_class": "predictions and outcomes were each of one class",
    "label_mismatch": "predictions and outcomes have no label in common",
}
_PERIODS = {"s": "second", "m": "minute", "h": "hour"}


def duration(seconds: float) -> str:
    return format_duration(max(seconds, 0))


def period(width: str) -> str:
    """Returns `hour` or `5 minutes`, to follow the word `per`."""
    if WIDTHS[width] >= DAY:
        return width
    return counted(int(width[:-1]), _PERIODS[width[-1]]).removeprefix("1 ")


def epoch(at: float | str) -> int:
    return int(datetime.fromisoformat(at).timestamp() if isinstance(at, str) else at)


def time(at: float | str, zone: ZoneInfo = UTC) -> str:
    return datetime.fromtimestamp(epoch(at), zone).strftime("%Y-%m-%d %H:%M:%S %Z").replace(":00 ", " ")


def in_zone(sentence: str, zone: ZoneInfo) -> str:
    """Returns an alert's sentence with its times moved from UTC to a zone."""

    def moved(found: re.Match[str]) -> str:
        try:
            return time(f"{found[1]}Z", zone)
        except (ValueError, OverflowError):  # It is part of a name, and only looks like a time.
            return found[0]

    return re.sub(r"(\d{4}-\d\d-\d\d \d\d:\d\d) UTC", moved, sentence)


def stretch(start: float | str, end: float | str, zone: ZoneInfo = UTC) -> str:
    """Returns a span with no more digits than its ends need. Whole days show as the first and the last."""
    start, end = epoch(start), epoch(end)
    first, last, after = (datetime.fromtimestamp(at, zone) for at in (start, end - HOUR, end))
    if not (first.hour or after.hour or start % HOUR or end % HOUR):
        return " to ".join(dict.fromkeys(f"{day:%Y-%m-%d}" for day in (first, last)))
    clock = "%H:%M:%S" if end - start < 10 * MINUTE and (start % MINUTE or end % MINUTE) else "%H:%M"
    day = "" if first.date() == after.date() else "%Y-%m-%d "
    return f"{first:%Y-%m-%d {clock}} to {after:{day}{clock} %Z}"


def mcc(point: Point) -> str:
    if point.provisional and point.n:
        return "Provisional" if point.mcc is None else f"Provisional: MCC {figure(point.mcc)} so far"
    if point.mcc is None:
        return "MCC is undefined: " + WHY_UNDEFINED[point.undefined or "no_data"] if point.n else "No pairs"
    return f"MCC {figure(point.mcc)} ({figure(point.low)} to {figure(point.high)})"


def prose(message: str) -> Markup:
    """Returns a message as HTML, with what is in backticks set as code."""
    pieces = re.split("`([^`]+)`", message)
    return Markup().join(Markup("<code>%s</code>") % text if i % 2 else text for i, text in enumerate(pieces))


def link(path: str, **parameters: object) -> str:
    """Returns an address. Names travel as parameters, since a browser would shorten a path with `..`."""
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "")})
    return f"{path}?{query}" if query else path
