"""Normalises the dates, labels and scores of a table, where only a whole column can say what a cell means.

Each normaliser takes a column one chunk at a time, and scans all of it only when a chunk is ambiguous.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property

import polars as pl

from monitor.decode import times
from monitor.sources.files.cells import MAYBE_EMPTY
from monitor.sources.files.content import BadFile, setting

_OPEN_ORDER = r"^([0-9]{1,2}[-/. ][0-9]{1,2}[-/. ](?:[0-9]{4}|[0-9]{2}))(?:[T,\s]|$)"  # as in 01/02/2026
_CLOCKS = (" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
_SERIAL = r"^[2-7][0-9]{4}([.,][0-9]+)?$"  # days as spreadsheets count them, from 1954 to 2119
_SERIAL_ZERO = datetime.fromisoformat("1899-12-30")
_ONLY_AN_ORDER = re.compile(r"%(d[-/.]%m|m[-/.]%d)[-/.]%[Yy]( %H:%M(:%S)?)?")

_NUMBER_OR_TRUTH = r"(?i)^([+−-]?[0-9]+([.,]0+)?|true|false|yes|no|[tfyn])$"
# One label as Python prints it in a list or a tensor: [1], ['spam'] or tensor(1).
_BOXED = r"""^(?:tensor\(\[?([0-9.]+)\]?\)|\[(-?[0-9.]+|[A-Za-z_]+)\]|\[["']([^"']+)["']\])$"""

_THOUSANDS = r"^[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+({decimal}\d*)?\s*%?$"
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}\s*%?$"  # 1,234


def stated_order(date_format: str | None) -> bool | None:
    """Returns whether the day is first, if the format says no more. Such dates need no slow `strptime`."""
    found = _ONLY_AN_ORDER.fullmatch(date_format or "")
    return found[1].startswith("d") if found else None


class DateColumn:
    """Rewrites a column's dates in ISO order. The decoder then reads them, and applies the time zone."""

    def __init__(self, name: str, whole: Callable[[], Iterator[pl.Series]], day_first: bool | None) -> None:
        self._name, self._whole, self._stated = name, whole, day_first

    def __call__(self, column: pl.Series) -> pl.Series:
        column = column.set(column.is_in(MAYBE_EMPTY).fill_null(False), None)
        if column.str.contains(_SERIAL).any():
            column = _from_serials(column)
        return self._in_order(column) if column.str.contains(_OPEN_ORDER).any() else column

    def _in_order(self, column: pl.Series) -> pl.Series:
        """Rewrites the date in each cell. Many cells share a date, so each date is parsed once."""
        dates, known = column.str.extract(_OPEN_ORDER), {}
        for text in dates.drop_nulls().unique().to_list():
            with suppress(ValueError):
                known[text] = times.parse(text, self._day_first).date().isoformat()
        day = dates.replace_strict(known, default=None, return_dtype=pl.String).cast(pl.String)
        return (day + _normalised_clocks(column.str.strip_prefix(dates))).fill_null(column)

    @cached_property
    def _day_first(self) -> bool | None:
        """The order of the whole column, since the first date that proves it may come late."""
        if self._stated is not None:
            return self._stated
        examples: dict[str, str] = {}  # the first whole cell of each date
        for column in self._whole():
            cells = pl.DataFrame({"date": column.str.extract(_OPEN_ORDER), "cell": column}).drop_nulls()
            examples = dict(cells.unique("date", keep="first", maintain_order=True).iter_rows()) | examples
        dates = times.numeric_dates(examples)
        day_first = times.proven_order(dates)
        ambiguous = [text for text, date in dates.items() if date.order_matters]
        if day_first is None and ambiguous:
            raise self._ambiguous(examples[min(ambiguous)], "the day or the month", "%d %m %Y", "%m %d %Y")
        # In 26/03/01 to 26/03/31 the last part varies most, so it is probably the day and not the year.
        short = [date for date in dates.values() if len(date.year) == 2]
        firsts, lasts = {date.first for date in short}, {date.year for date in short}
        if day_first and len(lasts) > max(2, len(firsts)):
            raise self._ambiguous(examples[min(dates)], "the day or the year", "%d %m %Y", "%Y %m %d")
        return day_first

    def _ambiguous(self, example: str, between: str, one: str, other: str) -> BadFile:
        return BadFile(
            f"the dates in column {self._name}, such as {example!r}, could start with {between}; state "
            f'{setting("date_format", _format(example, one))}, or else "{_format(example, other)}"'
        )


def _normalised_clocks(rest: pl.Series) -> pl.Series:
    """Rewrites times of day as HH:MM:SS, which the decoder reads fastest, if they have a usual format."""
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
    """Returns the `date_format` that reads the example, with its date in the given order."""
    codes = [*order.split(), "%I" if re.search(r"(?i)[ap]m", example) else "%H", "%M", "%S", "%f"]
    if not re.search(r"\d{4}", example.partition(":")[0]):
        codes[codes.index("%Y")] = "%y"
    pattern = re.sub(r"(:\d\d[\d.]*\s*)(Z|[+-][\d:]+)$", r"\1%z", example)
    pattern = re.sub(r"\d+", lambda _: codes.pop(0), pattern, count=len(codes))
    return re.sub(r"(?i)[ap]m", "%p", pattern)


class LabelColumn:
    """Normalises labels as people and spreadsheets write them: NA for none, 1,0 for 1, a real minus sign."""

    def __init__(self, whole: Callable[[], Iterator[pl.Series]]) -> None:
        self._whole = whole

    def __call__(self, column: pl.Series) -> pl.Series:
        if column.str.ends_with("]").any() or column.str.ends_with(")").any():
            column = column.str.replace(_BOXED, "${1}${2}${3}")
        marks = column.is_in(MAYBE_EMPTY)
        if marks.any() and self._holds_no_names:
            column = column.set(marks.fill_null(False), None)
        if not column.str.contains("[,−]").any():
            return column
        # With a decimal comma, the label 1 may be saved as 1,0. Only 1,000 could also be a thousand.
        zeros = "0+" if column.str.ends_with(",000").any() and self._has_padded_zero else "00?|0{4,}"
        column = column.str.replace("^−([0-9])", "-${1}").str.replace(rf"^(-?[0-9]+),({zeros})$", "${1}")
        return column.str.replace(r"^0,([0-9]+)$", "0.${1}")

    @cached_property
    def _has_padded_zero(self) -> bool:
        return any(column.eq("0,000").any() for column in self._whole())

    @cached_property
    def _holds_no_names(self) -> bool:
        """Whether all labels are numbers or booleans. NA is a gap beside 0 and 1, but a class beside EU."""
        found = False
        for column in self._whole():
            others = column.filter(~column.is_in(MAYBE_EMPTY)).drop_nulls()
            if not others.str.contains(_NUMBER_OR_TRUTH).all():
                return False
            found |= len(others) > 0
        return found


class ScoreColumn:
    """Normalises scores such as 0,73 and 73%. What it cannot read is left for the decoder to reject."""

    def __init__(self, name: str, whole: Callable[[], Iterator[pl.Series]], decimal: str | None) -> None:
        self._name, self._whole, self._stated = name, whole, decimal

    def __call__(self, column: pl.Series) -> pl.Series:
        if column.str.starts_with("[").any():
            column = column.str.replace(r"^\[([^\s,]+)\]$", "${1}")
        text = self._plain(column) if self._stated or column.str.contains("[,%−]").any() else column
        numbers = text.cast(pl.Float64, strict=False)
        return numbers if numbers.null_count() == text.null_count() else text

    def _plain(self, column: pl.Series) -> pl.Series:
        text = pl.first().str.replace("−", "-")
        decimal = self._stated or (self._decimal if column.str.contains(",").any() else ".")
        group = "," if decimal == "." else "."
        grouped = text.str.contains(_THOUSANDS.format(group=re.escape(group), decimal=re.escape(decimal)))
        text = pl.when(grouped).then(text.str.replace_all(group, "", literal=True)).otherwise(text)
        # An exponent moves the point exactly, where a division would round.
        text = text.str.replace(",", ".").str.replace(r"\s*%$", "e-2")
        number = text.cast(pl.Float64, strict=False).is_not_null()
        return column.to_frame().select(pl.when(number).then(text).otherwise(pl.first())).to_series()

    @cached_property
    def _decimal(self) -> str:
        """The decimal mark of the first values that can be read in only one way."""
        example = None
        for column in self._whole():
            either = column.str.contains(_EITHER)
            marks = column.filter(~either).str.extract(
                r"^[+-]?(?:\d*|[\d.]+\d{3}|[\d,]+\d{3})([.,])\d+[^.,]*$"
            )
            if len(marks := marks.drop_nulls()):
                return str(marks.mode().min())
            example = example or column.filter(either).first()
        if example:
            raise BadFile(
                f"in column {self._name}, {example!r} could be a fraction or thousands; "
                f'state the decimal mark, {setting("decimal", ",")} or else "."'
            )
        return "."
