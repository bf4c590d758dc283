"""What became of each event of a piece."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from monitor.core.columns import Ints, Mask
from monitor.core.events import IngestCounters, Reject
from monitor.decode.scalars import storable

SAMPLES = 3  # for each reason, in each piece
EXCERPT_LENGTH = 300
_DETAIL_LENGTH = 500

# An event's fate is one of these, or the reason for which it was rejected.
KEPT, SKIPPED, TOMBSTONE = "kept", "skipped", "tombstone"
# Besides being kept, it may lose a segment.
SEGMENT_OVERFLOW = "segment_overflow"
_WEIGHTS = {SKIPPED: 0, TOMBSTONE: 0, KEPT: 1, SEGMENT_OVERFLOW: 2}


@dataclass
class RecordResults:
    """Records are known by their position in the piece. One with several events is noted for each."""

    source: str
    offset: Ints
    excerpt: Callable[[int], str]
    samples: list[Reject] = field(default_factory=list)
    _fates: list[tuple[str, Ints]] = field(default_factory=list)

    def note(self, fate: str, records: Ints) -> None:
        if len(records):
            self._fates.append((fate, records))

    def report(self, reason: str, records: Ints, detail: Callable[[int], str]) -> None:
        """`detail(n)` words the fault of the nth of these records, and is asked only for the samples."""
        self.note(reason, records)
        room = SAMPLES - sum(sample.reason == reason for sample in self.samples)
        for n, record in enumerate(records[:room].tolist()):
            why, excerpt = storable(detail(n), _DETAIL_LENGTH), storable(self.excerpt(record), EXCERPT_LENGTH)
            self.samples.append(Reject(reason, why, self.source, int(self.offset[record]), excerpt))

    def counters(self, among: Mask | None = None) -> IngestCounters:
        n: Counter[str] = Counter()
        for fate, records in self._fates:
            n[fate] += len(records) if among is None else int(among[records].sum())
        rejected = {fate: count for fate, count in n.items() if count and fate not in _WEIGHTS}
        lost = n.pop(SEGMENT_OVERFLOW, 0)
        return IngestCounters(n.total(), n[TOMBSTONE], n[SKIPPED], segment_overflow=lost, rejected=rejected)

    def samples_of(self, among: Mask) -> list[Reject]:
        return [sample for sample in self.samples if sample.offset in self.offset[among]]

    def weights(self) -> Ints:
        """How much there is to say of each record: most if it was rejected, least if it was passed over."""
        weight = np.zeros(len(self.offset), np.int64)
        for fate, records in self._fates:
            weight[records] = np.maximum(weight[records], _WEIGHTS.get(fate, 3))
        return weight
