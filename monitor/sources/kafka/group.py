"""The consumer group: it shares out the shards, and holds a copy of the offsets for lag tools.

Partition p of every topic is shard p. The group only says who should read a shard; the leases in the
database say who may.
"""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

from kafka import OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.abstract import AbstractPartitionAssignor
from kafka.protocol.consumer import ConsumerProtocolAssignment, ConsumerProtocolSubscription

from monitor.config import Config
from monitor.core.errors import Unavailable, UsageError
from monitor.sources.kafka.cluster import Cluster, Partition
from monitor.sources.kafka.topics import Subscription

_KAFKAS_SESSION_MS = 45_000  # the default of Kafka's own consumer, which every cluster takes
_LAST_WAIT_MS = 1000  # for a commit or a farewell, when reading stops

log = logging.getLogger(__name__)


class Share(NamedTuple):
    """One worker's part of the reading."""

    shards: Collection[int]
    of: int
    group: "Group | None" = None


class Group:
    """One worker's membership. One thread calls `attend` about once a second, and any may read attributes."""

    def __init__(self, config: Config) -> None:
        if not config.kafka.group_id:
            raise UsageError(
                "`partitioned: true` shares the work through a consumer group; set kafka.group_id"
            )
        self._cluster = Cluster(config.kafka)
        self._topics = Subscription(config, self._cluster)
        self._assignor = _ShardAssignor()
        self._consumer: Any = None
        self._polling: Future[Any] | None = None
        self.commits = OffsetCommitter(self._cluster)

    @property
    def shards(self) -> frozenset[int]:
        """Those that the group last gave. They are kept through a rebalance, and while Kafka is away."""
        return self._assignor.shards

    @property
    def count(self) -> int | None:
        """The number of all shards, once the topics have been seen."""
        return self._assignor.count

    def attend(self) -> None:
        """Stays in the group, or joins it. A long rebalance goes on in later calls."""
        if self._polling:
            self._topics.partitions()  # a join that takes long may mean that the brokers have moved
        elif not self._consumer or self._consumer.group_metadata().generation_id < 0:
            self._subscribe()
        self._polling = self._polling or self._cluster.client.poll_group(self._consumer)
        if wait([self._polling], timeout=1).done:
            error, self._polling = self._polling.exception(), None
            if error:
                self._refused(error)

    def close(self) -> None:
        """Leaves, so that the others need not wait for its session to end."""
        if self._consumer:
            self._cluster.client.leave_group(self._consumer, _LAST_WAIT_MS)
        self._cluster.close()

    def _subscribe(self) -> None:
        self._assignor.shards = frozenset()
        partitions, missing = self._topics.partitions()
        if not partitions:
            raise Unavailable(". ".join(missing))
        self._assignor.count = shard_count(partitions)
        if not self._consumer:
            self._consumer = self._cluster.client.consumer(partition_assignment_strategy=[self._assignor])
            self.commits.use(self._consumer)
        self._consumer.subscribe(sorted({each.topic for each in partitions}))

    def _refused(self, error: BaseException) -> None:
        options, is_session = self._cluster.options, isinstance(error, errors.InvalidSessionTimeoutError)
        if is_session and "session_timeout_ms" not in options.model_fields_set:
            self._cluster.options = options.model_copy(update={"session_timeout_ms": _KAFKAS_SESSION_MS})
            self._cluster.close()
            self._consumer = None
            return
        if not isinstance(error, errors.BrokerResponseError):
            raise self._cluster.client.failure(error)
        advice = (
            "kafka.session_timeout_ms between the broker's group.min.session.timeout.ms and its maximum"
            if is_session
            else "kafka.group_id to a group that it may Read and that only these workers use"
        )
        raise Unavailable(
            f"Kafka will not let this worker join the group {options.group_id}: "
            f"it answers {error.message}. Set {advice}"
        )


class _ShardAssignor(AbstractPartitionAssignor):  # type: ignore[misc]
    """Gives a member the same partitions of every topic. kafka-python's sticky assignor would part them."""

    name = "mcc-monitor-shards"

    def __init__(self) -> None:
        self.shards: frozenset[int] = frozenset()
        self.count: int | None = None

    def metadata(self, topics: Collection[str]) -> Any:
        owned = [(min(topics), sorted(self.shards))]
        return ConsumerProtocolSubscription(
            version=1, topics=sorted(topics), user_data=b"", owned_partitions=owned
        )

    def assign(self, cluster: Any, members: list[Any]) -> dict[str, Any]:
        stated = {each.member_id: each.metadata for each in members}
        owned = {
            member: {number for topic in its.owned_partitions for number in topic.partitions}
            for member, its in stated.items()
        }
        return {
            member: ConsumerProtocolAssignment(0, [(topic, shards) for topic in stated[member].topics], b"")
            for member, shards in share_out(self.count or 0, owned).items()
        }

    def on_assignment(self, assignment: Any, generation: int) -> None:
        self.shards = frozenset(each.partition for each in assignment.partitions())


def shard_count(partitions: Iterable[Partition], so_far: int | None = None) -> int:
    """Returns the number of partitions, which must be the same in every topic and must not change."""
    counts = Counter(each.topic for each in partitions)
    count, *others = set(counts.values())
    listed = ", ".join(f"{topic} has {number}" for topic, number in sorted(counts.items()))
    if so_far is not None and (others or count != so_far):
        raise UsageError(
            f"The work is shared out in {so_far} shards, but the topics' partitions differ from that "
            f"({listed}), so a prediction and its outcome may be in different shards. Run with "
            "`partitioned: false` until the monitor has caught up; it can then be turned on again"
        )
    if others:
        raise UsageError(
            f"`partitioned: true` needs as many partitions in every topic, but {listed}. "
            "Make them equal and key every event by its id, or set `partitioned: false`"
        )
    return count


def share_out(count: int, owned: Mapping[str, Collection[int]]) -> dict[str, list[int]]:
    """Assigns the shards evenly and with the fewest moves, since a moved shard must reload its index."""
    members = sorted(owned, key=lambda member: (-len(owned[member]), member))
    room = {member: len(range(place, count, len(members))) for place, member in enumerate(members)}
    free, shares = set(range(count)), {}
    for member in members:
        shares[member] = sorted(free.intersection(owned[member]))[: room[member]]
        free -= set(shares[member])
    for member in members:
        more = sorted(free)[: room[member] - len(shares[member])]
        shares[member] = sorted(shares[member] + more)
        free -= set(more)
    return shares


class OffsetCommitter:
    """Copies the offsets to Kafka, for lag tools. Nothing depends on the copy, so nothing waits for it."""

    def __init__(self, cluster: Cluster):
        self._cluster = cluster
        self._consumer: Any = None
        self._wanted: dict[Any, Any] = {}
        self._accepted: dict[Any, Any] = {}
        self._sending: Any = None
        self._warns = True

    def use(self, member: Any) -> None:
        """Commits as this member of the group, whose commits are refused at each rebalance."""
        self._consumer, self._warns = member, False

    def offer(self, offsets: Mapping[Partition, int]) -> None:
        """Starts to send the offsets, unless others are on their way."""
        self._wanted = {
            TopicPartition(each.topic, each.number): OffsetAndMetadata(offset, "", -1)
            for each, offset in offsets.items()
        }
        is_idle = self._sending is None or self._sending.is_done
        if self._cluster.options.group_id and self._wanted != self._accepted and is_idle:
            self._consumer = self._consumer or self._cluster.client.consumer()
            self._sending = self._consumer.commit_async(self._wanted, self._conclude)

    def flush(self) -> None:
        """Gives the last offsets a moment to arrive."""
        if self._consumer and self._wanted != self._accepted:
            try:
                self._consumer.commit(self._wanted, timeout_ms=_LAST_WAIT_MS)
            except errors.KafkaError as error:
                self._conclude(self._wanted, error)

    def _conclude(self, offsets: dict[Any, Any], result: object) -> None:
        if not isinstance(result, Exception):
            self._accepted = offsets
        elif self._warns and _is_refusal(result):
            self._warns = False
            log.warning(
                "Kafka refuses offsets for the group %s (%s), so lag tools will not see the monitor; "
                "set kafka.group_id to a group that it may use and no consumer does",
                self._cluster.options.group_id,
                getattr(result, "message", "a consumer uses it"),
                extra={"action": "offsets_refused"},
            )


def _is_refusal(error: Exception) -> bool:
    is_answer = isinstance(error, errors.BrokerResponseError | errors.CommitFailedError)
    return is_answer and not isinstance(error, errors.RetriableError)
