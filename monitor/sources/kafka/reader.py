"""Fetches and decodes ranges of offsets. A reader keeps no position, so any process can read any range."""

import time
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from monitor.config import Config
from monitor.core.errors import Unavailable
from monitor.core.events import Events, IngestCounters, Reject
from monitor.decode import Decoder, decode_shared
from monitor.decode.records import Records
from monitor.sources.kafka.batches import LARGEST_BATCH, PIECE_BYTES, Unreadable, unpack
from monitor.sources.kafka.cluster import Cluster, Fetched, OffsetRange, Partition
from monitor.sources.kafka.topics import kafka_sources, reads


@dataclass(frozen=True)
class ReadLimits:
    """How reading Kafka is cut into units of work. From the largest: a batch, a job, a read, a piece."""

    batch_rows: int = 300_000
    batch_seconds: float = 1.0
    job_offsets: int = 40_000
    # A read stops at either limit, whatever its records hold, and leaves the rest of its job to the next.
    read_rows: int = 100_000
    read_seconds: float = 1.0
    piece_bytes: int = PIECE_BYTES
    largest_batch: int = LARGEST_BATCH  # bytes of one record batch, unpacked
    backlog: int = 600_000  # offsets; fewer are read before a worker process could start
    workers: int | None = None  # for a backlog; by default, one for each spare core


@dataclass
class ReadResult:
    spans: list[OffsetRange]
    pieces: list[Events] = field(default_factory=list)
    reached: dict[Partition, int] = field(default_factory=dict)
    rows: int = 0
    records: Counter[Partition] = field(default_factory=Counter)
    stalls: dict[Partition, str] = field(default_factory=dict)  # what was read before each is good

    def rest(self) -> list[OffsetRange]:
        spans = (span._replace(start=self.reached.get(span.partition, span.start)) for span in self.spans)
        return [span for span in spans if span.size and span.partition not in self.stalls]


class Reader:
    def __init__(self, config: Config, limits: ReadLimits):
        self._config, self._limits = config, limits
        self._decoders = TopicDecoders(config)
        self.cluster = Cluster(config.kafka)

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets another process make its own connections, even if the bootstrap servers are gone."""
        options = self._config.kafka.model_copy(
            update={"bootstrap_servers": (*self.cluster.client.brokers.values(),)}
        )
        return Reader, (self._config.model_copy(update={"kafka": options}), self._limits)

    def __call__(self, spans: list[OffsetRange]) -> ReadResult:
        """Reads the spans, which are of different partitions, or as much of them as the limits allow."""
        result, deadline = ReadResult(spans), time.monotonic() + self._limits.read_seconds
        try:
            while rest := result.rest():
                for fetched in self.cluster.fetch(rest, result.stalls.__setitem__):
                    if not self._decode(fetched, result):
                        return result
                if time.monotonic() > deadline:
                    break
        except Unavailable as error:
            result.stalls |= {span.partition: str(error) for span in result.rest()}
        return result

    def _decode(self, fetched: Fetched, result: ReadResult) -> bool:
        """Returns whether there is room for more."""
        # The time of the fetch does not count, or most of what a slow link brought would be thrown away.
        partition, deadline = fetched.span.partition, time.monotonic() + self._limits.read_seconds
        try:
            for contents, reached in unpack(fetched, self._limits.piece_bytes, self._limits.largest_batch):
                pieces = [events for each in contents for events in self._decoders.decode(partition, each)]
                result.pieces += pieces
                result.rows += sum(len(events.offset) for events in pieces)
                result.records[partition] += sum(
                    len(each) if isinstance(each, Records) else each.records for each in contents
                )
                if reached > fetched.span.start:
                    result.reached[partition] = reached
                    if result.rows >= self._limits.read_rows or time.monotonic() > deadline:
                        return False
        except Unavailable as error:
            result.stalls[partition] = str(error)
        return True


class TopicDecoders:
    """Hands each topic's records to the sources that name it."""

    def __init__(self, config: Config):
        self._decoders = [(source, Decoder(source, config)) for source in kafka_sources(config)]

    def decode(self, partition: Partition, content: Records | Unreadable) -> list[Events]:
        decoders = [decoder for source, decoder in self._decoders if reads(source, partition.topic)]
        if isinstance(content, Records):
            return decode_shared(decoders, content, time.time())
        nothing = decoders[0].decode(Records.of([], partition.name), time.time())
        detail = f"a record batch cannot be read, as {content.why}; check its producer's batch size and codec"
        counters = IngestCounters(read=content.records, rejected={"bad_batch": content.records})
        return [
            replace(
                nothing,
                counters=counters,
                rejects=[Reject("bad_batch", detail, partition.name, content.offset)],
            )
        ]
