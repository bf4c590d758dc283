"""A copy of the offsets in Kafka, for lag tools. Nothing depends on it, so nothing waits for it."""

import logging
from functools import partial
from typing import Any

from kafka import errors
from kafka.protocol.consumer import OffsetCommitRequest

from monitor.sources.kafka.client import Client, Node
from monitor.sources.kafka.cluster import Cluster
from monitor.sources.kafka.group import Group

log = logging.getLogger(__name__)

Offsets = dict[tuple[str, int], int]


class Commits:
    def __init__(self, cluster: Cluster, membership: Group | None = None):
        self._cluster, self._group, self._membership = cluster, cluster.options.group_id, membership
        self._wanted: Offsets = {}
        self._accepted: Offsets = {}
        self._sending: Any = None
        self._warned = False

    def offer(self, offsets: Offsets) -> None:
        """Starts to send them, unless others are on their way. The client's later requests carry it on."""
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
            for code in {each.error_code for topic in response.topics for each in topic.partitions} - {0}:
                raise errors.for_code(code)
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
