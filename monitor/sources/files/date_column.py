"""What only a whole column of dates can tell. The decoder reads the spellings, and applies the time zone."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property

import polars as pl

from monitor.decode import spelt_times
from monitor.sources.files.cells import MAYBE_EMPTY
from monitor.sources.files.content import BadFile, setting

_OPEN_ORDER = r"^([0-9]{1,2}[-/. ][0-9]{1,2}[-/. ](?:[0-9]{4}|[0-9]{2}))(?:[T,\s]|$)"  # as in 01/02/2026
_PARTS = re.compile(r"(\d\d?)(\D)(\d\d?)\D(\d+)")
_CLOCKS = (" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
_SERIAL = r"^[2-7][0-9]{4}([.,][0-9]+)?$"  # days as spreadsheets count them, from 1954 to 2119
_SERIAL_ZERO = datetime.fromisoformat("1899-12-30")
_ONLY_AN_ORDER = re.compile(r"%(d[-/.]%m|m[-/.]%d)[-/.]%[Yy]( %H:%M(:%S)?)?")


def stated_order(date_format: str | None) -> bool | None:
    """Whether the day is first, if that is all the format says. Such dates need no slow `strptime`."""
    found = _ONLY_AN_ORDER.fullmatch(date_format or "")
    return found[1].startswith("d") if found else None


def proven_order(texts: Iterable[str]) -> bool | None:
    """Whether these dates have the day first. None when they prove neither order, or both."""
    proofs = {spelt_times.proves_day_first(int(a), mark, int(b)) for a, mark, b, _ in _parts(texts).values()}
    proofs.discard(None)
    return proofs.pop() if len(proofs) == 1 else None


def _parts(texts: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """Of each date whose order is open, and that has a month."""
    parts = {found.string: found.groups() for found in map(_PARTS.fullmatch, texts) if found}
    return {text: (a, mark, b, c) for text, (a, mark, b, c) in parts.items() if 0 < min(int(a), int(b)) <= 12}


class DateColumn:
    """Puts a column's dates in ISO order, a piece at a time."""

    def __init__(self, name: str, whole: Callable[[], Iterator[pl.Series]], day_first: bool | None) -> None:
        self._name, self._whole, self._stated = name, whole, day_first

    def __call__(self, column: pl.Series) -> pl.Series:
        column = column.set(column.is_in(MAYBE_EMPTY).fill_null(False), None)
        if column.str.contains(_SERIAL).any():
            column = _from_serials(column)
        return self._in_order(column) if column.str.contains(_OPEN_ORDER).any() else column

    def _in_order(self, column: pl.Series) -> pl.Series:
        """Dates repeat where whole cells do not, so each is read once."""
        spelt, known = column.str.extract(_OPEN_ORDER), {}
        for text in spelt.drop_nulls().unique().to_list():
            with suppress(ValueError):
                known[text] = spelt_times.parse(text, self._day_first).date().isoformat()
        day = spelt.replace_strict(known, default=None, return_dtype=pl.String).cast(pl.String)
        return (day + _clocks(column.str.strip_prefix(spelt))).fill_null(column)

    @cached_property
    def _day_first(self) -> bool | None:
        """Judged over the whole column, since its first 13th may come late."""
        if self._stated is not None:
            return self._stated
        examples: dict[str, str] = {}  # a whole cell for each date
        for column in self._whole():
            cells = pl.DataFrame({"date": column.str.extract(_OPEN_ORDER), "cell": column}).drop_nulls()
            examples = dict(cells.unique("date", keep="first", maintain_order=True).iter_rows()) | examples
        real = _parts(examples)
        day_first = proven_order(real)
        either = [text for text, (a, _, b, _) in real.items() if int(a) != int(b)]
        if day_first is None and either:
            raise self._doubt(examples[min(either)], "the day or the month", "%d %m %Y", "%m %d %Y")
        # In 26/03/01 to 26/03/31, what varies is not the year.
        first, last = ({parts[n] for parts in real.values() if len(parts[3]) == 2} for n in (0, 3))
        if day_first and len(last) > max(2, len(first)):
            raise self._doubt(examples[min(real)], "the day or the year", "%d %m %Y", "%Y %m %d")
        return day_first

    def _doubt(self, example: str, between: str, one: str, other: str) -> BadFile:
        return BadFile(
            f"the dates in column {self._name}, such as {example!r}, could start with {between}; state "
            f'{setting("date_format", _format(example, one))}, or else "{_format(example, other)}"'
        )


def _clocks(rest: pl.Series) -> pl.Series:
    """Where all times of day are spelt in one usual way, as the decoder reads them fastest."""
    if rest.str.contains(r"^( \d\d:\d\d:\d\d)?$").all():
        return rest
    for layout in _CLOCKS:
        if rest.head(20).str.to_time(layout, strict=False).count():
            return rest.str.to_time(layout, strict=False, cache=False).dt.to_string(" %T").fill_null(rest)
    return rest


def _from_serials(column: pl.Series) -> pl.Series:
    days = pl.first().str.extract(_SERIAL, 0).str.replace(",", ".").cast(pl.Float64)
    when = pl.lit(_SERIAL_ZERO) + pl.duration(seconds=(days * 86_400).round().cast(pl.Int64))
    return column.to_frame().select(when.dt.to_string("%Y-%m-%dT%H:%M:%S").fill_null(pl.first())).to_series()


def _format(example: str, order: str) -> str:
    """The `date_format` that reads the example, with its date in the given order."""
    codes = [*order.split(), "%I" if re.search(r"(?i)[ap]m", example) else "%H", "%M", "%S", "%f"]
    if not re.search(r"\d{4}", example.partition(":")[0]):
        codes[codes.index("%Y")] = "%y"
    spelt = re.sub(r"(:\d\d[\d.]*\s*)(Z|[+-][\d:]+)$", r"\1%z", example)
    return re.sub(r"(?i)[ap]m", "%p", re.sub(r"\d+", lambda _: codes.pop(0), spelt, count=len(codes)))
