"""Kafka as a source. It reads in passes: note where every partition ends, and read that far.

A partition that cannot be read is *stalled*. The others are read on, and the watermark waits for it.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from typing import NamedTuple

from monitor.config import Config
from monitor.core.errors import Unavailable
from monitor.core.events import Batch, Events, Gap, Position
from monitor.core.times import format_duration
from monitor.rules.behind import behind_after
from monitor.sources.kafka.cluster import OffsetRange, Partition
from monitor.sources.kafka.group import OffsetCommitter, Share, shard_count
from monitor.sources.kafka.reader import Reader, ReadLimits, ReadResult
from monitor.sources.kafka.resume import has_new_leader, resume
from monitor.sources.kafka.topics import Subscription
from monitor.sources.pool import run_ahead, spare_cores

log = logging.getLogger(__name__)

_RETRY_SECONDS = 10  # how long a pass goes on without its stalled partitions
_MOST_MARKS = 1000
_PARTITIONS_NAMED = 3


class Mark(NamedTuple):
    """Where the partitions that had unread records ended at some time."""

    at: float
    ends: dict[str, int]


class KafkaSource:
    def __init__(
        self,
        config: Config,
        positions: Mapping[str, Position],
        share: Share | None = None,
        limits: ReadLimits | None = None,
        clock: Callable[[], float] = time.time,
    ):
        self._limits, self._clock = limits or ReadLimits(), clock
        self._reader = Reader(config, self._limits)
        self._cluster = self._reader.cluster
        self._topics = Subscription(config, self._cluster, positions)
        self._commits = share.group.commits if share and share.group else OffsetCommitter(self._cluster)
        self._share = share
        self._longest_transaction = behind_after(config.model) // 2
        self._positions = dict(positions)
        self._in_first_run: set[str] | None = None  # the partitions to which `start` applies
        self._gaps: list[Gap] = []
        self._marks: list[Mark] = []
        self._open_since: dict[tuple[str, int], float] = {}  # by the partition and offset of a transaction
        self._stuck: dict[str, str] = {}  # why a partition's last fetch failed
        # Of the latest pass:
        self._pass: Generator[ReadResult | None, None, None] | None = None
        self._planned_at = 0.0
        self._partitions: list[Partition] = []
        self._missing: list[str] = []
        self._stalls: dict[str, str] = {}
        self._high: dict[Partition, int] = {}
        self._stops: dict[Partition, int] = {}  # short of the high watermark while a transaction is open

    def read(self) -> Batch:
        if (self._stalls or self._missing) and self._clock() - self._planned_at > _RETRY_SECONDS:
            self._end_pass()
        arrived = self._arrived_during_pass() if self._pass else 0
        if not self._pass:
            self._plan_pass()
        pieces = self._gather()
        lag = sum(max(end - self._positions[each.name].offset, 0) for each, end in self._high.items())
        readable = sum(span.size for span in self._unread())
        if not readable:
            self._end_pass()
        gaps, self._gaps = self._gaps, []
        positions = {each.name: at for each in self._partitions if (at := self._positions.get(each.name))}
        stalls = [*self._missing, *_sentences(self._stuck | self._stalls)]
        return Batch(pieces, positions, self._watermark(), lag + arrived, gaps, [], stalls, lag - readable)

    def committed(self, batch: Batch) -> None:
        stored = ((each, batch.positions.get(each.name)) for each in self._partitions)
        self._commits.offer({each: at.offset for each, at in stored if at})

    def close(self) -> None:
        self._end_pass()
        self._commits.flush()
        self._cluster.close()

    def _stall(self, partition: Partition, why: str) -> None:
        self._stalls[partition.name] = why

    def _arrived_during_pass(self) -> int:
        """Counts the offsets written since the pass began, so the lag shows whether it is catching up."""
        ends = self._cluster.high_watermarks(self._high, lambda *_: None)
        return sum(max(end - self._high[each], 0) for each, end in ends.items())

    def _watermark(self) -> float | None:
        """Returns the time of the newest mark that has now been read, if any."""
        for index, mark in reversed(list(enumerate(self._marks))):
            if all(self._positions[name].offset >= end for name, end in mark.ends.items()):
                del self._marks[: index + 1]
                return mark.at
        return None

    def _plan_pass(self) -> None:
        """Notes where each partition ends, and where its reading goes on."""
        now = self._clock()
        self._choose_partitions()
        self._planned_at, self._stalls = now, {}
        high = self._cluster.high_watermarks(self._partitions, self._stall)
        moved = [
            each
            for each, end in high.items()
            if self._positions.get(each.name, ())[:3] != (each.identity, end, each.epoch)
        ]
        oldest = self._cluster.oldest(moved, self._stall)
        stops = self._cluster.ends(oldest, self._stall)
        high |= {each: max(high[each], stop) for each, stop in stops.items()}  # more may have come meanwhile
        self._place([OffsetRange(each, oldest[each], stop) for each, stop in stops.items()], high)
        self._high = {each: end for each, end in high.items() if each.name not in self._stalls}
        self._stops = {each: stop for each, stop in stops.items() if each in self._high}
        unread = self._unread()
        self._stuck = {
            name: self._stuck[name] for name in {span.partition.name for span in unread} & {*self._stuck}
        }
        if not (self._stalls or self._missing):
            self._add_mark(now)
        self._note_transactions(now)
        self._pass = self._results(unread)

    def _choose_partitions(self) -> None:
        partitions, missing = self._topics.partitions()
        if self._in_first_run is None:
            names = {each.name for each in partitions}
            self._in_first_run = set() if names & self._positions.keys() else names
        if not partitions:
            raise Unavailable(". ".join(missing))
        if self._share:
            shard_count(partitions, self._share.of)
            partitions = [each for each in partitions if each.number in self._share.shards]
        self._partitions, self._missing = partitions, missing

    def _place(self, served: list[OffsetRange], high: Mapping[Partition, int]) -> None:
        """Gives each partition a position that its leader can serve, or stalls it."""
        stored = {each: at for each, _, _ in served if (at := self._positions.get(each.name))}
        epochs = {each: at.epoch for each, at in stored.items() if has_new_leader(at, each)}
        epoch_ends = self._cluster.epoch_ends(epochs, self._stall)
        firsts = self._first_offsets([span for span in served if span.partition not in stored])
        for each, oldest, _ in served:
            if each.name in self._stalls:
                continue
            if each not in stored:
                first = max(firsts.get(each, 0), oldest)
                self._positions[each.name] = Position(each.identity, first, each.epoch, first)
                continue
            try:
                resumed = resume(stored[each], each, oldest, high[each], epoch_ends.get(each))
            except Unavailable as why:
                self._stall(each, str(why))
                continue
            self._positions[each.name] = resumed.position
            if resumed.gap:
                log.warning("%s %s", each.name, resumed.what, extra={"action": "gap"})
                self._gaps.append(resumed.gap)

    def _first_offsets(self, served: list[OffsetRange]) -> dict[Partition, int]:
        """Applies `start`. A partition that appears later is read whole, so that nothing is missed."""
        start = self._cluster.options.start
        if start == "earliest":
            return {}
        ends = {each: stop for each, _, stop in served if each.name in (self._in_first_run or ())}
        if start == "latest":
            return ends
        found = self._cluster.since(ends, self._clock() - start, self._stall)
        return {each: ends[each] if offset < 0 else offset for each, offset in found.items()}

    def _add_mark(self, now: float) -> None:
        ends = {each.name: end for each, end in self._high.items() if end > self._positions[each.name].offset}
        # With fewer marks the watermark moves in longer strides, and is still true.
        self._marks = [*self._marks[:: 2 if len(self._marks) >= _MOST_MARKS else 1], Mark(now, ends)]

    def _note_transactions(self, now: float) -> None:
        """Reports the transactions that have been open for long. Short ones only delay the watermark."""
        still_open = [(each.name, stop) for each, stop in self._stops.items() if stop < self._high[each]]
        self._open_since = {key: self._open_since.get(key, now) for key in still_open}
        for (name, _), since in self._open_since.items():
            if now - since > self._longest_transaction:
                self._stalls[name] = (
                    f"a transaction has been open for over {format_duration(self._longest_transaction)}, and "
                    "holds back all that follows; find its producer with kafka-transactions.sh"
                )

    def _unread(self) -> list[OffsetRange]:
        spans = (
            OffsetRange(each, self._positions[each.name].offset, stop) for each, stop in self._stops.items()
        )
        return [span for span in spans if span.size > 0]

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

    def _gather(self) -> list[Events]:
        pieces: list[Events] = []
        rows, deadline = 0, time.monotonic() + self._limits.batch_seconds
        for result in self._pass or ():
            if result:
                pieces += result.pieces
                rows += result.rows
                self._advance(result)
            if rows >= self._limits.batch_rows or time.monotonic() > deadline or (result and result.stalls):
                break
        return pieces

    def _advance(self, result: ReadResult) -> None:
        for partition, offset in result.reached.items():
            at = self._positions[partition.name]
            skipped = at.skipped + offset - at.offset - result.records[partition]
            self._positions[partition.name] = at._replace(offset=offset, skipped=skipped)
            self._stuck.pop(partition.name, None)
        if not result.stalls:
            return
        # The later jobs would leave a hole. A first failure may be a leader's move, so it gets a new pass.
        self._end_pass()
        if all(each.name in self._stuck for each in result.stalls):
            self._stops = {each: stop for each, stop in self._stops.items() if each not in result.stalls}
            self._stalls |= {each.name: why for each, why in result.stalls.items()}
            self._pass = self._results(self._unread())
        self._stuck |= {each.name: why for each, why in result.stalls.items()}

    def _end_pass(self) -> None:
        if self._pass:
            self._pass.close()
            self._pass = None


def _sentences(stalls: Mapping[str, str]) -> Iterator[str]:
    """Yields one sentence for each cause, with the partitions that it stalls."""
    by_cause: dict[str, list[str]] = {}
    for name, why in sorted(stalls.items()):
        by_cause.setdefault(why, []).append(name)
    for why, names in by_cause.items():
        more = f" and {len(names) - _PARTITIONS_NAMED} more" if len(names) > _PARTITIONS_NAMED else ""
        yield f"Cannot read {', '.join(names[:_PARTITIONS_NAMED])}{more}: {why}"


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
