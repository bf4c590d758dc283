"""Looks at the configured topics, and commits nothing. Both functions may raise Unavailable."""

from monitor.config import Config
from monitor.core.events import Position
from monitor.decode.records import Records
from monitor.sources.kafka.batches import unpack
from monitor.sources.kafka.cluster import Cluster, OffsetRange
from monitor.sources.kafka.topics import Subscription

_MOST_BYTES = 32 << 20  # of one topic
_MOST_FETCHES = 20


def oldest_positions(config: Config) -> dict[str, Position]:
    """Returns the earliest position from which each partition can still be read."""
    with Cluster(config.kafka) as cluster:
        oldest = cluster.oldest(Subscription(config, cluster).partitions())
    return {each.name: Position(each.identity, offset) for each, offset in oldest.items()}


def read_spans(cluster: Cluster, spans: list[OffsetRange]) -> list[Records]:
    found: list[Records] = []
    unread = {span.partition: span for span in spans}
    for _ in range(_MOST_FETCHES):
        for fetched in cluster.fetch([span for span in unread.values() if span.size]):
            for contents, reached in unpack(fetched):
                found += [each for each in contents if isinstance(each, Records)]
                unread[fetched.span.partition] = fetched.span._replace(start=reached)
                if sum(len(each.buffer) for each in found) > _MOST_BYTES:
                    return found
    return found
