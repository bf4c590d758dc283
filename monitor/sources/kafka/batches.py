"""From fetched bytes to pieces of records: checksums, transactions and codecs, a record batch at a time."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from crc32c import crc32c

from monitor.core.errors import Unavailable
from monitor.decode.records import Records
from monitor.sources.kafka.cluster import Fetched, Span
from monitor.sources.kafka.compression import BadBatch, decompress
from monitor.sources.kafka.layout import RecordBatch, locate

PIECE_BYTES = 1 << 20  # small enough to stay in the processor's cache while it is decoded

# Base offset, length, format, checksum, flags, last offset delta, base time, latest time, producer, count.
_HEADER = struct.Struct(">qi4xbIhiqqq6xi")
_BEFORE_LENGTH, _FORMAT_AT, _BEFORE_CHECKED = 12, 16, 21
_CODEC, _LOG_APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20


class Unreadable(NamedTuple):
    offset: int
    records: int
    why: str


class Piece(NamedTuple):
    contents: list[Records | Unreadable]
    reached: int  # the next offset, which may lie well past the last record's


def unpack(fetched: Fetched) -> Iterator[Piece]:
    """The committed records of the span. At a damaged batch, it yields what came before and then raises."""
    span, data = fetched.span, memoryview(fetched.data)
    transactions = _Transactions(fetched.aborted)
    batches: list[RecordBatch] = []
    unreadable: list[Unreadable] = []
    at, size, reached, damage = 0, 0, span.start, ""
    while at + _FORMAT_AT < len(data) and reached < span.stop:
        if data[at + _FORMAT_AT] != 2:
            damage = "is damaged, or in a format from before Kafka 0.11"
            break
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
                body = decompress(flags & _CODEC, packed) if flags & _CODEC else packed
            except BadBatch as error:
                unreadable.append(Unreadable(first, count, str(error)))
                size = PIECE_BYTES  # it may have been slow, so let the caller look at the clock
            else:
                stamped = flags & _LOG_APPEND_TIME
                batches.append((body, (first, count, latest if stamped else time, not stamped, len(body))))
                size += len(body)
        if size >= PIECE_BYTES:
            yield _piece(span, batches, unreadable, reached)
            batches, unreadable, size = [], [], 0
    yield _piece(span, batches, unreadable, reached)
    if damage:
        raise Unavailable(
            f"The record batch at offset {reached} of {span.partition.name} {damage}; have another "
            "replica lead the partition, or delete the records up to the next batch"
        )


def _piece(span: Span, batches: list[RecordBatch], unreadable: list[Unreadable], reached: int) -> Piece:
    # A batch that lies across two spans is counted by the one in which it begins.
    lost = [each for each in unreadable if each.offset >= span.start]
    return Piece([*lost, *_located(span, batches)], reached)


def _located(span: Span, batches: list[RecordBatch]) -> list[Records | Unreadable]:
    try:
        return [locate(span, batches)] if batches else []
    except BadBatch as error:
        if len(batches) > 1:
            return [each for batch in batches for each in _located(span, [batch])]
        first, count, *_ = batches[0][1]
        return [Unreadable(first, count, str(error))] if first >= span.start else []


class _Transactions:
    """Follows a partition's transactions. A producer has one at a time, which a control batch ends."""

    def __init__(self, aborted: list[tuple[int, int]]):
        self._ahead = sorted(aborted, reverse=True)
        self._aborting: set[int] = set()

    def committed(self, offset: int, producer: int, flags: int) -> bool:
        """Whether the next batch holds records that count."""
        while self._ahead and self._ahead[-1][0] <= offset:
            self._aborting.add(self._ahead.pop()[1])
        if flags & _CONTROL:
            self._aborting.discard(producer)
            return False
        return producer not in self._aborting
