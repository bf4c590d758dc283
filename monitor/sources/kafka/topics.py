"""Which topics the configuration asks for, and which of its sources read each."""

import logging
import re
import time
from collections.abc import Collection

from monitor.config import Config
from monitor.config.sources import Source
from monitor.sources.kafka.cluster import ABSENT, Cluster, Partition

log = logging.getLogger(__name__)

DEFAULT_TOPICS = ("predictions", "outcomes")


def kafka_sources(config: Config) -> list[Source]:
    stated = config.sources or [Source(topic=topic) for topic in DEFAULT_TOPICS]
    return [source for source in stated if not source.file]


def reads(source: Source, topic: str) -> bool:
    return bool(re.fullmatch(source.topic_pattern, topic)) if source.topic_pattern else source.topic == topic


class Subscription:
    def __init__(self, config: Config, cluster: Cluster, read_before: Collection[str] = ()):
        """`read_before` names the partitions that have a stored position."""
        self._cluster = cluster
        self._stated = {source.topic for source in config.sources if source.topic}
        self._patterns = [source.topic_pattern for source in config.sources if source.topic_pattern]
        self._optional: Collection[str] = () if config.sources else DEFAULT_TOPICS
        self._seen = {name.rpartition("/")[0] for name in read_before}
        self._unmatched: list[str] = []
        self._next_listing = 0.0
        self._reported: set[str] = set()

    def partitions(self) -> tuple[list[Partition], list[str]]:
        """Returns the partitions to read now, and a sentence for each needed topic that is missing."""
        if self._unmatched or (self._patterns and time.monotonic() >= self._next_listing):
            self._match_patterns()
        partitions, missing = self._cluster.partitions({*self._stated, *self._optional})
        self._seen |= {each.topic for each in partitions}
        # An optional topic may go, but one that can no longer be read may still be filling.
        needed = {
            topic
            for topic, why in missing.items()
            if topic in self._stated or (topic in self._seen and why != ABSENT)
        }
        where = f"at {','.join(self._cluster.options.bootstrap_servers)}"
        awaited = [f"Waiting for the topic {topic} {where}: {missing[topic]}" for topic in sorted(needed)]
        awaited += [
            f"Waiting for a topic {where} whose whole name matches the regular expression {pattern}"
            for pattern in self._unmatched
        ]
        if not partitions:
            topics, why = " or ".join(self._optional), min(missing.values(), default=ABSENT)
            advice = "or name other topics under `sources`"
            return [], awaited or [f"Waiting for the topic {topics} {where}: {why}; {advice}"]
        for topic in missing.keys() - needed - self._reported:
            message = "Reading without the topic %s until it appears: %s"
            log.info(message, topic, missing[topic], extra={"action": "topic_awaited"})
        self._reported = set(missing)
        return partitions, awaited

    def _match_patterns(self) -> None:
        topics = self._cluster.topics()
        matches = {each: [topic for topic in topics if re.fullmatch(each, topic)] for each in self._patterns}
        self._unmatched = [pattern for pattern, found in matches.items() if not found]
        self._optional = sorted({topic for found in matches.values() for topic in found})
        self._next_listing = time.monotonic() + self._cluster.options.metadata_max_age_ms / 1000
