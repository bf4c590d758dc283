"""The second promise: whenever committed events stay unread past `behind.after`, the monitor says so.

Each second, librdkafka is asked where the partitions end, and that is held against what the monitor has
stored and what it shows.
"""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from threading import Event

import httpx
from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from benchmarks.faults.traffic import CLIENT
from monitor.core.errors import MonitorError
from monitor.store import progress
from monitor.store.database import Database

_GRACE = 5  # seconds, for a heartbeat to be stored and a page to be sent


class Promise:
    """Adds to `mistakes` while it is entered. `workers` lists the daemons that are running."""

    def __init__(self, monitor, address, mistakes, after=300, workers=list, is_paged=bool):
        self._monitor, self._mistakes, self._workers, self._is_paged = monitor, mistakes, workers, is_paged
        self._options = {"bootstrap.servers": address, **CLIENT}
        self._admin = AdminClient(self._options)
        self._after = after
        self._unread = []  # when each end was seen, its partition and its offset; oldest first
        self._seen, self._read, self._started = {}, {}, {}
        self._oldest, self._oldest_since = None, 0
        self._ending, self._thread = Event(), ThreadPoolExecutor(1)

    def __enter__(self):
        self._watching = self._thread.submit(self._watch)
        return self

    def __exit__(self, *_):
        self.end()

    def end(self):
        """Returns whether it saw both events and their reading."""
        self._ending.set()
        self._thread.shutdown()
        self._watching.result()
        return bool(self._seen and self._read)

    def ends(self, topics):
        """Returns where these topics end now. A new client asks, since it has no old leaders in mind."""
        ends = self._ends(AdminClient(self._options), topics, 30)
        assert ends, f"{topics} have no leader"
        return ends

    def has_read(self, ends):
        return all(self._read.get(name, 0) >= end for name, end in ends.items())

    def _watch(self):
        while not self._ending.wait(1):
            self._note_ends()
            # With no database, nothing shows as green either.
            with suppress(MonitorError), closing(Database(self._monitor.settings["database"])) as database:
                self._check(database, time.time())

    def _note_ends(self):
        ends = self._ends(self._admin, [source["topic"] for source in self._monitor.settings["sources"]], 2)
        for name, end in ends.items():
            if end > self._seen.get(name, 0):
                self._seen[name] = end
                self._unread.append((time.time(), name, end))

    @staticmethod
    def _ends(admin, names, seconds):
        """Returns the ends of the partitions that answer in time."""
        ends = {}
        with suppress(KafkaException):
            topics = admin.list_topics(timeout=seconds).topics
            asked = {
                TopicPartition(name, number): OffsetSpec.latest()
                for name in topics.keys() & names
                for number, partition in topics[name].partitions.items()
                if partition.leader >= 0
            }
            for each, answer in (admin.list_offsets(asked, request_timeout=seconds) if asked else {}).items():
                with suppress(KafkaException):
                    ends[f"{each.topic}/{each.partition}"] = answer.result().offset
        return ends

    def _check(self, database, now):
        # Taken first, so that events which are still unread afterwards were unread while these showed.
        is_overdue = self._unread and now - self._unread[0][0] > self._after + _GRACE
        green, is_paged = list(self._green()) if is_overdue else [], self._is_paged()
        with database.read() as db:
            complete_to = progress.watermark(db) or 0
            for shard in progress.all_shards(db):
                for name, position in progress.latest(db, shard.shard).positions.items():
                    self._read[name] = max(position.offset, self._read.get(name, 0))
        self._unread = [(at, name, end) for at, name, end in self._unread if self._read.get(name, 0) < end]
        running = (each for each in self._workers() if "The dashboard is at" in each.log)
        running_since = min((self._started.setdefault(each, now) for each in running), default=now)
        if not self._unread:
            return
        since, name, _ = self._unread[0]
        if self._oldest != (name, self._read.get(name)):
            self._oldest, self._oldest_since = (name, self._read.get(name)), now
        if complete_to > since:
            self._broken(f"the counts were called complete while {name} was unread")
        if green and now - since > self._after + _GRACE:
            self._broken(f"{', '.join(green)} stayed green while {name} was unread")
        # A backlog that gains pages nobody, and a new worker has `behind.after` to catch up.
        if not is_paged and now - max(self._oldest_since, running_since) > 2 * self._after + _GRACE:
            self._broken(f"nobody was paged while {name} stood still")

    def _green(self):
        if (status := self._monitor.status()) and not status["daemon"]["stale"]:
            yield "status"
        for worker in self._workers():
            for url in re.findall(r"The dashboard is at (http://127\.0\.0\.1:\d+)", worker.log):
                with suppress(httpx.TransportError):
                    if httpx.get(f"{url}/readyz", timeout=1).is_success:
                        yield "/readyz"
                    if "freshness fresh" in httpx.get(url, timeout=1).text:
                        yield "the overview"

    def _broken(self, how):
        if how not in self._mistakes:
            self._mistakes.append(how)
