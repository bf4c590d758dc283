"""Finds the events in a JSON file, without parsing them: that is the decoder's job."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Column, Ints, spread
from monitor.sources.files.content import MAX_LINE, MB, BadFile, CutShort, Text

_DOCUMENT = re.compile(r"\s*(\[\s*[{\]]|\{\s*\n\s*\"|[^{]*\n\[\s*\n\s*\{)")
_BETWEEN = np.zeros(256, bool)
_BETWEEN[list(b" \t\n,[]")] = True


class Spans(NamedTuple):
    """Where some events lie in a buffer."""

    buffer: bytes
    number: Ints  # the line, or the place in an array, from 1
    start: Ints
    length: Ints


def find_events(text: Text, opening: str) -> Iterator[Spans]:
    return _objects(text) if _DOCUMENT.match(opening) else _lines(text)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _lines(text: Text) -> Iterator[Spans]:
    before = 0
    while block := text.block():
        buffer = _bytes(block if block.endswith("\n") else block + "\n")
        octets = np.frombuffer(buffer, np.uint8)
        end = np.flatnonzero(octets == ord("\n"))
        start = np.append(0, end[:-1] + 1)
        nonblank = np.flatnonzero(np.maximum.reduceat(octets, start) > ord(" "))
        yield Spans(buffer, before + 1 + nonblank, start[nonblank], (end - start)[nonblank])
        before += len(end)


def _objects(text: Text) -> Iterator[Spans]:
    """Yields the outermost objects, whether they are in an array or indented one after another."""
    before, buffer = 0, b""
    while block := text.read():
        buffer += _bytes(block)
        # Escaped quotes are masked, so that every quote that is left opens or closes a string.
        octets = np.frombuffer(buffer.replace(b"\\\\", b"__").replace(b'\\"', b"__"), np.uint8)
        start, end = _outermost(octets)
        gap_start, gap_end = np.append(0, end), np.append(start, len(buffer))[: len(end) + 1]
        _check_gaps(octets, gap_start, gap_end, before)
        yield Spans(buffer, before + 1 + np.arange(len(end)), start[: len(end)], end - start[: len(end)])
        before, buffer = before + len(end), buffer[gap_end[-1] :]
        if len(buffer) > MAX_LINE:
            raise BadFile(f"event {before + 1} is not closed within {MAX_LINE // MB} MB; mend its JSON")
    if buffer:
        raise CutShort(f"event {before + 1} is never closed; mend its JSON, or export the file again")


def _outermost(octets: Column) -> tuple[Ints, Ints]:
    """Returns where the outermost objects start and end. The last may have no end yet."""
    marks = np.flatnonzero((octets == ord('"')) | (octets == ord("{")) | (octets == ord("}")))
    quote = octets[marks] == ord('"')
    braces = marks[~quote & ~np.logical_xor.accumulate(quote)]
    opens = octets[braces] == ord("{")
    depth = np.cumsum(np.where(opens, 1, -1))
    return braces[opens & (depth == 1)], braces[~opens & (depth == 0)] + 1


def _check_gaps(octets: Column, start: Ints, end: Ints, before: int) -> None:
    gap, place = spread(start, end - start)
    stray = gap[~_BETWEEN[octets[place]]]
    if len(stray):
        raise BadFile(f"event {before + 1 + stray[0]} is not a JSON object; mend it or remove it")
