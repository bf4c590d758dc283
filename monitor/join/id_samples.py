"""A sample of the shapes of ids, which explains unmatched outcomes without storing any id."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Column
from monitor.core.events import Events, Scope
from monitor.core.times import MICROSECONDS
from monitor.join.admit import Arrivals

_ENDS = 2  # the oldest and the newest few of each shape are kept
_MOST_SHAPES = 12  # on each side
_PARTITION = re.compile(r"/\d+$")
# Hexadecimal and other random ids would otherwise have a shape each.
_RANDOM = re.compile(
    r"(?<![^\W_])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[a-z0-9]*\d[a-z][a-z0-9]*)",
    re.IGNORECASE,
)


class IdSample(NamedTuple):
    """A prediction, or an outcome that has met none so far."""

    is_outcome: bool
    source: str  # a topic or a file
    shape: str
    at: int
    read_at: int
    hash: int  # an outcome's, for as long as its prediction may come; otherwise 0


class IdNews(NamedTuple):
    """What a batch changes in the sample."""

    added: list[IdSample]
    unmatched_before: Column  # the sorted hashes of those of its ids that were unmatched
    unmatched: Column  # and of those that now are


def shape(id: str) -> str:
    """Returns an id with `9` for each digit, `a` or `A` for each letter, and `x` or `X` in a random part."""

    def kind(character: str) -> str:
        if character.isalnum():
            return "9" if character.isnumeric() else "A" if character.isupper() else "a"
        return character if character.isascii() and character.isprintable() else "?"

    kinds = list(map(kind, id))
    for found in _RANDOM.finditer(id):
        mark = "X" if found[0].isupper() else "x"
        kinds[found.start() : found.end()] = (mark if each.isalnum() else each for each in found[0])
    return "".join(kinds)


def id_news(arrivals: Arrivals, unmatched_before: Column, unmatched: Column, now: int) -> IdNews:
    """Samples the first and the last piece of each source in a batch."""
    newest = {piece.source: piece for piece in arrivals.pieces}
    oldest = {piece.source: piece for piece in reversed(arrivals.pieces)}
    pieces = {id(piece): piece for piece in (*oldest.values(), *newest.values())}
    added = [sample for piece in pieces.values() for sample in _samples(piece, unmatched, now)]
    return IdNews(added, unmatched_before, unmatched)


def updated(samples: list[IdSample], news: IdNews, forget_before: int) -> list[IdSample]:
    """Returns the first and last few samples of each shape that has been read since `forget_before`."""
    hashes = np.array([sample.hash for sample in samples], np.uint64)
    met = _among(hashes, news.unmatched_before) & ~_among(hashes, news.unmatched)
    shapes: dict[tuple[bool, str, str], list[IdSample]] = {}
    for sample in [*(each for each, gone in zip(samples, met, strict=True) if not gone), *news.added]:
        shapes.setdefault(sample[:3], []).append(sample)
    kept: list[IdSample] = []
    for side in (False, True):
        live = [own for key, own in shapes.items() if key[0] == side and own[-1].read_at >= forget_before]
        for own in sorted(live, key=lambda own: (own[-1].read_at, len(own)))[-_MOST_SHAPES:]:
            own.sort(key=lambda sample: sample.at)
            del own[_ENDS:-_ENDS]
            kept += sorted(own, key=lambda sample: sample.read_at)
    return [each if each.read_at >= forget_before else each._replace(hash=0) for each in kept]


def _samples(piece: Events, unmatched: Column, now: int) -> Iterator[IdSample]:
    rows = np.fromiter(piece.sampled_ids, np.int64)
    is_outcome = np.array([isinstance(each, Scope) for each in piece.origin.values], bool)
    is_outcome = is_outcome[piece.origin.codes[rows]]
    waiting = rows[is_outcome & _among(piece.high[rows], unmatched)].tolist()
    del waiting[2 * _ENDS : -2 * _ENDS]
    source = _PARTITION.sub("", piece.source)
    for side, chosen in ((False, rows[~is_outcome].tolist()), (True, waiting)):
        for row in chosen:
            at, hash = int(piece.at[row]) // MICROSECONDS or now, int(piece.high[row]) if side else 0
            yield IdSample(side, source, shape(piece.sampled_ids[row]), at, now, hash)


def _among(hashes: Column, ascending: Column) -> Column:
    if not len(ascending):
        return np.zeros(len(hashes), bool)
    return np.asarray(ascending.take(np.searchsorted(ascending, hashes), mode="clip") == hashes)
