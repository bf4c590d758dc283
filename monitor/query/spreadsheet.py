"""History as CSV."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from monitor.query.history import Period

_COLUMNS = (
    *("period", "start", "end", "model", "segment", "n", "mcc", "mcc_low", "mcc_high", "undefined"),
    *("tp", "fp", "fn", "tn", "predictions", "unlabelled", "labelled_share", "partial", "provisional"),
    *("estimated_mcc", "estimated_low", "estimated_high"),
)
_ASSUMING = "adjusted_mcc", "adjusted_mcc_low", "adjusted_mcc_high", "default_outcome"
# Where the comma is the decimal mark, a spreadsheet also starts a cell after a semicolon.
_FORMULA = re.compile(r"(^|;)(?=[=+\-@＝＋－＠])")


def as_csv(periods: Sequence[Period], model: str, segment: str | None) -> bytes:
    """Returns CSV. An undefined figure is empty, and a name that looks like a formula gets an apostrophe."""
    names = {"model": _FORMULA.sub(r"\1'", model), "segment": _FORMULA.sub(r"\1'", segment or "")}
    metrics = dict.fromkeys(name for period in periods for name in period["metrics"])
    text = io.StringIO()
    writer = csv.DictWriter(
        text, [*_COLUMNS, *metrics, *_ASSUMING], extrasaction="ignore", lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows({**period, **names, **_flattened(period)} for period in periods)
    # Without the byte order mark, Excel reads the file in the machine's own code page.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def _flattened(period: Period) -> Mapping[str, Any]:
    estimate = {f"estimated_{name}": value for name, value in (period["estimate"] or {}).items()}
    marks = {"partial": str(period["partial"]).lower(), "provisional": str(period["provisional"]).lower()}
    adjusted = {f"adjusted_{name}": value for name, value in (period["adjusted"] or {}).items()}
    default = {"default_outcome": _FORMULA.sub(r"\1'", period.get("default_outcome", ""))}
    return period["metrics"] | estimate | adjusted | default | marks | _four_counts(period)


def _four_counts(period: Period) -> dict[str, int]:
    if period["positive"] not in period["labels"]:
        return {}
    place, matrix = period["labels"].index(period["positive"]), period["matrix"]
    tp, actual, predicted = matrix[place][place], sum(matrix[place]), sum(row[place] for row in matrix)
    return {"tp": tp, "fp": predicted - tp, "fn": actual - tp, "tn": period["n"] - actual - predicted + tp}
