"""What was set aside."""

from typing import Any

from monitor.store import log, progress
from monitor.store.database import Connection
from monitor.times import rfc3339


def rejects(db: Connection) -> list[dict[str, Any]]:
    """Each reason with its count and its newest samples, the commonest first."""
    tally, samples = progress.tally(db), log.samples(db)
    counted = tally.rejected | {"segment_overflow": tally.segment_overflow}
    return [
        {
            "reason": reason,
            "n": n,
            "samples": [
                {"at": rfc3339(at), **reject._asdict()} for at, reject in samples if reject.reason == reason
            ],
        }
        for reason, n in sorted(counted.items(), key=lambda item: -item[1])
        if n
    ]
