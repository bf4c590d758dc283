"""Some of a source's events, kept undecoded so that other settings can be tried on them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, Protocol

import numpy as np

from monitor.config import Config
from monitor.config.sources import Source
from monitor.core.events import Events
from monitor.decode import Decoder
from monitor.decode.extractor import Extractor
from monitor.decode.formats.message import Document, Message, loads
from monitor.decode.formats.stack import Stack
from monitor.decode.records import Records, Refused

_LOOKED_AT = 500  # records, to learn which paths there are
_MOST_PATHS = 200
_DEEPEST = 6

Values = dict[str, list[Any]]


class Sample(Protocol):
    def decode(self, source: Source, config: Config, now: float) -> list[Events]: ...

    def values(self, source: Source, config: Config) -> Values:
        """Each row's value at each path that there is."""


class Messages:
    """Records of a topic, or of a JSON file."""

    def __init__(self, pieces: list[Records]) -> None:
        self.pieces = pieces

    def decode(self, source: Source, config: Config, now: float) -> list[Events]:
        decoder = Decoder(source, config)
        return [decoder.decode(piece, now) for piece in self.pieces]

    def values(self, source: Source, config: Config) -> Values:
        stack, seen = Stack(source), Counter[str]()
        for key, message in self.messages():
            seen.update(f"$header.{name.decode(errors='replace')}" for name in message.headers)
            seen.update(_key_paths(key and stack.key(key, message.headers)))
            seen.update(path for document in unwrapped(stack, message) for path in _paths(document))
        paths = list({*Decoder(source, config).paths, *dict(seen.most_common(_MOST_PATHS))})
        extractor = Extractor(stack, paths)
        columns = [extractor.read(piece).columns for piece in self.pieces]
        return {path: [value for piece in columns for value in piece[path]] for path in sorted(paths)}

    def messages(self) -> Iterator[tuple[bytes | None, Message]]:
        """A few from all through the sample, with their keys."""
        step = sum(map(len, self.pieces)) // _LOOKED_AT + 1
        for piece in self.pieces:
            rows = np.flatnonzero(piece.value_length > 0)[::step]
            yield from zip(
                piece.keys(rows), map(Message, piece.values(rows), piece.headers(rows)), strict=True
            )


def unwrapped(stack: Stack, message: Message) -> list[Document]:
    with suppress(Refused):
        return stack.events(message)
    return []


def _paths(value: Any, above: tuple[str, ...] = ()) -> Iterator[str]:
    if not isinstance(value, dict | list):
        yield ".".join(above)
    elif len(above) < _DEEPEST:
        parts = value.items() if isinstance(value, dict) else enumerate(value[:2])
        for name, part in islice(parts, _MOST_PATHS):
            if str(name).isprintable() and str(name).strip() and not str(name).startswith("$"):
                yield from _paths(part, (*above, str(name).replace(".", r"\.")))


def _key_paths(key: Any) -> Iterator[str]:
    if isinstance(key, bytes) and key.startswith(b"{"):
        with suppress(Refused):
            key = loads(key)
    return _paths(key, ("$key",)) if key else iter(())
