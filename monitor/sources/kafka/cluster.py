"""The questions put to Kafka: which partitions there are, where they begin and end, and what they hold."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple, Self
from uuid import UUID

from kafka import errors
from kafka.protocol.consumer import FetchRequest, IsolationLevel, ListOffsetsRequest, OffsetSpec
from kafka.protocol.metadata import MetadataRequest

from monitor.config.kafka import KafkaOptions
from monitor.core.errors import Unavailable
from monitor.sources.kafka.client import Client

_ABSENT = (errors.UnknownTopicOrPartitionError, errors.InvalidTopicError)
_DENIED = "the monitor may not read it; allow its user to Describe and Read the topic"


class Partition(NamedTuple):
    topic: str
    number: int
    topic_id: UUID | None  # brokers before Kafka 2.8 give none
    leader: int

    @property
    def name(self) -> str:
        return f"{self.topic}/{self.number}"

    @property
    def identity(self) -> str:
        return str(self.topic_id or self.topic)


class OffsetRange(NamedTuple):
    """The offsets of a partition from `start` up to, but without, `stop`."""

    partition: Partition
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


class Fetched(NamedTuple):
    """Record batches from the start of a span. The last may be cut short."""

    span: OffsetRange
    data: bytes
    aborted: list[tuple[int, int]]  # the first offset and the producer of each aborted transaction


class Cluster:
    """Connects when first asked, and afresh after `close`. Every method may raise Unavailable."""

    def __init__(self, options: KafkaOptions):
        self.options = options
        self._client: Client | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def connected(self) -> bool:
        return self._client is not None

    @property
    def client(self) -> Client:
        if self._client is None:
            self._client = Client(self.options)
            self._describe([])
        return self._client

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    def topics(self) -> list[str]:
        return sorted(topic.name for topic in self._describe(None) if not topic.is_internal)

    def partitions(self, topics: Collection[str]) -> tuple[list[Partition], dict[str, str]]:
        """Returns the partitions of these topics, and why each topic that has none cannot be read."""
        found, missing = [], {}
        for topic in self._describe(topics):
            error = errors.for_code(topic.error_code)
            if error in _ABSENT:
                missing[topic.name] = "it does not exist"
            elif error is errors.TopicAuthorizationFailedError:
                missing[topic.name] = _DENIED
            else:
                _check(topic.error_code, topic.name)
            for each in topic.partitions:
                found.append(Partition(topic.name, each.partition_index, topic.topic_id, each.leader_id))
        return sorted(found), missing

    def oldest(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.EARLIEST)

    def ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Returns the offset after each partition's last record, or that of its oldest open transaction."""
        return self._offsets(partitions, OffsetSpec.LATEST)

    def fetch(self, spans: Collection[OffsetRange]) -> Iterator[Fetched]:
        starts = {span.partition: span for span in spans}
        by_topic = {
            (key, each.number): starts[each] for each in starts for key in (each.topic, each.topic_id)
        }

        def request(topics: Mapping[str, list[Partition]]) -> Any:
            named = any(partitions[0].topic_id is None for partitions in topics.values())
            return FetchRequest(
                max_wait_ms=100,
                min_bytes=1,
                max_bytes=self.options.fetch_max_bytes,
                isolation_level=IsolationLevel.READ_COMMITTED,
                topics=[self._fetch_topic([starts[each] for each in topic]) for topic in topics.values()],
                forgotten_topics_data=[],
                # From version 13 a topic goes by its id, so one made anew is never taken for the old.
                max_version=12 if named else None,
            )

        for response in self._ask_leaders(starts, request):
            _check(response.error_code, "records")
            for topic in response.responses:
                for each in topic.partitions:
                    span = by_topic[topic.topic or topic.topic_id, each.partition_index]
                    _check(each.error_code, span.partition.name)
                    aborted = [(txn.first_offset, txn.producer_id) for txn in each.aborted_transactions or []]
                    yield Fetched(span, each.records or b"", aborted)

    def _fetch_topic(self, spans: list[OffsetRange]) -> Any:
        topic, limit = FetchRequest.FetchTopic, self.options.max_partition_fetch_bytes
        return topic(
            topic=spans[0].partition.topic,
            topic_id=spans[0].partition.topic_id,
            partitions=[
                topic.FetchPartition(partition=each.number, fetch_offset=start, partition_max_bytes=limit)
                for each, start, _ in spans
            ],
        )

    def _offsets(self, partitions: Collection[Partition], which: int) -> dict[Partition, int]:
        topic = ListOffsetsRequest.ListOffsetsTopic

        def request(topics: Mapping[str, list[Partition]]) -> Any:
            asked = {
                name: [
                    topic.ListOffsetsPartition(partition_index=each.number, timestamp=which) for each in its
                ]
                for name, its in topics.items()
            }
            return ListOffsetsRequest(
                replica_id=-1,
                isolation_level=IsolationLevel.READ_COMMITTED,
                topics=[topic(name=name, partitions=its) for name, its in asked.items()],
            )

        offsets = {}
        for response in self._ask_leaders(partitions, request):
            for answer in response.topics:
                for each in answer.partitions:
                    _check(each.error_code, f"{answer.name}/{each.partition_index}")
                    offsets[answer.name, each.partition_index] = each.offset
        return {each: offsets[each.topic, each.number] for each in partitions}

    def _ask_leaders(
        self, partitions: Collection[Partition], request: Callable[[Mapping[str, list[Partition]]], Any]
    ) -> list[Any]:
        led: dict[int, dict[str, list[Partition]]] = {}
        for each in partitions:
            if each.leader < 0:
                raise Unavailable(f"Kafka cannot serve {each.name}: every broker that holds it is away")
            led.setdefault(each.leader, {}).setdefault(each.topic, []).append(each)
        return self.client.ask({leader: request(topics) for leader, topics in led.items()})

    def _describe(self, topics: Collection[str] | None) -> list[Any]:
        asked = (
            None if topics is None else [MetadataRequest.MetadataRequestTopic(name=each) for each in topics]
        )
        request = MetadataRequest(topics=asked, allow_auto_topic_creation=False)
        (metadata,) = self.client.ask({self.client.any_node(): request})
        self.client.learn_brokers(metadata)
        return list(metadata.topics)


def _check(code: int, what: str) -> None:
    if code:
        error = errors.for_code(code)
        why = _DENIED if error is errors.TopicAuthorizationFailedError else f"it answers {error.message}"
        raise Unavailable(f"Kafka cannot serve {what}: {why}")
