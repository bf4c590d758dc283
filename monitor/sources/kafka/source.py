"""Kafka as a source. It reads in passes: note where every partition ends, and read that far."""

import logging
import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing

from monitor.config import Config
from monitor.core.errors import Unavailable
from monitor.core.events import Batch, Events, Gap, Position
from monitor.sources.kafka.cluster import Partition, Span
from monitor.sources.kafka.group import Commits, Share, shard_count
from monitor.sources.kafka.reader import Reader, Reading
from monitor.sources.kafka.topics import Topics
from monitor.sources.pool import run_ahead, spare_cores

log = logging.getLogger(__name__)

JOB_OFFSETS = 40_000
BATCH_ROWS = 300_000
BATCH_SECONDS = 1.0
BACKLOG = 600_000  # offsets; fewer are read before a worker has started


class KafkaSource:
    def __init__(self, config: Config, positions: Mapping[str, Position], share: Share | None = None):
        self._reader = Reader(config)
        self._cluster = self._reader.cluster
        self._topics = Topics(config, self._cluster)
        self._commits = Commits(self._cluster, share.group if share else None)
        self._share = share
        self._positions = dict(positions)
        self._gaps: list[Gap] = []
        self._noted_at = 0.0
        self._ends: dict[Partition, int] = {}
        self._pass: Generator[Reading | None, None, None] | None = None

    def read(self) -> Batch:
        started, was_connected = time.monotonic(), self._cluster.connected
        try:
            return self._read()
        except Unavailable:
            if not was_connected or time.monotonic() - started > 1:
                raise
        # One broker restarted or a leader moved, which is worth no word if another serves.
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
            come_since = self._come_since_survey() if self._pass else 0
            self._pass = self._pass or self._readings(self._survey())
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
        return Batch(pieces, positions, None if lag else self._noted_at, lag + come_since, gaps)

    def _come_since_survey(self) -> int:
        """Only a lag against fresh ends shows whether a long pass gains on the producers."""
        ends = self._cluster.ends(self._ends)
        return sum(max(ends[each] - end, 0) for each, end in self._ends.items())

    def _survey(self) -> list[Span]:
        """Notes the ends, and returns what lies before them."""
        noted_at = time.time()
        ours = self._topics.partitions()
        if self._share:
            shard_count(ours, self._share.of)
            ours = [each for each in ours if each.number in self._share.shards]
        ends = self._cluster.ends(ours)
        moved = [each for each in ours if self._positions.get(each.name) != (each.identity, ends[each])]
        spans = []
        for partition, oldest in self._cluster.oldest(moved).items():
            ends[partition] = max(ends[partition], oldest)  # retention may have run between the two
            start = self._resume_at(Span(partition, oldest, ends[partition]))
            self._positions[partition.name] = Position(partition.identity, start)
            spans.append(Span(partition, start, ends[partition]))
        self._noted_at, self._ends = noted_at, ends
        return [span for span in spans if span.size]

    def _resume_at(self, served: Span) -> int:
        """The stored offset or, if that no longer fits, the oldest. Never the end."""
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

    def _readings(self, spans: list[Span]) -> Generator[Reading | None, None, None]:
        jobs = list(_jobs(spans))
        workers = spare_cores() if sum(span.size for span in spans) >= BACKLOG else 0
        # The first job alone shows that there is any use in starting workers.
        for some, processes in ((jobs[:1], 0), (jobs[1:], workers)):
            with closing(run_ahead(self._reader, some, processes)) as readings:
                for reading in readings:
                    yield reading
                    while reading and (rest := reading.rest()):
                        yield (reading := self._reader(rest))

    def _gather(self, readings: Iterator[Reading | None]) -> list[Events]:
        pieces: list[Events] = []
        rows, moved, deadline = 0, False, time.monotonic() + BATCH_SECONDS
        for reading in readings:
            if reading:
                pieces += reading.pieces
                rows += reading.rows
                for partition, offset in reading.reached.items():
                    self._positions[partition.name], moved = Position(partition.identity, offset), True
                if reading.problem and not moved:
                    raise Unavailable(reading.problem)
                if reading.problem:
                    self._end_pass()  # what was read goes out first, and the next pass meets the problem
            if rows >= BATCH_ROWS or time.monotonic() > deadline:
                break
        return pieces

    def _end_pass(self) -> None:
        if self._pass:
            self._pass.close()
            self._pass = None


def _jobs(spans: list[Span]) -> Iterator[list[Span]]:
    """Cuts long spans and packs short ones, taking the partitions in turn so that they advance together."""
    queue = deque(spans)
    while queue:
        job, room = [], JOB_OFFSETS
        for _ in range(len(queue)):
            if room < min(queue[0].size, JOB_OFFSETS):
                break
            span = queue.popleft()
            job.append(span._replace(stop=min(span.stop, span.start + room)))
            room -= job[-1].size
            if job[-1] != span:
                queue.append(span._replace(start=job[-1].stop))
        yield job
