"""Scores as people and spreadsheets write them: 0.73, 0,73 or 73%."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

import polars as pl

from monitor.sources.files.content import BadFile, setting

_THOUSANDS = r"^[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+({decimal}\d*)?\s*%?$"
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}\s*%?$"  # 1,234


class ScoreColumn:
    """Respells a column a piece at a time. What it cannot read is left for the decoder to reject."""

    def __init__(self, name: str, whole: Callable[[], Iterator[pl.Series]], decimal: str | None) -> None:
        self._name, self._whole, self._stated = name, whole, decimal

    def __call__(self, column: pl.Series) -> pl.Series:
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
        """The mark in the first value that can be read in only one way."""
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
