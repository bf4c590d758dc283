"""How the feed combines its sources, and when it asks them."""

import os
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from monitor.config import Config
from monitor.core.errors import Unavailable
from monitor.core.events import Batch, Gap, Position
from monitor.sources.feed import Feed
from tests.support.feed import catch_up, predictions


class Scripted:
    def __init__(self, *answers):
        self._answers = iter(answers)

    def read(self):
        if isinstance(answer := next(self._answers), Exception):
            raise answer
        return answer


@pytest.fixture
def clock():
    return SimpleNamespace(now=100.25)


@pytest.fixture
def feed_of(clock):
    def sleep(seconds):
        clock.now += seconds

    def make(*sources, positions=None):
        return Feed(Config(), positions or {}, sources=sources, clock=lambda: clock.now, sleep=sleep)

    return make


def complete(at):
    return Batch([], {}, watermark=at)


def test_waits_for_the_next_second_unless_there_is_a_lag(feed_of, clock):
    feed = feed_of(Scripted(Batch([], {}, lag=5), complete(100), complete(101), complete(50)))
    assert (feed.next(1).lag, feed.next(1).watermark, clock.now) == (5, 100, 100.25)
    assert (feed.next(0.5), clock.now) == (None, 100.75)
    assert (feed.next(0.5).watermark, clock.now) == (101, 101)
    clock.now = 50
    assert feed.next(0).watermark == 50


def test_is_complete_as_far_as_its_slowest_source(feed_of):
    slow = Scripted(complete(None), complete(1), complete(None), complete(9))
    feed = feed_of(Scripted(*map(complete, [2, 3, 4, 5])), slow)
    assert [feed.next(1).watermark for _ in range(4)] == [None, 1, None, 5]


def test_one_source_is_read_while_another_is_unavailable_and_the_watermark_waits(feed_of):
    moved, old = Position("id", 7), Position("id", 1)
    first = Batch(["piece"], {"a": moved}, 1, gaps=[Gap("a", 3)])
    second = Scripted(Unavailable("away"), Batch([], {}, 2, dropped=["gone"]), Unavailable("away"))
    positions = {"a": old, "b": old, "gone": old}
    feed = feed_of(Scripted(first, complete(3), Unavailable("too")), second, positions=positions)
    assert feed.next(0) == Batch(["piece"], positions | {"a": moved}, None, gaps=first.gaps, stalls=["away"])
    assert feed.next(1) == Batch([], {"a": moved, "b": old}, 2, dropped=["gone"])
    for timeout in (1, 0):
        with pytest.raises(Unavailable, match=r"too\. away"):
            feed.next(timeout)


def test_a_lag_that_cannot_be_read_is_not_asked_for_again_at_once(feed_of, clock):
    feed = feed_of(Scripted(Batch([], {}, lag=5, held=5), complete(101)))
    assert (feed.next(1).lag, feed.next(1).watermark, clock.now) == (5, 101, 101)


@pytest.fixture
def labels(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("id,actual\n0,1\n1,0\n")
    os.utime(path, (1_700_000_000, 1_700_000_000))
    return {"file": str(path)}


def a_minute_later(config):
    """A feed of the configured sources, by whose clock the files have come to rest."""
    return closing(Feed(config, {}, clock=lambda: time.time() + 60))


def test_files_alone_need_no_broker(labels, monkeypatch):
    monkeypatch.delattr("monitor.sources.kafka.source.KafkaSource")
    with a_minute_later(Config(sources=[labels])) as feed:
        assert catch_up(feed).counters.read == 2


def test_a_topic_and_a_file_together(kafka, labels):
    topic = kafka.topic()
    kafka.send(topic, predictions(3))
    with a_minute_later(Config(kafka=kafka.options, sources=[{"topic": topic}, labels])) as feed:
        found = catch_up(feed)
    assert (found.counters.read, len(found.positions)) == (5, 2)
