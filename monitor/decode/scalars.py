"""Single values as they arrive: missing, blank, a name, or something to quote in a message."""

import re
import reprlib
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice
from typing import Any
from uuid import UUID

import msgspec

from monitor.core.labels import MAX_LENGTH, UNSTORABLE, canonical, composed

# A field that is not there. Unlike a null, it never withdraws a label.
ABSENT: Any = msgspec.UNSET

# An object may be keyed by data, such as addresses or card numbers.
_FIELD_NAME = re.compile(r"(?!(.*\d){4})[$@]?[\w-]{1,40}")
_MOST_NAMES = 40
_AVRO_TYPES = {"boolean", "int", "long", "float", "double", "string"}


def unboxed(value: Any) -> Any:
    """Returns the one value in `[1]`, or in `{"int": 1}` as Avro's JSON writes a union. Others stay."""
    if type(value) is list and len(value) == 1:
        return value[0]
    if type(value) is dict and len(value) == 1 and value.keys() <= _AVRO_TYPES:
        return next(iter(value.values()))
    return value


def missing(value: object) -> bool:
    return value is None or value is ABSENT


def blank(value: object) -> bool:
    """Returns whether the value is missing, NaN or only spaces."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or value is ABSENT or value != value


def as_text(value: object) -> str:
    """Returns a scalar as text, or "" for a blank: `7`, `7.0` and `" 7"` are all `"7"`."""
    if isinstance(value, str):
        return value.strip()
    if blank(value):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Decimal) and -1e300 < value < 1e300 and value == int(value):
        return str(int(value))
    if isinstance(value, int | float | Decimal | UUID) or hasattr(value, "isoformat"):
        return str(value)
    raise ValueError(f"is {quoted(value)}, not text or a number")


def name(value: object) -> str:
    """Returns the name of a model, version or segment, fit for any database, or "" for a blank."""
    text = composed(as_text(value))
    if len(text) > MAX_LENGTH:
        raise ValueError(f"is {len(text):,} characters long, and the limit is {MAX_LENGTH}")
    if UNSTORABLE.search(text):
        raise ValueError(f"is {quoted(text)}, which has a character that cannot be stored")
    return text


def loose_form(value: object) -> str | None:
    """Returns a form in which values compare as labels do. It also accepts fractions and blanks."""
    for rule in (canonical, as_text):
        try:
            return rule(value)
        except ValueError:
            continue
    return None


def quoted(value: object, length: int = 50) -> str:
    """Quotes a value in about `length` characters. Of an object or a list, it gives none of the values."""
    if isinstance(value, dict):
        return f"{{{field_names(value)[:length]}}}"
    if isinstance(value, list | tuple):
        return f"[{len(value):,} values]" if len(value) != 1 else "[1 value]"
    short = reprlib.Repr()
    short.maxstring = short.maxother = short.maxlong = length
    return short.repr(value)


def field_names(document: dict[Any, Any]) -> str:
    """Lists the paths of an object's fields, with `?` for a key that looks like data."""

    def paths(within: dict[Any, Any], above: str, depth: int) -> Iterator[str]:
        for key, value in within.items():
            path = above + (key if isinstance(key, str) and _FIELD_NAME.fullmatch(key) else "?")
            if isinstance(value, dict) and value and depth:
                yield from paths(value, f"{path}.", depth - 1)
            else:
                yield path

    return ", ".join(dict.fromkeys(islice(paths(document, "", 2), _MOST_NAMES)))


def listed(names: Iterable[object], most: int = 12) -> str:
    texts = [str(name)[:60] for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def storable(text: str, limit: int) -> str:
    """Cuts a text short, and escapes the characters that a database would refuse."""
    safe = UNSTORABLE.sub(lambda found: ascii(found[0])[1:-1], text[: limit + 1])
    return safe if len(safe) <= limit else safe[: limit - 1] + "…"
