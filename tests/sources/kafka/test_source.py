"""The feed on a real broker."""

import time
from collections import Counter

import pytest
from kafka import KafkaConsumer, TopicPartition

from monitor.config import Config
from monitor.core.errors import Unavailable
from monitor.core.events import Gap, Position
from monitor.core.times import DAY
from monitor.sources.kafka import topics
from monitor.sources.kafka.group import Share
from tests.support.feed import catch_up, predictions, reading
from tests.support.kafka import eventually


def config_for(kafka, *sources, **options):
    stated = [{"topic": each} if isinstance(each, str) else each for each in sources]
    return Config(kafka=kafka.options | options, sources=stated)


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
    assert sorted(found.offsets) == list(found.positions) == [f"{topic}/0", f"{topic}/2"]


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


def test_a_broker_without_topic_ids_and_its_upgrade(kafka, monkeypatch):
    topic = kafka.topic()
    kafka.send(topic, predictions(2))
    with monkeypatch.context() as old:
        old.setattr("kafka.protocol.metadata.MetadataRequest._valid_versions", (0, 9))
        before = read(config_for(kafka, topic))
    assert before.positions == {f"{topic}/0": Position(topic, 2, first=0)}
    kafka.send(topic, predictions(1))
    after = read(config_for(kafka, topic), before.positions)
    assert (after.offsets, after.gaps) == ({f"{topic}/0": [2]}, [])


def test_an_open_transaction_holds_the_watermark_and_is_named_once_it_lasts(kafka):
    topic, producer, now = kafka.topic(), kafka.transactional(), 0
    with reading(config_for(kafka, topic), clock=lambda: now) as feed:
        producer.begin_transaction()
        producer.send(topic, b'{"id": 1, "prediction": 1}').get()
        kafka.send(topic, predictions(2))
        batch = feed.next(0)
        assert (batch.pieces, batch.watermark, batch.lag, batch.held, batch.stalls) == ([], None, 3, 3, [])
        now = 151
        assert f"Cannot read {topic}/0: a transaction has been open for over 2m" in feed.next(1).stalls[0]
        producer.abort_transaction()
        # The next is open by now, as with a producer that is never between two.
        producer.begin_transaction()
        producer.send(topic, b'{"id": 1, "prediction": 1}').get()
        now = 160
        batch = feed.next(1)
        assert (batch.pieces[0].offset.tolist(), batch.watermark, batch.lag, batch.stalls) == (
            [1, 2],
            151,
            1,
            [],
        )
        producer.abort_transaction()


def test_the_others_are_read_while_a_topic_is_missing_and_the_watermark_waits(kafka):
    topic, missing = kafka.topic(), kafka.name()
    kafka.send(topic, predictions(3))
    with reading(config_for(kafka, topic, missing)) as feed:
        batch = feed.next(0)
        assert (batch.pieces[0].counters.read, batch.watermark) == (3, None)
        assert batch.stalls == [f"Waiting for the topic {missing} at {kafka.address}: it does not exist"]
        kafka.topic(name=missing)
        assert catch_up(feed).batch.stalls == []


@pytest.mark.parametrize(
    ("start", "offsets"), [("earliest", [0, 1, 2]), ("7d", [1, 2]), ("1h", []), ("latest", [])]
)
def test_start_says_where_a_first_run_begins_and_no_later_one(kafka, start, offsets):
    topic, now = kafka.topic(), time.time()
    kafka.send(
        topic, predictions(3), timestamp_ms=lambda event: int(now - [8, 6, 1][event["id"]] * DAY) * 1000
    )
    first = read(config_for(kafka, topic, start=start))
    assert (first.offsets.get(f"{topic}/0", []), first.gaps) == (offsets, [])
    kafka.grow(topic, 2)
    kafka.send(topic, predictions(2), partition=lambda event: event["id"], timestamp_ms=1)
    later = read(config_for(kafka, topic, start=start), first.positions)
    assert later.offsets == {f"{topic}/0": [3], f"{topic}/1": [0]}


def test_a_position_with_no_epoch_reads_on(kafka):
    topic = kafka.topic()
    kafka.send(topic, predictions(3))
    ((name, at),) = read(config_for(kafka, topic)).positions.items()
    after = read(config_for(kafka, topic), {name: Position(at.identity, 2)})
    assert (after.offsets, after.gaps, after.positions[name].epoch) == ({name: [2]}, [], 0)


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
    with reading(config_for(kafka, {"topic_pattern": rf"{stem}\.\w"}, metadata_max_age_ms=1)) as feed:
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


def test_damage_on_the_brokers_disk_stalls_that_partition_alone(kafka, broker):
    topic, beside = kafka.topic(), kafka.topic()
    for values in (predictions(2), [b"sent"], predictions(1)):
        kafka.send(topic, values)
    (segment,) = broker.folder.glob(f"data/{topic}-0/*.log")
    with segment.open("r+b") as file:
        file.seek(file.read().index(b"sent"))
        file.write(b"b")
    with reading(config_for(kafka, topic, beside), job_offsets=2) as feed:
        first = feed.next(0)
        assert (first.positions[f"{topic}/0"].offset, first.watermark) == (2, None)
        kafka.send(beside, predictions(3))
        seen = [feed.next(1) for _ in range(3)]
        assert sum(piece.counters.read for batch in seen for piece in batch.pieces) == 3
        for batch in seen:
            assert f"offset 2 of {topic}/0 fails its checksum" in batch.stalls[0]
            assert batch.watermark is None
        assert (seen[-1].lag, seen[-1].held) == (2, 2)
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
