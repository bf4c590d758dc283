"""Turns fetched bytes into records: checksums, transactions, codecs and the layout of a record.

A record is its length, a byte of attributes, a time delta, an offset delta, a key, a value and headers.
Numbers are zigzag varints, and a key or value follows its length.
"""

import struct
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import cramjam
import lz4.frame  # type: ignore[import-untyped]
import numpy as np
import xxhash
import zstandard
from crc32c import crc32c
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatch
from kafka.record.util import decode_varint
from numpy.typing import NDArray

from monitor.core.columns import Ints
from monitor.core.errors import Unavailable
from monitor.core.events import NO_TIME
from monitor.decode.records import Records
from monitor.sources.kafka.cluster import Fetched, OffsetRange

PIECE_BYTES = 1 << 20  # small enough to stay in the processor's cache while it is decoded

# Base offset, length, format, checksum, flags, last offset delta, base time, latest time, producer, count.
_HEADER = struct.Struct(">qi4xbIhiqqq6xi")
# Formats 0 and 1, from before Kafka 0.11: last offset, length, checksum, format.
_OLD_HEADER = struct.Struct(">qiIB")
_SMALLEST_MESSAGE = 14
_BEFORE_LENGTH, _FORMAT_AT, _BEFORE_CHECKED = 12, 16, 21
_CODEC, _LOG_APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20

# The unpacked records; then the base offset, their count, the base time, whether each has a time of its own,
# and their size. A plain tuple, since one is made for every few records.
RecordBatch = tuple[bytes | memoryview, tuple[int, int, int, bool, int]]

MOST_RECORDS = 1_000_000
_SMALLEST_RECORD = 7
_LATEST_MILLISECOND = 2**63 // 1000 - 1


LARGEST_BATCH = 64 << 20
_CHUNK = 120_000
_XERIAL = b"\x82SNAPPY\x00"  # Java's framing: a 16-byte header, then blocks, each after its length

_zstd_context = cache(zstandard.ZstdDecompressor)


class Unreadable(NamedTuple):
    offset: int
    records: int
    why: str


class Unpacked(NamedTuple):
    contents: list[Records | Unreadable]
    reached: int  # the next offset, which may lie well past the last record's


def unpack(
    fetched: Fetched, piece_bytes: int = PIECE_BYTES, largest_batch: int = LARGEST_BATCH
) -> Iterator[Unpacked]:
    """Yields the span's committed records. At a damaged batch, it yields what came before and then raises."""
    span, data = fetched.span, memoryview(fetched.data)
    transactions = _Transactions(fetched.aborted)
    batches: list[RecordBatch] = []
    unreadable: list[Unreadable] = []
    at, size, reached, damage = 0, 0, span.stop if fetched.is_compacted_away else span.start, ""
    while at + _FORMAT_AT < len(data) and reached < span.stop:
        if size >= piece_bytes:
            yield _piece(span, batches, unreadable, reached)
            batches, unreadable, size = [], [], 0
        if data[at + _FORMAT_AT] != 2:
            last, length, checksum, version = _OLD_HEADER.unpack_from(data, at)
            start, at = at, at + _BEFORE_LENGTH + length
            if version < 2 and at > len(data):
                break
            if (
                version > 2
                or length < _SMALLEST_MESSAGE
                or zlib.crc32(data[start + _FORMAT_AT : at]) != checksum
            ):
                damage = "is damaged"
                break
            try:
                batches.append(_OldMessage(data[start:at], version, largest_batch).converted())
                size += len(batches[-1][0])
            except BadBatch as error:
                unreadable.append(Unreadable(reached, last + 1 - reached, str(error)))
                size = piece_bytes
            reached = min(last + 1, span.stop)
            continue
        if at + _HEADER.size > len(data):
            break
        first, length, _, checksum, flags, last, time, latest, producer, count = _HEADER.unpack_from(data, at)
        start, at = at, at + _BEFORE_LENGTH + length
        if at > len(data):
            break
        if at < start + _HEADER.size or crc32c(data[start + _BEFORE_CHECKED : at]) != checksum:
            damage = "fails its checksum"
            break
        reached = min(first + last + 1, span.stop)
        if flags & (_TRANSACTIONAL | _CONTROL) and not transactions.committed(first, producer, flags):
            continue
        if count > 0 and first < span.stop:
            packed = data[start + _HEADER.size : at]
            try:
                body = decompress(flags & _CODEC, packed, largest_batch) if flags & _CODEC else packed
            except BadBatch as error:
                unreadable.append(Unreadable(first, count, str(error)))
                size = piece_bytes  # it may have been slow, so let the caller look at the clock
            else:
                stamped = flags & _LOG_APPEND_TIME
                batches.append((body, (first, count, latest if stamped else time, not stamped, len(body))))
                size += len(body)
    yield _piece(span, batches, unreadable, reached)
    if damage:
        raise Unavailable(
            f"the record batch at offset {reached} of {span.partition.name} {damage}; have another "
            "replica lead the partition, or delete the records up to the next batch"
        )


def _piece(
    span: OffsetRange, batches: list[RecordBatch], unreadable: list[Unreadable], reached: int
) -> Unpacked:
    # A batch that lies across two spans is counted by the one in which it begins.
    lost = [each for each in unreadable if each.offset >= span.start]
    return Unpacked([*lost, *_located(span, batches)], reached)


def _located(span: OffsetRange, batches: list[RecordBatch]) -> list[Records | Unreadable]:
    """Locates the batches together or, if one is malformed, one by one so that it spoils no other."""
    try:
        return [locate(span, batches)] if batches else []
    except BadBatch as error:
        if len(batches) > 1:
            return [each for batch in batches for each in _located(span, [batch])]
        first, count, *_ = batches[0][1]
        return [Unreadable(first, count, str(error))] if first >= span.start else []


class _OldMessage(LegacyRecordBatch):  # type: ignore[misc]
    """A message of format 0 or 1, which holds many if it is compressed. They are too rare to be fast."""

    def __init__(self, message: memoryview, version: int, limit: int):
        super().__init__(message, version)
        self._limit = limit

    def converted(self) -> RecordBatch:
        builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, batch_size=2**31)
        try:
            records = list(self)
        except (struct.error, AssertionError, IndexError, TypeError):
            raise BadBatch("its records are malformed") from None
        times = [-1 if each.timestamp is None else each.timestamp for each in records]
        for each, time in zip(records, times, strict=True):
            builder.append(each.offset - records[0].offset, time, each.key, each.value, [])
        body = bytes(builder.build()[_HEADER.size :])
        return body, (records[0].offset, len(records), times[0], True, len(body))

    def _decompress(self, key_offset: int) -> bytes:
        _, packed = self._read_key_value(key_offset)
        if (self.magic, self.compression_type) == (0, self.CODEC_LZ4):
            # In format 0, Kafka took the checksum of LZ4's header over the wrong bytes (KIP-57).
            packed = packed[:6] + xxhash.xxh32_digest(packed[4:6])[2:3] + packed[7:]
        return decompress(self.compression_type, memoryview(packed), self._limit)


class _Transactions:
    """Follows a partition's transactions. A producer has one at a time, which a control batch ends."""

    def __init__(self, aborted: list[tuple[int, int]]):
        self._ahead = sorted(aborted, reverse=True)
        self._aborting: set[int] = set()

    def committed(self, offset: int, producer: int, flags: int) -> bool:
        """Returns whether the next batch holds records that count."""
        while self._ahead and self._ahead[-1][0] <= offset:
            self._aborting.add(self._ahead.pop()[1])
        if flags & _CONTROL:
            self._aborting.discard(producer)
            return False
        return producer not in self._aborting


def locate(span: OffsetRange, batches: list[RecordBatch]) -> Records:
    """Finds the parts of the records in many batches at once, and returns those that lie in the span."""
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


def _sizes_after(first: int) -> list[int]:
    """Returns, for each second byte, the whole size of a record that starts with the byte `first`.

    A record starts with its length, as a zigzag varint. The size is 0 where that takes over two bytes.
    """
    low_bits = (first & 0x7F) >> 1
    if first < 0x80:
        return [1 + low_bits] * 256
    shortest = 2 + low_bits
    return [*range(shortest, shortest + 128 * 64, 64), *[0] * 128]


_SIZE = [_sizes_after(first) for first in range(256)]


def _edges(buffer: bytes, count: int) -> Ints:
    """Returns where each record starts, and where the last ends.

    Each start follows from the one before, so NumPy cannot help.
    """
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
    """Returns the varint at each position, and the position after it."""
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


class BadBatch(Exception):
    """The batch is as its producer sent it, and can never be read. The message says why."""


def decompress(codec: int, packed: memoryview, limit: int) -> bytes:
    """Unpacks a little at a time, and stops at `limit` bytes, so that a batch cannot fill the memory."""
    if codec not in _CODECS:
        raise BadBatch(f"its codec, number {codec}, is unknown")
    name, chunks_of = _CODECS[codec]
    chunks, size = [], 0
    try:
        for chunk in chunks_of(packed, limit):
            size += len(chunk)
            _check_size(size, limit)
            chunks.append(chunk)
    except (zlib.error, cramjam.DecompressionError, RuntimeError, zstandard.ZstdError):
        raise BadBatch(f"it is not valid {name}") from None
    return b"".join(chunks)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise BadBatch(f"it unpacks to more than {limit >> 20} MB")


def _gzip(packed: memoryview, limit: int) -> Iterator[bytes]:
    yield zlib.decompressobj(wbits=31).decompress(packed, limit + 1)


def _snappy(packed: memoryview, limit: int) -> Iterator[bytes]:
    for block in _xerial_blocks(packed) if packed[:8] == _XERIAL else [packed]:
        _check_size(cramjam.snappy.decompress_raw_len(block), limit)
        yield bytes(cramjam.snappy.decompress_raw(block))


def _xerial_blocks(packed: memoryview) -> Iterator[memoryview]:
    end = 16
    while (start := end + 4) < len(packed):
        end = start + int.from_bytes(packed[end:start])
        yield packed[start:end]


def _lz4(packed: memoryview, limit: int) -> Iterator[bytes]:
    context, chunk, ended = lz4.frame.create_decompression_context(), b"-", False
    while chunk and not ended:
        chunk, used, ended = lz4.frame.decompress_chunk(context, packed, max_length=_CHUNK)
        packed = packed[used:]
        yield chunk


def _zstd(packed: memoryview, limit: int) -> Iterator[bytes]:
    reader = _zstd_context().stream_reader(packed, read_across_frames=True)
    while chunk := reader.read(_CHUNK):
        yield chunk


_CODECS: dict[int, tuple[str, Callable[[memoryview, int], Iterator[bytes]]]] = {
    1: ("gzip", _gzip),
    2: ("snappy", _snappy),
    3: ("lz4", _lz4),
    4: ("zstd", _zstd),
}
