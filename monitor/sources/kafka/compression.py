"""Kafka's four codecs, each unpacking a little at a time so that a batch cannot fill the memory."""

import zlib
from collections.abc import Callable, Iterator
from functools import cache

import cramjam
import lz4.frame  # type: ignore[import-untyped]
import zstandard

LARGEST_BATCH = 64 << 20
_CHUNK = 120_000
_XERIAL = b"\x82SNAPPY\x00"  # Java's framing: a 16-byte header, then blocks, each after its length


class BadBatch(Exception):
    """The batch is as its producer sent it, and can never be read. The message says why."""


def decompress(codec: int, packed: memoryview) -> bytes:
    if codec not in _CODECS:
        raise BadBatch(f"its codec, number {codec}, is unknown")
    name, unpack = _CODECS[codec]
    chunks, size = [], 0
    try:
        for chunk in unpack(packed):
            _check_size(size := size + len(chunk))
            chunks.append(chunk)
    except (zlib.error, cramjam.DecompressionError, RuntimeError, zstandard.ZstdError):
        raise BadBatch(f"it is not valid {name}") from None
    return b"".join(chunks)


def _check_size(size: int) -> None:
    if size > LARGEST_BATCH:
        raise BadBatch(f"it unpacks to more than {LARGEST_BATCH >> 20} MB")


def _gzip(packed: memoryview) -> Iterator[bytes]:
    yield zlib.decompressobj(wbits=31).decompress(packed, LARGEST_BATCH + 1)


def _snappy(packed: memoryview) -> Iterator[bytes]:
    for block in _xerial_blocks(packed) if packed[:8] == _XERIAL else [packed]:
        _check_size(cramjam.snappy.decompress_raw_len(block))
        yield bytes(cramjam.snappy.decompress_raw(block))


def _xerial_blocks(packed: memoryview) -> Iterator[memoryview]:
    end = 16
    while (start := end + 4) < len(packed):
        end = start + int.from_bytes(packed[end:start])
        yield packed[start:end]


def _lz4(packed: memoryview) -> Iterator[bytes]:
    context, chunk, ended = lz4.frame.create_decompression_context(), b"-", False
    while chunk and not ended:
        chunk, used, ended = lz4.frame.decompress_chunk(context, packed, max_length=_CHUNK)
        packed = packed[used:]
        yield chunk


def _zstd(packed: memoryview) -> Iterator[bytes]:
    reader = _zstd_context().stream_reader(packed, read_across_frames=True)
    while chunk := reader.read(_CHUNK):
        yield chunk


_zstd_context = cache(zstandard.ZstdDecompressor)
_CODECS: dict[int, tuple[str, Callable[[memoryview], Iterator[bytes]]]] = {
    1: ("gzip", _gzip),
    2: ("snappy", _snappy),
    3: ("lz4", _lz4),
    4: ("zstd", _zstd),
}
