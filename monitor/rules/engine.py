"""Shows each block to every rule, and puts their signals in order."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from msgspec import Struct

from monitor.rules import RANKS, RULES
from monitor.rules.block import Block
from monitor.rules.context import Context
from monitor.rules.no_predictions import NoPredictions
from monitor.rules.rule import BaselinePairs, Inputs, JudgedHours, LabelledScores, RecentPredictions
from monitor.rules.shared.baselines import BASELINES, PINS, Baselines
from monitor.rules.shared.feeds import FEEDS, Feeds
from monitor.rules.shared.samples import SHORT_SAMPLE_STEPS, Sampler
from monitor.rules.signal import Cleared, Raised, Retired, Signal
from monitor.rules.state import WHOLE_FEED, RuleState, Storable


class Ongoing(Struct):
    """A signal that has yet to clear. Rules speak only of changes, so the engine may have to repeat it."""

    latest: Raised
    watched: bool


class RuleEngine:
    def __init__(self, context: Context, load: Callable[[str], Mapping[int, bytes]]) -> None:
        """Starts from the states that `load` returns for each name."""
        self._context = context
        self.baselines, self.feeds = Baselines(context), Feeds(context)
        self._short_samples = Sampler(SHORT_SAMPLE_STEPS * context.step, least=1)
        self._samples = Sampler(60 * context.step, least=200)
        self._rules = [rule(context) for rule in RULES.values()]
        self._ongoing = RuleState(list[Ongoing])
        self._shadows: set[int] | None = None
        self._stored: dict[str, Storable] = {
            BASELINES: self.baselines.detector,
            PINS: self.baselines.pins,
            FEEDS: self.feeds.states,
            "short samples": self._short_samples,
            "samples": self._samples,
            "ongoing": self._ongoing,
        }
        for rule in self._rules:
            self._stored |= rule.stored
        for name, storable in self._stored.items():
            storable.load(load(name))
        for rule in self._rules:
            rule.start()
        for series in list(self._ongoing):
            self._end_ongoing(
                series, lambda raised: not context.rule_settings(raised.rule, raised.subject.model)
            )

    def dump(self) -> dict[str, dict[int, bytes]]:
        """Returns the states that have changed since the last dump, by name."""
        return {name: storable.dump() for name, storable in self._stored.items()}

    def evaluate(
        self,
        block: Block,
        scores: LabelledScores,
        judged_hours: JudgedHours,
        predictions: RecentPredictions,
        baseline: BaselinePairs,
        *,
        live: bool,
    ) -> Iterator[tuple[int, list[Signal]]]:
        """Yields the end and the signals of each part of a block. Most blocks have one part.

        A model that retires starts afresh from that very step, so the block is cut there. Its baseline is
        forgotten only when the next part is asked for, so that the signals can still be diagnosed.
        """
        signals: list[Signal] = [*self._newly_watched(block.start + block.step)]
        changes = list(self.feeds.observe(block))
        retirements = [change for change in changes if change.event == "retired"]
        start = block.start
        for end in sorted({block.end, *(change.at for change in retirements)}):
            part = block.between(start, end)
            short_samples = self._short_samples.take(part.predictions, start, end).predictions
            samples = self._samples.take(short_samples, start, end)
            due = [change for change in changes if change.at <= end]
            inputs = Inputs(
                part,
                self.baselines.observe(part.pairs),
                due,
                short_samples,
                samples,
                scores,
                judged_hours,
                predictions,
                baseline,
                self.baselines.pins,
                live,
            )
            retiring = [self._context.subject(change.series) for change in retirements if change.at == end]
            found = [signal for rule in self._rules for signal in rule.evaluate(inputs)]
            found += [Retired(end, subject, NoPredictions.name) for subject in retiring]
            for signal in sorted(found, key=_causes_first):
                self._note(signal)
                signals.append(signal)
            yield end, signals
            for subject in retiring:
                self._start_afresh(self._context.profiles.family(subject.model))
            start, signals, changes = end, [], [change for change in changes if change.at > end]

    def relearn(self, family: list[int]) -> None:
        """Forgets what was usual for these series. A whole model's collapse goes on, since it is no level."""
        for series in family:
            self._relearn(series, keep_collapse=self._context.subject(series).segment is None)
            self._end_ongoing(
                series, lambda raised: RULES[raised.rule].ends_with_baseline(raised.subject, raised.facts)
            )

    def forget(self, family: list[int]) -> None:
        """Forgets all about the series of a model."""
        self._start_afresh(family)
        self.feeds.states.forget(family)
        for rule in self._rules:
            rule.forget(family)

    def _start_afresh(self, family: list[int]) -> None:
        for series in family:
            self._relearn(series, keep_collapse=False)
        self._ongoing.forget(family)

    def _relearn(self, series: int, *, keep_collapse: bool) -> None:
        self.baselines.relearn(series, keep_collapse=keep_collapse)
        if self._context.subject(series).segment is None:  # Only whole models' predictions are sampled.
            self._short_samples.forget(series)
            self._samples.forget(series)
        for rule in self._rules:
            rule.relearn(series, keep_collapse=keep_collapse)

    def _note(self, signal: Signal) -> None:
        if not isinstance(signal, Raised | Cleared):
            return
        series = self._context.profiles.numbers.get(signal.subject, WHOLE_FEED)
        self._end_ongoing(
            series, lambda raised: (raised.subject, raised.rule) == (signal.subject, signal.rule)
        )
        if isinstance(signal, Raised):
            self._ongoing.edit(series).append(Ongoing(signal, self._watches(signal)))

    def _end_ongoing(self, series: int, ends: Callable[[Raised], bool]) -> None:
        before = self._ongoing.get(series, [])
        left = [ongoing for ongoing in before if not ends(ongoing.latest)]
        if len(left) < len(before):
            self._ongoing.forget([series])
            if left:
                self._ongoing.edit(series).extend(left)

    def _newly_watched(self, at: int) -> Iterator[Raised]:
        """Repeats what went unheard, once its rule is switched on or its shadow version goes live."""
        if self._shadows == self._context.profiles.shadows:
            return
        self._shadows = self._context.profiles.shadows
        for series in self._ongoing:
            for ongoing in self._ongoing.edit(series):
                was_watched, ongoing.watched = ongoing.watched, self._watches(ongoing.latest)
                if ongoing.watched and not was_watched:
                    yield replace(ongoing.latest, at=at)

    def _watches(self, signal: Signal) -> bool:
        return RULES[signal.rule].watches(self._context, signal.subject)


def _causes_first(signal: Signal) -> tuple[int, bool, int]:
    """Within a step, a model goes before its segments, and a cause before its symptoms."""
    return signal.at, signal.subject.segment is not None, RANKS[signal.rule]
