"""A piece of one partition or file, before it is decoded."""

from dataclasses import dataclass

from monitor.columns import Ints


@dataclass(frozen=True)
class Records:
    """Records that lie in one buffer, found by position so that no object is made for each."""

    source: str  # `topic/partition`, or a file's name
    identity: str  # with an offset, it names a ready-joined row that has no id; "" where ids are needed
    buffer: bytes
    offset: Ints
    at: Ints  # the record's own time in microseconds, or NO_TIME
    value_start: Ints
    value_length: Ints  # -1 for a tombstone
    # Only Kafka's records have keys and headers. The headers follow the value, in Kafka's encoding.
    key_start: Ints | None = None
    key_length: Ints | None = None  # -1 for no key
