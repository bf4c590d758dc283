"""Finds where the events of a JSON file lie. Reading their fields is the decoder's job."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Ints
from monitor.sources.files.content import MAX_LINE, MB, BadFile, CutShort, Text

_DOCUMENT = re.compile(r"\s*(\[\s*[{\]]|\{\s*\n\s*\"|[^{]*\n\[\s*\n\s*\{)")
_NEXT = re.compile(r"[^ \t\n,\[\]]")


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
    parse = json.JSONDecoder(strict=False).raw_decode
    before, buffer, fault = 0, b"", ""
    while block := text.read():
        buffer += _bytes(block)
        letters = buffer.decode("latin-1")  # One letter for each byte keeps the positions the same.
        spans: list[tuple[int, int]] = []
        end = 0
        while found := _NEXT.search(letters, end):
            if found[0] != "{":
                raise BadFile(f"event {before + len(spans) + 1} is not a JSON object; mend it or remove it")
            try:
                _, end = parse(letters, found.start())
            except (ValueError, RecursionError) as error:  # The rest of it may be in the next block.
                fault = getattr(error, "msg", "it is too large or too deep")
                break
            spans.append((found.start(), end - found.start()))
        start, length = np.array(spans, np.int64).reshape(-1, 2).T
        yield Spans(buffer, before + 1 + np.arange(len(spans)), start, length)
        before, buffer = before + len(spans), buffer[found.start() :] if found else b""
        if len(buffer) > MAX_LINE:
            raise BadFile(f"event {before + 1} is not closed within {MAX_LINE // MB} MB ({fault}); mend it")
    if buffer:
        raise CutShort(f"event {before + 1} is never closed ({fault}); mend its JSON, or export it again")
