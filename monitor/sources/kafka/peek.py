"""Looks at the configured topics, and commits nothing. Everything here may raise Unavailable."""

from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from monitor.config import Config
from monitor.core.errors import Unavailable
from monitor.core.events import Position
from monitor.decode.records import Records
from monitor.sources.kafka.batches import Unreadable, unpack
from monitor.sources.kafka.cluster import Cluster, OffsetRange, Partition
from monitor.sources.kafka.topics import Subscription

_MOST_BYTES = 32 << 20  # of one topic
_BLOCK = 250_000  # offsets that are looked through at once


class Holdings:
    """What the topics still hold of what was read from them."""

    def __init__(self, config: Config, cluster: Cluster):
        partitions, missing = Subscription(config, cluster).partitions()
        if missing:
            raise Unavailable(". ".join(missing))
        self.partitions = {each.name: each for each in partitions}
        self._cluster = cluster
        self._oldest, self._ends = cluster.oldest(partitions), cluster.ends(partitions)
        self._is_compacted = cache(cluster.is_compacted)
        self._block = lru_cache(256)(self._read_block)

    def has_all(self, name: str, began: Position, reached: Position) -> bool:
        """Returns whether every record that was read between two positions can be read again."""
        partition, skipped = self.partitions[name], reached.skipped - began.skipped
        if partition.identity != reached.identity or skipped < 0 or began.offset > reached.offset:
            return False
        if began.offset == reached.offset:
            return True
        if began.offset < self._oldest[partition] or reached.offset > self._ends[partition]:
            return False
        # Compaction does not show in the offsets, so the records are counted.
        return self._is_compacted(partition) is False or self._empty(partition, began, reached) <= skipped

    def _empty(self, partition: Partition, began: Position, reached: Position) -> int:
        """Counts the offsets between two positions that have no record."""
        return sum(
            int(self._block(partition, start)[max(began.offset - start, 0) : reached.offset - start].sum())
            for start in range(began.offset - began.offset % _BLOCK, reached.offset, _BLOCK)
        )

    def _read_block(self, partition: Partition, start: int) -> NDArray[np.bool_]:
        """Returns, for each offset of a block, whether it has no record."""
        is_empty = np.ones(_BLOCK, bool)
        span = OffsetRange(
            partition, max(start, self._oldest[partition]), min(start + _BLOCK, self._ends[partition])
        )
        for each in _contents(self._cluster, [span]):
            if isinstance(each, Records):
                is_empty[each.offset - start] = False
            else:
                is_empty[each.offset - start :][: each.records] = False
        return is_empty


def read_spans(cluster: Cluster, spans: list[OffsetRange]) -> list[Records]:
    found, size = [], 0
    for each in _contents(cluster, spans):
        if isinstance(each, Records):
            found.append(each)
            if (size := size + len(each.buffer)) > _MOST_BYTES:
                break
    return found


def _contents(cluster: Cluster, spans: list[OffsetRange]) -> Iterator[Records | Unreadable]:
    unread = {span.partition: span for span in spans}
    while rest := [span for span in unread.values() if span.size]:
        for fetched in cluster.fetch(rest):
            for contents, reached in unpack(fetched):
                yield from contents
                unread[fetched.span.partition] = fetched.span._replace(start=reached)
