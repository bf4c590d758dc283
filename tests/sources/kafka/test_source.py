"""The feed on a real broker."""

import time
from collections import Counter

import pytest
from kafka import KafkaConsumer, TopicPartition

from monitor.config import Config
from monitor.core.errors import Unavailable
from monitor.core.events import Gap
from monitor.sources.kafka import topics
from monitor.sources.kafka.group import Share
from monitor.sources.kafka.peek import oldest_positions
from tests.support.feed import catch_up, predictions, reading
from tests.support.kafka import eventually


def config_for(kafka, *sources):
    stated = [{"topic": each} if isinstance(each, str) else each for each in sources]
    return Config(kafka=kafka.options, sources=stated)


def read(config, positions=None, **options):
    with reading(config, positions, **options) as feed:
        return catch_up(feed)


def test_reads_every_partition_and_resumes_where_it_was(kafka):
    topic = kafka.topic(3)
    kafka.send(topic, predictions(10), partition=lambda event: event["id"] % 2)
    first = read(config_for(kafka, topic))
    assert first.offsets == {f"{topic}/0": [*range(5)], f"{topic}/1": [*range(5)]}
    assert [each.offset for each in first.positions.values()] == [5, 5, 0]
    kafka.send(topic, predictions(2), partition=1)
    second = read(config_for(kafka, topic), first.positions)
    assert (second.offsets, second.gaps) == ({f"{topic}/1": [5, 6]}, [])


def test_is_complete_to_each_second_as_it_begins(kafka):
    topic = kafka.topic()
    with reading(config_for(kafka, topic)) as feed:
        first = feed.next(0)
        kafka.send(topic, predictions(3))
        second = eventually(lambda: feed.next(0))
    assert (first.pieces, second.pieces[0].counters.read) == ([], 3)
    assert int(first.watermark) < int(second.watermark) <= time.time()


@pytest.mark.parametrize("most_rows", [1, 100_000])
def test_a_backlog_comes_in_order_and_is_complete_only_at_its_end(kafka, most_rows):
    limits = {"backlog": 1000, "workers": 2, "job_offsets": 70, "batch_rows": 500, "piece_bytes": 1000}
    topic = kafka.topic(3)
    kafka.send(topic, predictions(3000), partition=lambda event: min(event["id"] % 4, 2), batch_size=1000)
    with reading(config_for(kafka, topic), read_rows=most_rows, **limits) as feed:
        seen = [feed.next(0)]
        kafka.send(topic, predictions(1))
        while seen[-1].watermark is None:
            assert seen[-1].lag
            seen.append(feed.next(0))
        offsets = [(piece.source, n) for batch in seen for piece in batch.pieces for n in piece.offset]
        assert sum(map(len, catch_up(feed).offsets.values())) == 1
    assert len(seen) > 4
    assert seen[-1].lag == 1
    for number, count in enumerate([750, 750, 1500]):
        assert [n for name, n in offsets if name == f"{topic}/{number}"] == [*range(count)]
    so_far = Counter()
    for batch in seen:
        for piece in batch.pieces:
            so_far[piece.source] += piece.counters.read
        assert so_far == Counter({name: each.offset for name, each in batch.positions.items()})


def test_an_added_partition_is_read_from_its_start(kafka):
    topic = kafka.topic()
    with reading(config_for(kafka, topic)) as feed:
        catch_up(feed)
        kafka.grow(topic, 2)
        kafka.send(topic, predictions(2), partition=1)
        assert catch_up(feed).offsets == {f"{topic}/1": [0, 1]}


def test_can_be_restricted_to_some_partitions(kafka):
    topic = kafka.topic(3)
    kafka.send(topic, predictions(3), partition=lambda event: event["id"])
    found = read(config_for(kafka, topic), share=Share({0, 2}, of=3))
    assert list(found.offsets) == list(found.positions) == [f"{topic}/0", f"{topic}/2"]


@pytest.mark.parametrize("count", [1, 10, 30])
def test_a_topic_made_anew_is_a_gap_and_is_read_from_its_start(kafka, count):
    topic = kafka.topic()
    kafka.send(topic, predictions(10))
    before = read(config_for(kafka, topic))
    kafka.delete(topic)
    kafka.send(kafka.topic(name=topic), predictions(count))
    after = read(config_for(kafka, topic), before.positions)
    assert (after.offsets, after.gaps) == ({f"{topic}/0": [*range(count)]}, [Gap(f"{topic}/0", None)])


def test_a_topic_made_anew_in_the_middle_of_a_backlog(kafka):
    topic = kafka.topic()
    kafka.send(topic, predictions(10))
    with reading(config_for(kafka, topic), job_offsets=5, batch_rows=5) as feed:
        assert feed.next(0).lag == 5
        kafka.delete(topic)
        kafka.send(kafka.topic(name=topic), predictions(10))
        after = catch_up(feed)
    assert (after.offsets, after.gaps) == ({f"{topic}/0": [*range(10)]}, [Gap(f"{topic}/0", None)])


def test_offsets_lost_to_retention_are_counted(kafka):
    topic = kafka.topic()
    kafka.send(topic, predictions(20))
    before = read(config_for(kafka, topic))
    kafka.send(topic, predictions(20))
    kafka.admin.delete_records({TopicPartition(topic, 0): 30})
    after = read(config_for(kafka, topic), before.positions)
    assert (after.offsets, after.gaps) == ({f"{topic}/0": [*range(30, 40)]}, [Gap(f"{topic}/0", 10)])
    assert read(config_for(kafka, topic)).gaps == []
    assert oldest_positions(config_for(kafka, topic)) == {
        name: each._replace(offset=30) for name, each in after.positions.items()
    }


def test_a_broker_without_topic_ids_and_its_upgrade(kafka, monkeypatch):
    topic = kafka.topic()
    kafka.send(topic, predictions(2))
    with monkeypatch.context() as old:
        old.setattr("kafka.protocol.metadata.MetadataRequest._valid_versions", (0, 9))
        before = read(config_for(kafka, topic))
    assert before.positions == {f"{topic}/0": (topic, 2)}
    kafka.send(topic, predictions(1))
    after = read(config_for(kafka, topic), before.positions)
    assert (after.offsets, after.gaps) == ({f"{topic}/0": [2]}, [])


def test_an_open_transaction_waits_and_an_aborted_one_is_passed(kafka):
    topic, producer = kafka.topic(), kafka.transactional()
    kafka.send(topic, predictions(1))
    producer.begin_transaction()
    producer.send(topic, b'{"id": 1, "prediction": 1}').get()
    with reading(config_for(kafka, topic)) as feed:
        assert catch_up(feed).positions[f"{topic}/0"].offset == 1
        producer.abort_transaction()
        last = eventually(lambda: (batch := feed.next(1)).positions[f"{topic}/0"].offset == 3 and batch)
    assert (last.pieces, last.lag) == ([], 0)


def test_a_missing_topic_is_waited_for_and_never_made(kafka):
    topic = kafka.topic()
    with reading(config_for(kafka, topic)) as feed:
        catch_up(feed)
        kafka.delete(topic)
        for timeout in (1, 0):
            with pytest.raises(Unavailable, match=f"Waiting for the topic {topic} at .*: it does not exist"):
                feed.next(timeout)
        kafka.send(kafka.topic(name=topic), predictions(1))
        assert catch_up(feed).counters.read == 1


def test_one_default_topic_is_enough_and_the_other_is_picked_up(kafka, monkeypatch):
    one, other = kafka.name(), kafka.name()
    monkeypatch.setattr(topics, "DEFAULT_TOPICS", (one, other))
    with reading(config_for(kafka)) as feed:
        with pytest.raises(Unavailable, match=f"{one} or {other}.*`sources`"):
            feed.next(0)
        for topic in (one, other):
            kafka.send(kafka.topic(name=topic), predictions(1))
            assert catch_up(feed).offsets == {f"{topic}/0": [0]}


def test_a_pattern_matches_whole_names_as_they_come_and_go(kafka):
    stem = kafka.name()
    kafka.send(kafka.topic(name=f"{stem}.a.retry"), predictions(1))
    with reading(config_for(kafka, {"topic_pattern": rf"{stem}\.\w"}), listing_seconds=0) as feed:
        with pytest.raises(Unavailable, match="whole name matches"):
            feed.next(0)
        for topic in (f"{stem}.a", f"{stem}.b"):
            kafka.send(kafka.topic(name=topic), predictions(1))
            assert catch_up(feed).offsets == {f"{topic}/0": [0]}
            kafka.delete(topic)


def test_sources_that_share_a_topic_count_each_record_once(kafka):
    topic = kafka.topic()
    events = [{"kind": "p", "id": 1, "y": 1}, {"kind": "o", "id": 1, "y": 0}, {"kind": "other"}]
    kafka.send(topic, [*events, {"kind": "p", "y": 1}, {"kind": "o", "y": 1}, b"{", None], key="k")
    found = read(
        config_for(
            kafka,
            {"topic": topic, "where": {"kind": "p"}, "fields": {"prediction": "y"}},
            {"topic": topic, "where": {"kind": "o"}, "fields": {"actual": "y"}},
        )
    )
    assert found.offsets == {f"{topic}/0": [0, 1]}
    assert (found.counters.read, found.counters.skipped, found.counters.tombstones) == (7, 1, 1)
    assert sorted(found.counters.rejected.values()) == [1, 2]


def test_a_batch_past_the_limit_is_rejected_and_reading_goes_on(kafka):
    topic = kafka.topic()
    for values in ([b" " * 10_000], predictions(2)):
        kafka.send(topic, values, compression_type="gzip")
    found = read(config_for(kafka, topic), largest_batch=5000)
    assert (found.offsets, found.counters.rejected) == ({f"{topic}/0": [1, 2]}, {"bad_batch": 1})
    assert found.counters.read == 3


def test_damage_on_the_brokers_disk_stops_the_feed_at_that_batch(kafka, broker):
    topic = kafka.topic()
    for values in (predictions(2), [b"sent"], predictions(1)):
        kafka.send(topic, values)
    (segment,) = broker.folder.glob(f"data/{topic}-0/*.log")
    with segment.open("r+b") as file:
        file.seek(file.read().index(b"sent"))
        file.write(b"b")
    with reading(config_for(kafka, topic)) as feed:
        first = feed.next(0)
        assert (first.positions[f"{topic}/0"].offset, first.watermark) == (2, None)
        with pytest.raises(Unavailable, match=f"offset 2 of {topic}/0 fails its checksum"):
            feed.next(1)
        kafka.admin.delete_records({TopicPartition(topic, 0): 3})
        after = catch_up(feed)
    assert (after.offsets, after.gaps) == ({f"{topic}/0": [3]}, [Gap(f"{topic}/0", 1)])


def test_lag_tools_see_what_is_stored_and_nothing_more(kafka):
    topic = kafka.topic()
    kafka.send(topic, predictions(4))
    with KafkaConsumer(**kafka.options, enable_auto_commit=False) as tool:
        assert tool.committed(TopicPartition(topic, 0)) is None
        with reading(config_for(kafka, topic)) as feed:
            catch_up(feed)
            kafka.send(topic, predictions(4))
            assert feed.next(1).pieces
        assert tool.committed(TopicPartition(topic, 0)) == 4


def test_a_group_that_another_consumer_uses_costs_a_warning(kafka, caplog):
    topic = kafka.topic()
    kafka.send(topic, predictions(4))
    with KafkaConsumer(topic, **kafka.options, auto_offset_reset="earliest", fetch_max_wait_ms=10) as other:
        eventually(lambda: other.poll(5000))
        assert read(config_for(kafka, topic)).counters.read == 4
    assert [getattr(record, "action", None) for record in caplog.records] == ["offsets_refused"]


def test_the_lag_of_a_long_pass_counts_what_has_come_since_it_began(kafka):
    topic = kafka.topic()
    kafka.send(topic, predictions(30))
    with reading(config_for(kafka, topic), job_offsets=10, batch_rows=10) as feed:
        assert feed.next(1).lag == 20
        kafka.send(topic, predictions(5))
        assert [(batch.lag, bool(batch.watermark)) for batch in (feed.next(1), feed.next(1))] == [
            (15, False),
            (5, True),
        ]
