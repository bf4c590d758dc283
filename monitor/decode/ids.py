"""Ids: one normal form for each, and its 128-bit hash."""

import re
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from monitor.config.sources import Source
from monitor.core.columns import Ints, Mask
from monitor.core.labels import composed
from monitor.decode.raw_rows import RawRows
from monitor.decode.scalars import as_text, blank, quoted, unboxed

_UNREADABLE = re.compile(r"[\x00\ud800-\udfff]")
_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)\.0+")
_BAD = "\0"
_LONGEST_SAMPLE = 80


def hashed_ids(rows: RawRows, source: Source, joined: Mask) -> tuple[list[str], NDArray[np.uint64], bool]:
    """Returns each id, the two halves of its hash, and whether any row was named by its place.

    The `joined` rows hold both a prediction and its outcome, so they need no id of their own.
    """
    values = rows.column(source.fields["id"])
    ids = normalised(_texts(values), source)
    together = "".join(ids)
    if rows.numbers_as_text and "." in together:  # a column of numbers with a gap in it is saved as 7.0
        ids = [whole[1] if (whole := _WHOLE.fullmatch(text)) else text for text in ids]
    if not together.isascii():
        ids = list(map(composed, ids))
    if _BAD in together or not (together.isascii() or together.isprintable()):
        bad = np.array([bool(_UNREADABLE.search(text)) for text in ids])
        rows.reject(bad, "bad_id", lambda row: _fault(values[row]))
        ids = [_BAD if is_bad else text for text, is_bad in zip(ids, bad.tolist(), strict=True)]
    named_by_place = False
    if not all(ids):
        ids, named_by_place = _name_by_place(rows, ids, joined)
    if place := source.fields.get("row"):
        ids = _numbered(rows, ids, rows.column(place))
    digests = b"".join(map(xxh3_128_digest, map(str.encode, ids)))
    return ids, np.frombuffer(digests, "<u8").reshape(-1, 2), named_by_place


def sampled(ids: list[str], predictions: Ints, outcomes: Ints) -> dict[int, str]:
    """Returns a few evenly spaced ids of each side, by their row among the predictions and then outcomes."""
    chosen: dict[int, str] = {}
    for first, rows, most in ((0, predictions, 4), (len(predictions), outcomes, 64)):
        step = len(rows) // most + 1
        chosen |= {first + n * step: ids[row] for n, row in enumerate(rows[::step].tolist())}
    return {row: text[:_LONGEST_SAMPLE] for row, text in chosen.items() if not text.startswith(_BAD)}


def normalised(ids: list[str], source: Source) -> list[str]:
    if source.id_prefix:
        ids = [text.removeprefix(source.id_prefix).lstrip() for text in ids]
    return list(map(str.lower, ids)) if source.id_case == "lower" else ids


def _texts(values: list[Any]) -> list[str]:
    try:
        return list(map(str.strip, values))
    except TypeError:
        return [
            v.strip() if (kind := type(v)) is str else f"{v}" if kind is int else _text(v) for v in values
        ]


def _text(value: object) -> str:
    value = unboxed(value) if isinstance(value, dict) else value
    if blank(value):
        return ""
    if isinstance(value, bool | list | dict) or _inexact(value):
        return _BAD
    try:
        return as_text(value)
    except ValueError:
        return _BAD


def _inexact(value: object) -> bool:
    if isinstance(value, Decimal):
        return not value.is_finite()
    return isinstance(value, float) and abs(value) >= 2**53


def _fault(value: object) -> str:
    if _inexact(value):
        return f"the id {value} has lost digits as a floating-point number; send it as text or an integer"
    return f"the id {quoted(value)} is not readable text or a number; map `id` to a field that is"


def _name_by_place(rows: RawRows, ids: list[str], joined: Mask) -> tuple[list[str], bool]:
    """Names joined rows that have no id by their place, and rejects other rows that have none.

    Returns all the ids, and whether a row that is kept got such a name.
    """
    nameless = ~np.fromiter(map(bool, ids), bool, len(ids))
    detail = "the event has no id; say where it is, as in `fields: {id: order.id}` or `fields: {id: $key}`"
    rows.reject(nameless & ~joined if rows.identity else nameless, "no_id", lambda _: detail)
    # No real id can start with NUL. Stored hashes depend on this form, so it must not change.
    place = f"{_BAD}{rows.identity!a}{rows.results.source!a}"
    named = [text or f"{place}{offset}" for text, offset in zip(ids, rows.offset.data, strict=True)]
    return named, bool((nameless & rows.kept).any())


def _numbered(rows: RawRows, ids: list[str], parts: list[Any]) -> list[str]:
    """Gives the first row of a request the request's id, and the others `id#1`, `id#2` and so on."""
    numbers = [text or "0" for text in _texts(parts)]
    rows.reject(
        ~np.fromiter(map(str.isdecimal, numbers), bool, len(numbers)),
        "bad_id",
        lambda row: f"`row` is {quoted(parts[row])}; map it to the row's number in its request, from 0",
    )
    return [
        f"{text}#{n}" if n != "0" and n.isdecimal() else text for text, n in zip(ids, numbers, strict=True)
    ]
