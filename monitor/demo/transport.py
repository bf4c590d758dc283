"""How the demo's events reach the daemon: through Kafka or, where there is none, in process."""

import logging
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Protocol

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import KafkaError

from monitor.config import Config
from monitor.config.sources import Source
from monitor.core.errors import MonitorError
from monitor.core.events import Batch, Events, Position
from monitor.core.times import HOUR
from monitor.daemon.reading import BatchFeed
from monitor.decode import Decoder
from monitor.decode.records import Records
from monitor.demo.traffic import Messages
from monitor.sources.feed import Feed

log = logging.getLogger(__name__)


class Transport(Protocol):
    settings: dict[str, Any]  # what the daemon's configuration needs to say

    def send(self, sent: Messages) -> None: ...
    def open_feed(self, config: Config, positions: Mapping[str, Position]) -> BatchFeed: ...
    def close(self) -> None: ...


class DemoTopics:
    """Two topics and a group, whose names are the demo's alone. Closing deletes them."""

    def __init__(self, address: str, timeout_ms: int = 10_000) -> None:
        self._timeout_ms = timeout_ms
        self._group = f"mcc-monitor-demo-{secrets.token_hex(4)}"
        self.names = [f"{self._group}-{side}" for side in Messages._fields]
        self._options = {"bootstrap_servers": address, "bootstrap_timeout_ms": timeout_ms}
        self._producer: KafkaProducer | None = None
        self.settings: dict[str, Any] = {
            "kafka": {"bootstrap_servers": address, "group_id": self._group},
            "sources": [{"topic": name} for name in self.names],
        }
        try:
            self._admin = KafkaAdminClient(**self._options, request_timeout_ms=timeout_ms)
        except (KafkaError, ValueError) as error:
            raise MonitorError(
                f"No Kafka broker answers at {address}. "
                "Name one that needs no login as HOST:PORT, or leave out --kafka"
            ) from error

    def create(self) -> None:
        topic = {"num_partitions": 2, "configs": {"retention.ms": str(HOUR * 1000)}}
        try:
            self._admin.create_topics(dict.fromkeys(self.names, topic), wait_for_metadata=True)
            self._producer = KafkaProducer(**self._options, max_block_ms=self._timeout_ms, linger_ms=50)
        except KafkaError as error:
            raise MonitorError(f"Kafka would not make the demo's topics: {error}") from error

    def send(self, sent: Messages) -> None:
        assert self._producer
        for name, events in zip(self.names, sent, strict=True):
            for event in events:
                self._producer.send(name, event)

    def open_feed(self, config: Config, positions: Mapping[str, Position]) -> BatchFeed:
        return Feed(config, positions)

    def close(self) -> None:
        # The producer closes first, or a late event could make the broker create its topic again.
        with suppress(KafkaError):
            if self._producer:
                self._producer.close(timeout=2)
        try:
            self._admin.delete_topics(self.names)
            self._admin.delete_groups([self._group])
        except KafkaError:
            left = " and ".join(self.names)
            log.warning("The topics %s may be left on the broker", left, extra={"action": "topics_left"})
        self._admin.close()


class InProcess:
    """A transport that is also the daemon's feed. Like the real feed, it gives a batch each second."""

    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}
        self._waiting: list[Messages] = []
        self._read_at = 0

    def send(self, sent: Messages) -> None:
        self._waiting.append(sent)

    def open_feed(self, config: Config, positions: Mapping[str, Position]) -> BatchFeed:
        self._config = config
        return self

    def next(self, timeout: float) -> Batch | None:
        time.sleep(min(max(self._read_at + 1 - time.time(), 0), timeout))
        now = time.time()
        if int(now) == self._read_at:
            return None
        self._read_at = int(now)
        waiting, self._waiting = self._waiting, []
        return Batch([decoded(sent, self._config) for sent in waiting], {}, watermark=now)

    def committed(self, batch: Batch) -> None:
        """There is no offset to keep."""

    def close(self) -> None:
        """There is nothing to let go of."""


def decoded(sent: Messages, config: Config) -> Events:
    records = Records.of([*sent.predictions, *sent.outcomes], source="demo")
    return Decoder(Source(), config).decode(records, time.time())
