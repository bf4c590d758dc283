"""Kafka as a source. It reads in passes: note where every partition ends, and read that far."""

import logging
import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing

from monitor.config import Config
from monitor.core.errors import Unavailable
from monitor.core.events import Batch, Events, Gap, Position
from monitor.sources.kafka.cluster import OffsetRange, Partition
from monitor.sources.kafka.group import OffsetCommitter, Share, shard_count
from monitor.sources.kafka.reader import Reader, ReadLimits, ReadResult
from monitor.sources.kafka.topics import Subscription
from monitor.sources.pool import run_ahead, spare_cores

log = logging.getLogger(__name__)


class KafkaSource:
    def __init__(
        self,
        config: Config,
        positions: Mapping[str, Position],
        share: Share | None = None,
        limits: ReadLimits | None = None,
    ):
        self._limits = limits or ReadLimits()
        self._reader = Reader(config, self._limits)
        self._cluster = self._reader.cluster
        self._topics = Subscription(config, self._cluster, self._limits.listing_seconds)
        self._commits = OffsetCommitter(self._cluster, share.group if share else None)
        self._share = share
        self._positions = dict(positions)
        self._gaps: list[Gap] = []
        self._ends_at = 0.0
        self._ends: dict[Partition, int] = {}
        self._pass: Generator[ReadResult | None, None, None] | None = None

    def read(self) -> Batch:
        started, was_connected = time.monotonic(), self._cluster.connected
        try:
            return self._read()
        except Unavailable:
            if not was_connected or time.monotonic() - started > 1:
                raise
        # A broker may have restarted or a leader moved. If another broker serves, there is nothing to report.
        return self._read()

    def committed(self, batch: Batch) -> None:
        stored = [(each, batch.positions.get(each.name)) for each in self._ends]
        self._commits.offer({(each.topic, each.number): at.offset for each, at in stored if at})

    def close(self) -> None:
        self._end_pass()
        self._commits.flush()
        self._cluster.close()

    def _read(self) -> Batch:
        try:
            arrived = self._arrived_during_pass() if self._pass else 0
            self._pass = self._pass or self._results(self._plan_pass())
            pieces = self._gather(self._pass)
        except Unavailable:
            self._end_pass()
            self._cluster.close()
            raise
        positions = {each.name: self._positions[each.name] for each in self._ends}
        lag = sum(end - positions[each.name].offset for each, end in self._ends.items())
        if not lag:
            self._end_pass()
        gaps, self._gaps = self._gaps, []
        return Batch(pieces, positions, None if lag else self._ends_at, lag + arrived, gaps)

    def _arrived_during_pass(self) -> int:
        """Counts the offsets written since the pass began, so the lag shows whether it is catching up."""
        ends = self._cluster.ends(self._ends)
        return sum(max(ends[each] - end, 0) for each, end in self._ends.items())

    def _plan_pass(self) -> list[OffsetRange]:
        """Notes where each partition ends, and returns the unread ranges before those ends."""
        ends_at = time.time()
        ours = self._topics.partitions()
        if self._share:
            shard_count(ours, self._share.of)
            ours = [each for each in ours if each.number in self._share.shards]
        ends = self._cluster.ends(ours)
        moved = [each for each in ours if self._positions.get(each.name) != (each.identity, ends[each])]
        spans = []
        for partition, oldest in self._cluster.oldest(moved).items():
            ends[partition] = max(ends[partition], oldest)  # retention may have run between the two
            start = self._resume_at(OffsetRange(partition, oldest, ends[partition]))
            self._positions[partition.name] = Position(partition.identity, start)
            spans.append(OffsetRange(partition, start, ends[partition]))
        self._ends_at, self._ends = ends_at, ends
        return [span for span in spans if span.size]

    def _resume_at(self, served: OffsetRange) -> int:
        """Returns the stored offset or, if the topic no longer has it, the oldest. Never the end."""
        partition = served.partition
        if (stored := self._positions.get(partition.name)) is None:
            return served.start
        # A topic's name stood for its id until the brokers were new enough to have ids.
        if stored.identity not in (partition.identity, partition.topic) or stored.offset > served.stop:
            gap, what = Gap(partition.name, None), "was made anew or cut back"
        elif stored.offset < served.start:
            lost = served.start - stored.offset
            gap, what = Gap(partition.name, lost), f"lost {lost:,} offsets before they were read"
        else:
            return stored.offset
        log.warning("%s %s; reading on from its oldest record", gap.source, what, extra={"action": "gap"})
        self._gaps.append(gap)
        return served.start

    def _results(self, spans: list[OffsetRange]) -> Generator[ReadResult | None, None, None]:
        """Reads the spans, and yields the results in order. None means that the next is not ready yet."""
        limits = self._limits
        jobs = list(_jobs(spans, limits.job_offsets))
        workers = 0
        if sum(span.size for span in spans) >= limits.backlog:
            workers = spare_cores() if limits.workers is None else limits.workers
        # The first job runs here, so that no workers are started while reading fails.
        for some, processes in ((jobs[:1], 0), (jobs[1:], workers)):
            with closing(run_ahead(self._reader, some, processes)) as results:
                for result in results:
                    yield result
                    while result and (rest := result.rest()):
                        result = self._reader(rest)
                        yield result

    def _gather(self, results: Iterator[ReadResult | None]) -> list[Events]:
        pieces: list[Events] = []
        rows, moved, deadline = 0, False, time.monotonic() + self._limits.batch_seconds
        for result in results:
            if result:
                pieces += result.pieces
                rows += result.rows
                for partition, offset in result.reached.items():
                    self._positions[partition.name] = Position(partition.identity, offset)
                    moved = True
                if result.problem and not moved:
                    raise Unavailable(result.problem)
                if result.problem:
                    # What was read is returned first. The next pass then meets the same error.
                    self._end_pass()
            if rows >= self._limits.batch_rows or time.monotonic() > deadline:
                break
        return pieces

    def _end_pass(self) -> None:
        if self._pass:
            self._pass.close()
            self._pass = None


def _jobs(spans: list[OffsetRange], offsets: int) -> Iterator[list[OffsetRange]]:
    """Cuts long spans and packs short ones, taking the partitions in turn so that they advance together."""
    queue = deque(spans)
    while queue:
        job, room = [], offsets
        for _ in range(len(queue)):
            if room < min(queue[0].size, offsets):
                break
            span = queue.popleft()
            job.append(span._replace(stop=min(span.stop, span.start + room)))
            room -= job[-1].size
            if job[-1] != span:
                queue.append(span._replace(start=job[-1].stop))
        yield job
