"""A piece of one partition or file, before it is decoded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from monitor.core.columns import Ints
from monitor.core.events import NO_TIME

Headers = Sequence[tuple[str, bytes | None]]


class Rejected(ValueError):
    """Why an event is rejected: a stable reason, and then the cause and how to fix it."""

    args: tuple[str, str]


@dataclass(frozen=True)
class Records:
    """Records that lie in one buffer, found by position so that no object is made for each."""

    source: str  # `topic/partition`, or a file's name
    identity: str  # With an offset, this names a joined row that has no id. It is "" where ids are required.
    buffer: bytes
    offset: Ints
    at: Ints  # the record's own time in microseconds, or NO_TIME
    value_start: Ints
    value_length: Ints  # -1 for a tombstone
    # Only Kafka's records have keys and headers. The headers follow the value, in Kafka's encoding.
    key_start: Ints | None = None
    key_length: Ints | None = None  # -1 for no key

    @classmethod
    def of(
        cls,
        values: Sequence[bytes | None],
        source: str = "events/0",
        identity: str = "memory",
        first: int = 0,
        at: int | Sequence[int] = NO_TIME,
        keys: Sequence[bytes | None] | None = None,
        headers: Sequence[Headers] | None = None,
    ) -> Self:
        """Builds records as Kafka would give them, at the offsets from `first` on."""
        n = len(values)
        trailers = map(_encoded, headers) if headers else [_encoded(())] * n
        parts = [part for record in zip(keys or [None] * n, values, trailers, strict=True) for part in record]
        length = np.array([-1 if part is None else len(part) for part in parts], np.int64)
        start = np.cumsum(length.clip(0)) - length.clip(0)
        buffer, times = b"".join(filter(None, parts)), np.full(n, at, np.int64)
        # Each record has three parts: its key, its value and its headers.
        spans = start[1::3], length[1::3], start[::3], length[::3]
        return cls(source, identity, buffer, np.arange(first, first + n), times, *spans)

    def __len__(self) -> int:
        return len(self.offset)

    def thinned(self, most: int) -> Self:
        """Returns at most so many records of a file, drawn from all through it."""
        rows = np.sort(np.random.default_rng(0).permutation(len(self))[:most])
        columns = ("offset", "at", "value_start", "value_length")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    def values(self, rows: Ints) -> list[bytes]:
        buffer, start = self.buffer, self.value_start[rows]
        end = start + self.value_length[rows]
        return [buffer[a:b] for a, b in zip(start.data, end.data, strict=True)]

    def keys(self, rows: Ints) -> list[bytes | None]:
        if self.key_start is None or self.key_length is None:
            return [None] * len(rows)
        buffer, start = self.buffer, self.key_start[rows]
        end = start + self.key_length[rows]
        return [buffer[a:b] if a <= b else None for a, b in zip(start.data, end.data, strict=True)]

    def headers(self, rows: Ints) -> list[dict[bytes, bytes]]:
        """Returns each record's headers. Of two with one name the last counts, as in Kafka's client."""
        if self.key_start is None:
            return [{}] * len(rows)
        ends = self.value_start[rows] + self.value_length[rows].clip(0)
        buffer = self.buffer
        return [_decoded(buffer, end) if buffer[end] else {} for end in ends.data]


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """Returns the zigzag varint at a position, and the position after it."""
    number = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        at += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return (number >> 1) ^ -(number & 1), at


def _varint(number: int) -> bytes:
    rest, data = (number << 1) ^ (number >> 63), bytearray()
    while rest >= 0x80:
        data.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([*data, rest])


def _encoded(headers: Headers) -> bytes:
    parts = (part for name, value in headers for part in (name.encode(), value))
    return _varint(len(headers)) + b"".join(_varint(-1) if p is None else _varint(len(p)) + p for p in parts)


def _decoded(data: bytes, at: int) -> dict[bytes, bytes]:
    count, at = read_varint(data, at)
    parts = []
    for _ in range(2 * count):
        # Most lengths take one byte. A null has the length -1, and reads as empty.
        if (byte := data[at]) < 0x80:
            start = at + 1
            at = start + (byte >> 1)
        else:
            length, start = read_varint(data, at)
            at = start + length
        parts.append(data[start:at])
    return dict(zip(parts[::2], parts[1::2], strict=True))
