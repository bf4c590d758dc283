"""The consumer group: it shares out the shards, and holds a copy of the offsets for lag tools.

Partition p of every topic is shard p. The group only says who should read a shard; the leases in the
database say who may.
"""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from kafka import errors
from kafka.protocol.consumer import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
    HeartbeatRequest,
    JoinGroupRequest,
    LeaveGroupRequest,
    OffsetCommitRequest,
    SyncGroupRequest,
)

from monitor.config import Config
from monitor.core.errors import Unavailable, UsageError
from monitor.sources.kafka.client import Client, Node
from monitor.sources.kafka.cluster import Cluster, Partition
from monitor.sources.kafka.topics import Subscription

_SESSION_MS = 8_000  # brokers take no less than 6 s by default
_PROTOCOL = "mcc-monitor-shards"
_EVICTED = (errors.UnknownMemberIdError, errors.IllegalGenerationError)
_REJOIN = (errors.MemberIdRequiredError, errors.RebalanceInProgressError, *_EVICTED)

log = logging.getLogger(__name__)

Offsets = dict[tuple[str, int], int]


class Share(NamedTuple):
    """One worker's part of the reading."""

    shards: Collection[int]
    of: int
    group: "Group | None" = None


class Group:
    """One worker's membership. One thread calls `attend` about once a second, and any may read attributes."""

    def __init__(self, config: Config) -> None:
        self.shards: frozenset[int] = frozenset()  # kept while Kafka is unavailable
        self.count: int | None = None  # of all shards, once the topics have been seen
        self.member, self.generation = "", -1
        self._cluster, self._id = Cluster(config.kafka), config.kafka.group_id
        self._topics = Subscription(config, self._cluster)
        self._coordinator: Node | None = None
        self._is_stable = False
        self._exchange: Any = None

    def attend(self) -> None:
        """Sends a heartbeat, or joins the group. A long rebalance goes on in later calls."""
        try:
            for _ in range(4):  # joining takes several exchanges
                self._exchange = self._exchange or self._begin()
                self._cluster.client.run_until(lambda: self._exchange.is_done, seconds=1)
                if not self._exchange.is_done or self._conclude():
                    return
        except Unavailable:
            self._exchange = self._coordinator = None
            self._cluster.close()
            raise

    def close(self) -> None:
        """Leaves, so that the others need not wait for its session to end."""
        if self.member and self._coordinator:
            leave = LeaveGroupRequest(group_id=self._id, member_id=self.member, max_version=2)
            with suppress(Unavailable):
                # On a new connection, since the broker answers in order and a join may be waiting.
                self._cluster.close()
                client = self._cluster.client
                left = client.start(partial(self._ask, client, client.any_node(), leave))
                client.run_until(lambda: left.is_done, seconds=1)
        self._cluster.close()

    def _begin(self) -> Any:
        client = self._cluster.client
        if self._is_stable:
            heartbeat = HeartbeatRequest(
                group_id=self._id, generation_id=self.generation, member_id=self.member
            )
            return client.start(partial(self._ask, client, client.any_node(), heartbeat))
        partitions = self._topics.partitions()
        self.count = shard_count(partitions)
        topics = sorted({each.topic for each in partitions})
        return client.start(partial(self._join, client, client.any_node(), topics, self.count))

    def _conclude(self) -> bool:
        """Handles the result of an exchange, and returns whether there is no more to do for now."""
        error, self._exchange = self._exchange.exception, None
        self._is_stable = error is None
        if isinstance(error, _EVICTED):
            self.shards = frozenset()
        if isinstance(error, errors.UnknownMemberIdError):
            self.member = ""
        if error is None or isinstance(error, _REJOIN):
            return error is None
        if not isinstance(error, errors.BrokerResponseError):
            raise self._cluster.client.failure(self._coordinator or self._cluster.client.any_node(), error)
        if isinstance(error, errors.RetriableError):  # the coordinator is starting, or has moved
            self._coordinator = None
            return True
        raise Unavailable(
            f"Kafka will not let this worker join the group {self._id}: it answers {error.message}. "
            "Set kafka.group_id to a group that it may Read and that only these workers use"
        )

    async def _join(self, client: Client, node: Node, topics: list[str], count: int) -> None:
        owned = [(topics[0], sorted(self.shards))]
        subscription = ConsumerProtocolSubscription(
            version=1, topics=topics, user_data=b"", owned_partitions=owned
        )
        request = JoinGroupRequest(
            group_id=self._id,
            session_timeout_ms=_SESSION_MS,
            rebalance_timeout_ms=_SESSION_MS,
            member_id=self.member,
            protocol_type="consumer",
            protocols=[(_PROTOCOL, subscription.encode())],
        )
        joined = await self._ask(client, node, request)
        # Only the group's leader is told of the members.
        shares = share_out(count, {each.member_id: _owned(each.metadata) for each in joined.members})
        assignments = [(member, _assignment(topics, shards)) for member, shards in shares.items()]
        self.generation = joined.generation_id
        sync = SyncGroupRequest(
            group_id=self._id,
            generation_id=self.generation,
            member_id=self.member,
            assignments=assignments,
            max_version=4,
        )
        given = ConsumerProtocolAssignment.decode((await self._ask(client, node, sync)).assignment)
        self.shards = frozenset(each.partition for each in given.partitions())

    async def _ask(self, client: Client, node: Node, request: Any) -> Any:
        self._coordinator = self._coordinator or await client.coordinator(node)
        response = await client.send(self._coordinator, request, timeout_ms=2 * _SESSION_MS)
        self.member = getattr(response, "member_id", "") or self.member
        if response.error_code:
            raise errors.for_code(response.error_code)
        return response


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


def _owned(metadata: bytes) -> set[int]:
    topics = ConsumerProtocolSubscription.decode(metadata).owned_partitions
    return {number for topic in topics for number in topic.partitions}


def _assignment(topics: list[str], shards: list[int]) -> Any:
    return ConsumerProtocolAssignment(0, [(topic, shards) for topic in topics], b"").encode()


class OffsetCommitter:
    """Copies the offsets to Kafka, for lag tools. Nothing depends on the copy, so nothing waits for it."""

    def __init__(self, cluster: Cluster, membership: Group | None = None):
        self._cluster, self._group, self._membership = cluster, cluster.options.group_id, membership
        self._wanted: Offsets = {}
        self._accepted: Offsets = {}
        self._sending: Any = None
        self._warned = False

    def offer(self, offsets: Offsets) -> None:
        """Starts to send the offsets, unless others are on their way. Later requests drive it forward."""
        self._wanted = offsets
        if self._group and self._cluster.connected and offsets != self._accepted and self._idle():
            client = self._cluster.client
            self._sending = client.start(partial(self._send, client, client.any_node(), offsets))

    def flush(self) -> None:
        """Gives the last offsets up to a second to arrive."""
        for _ in range(2):  # those on their way, and then the latest
            self.offer(self._wanted)
            if self._cluster.connected:
                self._cluster.client.run_until(self._idle, seconds=0.5)

    def _idle(self) -> bool:
        return self._sending is None or bool(self._sending.is_done)

    async def _send(self, client: Client, node: Node, offsets: Offsets) -> None:
        try:
            response = await client.send(await client.coordinator(node), self._request(offsets))
            codes = {each.error_code for topic in response.topics for each in topic.partitions} - {0}
            if codes:
                raise errors.for_code(codes.pop())
            self._accepted = offsets
        except errors.BrokerResponseError as error:
            if not (self._warned or self._membership or isinstance(error, errors.RetriableError)):
                self._warned = True
                log.warning(
                    "Kafka refuses offsets for the group %s (%s), so lag tools will not see the monitor; "
                    "set kafka.group_id to a group that it may use and no consumer does",
                    self._group,
                    error.message,
                    extra={"action": "offsets_refused"},
                )

    def _request(self, offsets: Offsets) -> Any:
        topic = OffsetCommitRequest.OffsetCommitRequestTopic
        topics: dict[str, list[Any]] = {}
        for (name, number), offset in offsets.items():
            each = topic.OffsetCommitRequestPartition(partition_index=number, committed_offset=offset)
            topics.setdefault(name, []).append(each)
        return OffsetCommitRequest(
            group_id=self._group,
            generation_id_or_member_epoch=self._membership.generation if self._membership else -1,
            member_id=self._membership.member if self._membership else "",
            topics=[topic(name=name, partitions=partitions) for name, partitions in topics.items()],
            max_version=8,
        )
