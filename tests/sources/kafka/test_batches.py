"""Fetching and unpacking give what kafka-python's own consumer gives."""

import struct
import tracemalloc
from itertools import product
from uuid import uuid4

import pytest
from crc32c import crc32c
from hypothesis import given
from hypothesis import strategies as st
from kafka import KafkaConsumer, TopicPartition, codec
from kafka.record.legacy_records import LegacyRecordBatchBuilder
from kafka.record.util import decode_varint

from monitor.config.kafka import KafkaOptions
from monitor.core.errors import Unavailable
from monitor.sources.kafka.batches import LARGEST_BATCH, Unreadable, unpack
from monitor.sources.kafka.cluster import Cluster, Fetched, OffsetRange, Partition
from tests.support.kafka import CODECS, eventually, record_batch

PARTITION = Partition("t", 0, uuid4(), 1)
# Each side of the sizes at which a length takes another byte.
VALUES = [None, b"", *(bytes([n % 251]) * n for n in [*range(50, 70), *range(8170, 8200), 300_000])]


def headers_at(buffer, at):
    count, at = decode_varint(buffer, at)
    texts = []
    for _ in range(2 * count):
        length, at = decode_varint(buffer, at)
        texts.append(buffer[at : at + length])
        at += length
    return [(name.decode(), value) for name, value in zip(texts[::2], texts[1::2], strict=True)]


def rows(records):
    def text(start, length):
        return None if length < 0 else records.buffer[start : start + length]

    columns = records.key_start, records.key_length, records.value_start, records.value_length
    for offset, at, key, key_length, value, length in zip(records.offset, records.at, *columns, strict=True):
        headers = headers_at(records.buffer, int(value + max(length, 0)))
        yield offset, at // 1000, text(key, key_length), text(value, length), headers


def contents(fetched):
    found = [each for piece in unpack(fetched) for each in piece.contents]
    return [row for each in found for row in ([each] if isinstance(each, Unreadable) else rows(each))]


def unpacked(data, start=0, stop=2**62):
    return contents(Fetched(OffsetRange(PARTITION, start, stop), data, []))


def ours(kafka, topic, start=0, **options):
    with Cluster(KafkaOptions(**kafka.options, **options)) as cluster:
        ((partition, end),) = cluster.ends(cluster.partitions([topic])[0]).items()
        found = []
        while start < end:
            (fetched,) = cluster.fetch([OffsetRange(partition, start, end)])
            found += contents(fetched)
            start = list(unpack(fetched))[-1].reached
    return found


def polled(kafka, topic, start=0):
    partition, found = TopicPartition(topic, 0), []
    options = {"isolation_level": "read_committed", "fetch_max_wait_ms": 10}
    with KafkaConsumer(bootstrap_servers=kafka.address, **options) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, start)
        end = consumer.end_offsets([partition])[partition]
        while consumer.position(partition) < end:
            found += consumer.poll(20).get(partition, [])
    return [(each.offset, each.timestamp, each.key, each.value, each.headers) for each in found]


@pytest.mark.parametrize("by", ["producer", "broker"])
@pytest.mark.parametrize("name", CODECS)
def test_codecs_keys_headers_and_tombstones(kafka, name, by):
    topic = kafka.topic(configs={"compression.type": name or "uncompressed"} if by == "broker" else None)
    kafka.send(
        topic,
        VALUES,
        key=lambda value: b"k" if value is None else None if len(value) % 2 else value[:200],
        headers=lambda value: [("é", b"x" * n) for n in range(len(value or "") % 3)],
        timestamp_ms=lambda value: 1_700_000_000_000 + (-7) ** (len(value or "") % 12),
        compression_type=name if by == "producer" else None,
        batch_size=100_000,
    )
    expected = polled(kafka, topic)
    assert [row[3] for row in expected] == VALUES
    assert ours(kafka, topic) == expected
    assert ours(kafka, topic, max_partition_fetch_bytes=1000) == expected
    assert ours(kafka, topic, start=5) == expected[5:]


def test_the_brokers_time_is_used_where_the_topic_says_so(kafka):
    topic = kafka.topic(configs={"message.timestamp.type": "LogAppendTime"})
    kafka.send(topic, [1, 2, 3], timestamp_ms=lambda value: value)
    assert ours(kafka, topic) == polled(kafka, topic)


def test_interleaved_transactions_from_every_offset(kafka):
    topic = kafka.topic()
    one, other = (kafka.transactional() for _ in range(2))
    for round_, ends in enumerate([("abort", "commit"), ("commit", "abort"), ("abort", "abort")]):
        for producer in (one, other):
            producer.begin_transaction()
        for producer, end in [*zip((one, other), ends, strict=True)] * 2:
            producer.send(topic, f"{end} {round_}".encode()).get()
        kafka.send(topic, ["plain"])
        for producer, end in zip((one, other), ends, strict=True):
            getattr(producer, f"{end}_transaction")()
    kafka.send(topic, ["last"])
    eventually(lambda: ours(kafka, topic)[-1][3] == b"last")
    expected = polled(kafka, topic)
    assert len(expected) == 8
    for start in range(22):
        wanted = [row for row in expected if row[0] >= start]
        assert ours(kafka, topic, start) == wanted
        assert ours(kafka, topic, start, max_partition_fetch_bytes=1) == wanted


def test_compaction(kafka):
    configs = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topic = kafka.topic(configs=configs)
    kafka.send(topic, range(100), key=lambda n: str(n if n % 7 == 0 else -1), timestamp_ms=1000)
    kafka.send(topic, ["rolls the segment"], key="last")
    eventually(lambda: len(ours(kafka, topic)) == 17)
    assert ours(kafka, topic) == polled(kafka, topic)
    assert ours(kafka, topic, start=10) == polled(kafka, topic, start=10)


texts = st.none() | st.binary(max_size=80)
batches = st.tuples(st.lists(st.tuples(texts, texts), min_size=1, max_size=5), st.sampled_from(CODECS))


@given(st.lists(batches, min_size=1, max_size=5), st.data())
def test_any_span_of_any_batches_cut_anywhere(batches, data):
    blob, expected, whole = b"", [], {0: 0}
    for records, name in batches:
        blob += record_batch(records, name, len(expected))
        expected += records
        whole[len(blob)] = len(expected)
    cut = data.draw(st.integers(0, len(blob)) | st.just(len(blob)))
    stop = data.draw(st.integers(1, len(expected)))
    start = data.draw(st.integers(0, stop - 1))
    served = max(count for size, count in whole.items() if size <= cut)
    assert [row[2:4] for row in unpacked(blob[:cut], start, stop)] == expected[start : min(stop, served)]


def with_body(body, name=None, count=1):
    """A batch whose checksum is right, whatever its body."""
    header = bytearray(record_batch([(None, b"")])[:61])
    struct.pack_into(">i", header, 8, 49 + len(body))
    struct.pack_into(">hi", header, 21, CODECS.index(name), count - 1)
    struct.pack_into(">i", header, 57, count)
    struct.pack_into(">I", header, 17, crc32c(header[21:] + body))
    return bytes(header) + body


@pytest.mark.parametrize("name", CODECS[1:])
def test_a_batch_that_unpacks_too_far_is_set_aside_in_bounded_memory(name):
    data = with_body(getattr(codec, f"{name}_encode")(bytes(2 * LARGEST_BATCH + 2**24)), name)
    tracemalloc.start()
    bad, good = unpacked(data + record_batch([(None, b"next")], offset=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert bad == Unreadable(0, 1, "it unpacks to more than 64 MB")
    assert good[3] == b"next"
    assert peak < 2 * LARGEST_BATCH + 2**23


@given(st.sampled_from(CODECS), st.data())
def test_a_malformed_batch_spoils_no_other(name, data):
    body = bytearray(record_batch([(b"key", b"value" * 30)] * 3, name)[61:])
    for at, byte in data.draw(st.dictionaries(st.integers(0, len(body) - 1), st.integers(0, 255))).items():
        body[at] = byte
    body = bytes(body[: data.draw(st.integers(0, len(body)) | st.none())])
    blob = with_body(body, name, count=3) + record_batch([(None, b"next")], offset=3)
    *_, last = (
        each for piece in unpack(Fetched(OffsetRange(PARTITION, 0, 4), blob, [])) for each in piece.contents
    )
    assert last.offset[-1] == 3
    assert last.buffer[last.value_start[-1] :][: last.value_length[-1]] == b"next"


def test_a_damaged_batch_is_an_error_after_what_came_before():
    blob = record_batch([(None, b"good")]) + record_batch([(None, b"sent")], offset=1).replace(
        b"sent", b"bent"
    )
    pieces = unpack(Fetched(OffsetRange(PARTITION, 0, 2), blob, []))
    assert next(pieces).reached == 1
    with pytest.raises(Unavailable, match="offset 1 of t/0 fails its checksum"):
        next(pieces)


def old_messages(version, name, values, first):
    """Messages of format 0 or 1, as they lie in a partition from that offset on."""
    builder = LegacyRecordBatchBuilder(version, CODECS.index(name), batch_size=2**30)
    for number, value in enumerate(values):
        # Inside a compressed message of format 1, the offsets are relative.
        builder.append(number + (0 if name and version else first), 1000 + number, b"k", value)
    built = bytes(builder.build())
    return (first + len(values) - 1).to_bytes(8) + built[8:] if name else built


@pytest.mark.parametrize(("version", "name"), list(product([0, 1], [None, "gzip", "snappy", "lz4"])))
def test_the_formats_from_before_kafka_0_11(version, name):
    values = [b"a" * 500, None, b"b" * 500]
    old = old_messages(version, name, values, 7)
    data = old + record_batch([(None, b"new")], offset=10)
    found = unpacked(data, start=8)
    times = [1001, 1002] if version else [0, 0]
    assert found[:2] == [(8, times[0], b"k", None, []), (9, times[1], b"k", values[2], [])]
    assert [row[3] for row in found[2:]] == [b"new"]
    assert [row[0] for row in unpacked(old[:-1], start=7)] == ([] if name else [7, 8])
    with pytest.raises(Unavailable, match="is damaged"):
        unpacked(old[:-1] + bytes([old[-1] ^ 1]))
