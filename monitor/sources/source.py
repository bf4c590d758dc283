"""What the feed asks of Kafka and of watched files."""

from typing import Protocol

from monitor.core.events import Batch


class Source(Protocol):
    def read(self) -> Batch:
        """What has come since the last call, or a batch's worth of it. It does not wait for more.

        The batch has at least the positions that moved. With a `lag`, the source is asked again at once,
        and otherwise in a second. A call that raises Unavailable has moved nothing.
        """

    def committed(self, batch: Batch) -> None:
        """The batch, which may hold other sources' events too, is in the database."""

    def close(self) -> None: ...
