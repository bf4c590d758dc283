"""Which topics the configuration asks for, and which of its sources read each."""

import logging
import re
import time
from collections.abc import Collection

from monitor.config import Config
from monitor.config.sources import Source
from monitor.core.errors import Unavailable
from monitor.sources.kafka.cluster import Cluster, Partition

log = logging.getLogger(__name__)

DEFAULT_TOPICS = ("predictions", "outcomes")
LISTING_SECONDS = 10.0  # listing every topic of a large cluster is slow, so patterns are matched this often


def kafka_sources(config: Config) -> list[Source]:
    stated = config.sources or [Source(topic=topic) for topic in DEFAULT_TOPICS]
    return [source for source in stated if not source.file]


def reads(source: Source, topic: str) -> bool:
    return bool(re.fullmatch(source.topic_pattern, topic)) if source.topic_pattern else source.topic == topic


class Subscription:
    def __init__(self, config: Config, cluster: Cluster, listing_seconds: float = LISTING_SECONDS):
        self._cluster, self._listing_seconds = cluster, listing_seconds
        self._stated = {source.topic for source in config.sources if source.topic}
        self._patterns = [source.topic_pattern for source in config.sources if source.topic_pattern]
        self._optional: Collection[str] = () if config.sources else DEFAULT_TOPICS
        self._next_listing = 0.0
        self._reported: dict[str, str] = {}

    def partitions(self) -> list[Partition]:
        """Returns the partitions to read now. Raises Unavailable while a needed topic is missing."""
        if self._patterns and time.monotonic() >= self._next_listing:
            self._match_patterns()
        partitions, missing = self._cluster.partitions({*self._stated, *self._optional})
        if needed := missing.keys() & self._stated:
            topic = min(needed)
            raise Unavailable(f"Waiting for the topic {topic} {self._where}: {missing[topic]}")
        if not partitions:
            topics, why = " or ".join(self._optional), min(missing.values())
            raise Unavailable(
                f"Waiting for the topic {topics} {self._where}: {why}; or name other topics under `sources`"
            )
        for topic in missing.keys() - self._reported:
            message = "Reading without the topic %s until it appears: %s"
            log.info(message, topic, missing[topic], extra={"action": "topic_awaited"})
        self._reported = missing
        return partitions

    @property
    def _where(self) -> str:
        return f"at {','.join(self._cluster.options.bootstrap_servers)}"

    def _match_patterns(self) -> None:
        topics = self._cluster.topics()
        matches = {each: [topic for topic in topics if re.fullmatch(each, topic)] for each in self._patterns}
        for pattern in self._patterns:
            if not matches[pattern]:
                raise Unavailable(
                    f"Waiting for a topic {self._where} whose whole name matches "
                    f"the regular expression {pattern}"
                )
        self._optional = sorted({topic for found in matches.values() for topic in found})
        self._next_listing = time.monotonic() + self._listing_seconds
