"""Finds the parts of Kafka's records, in many batches at once.

A record is its length, a byte of attributes, a time delta, an offset delta, a key, a value and headers.
Numbers are zigzag varints, and a key or value follows its length.
"""

import numpy as np
from kafka.record.util import decode_varint
from numpy.typing import NDArray

from monitor.core.columns import Ints
from monitor.core.events import NO_TIME
from monitor.decode.records import Records
from monitor.sources.kafka.cluster import Span
from monitor.sources.kafka.compression import BadBatch

# The unpacked records; then the base offset, their count, the base time, whether each has a time of its own,
# and their size. A plain tuple, since one is made for every few records.
RecordBatch = tuple[bytes | memoryview, tuple[int, int, int, bool, int]]

MOST_RECORDS = 1_000_000
_SMALLEST_RECORD = 7
_LATEST_MILLISECOND = 2**63 // 1000 - 1
# A record's whole size by its first two bytes, or 0 where its length takes more.
_SIZE = [
    [1 + (low >> 1)] * 256 if low < 128 else [*range((low >> 1) - 62, (low >> 1) + 8130, 64), *[0] * 128]
    for low in range(256)
]


def locate(span: Span, batches: list[RecordBatch]) -> Records:
    """The batches' records that lie in the span."""
    bodies, headers = zip(*batches, strict=True)
    base_offset, count, base_time, own_time, size = np.array(headers).T
    if count.max() > MOST_RECORDS:
        raise BadBatch(f"it holds more than {MOST_RECORDS:,} records")
    buffer = b"".join(bodies)
    try:
        _require(count * _SMALLEST_RECORD <= size)
        edges = _edges(buffer, int(count.sum()))
        _require(edges[count.cumsum()] == size.cumsum())
        data = np.frombuffer(buffer, np.uint8)
        _, at = _varints(data, edges[:-1])
        time_delta, at = _varints(data, at + 1)
        offset_delta, at = _varints(data, at)
        key_length, key_start = _lengths(data, at)
        value_length, value_start = _lengths(data, key_start + np.maximum(key_length, 0))
        _require(value_start + np.maximum(value_length, 0) < edges[1:])
    except (IndexError, ValueError, OverflowError):
        raise BadBatch("its records are malformed") from None
    offset = base_offset.repeat(count) + offset_delta
    time = base_time.repeat(count) + time_delta * own_time.repeat(count)
    time = np.where(time < 0, NO_TIME, np.minimum(time, _LATEST_MILLISECOND) * 1000)
    wanted = slice(*offset.searchsorted([span.start, span.stop]))
    columns = [each[wanted] for each in (offset, time, value_start, value_length, key_start, key_length)]
    partition = span.partition
    return Records(partition.name, f"{partition.identity}/{partition.number}", buffer, *columns)


def _require(holds: NDArray[np.bool_]) -> None:
    if not holds.all():
        raise ValueError


def _edges(buffer: bytes, count: int) -> Ints:
    """Where each record starts, and the last ends. Each follows from the one before, so NumPy cannot help."""
    at, size = 0, _SIZE
    edges = [at]
    for _ in range(count):
        at += size[buffer[at]][buffer[at + 1]] or _long_size(buffer, at)
        edges.append(at)
    return np.fromiter(edges, np.int64, count + 1)


def _long_size(buffer: bytes, at: int) -> int:
    length, start = decode_varint(buffer, at)
    return int(start - at + abs(length))


def _lengths(data: NDArray[np.uint8], at: Ints) -> tuple[Ints, Ints]:
    length, after = _varints(data, at)
    _require((length >= -1) & (length <= len(data)))
    return length, after


def _varints(data: NDArray[np.uint8], at: Ints) -> tuple[Ints, Ints]:
    """The number at each place, and the place after it."""
    byte = data.take(at)
    number, at = (byte & 0x7F).astype(np.uint64), at + 1
    for shift in range(7, 70, 7):
        more = byte >> 7
        if not more.any():
            break
        byte = data.take(at, mode="clip") * more
        number |= (byte & 0x7F).astype(np.uint64) << shift
        at += more
    return (number >> 1).view(np.int64) ^ -(number & 1).view(np.int64), at
