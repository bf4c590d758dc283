"""Hands each topic's records to the sources that name it."""

import time
from dataclasses import replace

from monitor.config import Config
from monitor.core.events import Events, IngestCounters, Reject
from monitor.decode import Decoder, decode_shared
from monitor.decode.records import Records
from monitor.sources.kafka.batches import Unreadable
from monitor.sources.kafka.cluster import Partition
from monitor.sources.kafka.topics import kafka_sources, reads


class Decoders:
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
