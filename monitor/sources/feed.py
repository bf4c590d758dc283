"""All sources as one stream of batches: what the daemon reads."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from monitor.config import Config
from monitor.core.errors import Unavailable
from monitor.core.events import Batch, Position


class BatchSource(Protocol):
    """What the feed asks of Kafka and of watched files."""

    def read(self) -> Batch:
        """Returns what has come since the last call, or a batch's worth of it, without waiting for more.

        The batch has at least the positions that moved. With a `lag` that is not all `held`, the source is
        asked again at once, and otherwise in a second.
        A call that raises Unavailable has moved nothing.
        """

    def committed(self, batch: Batch) -> None:
        """Notes that the batch, which may hold other sources' events too, is in the database."""

    def close(self) -> None: ...


if TYPE_CHECKING:
    from monitor.sources.kafka.group import Share


class Feed:
    """Reads from the given positions on. A `share` restricts Kafka to some partitions of every topic.

    Between backlogs it looks at the sources as each second of the wall clock begins. Steps end on whole
    seconds, so the watermark passes a step's end as soon as the step's events have been read.
    """

    def __init__(
        self,
        config: Config,
        positions: Mapping[str, Position],
        share: "Share | None" = None,
        *,
        sources: Sequence[BatchSource] | None = None,
        clock: Callable[[], float] = time.time,
        sleep: Callable[[float], object] = time.sleep,
    ):
        """Reads the configured sources, unless it is given `sources` to read in their place."""
        self._sources = _open(config, positions, share, clock) if sources is None else sources
        self._clock, self._sleep = clock, sleep
        self._positions = dict(positions)
        self._watermarks: dict[BatchSource, float] = {}
        self._announced: float | None = None
        self._due = 0.0
        self._error: str | None = None

    def next(self, timeout: float) -> Batch | None:
        """Returns the next batch, or None if none is due in time. Raises Unavailable if all sources are."""
        wait = self._due - self._clock()
        if 0 < wait <= 1:  # a longer wait means that the clock was set back
            self._sleep(min(wait, timeout))
            if wait > timeout:
                if self._error:
                    raise Unavailable(self._error)
                return None
        self._due = math.floor(self._clock()) + 1
        parts, errors = {}, []
        for source in self._sources:
            try:
                parts[source] = source.read()
            except Unavailable as error:
                errors.append(str(error))
        self._error = None if parts else ". ".join(errors)
        if self._error:
            raise Unavailable(self._error)
        batch = self._merge(parts, errors)
        if batch.lag > batch.held:
            self._due = 0
        return batch

    def committed(self, batch: Batch) -> None:
        for source in self._sources:
            source.committed(batch)

    def close(self) -> None:
        for source in self._sources:
            source.close()

    def _merge(self, parts: Mapping[BatchSource, Batch], errors: list[str]) -> Batch:
        for source, part in parts.items():
            self._positions |= part.positions
            for name in part.dropped:
                self._positions.pop(name, None)
            if part.watermark is not None:
                self._watermarks[source] = part.watermark
        return Batch(
            pieces=[piece for part in parts.values() for piece in part.pieces],
            positions=dict(self._positions),
            watermark=self._new_watermark(),
            lag=sum(part.lag for part in parts.values()),
            gaps=[gap for part in parts.values() for gap in part.gaps],
            dropped=[name for part in parts.values() for name in part.dropped],
            stalls=[*errors, *(stall for part in parts.values() for stall in part.stalls)],
            held=sum(part.held for part in parts.values()),
        )

    def _new_watermark(self) -> float | None:
        """Returns the slowest source's watermark, once every source has one, and only when it has moved."""
        if len(self._watermarks) < len(self._sources):
            return None
        slowest = min(self._watermarks.values())
        if slowest == self._announced:
            return None
        self._announced = slowest
        return slowest


def _open(
    config: Config, positions: Mapping[str, Position], share: "Share | None", clock: Callable[[], float]
) -> list[BatchSource]:
    """Imports only the kinds of source that are used."""
    sources: list[BatchSource] = []
    if not config.sources or not all(source.file for source in config.sources):
        from monitor.sources.kafka.source import KafkaSource

        sources.append(KafkaSource(config, positions, share))
    if any(source.file for source in config.sources):
        from monitor.sources.files.watch import FileSource

        sources.append(FileSource(config, positions, clock))
    return sources
