import json
from contextlib import closing

import pytest
from kafka import KafkaConsumer, TopicPartition

from monitor.config import Config
from monitor.demo.server import free_ports
from monitor.notify.channels import build
from monitor.notify.sender import Sender
from tests.support.notifications import T, health, notification, queue, resolve

pytestmark = pytest.mark.slow


def sender(store, address, topic, wait=20_000):
    options = {"bootstrap_servers": address, "request_timeout_ms": wait}
    config = Config(kafka=options, channels={"oncall": {"type": "kafka", "topic": topic}})
    return Sender(store, "oncall", build(config)["oncall"])


def records(kafka, topic):
    with closing(KafkaConsumer(bootstrap_servers=kafka.address, auto_offset_reset="earliest")) as consumer:
        partitions = [TopicPartition(topic, number) for number in range(3)]
        consumer.assign(partitions)
        return [next(consumer) for _ in range(sum(consumer.end_offsets(partitions).values()))]


def test_a_page_and_its_resolve_wait_for_the_broker_and_arrive_in_order_under_one_key(store, kafka):
    topic, fired = kafka.topic(partitions=3), notification()
    ended = resolve(fired)
    queue(store, fired, ended)
    sender(store, f"127.0.0.1:{free_ports(1)[0]}", topic, wait=200).deliver(T)
    assert health(store)["waiting"] == 2 and "check the brokers" in health(store)["last_error"]
    for later in (60, 120):
        sender(store, kafka.address, topic).deliver(T + later)
    assert health(store)["waiting"] == 0
    found = records(kafka, topic)
    assert [(record.key.decode(), record.headers) for record in found] == [
        (fired.incident, [("id", each.key.encode())]) for each in (fired, ended)
    ]
    assert [json.loads(record.value) for record in found] == [
        each.alert | {"update": False} for each in (fired, ended)
    ]


def test_a_misspelt_topic_is_named_and_not_made(store, kafka):
    topic = kafka.name()
    queue(store, notification())
    sender(store, kafka.address, topic, wait=1000).deliver(T)
    assert f"the topic {topic} exists" in health(store)["last_error"]
    assert topic not in kafka.admin.list_topics()
