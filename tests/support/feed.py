"""Reading a feed as the daemon does, with no database behind it."""

import time
from contextlib import closing
from types import SimpleNamespace

from monitor.core.errors import Unavailable
from monitor.core.events import IngestCounters
from monitor.sources.feed import Feed
from monitor.sources.kafka.reader import ReadLimits
from monitor.sources.kafka.source import KafkaSource


def predictions(count):
    return [{"id": n, "prediction": n % 2} for n in range(count)]


def reading(config, positions=None, share=None, clock=time.time, **limits):
    """A feed of Kafka under these `ReadLimits`. Its `next(1)` reads at once, and waits for no second."""
    positions = positions or {}
    source = KafkaSource(config, positions, share, ReadLimits(**limits), clock)
    return closing(Feed(config, positions, sources=[source], sleep=lambda _: None))


def catch_up(feed, patient=False):
    """Reads all that the sources hold now. Only a patient reader waits for one that is unavailable."""
    started, found = time.time(), SimpleNamespace(offsets={}, counters=IngestCounters(), gaps=[])
    while time.time() < started + 60:
        try:
            batch = feed.next(1)
        except Unavailable:
            if patient:
                time.sleep(0.1)
                continue
            raise
        feed.committed(batch)
        for piece in batch.pieces:
            found.counters.add(piece.counters)
            if len(piece.offset):
                found.offsets.setdefault(piece.source, []).extend(piece.offset.tolist())
        found.gaps += batch.gaps
        if (batch.watermark or 0) >= started:
            return SimpleNamespace(**vars(found), batch=batch, positions=batch.positions)
    raise AssertionError("the feed never caught up")
