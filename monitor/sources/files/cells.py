"""What spreadsheets and exports leave in cells: marks for "empty", errors, totals and damaged ids."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import polars as pl
import polars.selectors as cs

from monitor.sources.files.grid import FAULT, ROW

MAX_CELL = 1000  # characters
# A spreadsheet saves "not found" and its errors in the user's language.
_NOT_FOUND = ["#N/A", "#NV", "#N/D", "#N/D!", "#N/B", "#I/T", "#SAKNAS!", "#PUUTTUU!", "#YOK", "#Н/Д"]
_EMPTY = ["", "NULL", "Null", "null", "(null)", "[NULL]", r"\N", "<NA>", "NaT", *_NOT_FOUND]
MAYBE_EMPTY = ["NA", "N/A", "na", "n/a", "nan", "-", "–", "—", "?", "."]  # also labels that people really use
_ERROR = r"^(#[¡¿]?\p{Lu}[\p{Lu}/0]+[!?]|#{3,}|Err:[0-9]{3})$"
_RULE = r"^[-=:+ ]{2,}$"
_TOTAL = (
    r"(?i)^((grand )?(total[es]?|totaal|sum|summ[ae]|s[ou]ma|somme)( g[eé]n[eé]ral)?"
    r"|gesamt(summe|ergebnis)?|итого|合計|合计)\s*:?$"
)
_TOTALS = "it is a row of totals, not an event; remove it"
_LOST_DIGITS = r"^[0-9]([.,][0-9]+)?[eE]\+(1[1-9]|[2-9][0-9])$"
_ROUNDED_EPOCH = r"^1[.,][0-9]{1,5}E\+1[0-9]$"  # as a spreadsheet shows it, which may be hours off
_CELLS = cs.exclude(ROW, FAULT)
_TEXTS = _CELLS & cs.string()


def stripped(frame: pl.DataFrame) -> pl.DataFrame:
    """Strips outer spaces, and makes each way of writing an empty cell a null."""
    frame = frame.with_columns(_TEXTS.str.head(2 * MAX_CELL).str.strip_chars())
    return frame.with_columns(pl.when(~_TEXTS.is_in(_EMPTY)).then(_TEXTS))


def without_filler(frame: pl.DataFrame, header: Mapping[str, str] | None) -> pl.DataFrame:
    """Drops empty rows, a line drawn under the header, and the header where joined files repeat it."""
    frame = frame.filter(pl.any_horizontal(cs.exclude(ROW).is_not_null()))
    if not header or len(header) < 2:
        return frame
    # All but the first file may have kept its byte-order mark.
    same = (pl.col(name).str.strip_prefix("\ufeff").eq_missing(title) for name, title in header.items())
    frame = frame.filter(~pl.all_horizontal(same))
    drawn = frame.head(1).select(pl.all_horizontal(_CELLS.str.contains(_RULE).fill_null(False)))
    return frame[1:] if drawn.to_series().any() else frame


def mark_totals(frame: pl.DataFrame) -> pl.DataFrame:
    """Marks the last row as a fault if it alone starts with a word such as Total."""
    named = frame.select(_CELLS).to_series().str.contains(_TOTAL)
    if not named[-1] or named.sum() > 1:
        return frame
    return _mark(frame, pl.col(ROW) == frame[ROW][-1], _TOTALS)


def mark_sums(
    frame: pl.DataFrame, labels: list[str], whole: Callable[[], Iterator[pl.DataFrame]]
) -> pl.DataFrame:
    """Marks the last row as a fault if its labels are the sums of their columns, and are no classes."""
    numbers = [
        pl.col(name).cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False) for name in labels
    ]
    last = frame[-1:].select(numbers).to_numpy()
    if (
        not labels
        or not (last > 1).any()
        or not (last > frame[:-1].select(numbers).max().fill_null(0).to_numpy()).any()
    ):
        return frame
    parts = [part.filter(pl.col(ROW) < frame[ROW][-1]).select(numbers) for part in whole()]
    above = pl.concat(parts)
    # A 2 under 0, 1 and 1 may be a class, unless the rest of its row is empty.
    is_bare = None in frame.select(_CELLS).row(-1)
    is_large = (last > above.max().to_numpy() + (0 if is_bare else 1)).any()
    are_sums = (np.isnan(last) | (last == above.sum().to_numpy())).all()
    return _mark(frame, pl.col(ROW) == frame[ROW][-1], _TOTALS) if is_large and are_sums else frame


def mark_faults(frame: pl.DataFrame, names: Mapping[str, str], paths: Mapping[str, str]) -> pl.DataFrame:
    texts = {path: frame[name] for path, name in names.items() if frame[name].dtype == pl.String}
    for path, text in texts.items():
        detail = f"the cell in column {path} is over the limit of {MAX_CELL:,} characters; shorten it"
        frame = _mark(frame, text.str.len_chars() > MAX_CELL, detail)
        if any(text.str.starts_with(start).any() for start in ("#", "Err:")):  # far quicker than the pattern
            detail = f"the cell in column {path} is a spreadsheet's error; mend its formula"
            spoilt = text.str.contains(_ERROR)
            # Beside a prediction, a score that cannot be read costs only the score.
            if path in (paths.get("score"), paths.get("confidence")) and "prediction" in paths:
                spoilt &= frame[names[paths["prediction"]]].is_null()
            frame = _mark(frame, spoilt, detail)
    for field, rounded in (("id", _LOST_DIGITS), ("ts", _ROUNDED_EPOCH)):
        if paths.get(field) in texts and "+" in texts[paths[field]].str.join().item():
            detail = f"a spreadsheet has rounded the {field}; format its column as text, and export it again"
            frame = _mark(frame, texts[paths[field]].str.contains(rounded), detail)
    return frame


def ids(column: pl.Series) -> pl.Series:
    """Normalises ids. Exports write NA for none, and ="007" to keep a spreadsheet from making it a number."""
    column = column.set(column.is_in(MAYBE_EMPTY).fill_null(False), None)
    return column.str.replace(r'^="(.*)"$', "${1}") if column.str.starts_with("=").any() else column


def _mark(frame: pl.DataFrame, rows: pl.Expr | pl.Series, detail: str) -> pl.DataFrame:
    if isinstance(rows, pl.Series) and not rows.any():
        return frame
    return frame.with_columns(pl.col(FAULT).fill_null(pl.when(rows).then(pl.lit(detail))))
