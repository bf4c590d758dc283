"""`rewind` loses nothing to compaction, or to `start`."""

import pytest

from tests.support.daemon import Monitor
from tests.support.kafka import encode, eventually
from tests.support.rig import B_COUNTS, base_set

EAGER = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "max.compaction.lag.ms": "1"}


def own_key(event):
    return f"{event['id']} {'actual' in event}"


def compact(kafka, broker, topic, removed):
    """Has the broker compact the topic, until the bytes `removed` are gone from it."""

    def is_gone():
        kafka.send(topic, [None], key=kafka.name())  # only a segment that has ended is compacted
        try:
            return all(
                removed not in each.read_bytes() for each in broker.folder.glob(f"data/{topic}-0/*.log")
            )
        except FileNotFoundError:
            return False

    eventually(is_gone, 60)


@pytest.mark.slow
def test_it_stops_at_records_that_compaction_has_removed_since_they_were_read(tmp_path, kafka, broker):
    topic = kafka.topic(configs=EAGER)
    monitor = Monitor(tmp_path, kafka=kafka.options, sources=[{"topic": topic}])
    kafka.send(topic, [b"never read", None], key="early")
    compact(kafka, broker, topic, b"never read")
    kafka.send(topic, base_set("old"), key=own_key)
    monitor.catch_up()
    assert monitor.json("rewind", "--to", "start")["held_by"] is None
    monitor.catch_up()

    gone = base_set("old")[0]
    kafka.send(topic, [None], key=own_key(gone))
    compact(kafka, broker, topic, encode(gone))
    kafka.send(topic, base_set("new"), key=own_key)
    monitor.catch_up()
    assert f"{topic}/0 no longer holds" in monitor.json("rewind", "--to", "start")["held_by"]
    assert monitor.counts() == B_COUNTS
    monitor.catch_up()
    assert monitor.counts() == [2 * n for n in B_COUNTS]


def test_the_start_is_where_the_first_run_began(tmp_path, kafka):
    topic = kafka.topic()
    monitor = Monitor(tmp_path, kafka=kafka.options | {"start": "latest"}, sources=[{"topic": topic}])
    for copy in ("before", "after"):
        kafka.send(topic, base_set(copy))
        monitor.catch_up()
    assert monitor.json("rewind", "--to", "start")["events"] == 20
    assert (monitor.catch_up()["events"]["read"], monitor.counts()) == (20, B_COUNTS)
