"""Events to feed the decoder, and what comes out of it in a form that is easy to compare."""

from collections import Counter

from monitor.config import Config
from monitor.config.sources import Source
from monitor.core.events import Variant
from monitor.decode import Decoder
from monitor.decode.records import Records
from tests.support.rig import T, encoded

NOW = T + 1800
BASE_MATRIX = {("1", "1"): 4, ("1", "0"): 1, ("0", "1"): 2, ("0", "0"): 3}  # by (actual, predicted)


def decode(events, now=NOW, config=None, records=None, **source):
    """Decodes objects, bytes and tombstones. `records` holds further arguments for `Records.of`."""
    piece = Records.of([encoded(event) for event in events], **(records or {}))
    return Decoder(Source(**source), config or Config()).decode(piece, now)


def column(coded):
    return [coded.values[code] for code in coded.codes]


def ids(events):
    return list(zip(events.high.tolist(), events.low.tolist(), strict=True))


def segments(events):
    """Each row's segments, by name."""
    found = [{} for _ in events.offset]
    for row, (name, value) in zip(events.segment_row, column(events.segment), strict=True):
        found[row][name] = value
    return found


def matrix(*pieces):
    """Counts by (actual, predicted) for one model: an id's first prediction meets its last outcome."""
    predicted, actual = {}, {}
    for events in pieces:
        for id, origin, label in zip(ids(events), column(events.origin), column(events.label), strict=True):
            if isinstance(origin, Variant):
                predicted.setdefault(id, label)
            else:
                actual[id] = label
    return dict(Counter((actual[id], label) for id, label in predicted.items() if actual.get(id) is not None))
