"""Topics on a real broker, and records to put in them."""

import json
import time
import uuid

from kafka import KafkaAdminClient, KafkaProducer
from kafka.record.default_records import DefaultRecordBatchBuilder

CODECS = [None, "gzip", "snappy", "lz4", "zstd"]


def eventually(condition, seconds=30):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.02)
    return value


def encode(value):
    """Bytes and None as they are, text as UTF-8, and anything else as JSON."""
    if value is None or isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value)).encode()


def record_batch(records, codec=None, offset=0, timestamp_ms=1_768_478_400_000):
    """Keys and values as one record batch, as it lies in a partition at that offset."""
    builder = DefaultRecordBatchBuilder(2, CODECS.index(codec), False, -1, -1, -1, batch_size=2**30)
    for number, (key, value) in enumerate(records):
        builder.append(number, timestamp_ms, key, value, [])
    return offset.to_bytes(8) + builder.build()[8:]


class Kafka:
    """One test's use of a broker. The topics that it made are deleted when it ends."""

    def __init__(self, broker):
        self.address, self._replicas = broker.address, getattr(broker, "replicas", 1)
        self.admin = KafkaAdminClient(bootstrap_servers=self.address)
        # The `kafka` section of a configuration.
        self.options = {"bootstrap_servers": self.address, "group_id": self.name("group")}
        self._topics = set()
        self._producers = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reconnect()
        for topic in list(self._topics):
            self.delete(topic)
        self._close_producers()
        self.admin.close()

    def reconnect(self):
        """For after a restart of the broker, when the old admin client fails until its back-off ends."""
        self.admin.close()
        self.admin = KafkaAdminClient(bootstrap_servers=self.address)

    @staticmethod
    def name(stem="topic"):
        return f"{stem}-{uuid.uuid4().hex[:12]}"

    def topic(self, partitions=1, name=None, configs=None, on=None):
        """Makes a topic, and returns its name, which is unique unless given. `on` lists its brokers."""
        name = name or self.name()
        layout = {"num_partitions": partitions, "replication_factor": self._replicas}
        if on:
            layout = {"assignments": dict.fromkeys(range(partitions), on)}
        self.admin.create_topics({name: layout | {"configs": configs or {}}})
        self._topics.add(name)
        eventually(lambda: len(self._partitions(name)) == partitions)
        return name

    def grow(self, topic, partitions):
        self.admin.create_partitions({topic: partitions})
        eventually(lambda: len(self._partitions(topic)) == partitions)
        self._close_producers()

    def delete(self, topic):
        self._close_producers()
        self.admin.delete_topics([topic])
        self._topics.remove(topic)
        eventually(lambda: not self._partitions(topic))

    def producer(self, **options):
        """A KafkaProducer, shared by calls with the same options."""
        key = repr(options)
        if key not in self._producers:
            defaults = {"linger_ms": 20, "reconnect_backoff_max_ms": 200}
            self._producers[key] = KafkaProducer(bootstrap_servers=self.address, **defaults | options)
        return self._producers[key]

    def transactional(self):
        """A new producer, ready for `begin_transaction`."""
        producer = self.producer(transactional_id=self.name("producer"), linger_ms=0, retry_backoff_ms=10)
        producer.init_transactions()
        return producer

    def send(self, topic, values, key=None, partition=None, headers=None, timestamp_ms=None, **options):
        """Sends the values (see `encode`), and waits until the broker has them.

        `key`, `partition`, `headers` and `timestamp_ms` may each be a function of the value.
        The other options are the producer's, such as `compression_type`.
        """
        producer = self.producer(**options)
        given = {"key": key, "partition": partition, "headers": headers, "timestamp_ms": timestamp_ms}
        sent = []
        for value in values:
            record = {name: each(value) if callable(each) else each for name, each in given.items()}
            sent.append(producer.send(topic, encode(value), **record | {"key": encode(record["key"])}))
        producer.flush()
        for future in sent:
            future.get()

    def _partitions(self, topic):
        return self.admin.describe_topics([topic])[0]["partitions"]

    def _close_producers(self):
        """They remember a topic's partitions, and their place in each."""
        while self._producers:
            self._producers.popitem()[1].close()
