"""The questions put to Kafka: which partitions there are, where they begin and end, and what they hold."""

import random
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self
from uuid import UUID

from kafka import errors
from kafka.protocol.admin import DescribeConfigsRequest
from kafka.protocol.consumer import (
    FetchRequest,
    IsolationLevel,
    ListOffsetsRequest,
    OffsetForLeaderEpochRequest,
    OffsetSpec,
)
from kafka.protocol.metadata import MetadataRequest

from monitor.config.kafka import KafkaOptions
from monitor.core.errors import Unavailable
from monitor.core.events import NO_EPOCH
from monitor.sources.kafka.client import Client, Node

ABSENT = "it does not exist"
_DENIED = "the monitor may not read it; allow its user to Describe and Read the topic"
_NO_SUCH_TOPIC = (errors.UnknownTopicOrPartitionError, errors.InvalidTopicError)
_TOPIC_RESOURCE = 2
# A broker that is cut off from its controller still answers, with what it last knew. So metadata is asked of
# a few brokers, and two must answer.
_BROKERS_ASKED, _ANSWERS_NEEDED = 3, 2


class Partition(NamedTuple):
    topic: str
    number: int
    topic_id: UUID | None  # brokers before Kafka 2.8 give none
    leader: int
    epoch: int = NO_EPOCH  # the leader's, which rises at each election (KIP-320)
    is_confirmed: bool = True  # false if another broker may have taken over unseen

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
    is_compacted_away: bool = False  # the span holds no record any more


# Takes a partition that cannot be read, and why.
OnStall = Callable[[Partition, str], None]
_Topics = Mapping[str, list[Partition]]


def _raise(partition: Partition, why: str) -> None:
    raise Unavailable(f"Cannot read {partition.name}: {why}")


class Cluster:
    """Connects when first asked. Every method may raise Unavailable.

    Given `on_stall`, a method tells it of each partition that fails, and answers for the others.
    """

    def __init__(self, options: KafkaOptions):
        self.options = options

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def client(self) -> Client:
        return Client(self.options)

    def close(self) -> None:
        if client := vars(self).pop("client", None):
            client.close()

    def topics(self) -> list[str]:
        metadata, _ = self._describe(None)
        return sorted(topic.name for topic in metadata.topics if not topic.is_internal)

    def partitions(self, topics: Collection[str]) -> tuple[list[Partition], dict[str, str]]:
        """Returns the partitions of these topics, and why each topic that has none cannot be read."""
        metadata, is_agreed = self._describe(topics)
        found, missing = [], {}
        for topic in metadata.topics:
            if topic.error_code:
                is_absent = errors.for_code(topic.error_code) in _NO_SUCH_TOPIC
                missing[topic.name] = ABSENT if is_absent else _reason(topic.error_code)
            for each in topic.partitions:
                # With no id, epochs that start again in a topic made anew could not be told from stale ones.
                epoch = each.leader_epoch if topic.topic_id else NO_EPOCH
                leadership = each.leader_id, epoch, is_agreed or len(each.isr_nodes) < 2
                found.append(Partition(topic.name, each.partition_index, topic.topic_id, *leadership))
        return sorted(found), missing

    def oldest(self, partitions: Collection[Partition], on_stall: OnStall = _raise) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.EARLIEST, on_stall)

    def ends(self, partitions: Collection[Partition], on_stall: OnStall = _raise) -> dict[Partition, int]:
        """Returns the offset after each partition's last record, or that of its oldest open transaction."""
        return self._offsets(partitions, OffsetSpec.LATEST, on_stall)

    def high_watermarks(self, partitions: Collection[Partition], on_stall: OnStall) -> dict[Partition, int]:
        """Returns the offset after each partition's last record, whatever transactions are open."""
        return self._offsets(partitions, OffsetSpec.LATEST, on_stall, IsolationLevel.READ_UNCOMMITTED)

    def since(
        self, partitions: Collection[Partition], time: float, on_stall: OnStall
    ) -> dict[Partition, int]:
        """Returns the offset of each partition's first record from that time on, or -1 if it has none."""
        return self._offsets(partitions, max(int(time * 1000), 0), on_stall)

    def epoch_ends(self, epochs: Mapping[Partition, int], on_stall: OnStall) -> dict[Partition, int]:
        """Returns where an earlier leader's records end in each present leader's log, or -1 if not known."""
        topic = OffsetForLeaderEpochRequest.OffsetForLeaderTopic

        def entry(each: Partition) -> Any:
            return topic.OffsetForLeaderPartition(
                partition=each.number, current_leader_epoch=each.epoch, leader_epoch=epochs[each]
            )

        def request(topics: _Topics) -> Any:
            asked = [topic(topic=name, partitions=[*map(entry, its)]) for name, its in topics.items()]
            return OffsetForLeaderEpochRequest(replica_id=-1, topics=asked)

        def parts(response: Any) -> Iterator[tuple[Any, int, Any]]:
            return ((its.topic, each.partition, each) for its in response.topics for each in its.partitions)

        answers = self._ask_leaders(epochs, request, parts, on_stall)
        return {partition: each.end_offset for answer in answers for partition, each in answer.items()}

    def is_compacted(self, partition: Partition) -> bool | None:
        """Returns None if the broker will not say."""
        resource = DescribeConfigsRequest.DescribeConfigsResource(
            resource_type=_TOPIC_RESOURCE,
            resource_name=partition.topic,
            configuration_keys=["cleanup.policy"],
        )
        ((_, response),) = self.client.ask({partition.leader: DescribeConfigsRequest(resources=[resource])})
        if isinstance(response, Unavailable) or response.results[0].error_code:
            return None
        return any("compact" in each.value for each in response.results[0].configs)

    def fetch(self, spans: Collection[OffsetRange], on_stall: OnStall = _raise) -> Iterator[Fetched]:
        starts, options = {span.partition: span for span in spans}, self.options
        topic = FetchRequest.FetchTopic

        def entry(each: Partition) -> Any:
            return topic.FetchPartition(
                partition=each.number,
                current_leader_epoch=each.epoch,
                fetch_offset=starts[each].start,
                partition_max_bytes=options.max_partition_fetch_bytes,
            )

        def request(topics: _Topics) -> Any:
            asked = [
                topic(topic=name, topic_id=its[0].topic_id, partitions=[*map(entry, its)])
                for name, its in topics.items()
            ]
            return FetchRequest(
                max_wait_ms=options.fetch_max_wait_ms,
                min_bytes=1,
                max_bytes=options.fetch_max_bytes,
                isolation_level=IsolationLevel.READ_COMMITTED,
                topics=asked,
                forgotten_topics_data=[],
                # From version 13 a topic goes by its id, so one made anew is never taken for the old.
                max_version=None if all(its[0].topic_id for its in topics.values()) else 12,
            )

        def parts(response: Any) -> Iterator[tuple[Any, int, Any]]:
            for its in response.responses:
                yield from (
                    (its.topic or its.topic_id, each.partition_index, each) for each in its.partitions
                )

        has_failed = set()

        def fail(partition: Partition, why: str) -> None:
            has_failed.add(partition.leader)
            on_stall(partition, why)

        for answer in self._ask_leaders(starts, request, parts, fail):
            # The broker waits only while it has nothing at all to say.
            has_waited = not any(each.records or key.leader in has_failed for key, each in answer.items())
            for partition, each in answer.items():
                if each.records:
                    aborted = [(txn.first_offset, txn.producer_id) for txn in each.aborted_transactions or []]
                    yield Fetched(starts[partition], each.records, aborted)
                elif has_waited:
                    yield from self._fetched_empty(starts[partition], each.last_stable_offset, on_stall)

    def _fetched_empty(self, span: OffsetRange, end: int, on_stall: OnStall) -> Iterator[Fetched]:
        """Passes the span only if compaction has emptied it. A slow read of remote storage looks the same."""
        is_compacted = self.is_compacted(span.partition)
        # Brokers that are too old for this question have no remote storage.
        local = self._offsets([span.partition], OffsetSpec.EARLIEST_LOCAL, lambda *_: None)
        if is_compacted and local.get(span.partition, 0) <= span.start and end >= span.stop:
            yield Fetched(span, b"", [], is_compacted_away=True)
            return
        advice = "; if it is compacted, allow the monitor to DescribeConfigs" if is_compacted is None else ""
        on_stall(
            span.partition,
            f"its leader sends nothing from offset {span.start} within {self.options.fetch_max_wait_ms} ms; "
            f"if that is in remote storage, raise kafka.fetch_max_wait_ms{advice}",
        )

    def _offsets(
        self,
        partitions: Collection[Partition],
        which: int,
        on_stall: OnStall,
        isolation: int = IsolationLevel.READ_COMMITTED,
    ) -> dict[Partition, int]:
        topic = ListOffsetsRequest.ListOffsetsTopic

        def entry(each: Partition) -> Any:
            return topic.ListOffsetsPartition(
                partition_index=each.number, current_leader_epoch=each.epoch, timestamp=which
            )

        def request(topics: _Topics) -> Any:
            return ListOffsetsRequest(
                isolation_level=isolation,
                topics=[topic(name=name, partitions=[*map(entry, its)]) for name, its in topics.items()],
                timeout_ms=self.options.request_timeout_ms,
                min_version=ListOffsetsRequest.min_version_for_timestamp(min(which, OffsetSpec.LATEST)),
            )

        def parts(response: Any) -> Iterator[tuple[Any, int, Any]]:
            return (
                (its.name, each.partition_index, each) for its in response.topics for each in its.partitions
            )

        answers = self._ask_leaders(partitions, request, parts, on_stall)
        return {partition: each.offset for answer in answers for partition, each in answer.items()}

    def _ask_leaders(
        self,
        partitions: Collection[Partition],
        request: Callable[[_Topics], Any],
        parts: Callable[[Any], Iterator[tuple[Any, int, Any]]],
        on_stall: OnStall,
    ) -> Iterator[dict[Partition, Any]]:
        """Yields each leader's answers. `parts` gives a response's topics, partition numbers and answers."""
        led: dict[Node, dict[str, list[Partition]]] = {}
        for each in partitions:
            if each.leader < 0:
                on_stall(each, "every broker that holds it is away")
            elif not each.is_confirmed:
                on_stall(each, "only one of the brokers answers, and it may be cut off from the others")
            else:
                led.setdefault(each.leader, {}).setdefault(each.topic, []).append(each)
        if led and not self.client.brokers:
            self.client.bootstrap()
        by_key = {(key, each.number): each for each in partitions for key in (each.topic, each.topic_id)}
        for leader, response in self.client.ask({leader: request(topics) for leader, topics in led.items()}):
            if isinstance(response, Unavailable) or getattr(response, "error_code", None):
                why = str(response) if isinstance(response, Unavailable) else _reason(response.error_code)
                for each in (each for its in led[leader].values() for each in its):
                    on_stall(each, why)
                continue
            answers = {by_key[topic, number]: answer for topic, number, answer in parts(response)}
            for each, answer in answers.items():
                if answer.error_code:
                    on_stall(each, _reason(answer.error_code))
            yield {each: answer for each, answer in answers.items() if not answer.error_code}

    def _describe(self, topics: Collection[str] | None) -> tuple[Any, bool]:
        """Returns the newest metadata that a few brokers have, and whether enough of them answered."""
        known = self.client.brokers
        answers, _ = self._ask_brokers(topics)
        if not answers:
            self.client.bootstrap()
        if not answers or (len(answers) < _ANSWERS_NEEDED and self.client.brokers != known):
            answers, failures = self._ask_brokers(topics)
            if not answers:
                raise min(failures, key=str, default=Unavailable("Kafka is starting, and has no broker yet"))
        newest = _newest(answers)
        return newest, len(answers) >= min(_ANSWERS_NEEDED, len(newest.brokers))

    def _ask_brokers(self, topics: Collection[str] | None) -> tuple[dict[Node, Any], list[Unavailable]]:
        asked = (
            None if topics is None else [MetadataRequest.MetadataRequestTopic(name=each) for each in topics]
        )
        brokers = list(self.client.brokers)
        some = random.sample(brokers, min(len(brokers), _BROKERS_ASKED))
        answers, failures = {}, []
        for node, answer in self.client.ask(
            {node: MetadataRequest(topics=asked, allow_auto_topic_creation=False) for node in some}
        ):
            if isinstance(answer, Unavailable):
                failures.append(answer)
            elif answer.brokers:  # one that is starting lists none
                answers[node] = answer
            if len(answers) == _ANSWERS_NEEDED:
                break
        if answers:
            self.client.learn(_newest(answers))
        return answers, failures


def _newest(answers: Mapping[Node, Any]) -> Any:
    """Prefers a broker that the others still list, and then the one that knows of more elections."""

    def recency(node: Node) -> tuple[int, int]:
        listed_by = sum(node == each.node_id for answer in answers.values() for each in answer.brokers)
        partitions = (each for topic in answers[node].topics for each in topic.partitions)
        return listed_by, sum(each.leader_epoch + 2 for each in partitions)

    return answers[max(answers, key=recency)]


def _reason(code: int) -> str:
    error = errors.for_code(code)
    return _DENIED if error is errors.TopicAuthorizationFailedError else f"Kafka answers {error.message}"
