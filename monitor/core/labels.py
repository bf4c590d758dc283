"""What counts as one label, and as one name."""

import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal

MAX_LENGTH = 200
MAX_CLASSES = 1_000
# A database refuses NUL and lone surrogates, and a terminal obeys the other control characters.
UNSTORABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

_LARGEST = 10**MAX_LENGTH
_TRUTHS = {"true": "1", "false": "0"}
# Codes such as "007" and "1e5" are names, not numbers.
_NUMBER = re.compile(r"[+-]?(?:(?:\d+\.\d*|\.\d+)(?:e[+-]?\d{1,3})?|\d+e-\d{1,3})|\+[1-9]\d*", re.ASCII)
_PAIRS = (("1", "0"), ("1", "-1"), ("yes", "no"))


class FractionError(ValueError):
    """What was given as a label is more likely a score."""

    def __str__(self) -> str:
        return f"{self.args[0]} is a fraction, not a label; map it to `score`"


def composed(text: str) -> str:
    """Returns the text in NFC, since some systems save an accent apart from its letter."""
    return unicodedata.normalize("NFC", text)


def canonical(value: object) -> str:
    """Returns a label's normal form: `1`, `1.0`, `"1"`, `true` and `"True"` are all `"1"`."""
    if isinstance(value, float | Decimal):
        return _whole(value)
    if not isinstance(value, str | int):
        raise ValueError(f"a label is text, a whole number or a boolean, not {type(value).__name__}")
    text = composed(str(value).strip().casefold())
    if not text or len(text) > MAX_LENGTH or UNSTORABLE.search(text):
        raise ValueError(f"a label is 1 to {MAX_LENGTH} printable characters")
    return _whole(Decimal(text)) if _NUMBER.fullmatch(text) else _TRUTHS.get(text, text)


def _whole(number: float | Decimal) -> str:
    if number != number or not -_LARGEST < number < _LARGEST:
        raise ValueError(f"{number} is not a label")
    if number != int(number):
        raise FractionError(number)
    return str(int(number))


def positive_among(labels: Collection[str], stated: str | None = None) -> str | None:
    """Returns the positive class: the stated one, or else `1` or `yes` where the labels are such a pair."""
    if stated is not None:
        return stated
    return next((yes for yes, no in _PAIRS if set(labels) <= {yes, no}), None)


def opposite(label: str) -> str | None:
    """Returns the other label of the usual pair that this one belongs to, if any."""
    for positive, negative in _PAIRS:
        if label == positive:
            return negative
        if label == negative:
            return positive
    return None
