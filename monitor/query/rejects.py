"""The events that were rejected."""

from typing import TypedDict, cast

from monitor.core.events import Reject
from monitor.core.times import rfc3339
from monitor.store import log, progress
from monitor.store.database import Connection


class Sample(TypedDict):
    at: str
    reason: str
    detail: str
    source: str
    offset: int
    excerpt: str


class Rejects(TypedDict):
    reason: str
    n: int
    samples: list[Sample]


def rejects(db: Connection) -> list[Rejects]:
    """Returns each reason with its count and its newest samples, the commonest first."""
    counters, samples = progress.counters(db), log.samples(db)
    counted = counters.rejected | {"segment_overflow": counters.segment_overflow}
    return [
        {
            "reason": reason,
            "n": n,
            "samples": [_sample(at, reject) for at, reject in samples if reject.reason == reason],
        }
        for reason, n in sorted(counted.items(), key=lambda item: -item[1])
        if n
    ]


def _sample(at: int, reject: Reject) -> Sample:
    return cast(Sample, {"at": rfc3339(at), **reject._asdict()})
