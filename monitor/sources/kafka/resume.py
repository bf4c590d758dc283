"""Where the reading of a partition goes on, given the stored position and what its leader holds now."""

from typing import NamedTuple

from monitor.core.errors import Unavailable
from monitor.core.events import NO_EPOCH, Gap, Position
from monitor.sources.kafka.cluster import Partition


class Resumed(NamedTuple):
    position: Position
    gap: Gap | None = None
    what: str = ""  # happened to the partition, if there is a gap


def is_same_topic(stored: Position, partition: Partition) -> bool:
    # A topic's name stood for its id until the brokers were new enough to have ids.
    return stored.identity in (partition.identity, partition.topic)


def has_new_leader(stored: Position, partition: Partition) -> bool:
    return is_same_topic(stored, partition) and NO_EPOCH < stored.epoch < partition.epoch


def resume(stored: Position, partition: Partition, oldest: int, end: int, epoch_end: int | None) -> Resumed:
    """Never jumps to the end. Raises Unavailable if the leader knows less than an earlier one did.

    After an election, `epoch_end` says how much of the earlier leader's log the new one has, or is -1.
    """
    name, afresh = partition.name, Position(partition.identity, oldest, partition.epoch, oldest)
    has_epochs = NO_EPOCH not in (stored.epoch, partition.epoch) and epoch_end != -1
    if not is_same_topic(stored, partition) or (stored.offset > end and not has_epochs):
        return Resumed(
            afresh, Gap(name, None), "was made anew or cut back; reading on from its oldest record"
        )
    shared = min(stored.offset, epoch_end) if has_epochs and epoch_end is not None else stored.offset
    if has_epochs and (partition.epoch < stored.epoch or end < shared):
        raise Unavailable("its leader knows less than was read already, so it may be cut off from the others")
    cut, lost = stored.offset - shared, max(oldest - shared, 0)
    position = afresh._replace(offset=shared + lost, skipped=stored.skipped - cut, first=stored.first)
    if cut:
        what = f"was cut back by {cut:,} offsets that were read already; reading on where the logs diverge"
    elif lost:
        what = f"lost {lost:,} offsets before they were read; reading on from its oldest record"
    else:
        return Resumed(position)
    return Resumed(position, Gap(name, lost, cut), what)
