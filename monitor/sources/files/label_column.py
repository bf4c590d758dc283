"""Labels as people and spreadsheets write them."""

from collections.abc import Callable, Iterator
from functools import cached_property

import polars as pl

from monitor.sources.files.cells import MAYBE_EMPTY

_NUMBER_OR_TRUTH = r"(?i)^([+−-]?[0-9]+([.,]0+)?|true|false|yes|no|[tfyn])$"


class LabelColumn:
    """Respells a column a piece at a time."""

    def __init__(self, whole: Callable[[], Iterator[pl.Series]]) -> None:
        self._whole = whole

    def __call__(self, column: pl.Series) -> pl.Series:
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
        """NA is a class beside EU and APAC, and a gap beside 0 and 1."""
        found = False
        for column in self._whole():
            others = column.filter(~column.is_in(MAYBE_EMPTY)).drop_nulls()
            if not others.str.contains(_NUMBER_OR_TRUTH).all():
                return False
            found |= len(others) > 0
        return found
