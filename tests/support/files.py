"""Files to read, and what comes out of them in a form that is easy to compare."""

from datetime import UTC, datetime

from monitor.config import Config
from monitor.config.sources import Source
from monitor.core.events import IngestCounters
from monitor.sources.files import read_file
from tests.support.events import NOW, column, ids, segments


def rows_of(pieces):
    """Each prediction and outcome as (id, time, origin, label, score, segments), in a fixed order."""
    rows = [
        (id, at, origin, label, f"{score:.6f}", tuple(slices.items()))
        for piece in pieces
        for id, at, origin, label, score, slices in zip(
            ids(piece),
            piece.at.tolist(),
            column(piece.origin),
            column(piece.label),
            piece.score,
            segments(piece),
            strict=True,
        )
    ]
    return sorted(rows, key=repr)


def tally_of(pieces):
    counters = IngestCounters()
    for piece in pieces:
        counters.add(piece.counters)
    return counters


def rejects_of(pieces):
    return sorted((reject.offset, reject.reason) for piece in pieces for reject in piece.rejects)


def times_of(pieces):
    moments = (datetime.fromtimestamp(at / 1e6, UTC) for piece in pieces for at in piece.at)
    return [moment.strftime("%Y-%m-%d %H:%M:%S") for moment in moments]


def read_path(path, **source):
    return list(read_file(path, Source(**source), Config(), NOW))
