"""The daemon on a real broker."""

import random
import signal
import time
from itertools import cycle
from zlib import crc32

import pytest

from monitor.core.times import HOUR, MINUTE, floor
from monitor.demo.server import free_ports
from tests.support.daemon import Monitor
from tests.support.kafka import CODECS, eventually
from tests.support.receiver import Receiver
from tests.support.rig import B_COUNTS, b_outcomes, b_predictions, base_set, encoded, four, pairs


def times(n):
    return [n * count for count in B_COUNTS]


def test_an_empty_partition_and_uneven_reading_hold_nothing_back(monitor, kafka, topics):
    now = floor(time.time(), MINUTE)
    for hour in (1, 2, 3):
        kafka.send(topics[1], b_outcomes(f"{hour}", now - hour * HOUR + MINUTE), partition=0)
        kafka.send(topics[0], b_predictions(f"{hour}", now - hour * HOUR), partition=hour % 2)
    report = monitor.catch_up()
    assert four(report["models"][0]["windows"]["24h"]) == times(3)
    assert (report["events"]["rejected"], report["events"]["unmatched_outcomes"], report["lag"]) == ({}, 0, 0)


def test_a_run_that_ends_evaluates_what_was_just_sent(monitor, kafka, topics):
    monitor.configure(step="1h")
    for copy in (1, 2):
        kafka.send(topics[0], pairs(B_COUNTS, time.time()))
        assert four(monitor.catch_up()["models"][0]["windows"]["24h"]) == times(copy)


@pytest.mark.slow
def test_the_join_ignores_keys_and_finds_a_new_partition(monitor, kafka, topics):
    *first, last = b_outcomes()
    kafka.send(topics[0], b_predictions(), key=lambda event: event["id"])
    kafka.send(topics[1], first[:5], partition=lambda event: crc32(event["id"].encode()) % 4)
    kafka.send(topics[1], first[5:])
    with monitor.running() as daemon:
        eventually(lambda: monitor.counts() == [4, 1, 2, 2])
        kafka.grow(topics[1], 5)
        kafka.send(topics[1], [last], partition=4)
        eventually(lambda: monitor.counts() == B_COUNTS)
        assert daemon.stop() == 0


def test_every_codec_is_read_and_an_aborted_transaction_is_not(monitor, kafka, topics):
    for codec in CODECS:
        kafka.send(topics[0], base_set(f"{codec}", padding="x" * 200), compression_type=codec)
    producer = kafka.transactional()
    for events, end in [
        (base_set(), producer.commit_transaction),
        (pairs([0, 0, 5, 0]), producer.abort_transaction),
    ]:
        producer.begin_transaction()
        for event in events:
            producer.send(topics[1], encoded(event))
        producer.flush()
        end()
    report = monitor.catch_up()
    assert (monitor.counts(), report["events"]["rejected"], report["lag"]) == (times(6), {}, 0)


def test_poison_is_passed_once(monitor, kafka, topics):
    kafka.send(topics[0], [b"{", b"\xff\xfe", *base_set(), b"", b"[" * 100_000])
    kafka.send(topics[1], [None], key="b1")
    events = monitor.catch_up()["events"]
    assert (monitor.counts(), sum(events["rejected"].values()), events["tombstones"]) == (B_COUNTS, 4, 1)
    assert monitor.catch_up()["events"] == events


@pytest.mark.slow
def test_kills_and_stops_lose_nothing_and_count_nothing_twice(monitor, kafka, topics, database):
    monitor.configure(database=database)
    chance = random.Random(1)
    parts = [
        (topic, events, first)
        for topic, events in zip(topics, (b_predictions, b_outcomes), strict=True)
        for first in (0, 500)
    ]
    for (topic, events, first), ending in zip(parts, cycle([signal.SIGKILL, signal.SIGTERM])):
        with monitor.running() as daemon:
            daemon.wait_to_say("Started")
            for start in range(first, first + 500, 100):
                kafka.send(
                    topic, [event for copy in range(start, start + 100) for event in events(f"{copy}-")]
                )
                time.sleep(chance.uniform(0, 0.4))
            daemon.send_signal(ending)
            assert daemon.wait(30) == (0 if ending == signal.SIGTERM else -ending)
    assert (monitor.catch_up()["events"]["read"], monitor.counts()) == (20_000, times(1000))


@pytest.mark.slow
def test_a_collapse_reaches_the_webhook_and_so_does_the_recovery(monitor, kafka, topics):
    def send_until(counts, done):
        eventually(lambda: kafka.send(topics[0], pairs(counts, time.time())) or time.sleep(0.1) or done(), 40)

    with Receiver() as hook:
        monitor.configure(step="1s", channels={"oncall": {"type": "webhook", "url": hook.url}})
        with monitor.running() as daemon:
            send_until([20, 3, 2, 25], lambda: sum(monitor.counts() or []) > 2000)
            assert hook.bodies == []
            send_until([0, 23, 0, 27], lambda: hook.bodies)
            send_until([20, 3, 2, 25], lambda: hook.bodies[-1]["state"] == "resolved")
            assert daemon.stop() == 0
    fired, resolved = hook.bodies
    assert (fired["rule"], fired["state"], fired["model"]) == ("undefined", "firing", "m")
    assert resolved["incident"] == fired["incident"]


@pytest.mark.slow
def test_a_missing_broker_is_said_once_and_waited_for(tmp_path):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    monitor = Monitor(tmp_path, kafka={"bootstrap_servers": address})
    with monitor.running() as daemon:
        daemon.wait_to_say(address)
        assert address in eventually(lambda: monitor.status()["daemon"]["troubles"])[0]
        assert daemon.stop() == 0
    assert daemon.log.count(address) == 1


@pytest.mark.slow
def test_a_missing_topic_is_said_and_waited_for(tmp_path, kafka):
    name = kafka.name()
    monitor = Monitor(tmp_path, kafka=kafka.options, sources=[{"topic": name}])
    with monitor.running("--until-caught-up") as daemon:
        daemon.wait_to_say(name)
        kafka.topic(name=name)
        assert daemon.wait(30) == 0


@pytest.mark.slow
def test_sighup_takes_a_good_configuration_and_keeps_it_over_a_bad_one(monitor, kafka, topics):
    monitor.configure(step="1s")
    kafka.send(topics[0], pairs([60, 40, 40, 60], time.time()))
    with Receiver() as hook, monitor.running() as daemon:
        eventually(monitor.counts)
        floor = {"*": {"floor": {"mcc": 0.5}}}
        monitor.configure(models=floor, channels={"oncall": {"type": "webhook", "url": hook.url}})
        daemon.send_signal(signal.SIGHUP)
        assert eventually(lambda: hook.bodies)[0]["rule"] == "floor"
        monitor.configure(horizn="1d")
        daemon.send_signal(signal.SIGHUP)
        daemon.wait_to_say("Keeping the last good configuration")
        kafka.send(topics[0], pairs([900, 0, 0, 900], time.time()))
        eventually(lambda: hook.bodies[-1]["state"] == "resolved")
        assert daemon.stop() == 0
