"""All the rules together."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from msgspec import Struct, field

from monitor.alerts.alert import AGAINST_BASELINE, Reason, Rule
from monitor.alerts.signal import Cleared, Signal
from monitor.alerts.subjects import Subjects
from monitor.core.counts import Cells
from monitor.core.errors import UsageError
from monitor.evaluate.block import Block
from monitor.rules.estimate import Estimator, LabelledScores
from monitor.rules.floor import Floors
from monitor.rules.memory import FEED, Memory, Stored
from monitor.rules.never_started import NeverStarted
from monitor.rules.ongoing import Ongoing
from monitor.rules.quality import Quality
from monitor.rules.samples import Sampler
from monitor.rules.shift import Shifts
from monitor.rules.stopped_feeds import StoppedFeeds
from monitor.rules.unusable_events import UnusableEvents

# The memories that commands read as well.
BASELINES, PINS, FEEDS = "baselines", "pins", "feeds"


class Pin(Struct):
    """A pinned baseline. Its labels are text, so that it can outlive a rewind."""

    cells: list[tuple[str, str, int]] = field(default_factory=list)
    period: tuple[int, int] | None = None


class AllRules:
    def __init__(self, subjects: Subjects) -> None:
        self._subjects = subjects
        self.quality, self.pins, self._floors = Quality(subjects), Memory(Pin), Floors(subjects)
        # A short sample is enough to see a collapse, and a shift or an estimate takes a longer one.
        step = subjects.config.step
        self._short_samples, self._samples = Sampler(5 * step, least=1), Sampler(60 * step, least=200)
        self._shifts = Shifts(subjects, self._short_samples.period)
        self._estimator = Estimator(subjects)
        self.stopped_feeds, self._never_started = StoppedFeeds(subjects), NeverStarted(subjects)
        self._unusable_events, self._ongoing = UnusableEvents(subjects), Ongoing(subjects)
        self.memories: dict[str, Stored] = {
            BASELINES: self.quality.detector,
            PINS: self.pins,
            "floors": self._floors.memory,
            "short samples": self._short_samples,
            "samples": self._samples,
            "runs": self._shifts.runs,
            "mixes": self._shifts.memory,
            "estimates": self._estimator.memory,
            "calibrations": self._estimator.calibrations,
            FEEDS: self.stopped_feeds.memory,
            "never started": self._never_started.memory,
            "unusable events": self._unusable_events.memory,
            "ongoing": self._ongoing.memory,
        }

    def review(self, block: Block, scores: LabelledScores, *, live: bool) -> Iterator[Signal]:
        """A block's signals in time order. Each is to be dealt with before the next is asked for."""
        yield from self._ongoing.newly_watched(block.start + block.step)
        feeds = [
            *self.stopped_feeds.review(block),
            *self._never_started.review(block, live),
            *self._unusable_events.review(block),
        ]
        retirements = [s for s in feeds if isinstance(s, Cleared) and s.reason is Reason.RETIRED]
        start = block.start
        # A model that is retired starts afresh from that very step, so the block is cut there.
        for end in sorted({block.end, *(signal.at for signal in retirements)}):
            signals = [*self._models(block, start, end, scores), *(s for s in feeds if s.at <= end)]
            for signal in sorted(signals, key=lambda signal: signal.order):
                self._ongoing.note(signal)
                yield signal
            for model in (signal.subject.model for signal in retirements if signal.at == end):
                self.relearn(self._subjects.families[model])
                self._ongoing.forget(self._subjects.families[model], list(Rule))
            start, feeds = end, [signal for signal in feeds if signal.at > end]

    def relearn(self, series: list[int]) -> None:
        """Forgets what was usual for these series, but not the rhythm of their feeds."""
        for number in series:
            self.quality.detector.relearn(number)
            self._shifts.runs.relearn(number)
        for memory in (self.pins, self._shifts.memory, self._estimator.memory, self._estimator.calibrations):
            memory.forget(series)
        self._short_samples.forget(series)
        self._samples.forget(series)
        self._ongoing.forget(series, AGAINST_BASELINE)

    def forget(self, series: list[int]) -> None:
        self.relearn(series)
        self._floors.memory.forget(series)
        self.stopped_feeds.memory.forget(series)
        self._ongoing.forget(series, list(Rule))

    def forget_unset_floors(self) -> None:
        known = self._floors.memory.keys() | self._ongoing.memory.keys() - {FEED}
        unset = [series for series in known if not self._subjects.settings_of(series).floor]
        self._floors.memory.forget(unset)
        self._ongoing.forget(unset, [Rule.FLOOR])

    def pin(self, cells: Cells, period: tuple[int, int] | None) -> None:
        """A series that has no MCC in these cells is left to learn its own."""
        labels = self._subjects.catalog.labels
        for series in np.unique(cells.series).tolist():
            with suppress(UsageError):
                self.quality.detector.pin(series, own := cells[cells.series == series])
                total, pin = own.total(), self.pins.edit(series)
                rows = zip(total.actual, total.predicted, total.n.tolist(), strict=True)
                pin.cells, pin.period = [(labels[a], labels[p], n) for a, p, n in rows], period

    def _models(self, block: Block, start: int, end: int, scores: LabelledScores) -> Iterator[Signal]:
        pairs, predictions, floors = block.pairs, block.predictions, block.floors
        if (start, end) != (block.start, block.end):
            pairs, predictions = pairs.between(start, end), predictions.between(start, end)
            floors = floors[(floors.at > start) & (floors.at <= end)]
        short_samples = self._short_samples.take(predictions, start, end).predictions
        samples = self._samples.take(short_samples, start, end)
        yield from self.quality.review(pairs)
        yield from self._floors.review(floors, pairs, end)
        yield from self._shifts.review(short_samples, samples, end)
        yield from self._estimator.review(samples, scores)
