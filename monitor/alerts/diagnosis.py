"""Gathers what someone who is paged needs to know: what changed, since when, where, and after what."""

from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from monitor.alerts import causes, wording
from monitor.alerts.alert import Alert, Json, Rule
from monitor.alerts.causes import Contrast
from monitor.alerts.signal import Raised
from monitor.alerts.subjects import Subjects
from monitor.core.catalog import VERSION
from monitor.core.counts import Cells, Clock, Delays, Predictions
from monitor.core.times import DAY, HOUR, rfc3339
from monitor.stats.mcc import Matrices
from monitor.stats.measure import Measure, measures

# A larger matrix is no use to a reader, and too much for a message.
_CLASSES_SHOWN = 100
_LOOK_BACK = 3 * HOUR


class Evidence(Protocol):
    """The stored past."""

    def baseline(self, series: int, before: int) -> Cells: ...
    def pairs(self, series: list[int], start: int, end: int, clock: Clock = Clock.JUDGED) -> Cells: ...
    def predictions(self, model: int, start: int, end: int) -> Predictions: ...
    def delays(self, model: int, start: int, end: int) -> Delays: ...


class Diagnosis(NamedTuple):
    summary: str
    details: list[str]
    facts: Json
    before: Json | None
    since: Json | None


def diagnose(signal: Raised, subjects: Subjects, evidence: Evidence) -> Diagnosis:
    if signal.rule.kind != "model":
        return describe(signal)
    facts, before, since = _Inquiry(signal, subjects, evidence).run()
    return describe(replace(signal, facts=facts), before, since)


def sum_up(alert: Alert, end: int, subjects: Subjects, evidence: Evidence) -> Alert:
    """With the figures of its whole episode, in place of the first few. The causes found then stand."""
    facts = {name: fact for name, fact in alert.facts.items() if not name.startswith("predicted_")}
    signal = Raised(end, alert.subject, alert.rule, alert.began_at, alert.severity, facts)
    figures, before, since = _Inquiry(signal, subjects, evidence).figures()
    if not (before and since):
        return alert
    facts |= figures | {"mcc": since["mcc"], "ended_at": rfc3339(end)}
    return replace(alert, **describe(replace(signal, facts=facts), before, since)._asdict())


def describe(signal: Raised, before: Json | None = None, since: Json | None = None) -> Diagnosis:
    case = wording.Case(signal, signal.facts, before, since)
    return Diagnosis(wording.summary(case), wording.details(case), signal.facts, before, since)


def _shown(measure: Measure) -> Json | None:
    left_out: Json = (
        {"labels": [], "matrix": [], "per_class": {}} if len(measure["labels"]) > _CLASSES_SHOWN else {}
    )
    return dict(measure) | left_out if measure["n"] else None


class _Inquiry:
    def __init__(self, signal: Raised, subjects: Subjects, evidence: Evidence) -> None:
        self.signal, self.subjects, self.evidence = signal, subjects, evidence
        self.series = subjects.numbers[signal.subject]
        self.model, *self.segments = subjects.families[signal.subject.model]
        self.settings = subjects.settings(signal.subject.model)
        self.positive = subjects.positive(signal.subject.model or "")
        self.labels = subjects.catalog.labels
        self.start, self.end = signal.began_at, signal.at

    def run(self) -> tuple[Json, Json | None, Json | None]:
        facts = dict(self.signal.facts)
        if self.signal.rule in (Rule.PREDICTION_SHIFT, Rule.ESTIMATED_DROP):
            before = self.evidence.baseline(self.series, self.start)
            return facts | self._threshold(self.start), *self._measures(before, Cells.empty())
        before, since, contrast = self._compared()
        if contrast:
            facts |= self._change(contrast)
        if self.series == self.model:
            made_from, made_to = self._when_predicted()
            if not self._came_late(since):
                facts |= {"predicted_from": rfc3339(made_from), "predicted_to": rfc3339(made_to)}
            facts |= self._threshold(made_from) | (self._segments(contrast) if contrast else {})
        return facts, *self._measures(before, since)

    def figures(self) -> tuple[Json, Json | None, Json | None]:
        before, since, contrast = self._compared()
        return self._change(contrast) if contrast else {}, *self._measures(before, since)

    def _compared(self) -> tuple[Cells, Cells, Contrast | None]:
        since = self._since()  # first: for a floor, it moves `start` back to the window's
        before = self.evidence.baseline(self.series, self.start)
        return before, since, Contrast(before, since) if len(before) and len(since) else None

    def _since(self) -> Cells:
        if not (self.signal.rule is Rule.FLOOR and self.settings.floor):
            return self.evidence.pairs([self.series], self.start, self.end)
        window = self.settings.floor.window or self.settings.windows[0]
        clock = self.subjects.clock(self.signal.subject.model)
        for span in [window.seconds] if window.seconds else [HOUR, DAY, 30 * DAY, self.end]:
            cells = self.evidence.pairs([self.series], self.end - span, self.end, clock).summed()
            if cells.n.sum() >= window.pairs:
                break
        if window.pairs and cells.n.sum() > window.pairs:
            from_here_on = cells.n[::-1].cumsum()[::-1]
            cells = cells[cells.at >= cells.at[from_here_on >= window.pairs][-1]]
        self.start = int(cells.at.min(initial=self.start))
        return cells

    def _measures(self, before: Cells, since: Cells) -> tuple[Json | None, Json | None]:
        periods = (cells.replace(series=np.full(len(cells), i)) for i, cells in enumerate((before, since)))
        both = Cells.concat(periods).total()
        matrices = Matrices(2, both.series, both.actual, both.predicted, both.n)
        costs = (self.settings.costs.fp, self.settings.costs.fn) if self.settings.costs else None
        first, second = measures(matrices, self.labels, positive=self.settings.positive, costs=costs)
        return _shown(first), _shown(second)

    def _change(self, contrast: Contrast) -> Json:
        """The class that is most to blame: how often it is got wrong or, for `class_mix`, how often seen."""
        mix = self.signal.rule is Rule.CLASS_MIX
        row = contrast.most_changed_class() if mix else contrast.worst_class()
        squares = contrast.before, contrast.since
        if mix:
            usual, now = (square[row].sum() / square.sum() for square in squares)
        else:
            usual, now = (1 - m[row, row] / m[row].sum() if m[row].any() else 0 for m in squares)
        surplus = (contrast.since - contrast.expected)[row]
        surplus[row] = -np.inf
        change = {
            "class": self.labels[contrast.labels[row]],
            "taken_for": self.labels[contrast.labels[surplus.argmax()]],
            "positive": self.positive if len(contrast.labels) == 2 else None,
            "usual": float(usual),
            "now": float(now),
            "of": int(contrast.since.sum() if mix else contrast.since[row].sum()),
        }
        return {"change": change, "lost_to_mix": contrast.lost_to_mix()}

    def _came_late(self, since: Cells) -> bool:
        """Whether most were judged long after their own times, which then say nothing of the predictions'."""
        clock = self.subjects.clock(self.signal.subject.model)
        on_time = self.evidence.pairs([self.model], self.start - HOUR, self.end, clock)
        return bool(on_time.n.sum() < since.n.sum() / 2)

    def _when_predicted(self) -> tuple[int, int]:
        if self.settings.settle is not None:
            return self.start - self.settings.settle - HOUR, self.end - self.settings.settle
        delays = self.evidence.delays(self.model, max(self.start, self.end - _LOOK_BACK), self.end)
        if not delays.n.sum():
            return self.start, self.end
        short, long = np.quantile(delays.delay, [0.1, 0.9], weights=delays.n.clip(0), method="inverted_cdf")
        return self.start - round(2 ** (long / 4) - 1), self.end - round(2 ** (short / 4) - 1)

    def _threshold(self, around: int) -> Json:
        made = self.evidence.predictions(self.model, around - _LOOK_BACK, min(around + _LOOK_BACK, self.end))
        if not (switch := causes.threshold_change(made)):
            return {}
        moved = {
            "scores": [switch.low, switch.high],
            "give": self.labels[switch.label],
            "at": rfc3339(switch.at),
        }
        return {"threshold": moved}

    def _segments(self, contrast: Contrast) -> Json:
        names = self.subjects.catalog.series
        segments = [series for series in self.segments if series not in self.subjects.shadows]
        lately = self.start - max(DAY, 3 * (self.end - self.start))
        before = self.evidence.pairs(segments, lately, self.start)
        since = self.evidence.pairs(segments, self.start, self.end)
        facts: Json = {}
        if culprit := contrast.culprit(before, since):
            facts["mostly"] = {"segment": self.subjects[culprit[0]].segment, "share": culprit[1]}
        versions = [series for series in segments if names[series].segment == VERSION]
        if len(before) and (new := causes.release(versions, before, since)):
            replaced = None if new.replaced is None else names[new.replaced].value
            facts["release"] = {
                "version": names[new.version].value,
                "replaced": replaced,
                "at": rfc3339(new.seen_at),
            }
        return facts
