"""What counts as one label."""

from collections.abc import Collection
from decimal import Decimal, InvalidOperation

MAX_LENGTH = 200
_TRUTHS = {"true": "1", "false": "0"}


def canonical(value: object) -> str:
    """The one spelling of a label: `1`, `1.0`, `"1"`, `true` and `"True"` are all `"1"`."""
    if not isinstance(value, str | int | float | Decimal):
        raise ValueError(f"a label is text, a whole number or a boolean, not {type(value).__name__}")
    text = str(value).strip().casefold()
    if not text or len(text) > MAX_LENGTH or not text.isprintable():
        raise ValueError(f"a label is 1 to {MAX_LENGTH} printable characters")
    try:
        number = Decimal(text)
    except InvalidOperation:
        return _TRUTHS.get(text, text)
    if not number.is_finite() and not isinstance(value, str):
        raise ValueError(f"{value} is not a label")
    # Codes such as "007" or "1e5" are names, not numbers.
    if not number.is_finite() or (isinstance(value, str) and "." not in text):
        return text
    if number != number.to_integral_value() or number.adjusted() > MAX_LENGTH:
        raise ValueError(f"{text} is a fraction, not a label; map it to `score`")
    return str(int(number))


def positive_among(labels: Collection[str], stated: str | None = None) -> str | None:
    """The positive class: the stated one, or else `1` or `yes` where the labels are such a pair."""
    if stated is not None:
        return stated
    return next(
        (yes for yes, no in (("1", "0"), ("1", "-1"), ("yes", "no")) if set(labels) <= {yes, no}), None
    )
