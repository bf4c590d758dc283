"""Gathers what someone who is paged needs to know: what changed, since when, where, and after what."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.alerts import causes, wording
from monitor.alerts.alert import Alert
from monitor.alerts.causes import Contrast
from monitor.alerts.environment import Environment
from monitor.core.catalog import VERSION
from monitor.core.counts import Cells, Clock, Resolution
from monitor.core.matrix_limits import for_storing
from monitor.core.profile import Subject
from monitor.core.settings import Window
from monitor.core.times import DAY, HOUR, rfc3339
from monitor.rules import RULES
from monitor.rules.signal import Json, Raised, Reason
from monitor.rules.wording import FEW_CASES, Case
from monitor.stats.mcc import Matrices
from monitor.stats.measure import measures
from monitor.stats.releases import release_between

_LOOK_BACK = 3 * HOUR
# The segments' counts of a longer episode are too many to read each time that its figures are updated.
_SEGMENTS_FOLLOWED_FOR = 2 * DAY
_SEGMENTS_NAMED = 3
_MANY_PAIRS = 2_000
_CHANGE = ("change", "errors")


class Diagnosis(NamedTuple):
    summary: str
    details: list[str]
    facts: Json
    before: Json | None
    since: Json | None


def describe(signal: Raised) -> Diagnosis:
    """Puts a signal into words, with no more than its rule has found."""
    return _worded(signal.rule, Case(signal.subject, signal.began_at, signal.at, signal.facts))


def diagnose(signal: Raised, earlier: Alert | None, environment: Environment) -> Diagnosis:
    """Explains a signal. If its alert is open already, the figures are those of the new level."""
    rule = RULES[signal.rule]
    if rule.kind != "model":
        return describe(signal)
    inquiry, facts = _Inquiry(signal.subject, signal.rule, environment), dict(signal.facts)
    start, end = signal.began_at, signal.at
    if "outcomes" not in rule.needs:
        facts |= inquiry.threshold_change(start, end)
        before = inquiry.measure(environment.baseline(inquiry.series, start))
        return _worded(signal.rule, Case(signal.subject, start, end, facts, before))

    if earlier:
        if rule.when_raised_again is Reason.DROP_DOUBLED:
            start = inquiry.latest_worsening(earlier, end)
        facts |= inquiry.worsening(earlier, start) | {"raised_at": rfc3339(end)}
    began_at = earlier.began_at if earlier else start
    start = inquiry.telling_start(facts, began_at, start, end)
    periods = inquiry.periods(began_at, start, end)
    facts |= inquiry.change(periods)
    if signal.subject.segment is None:
        made_from, made_to = inquiry.when_predicted(periods)
        facts |= inquiry.prediction_times(periods, made_from, made_to)
        facts |= inquiry.threshold_change(made_from, end)
        facts |= inquiry.segments(periods, earlier.facts if earlier else {})
    before, since = inquiry.measure(periods.before), inquiry.measure(periods.since)
    return _worded(signal.rule, Case(signal.subject, start, end, facts, before, since))


def follow(alert: Alert, end: int, environment: Environment) -> Alert:
    """Returns an open alert with its figures up to `end`. A release or a threshold that was blamed stands."""
    inquiry = _Inquiry(alert.subject, alert.rule, environment)
    start = inquiry.telling_start(alert.facts, alert.began_at, alert.level_began_at, end)
    periods = inquiry.periods(alert.began_at, start, end)
    since = inquiry.measure(periods.since)
    facts = alert.definition.followed(alert.facts, since) if since else None
    if facts is None:
        return replace(alert, facts=alert.facts | {"as_of": rfc3339(end)})
    facts = _without(facts, *_CHANGE) | inquiry.change(periods) | {"as_of": rfc3339(end)}
    if alert.segment is None:
        facts = _without(facts, "predicted_from", "predicted_to")
        facts |= inquiry.prediction_times(periods, *inquiry.when_predicted(periods))
        if end - periods.start <= _SEGMENTS_FOLLOWED_FOR:
            facts = _without(facts, "mostly", "hit") | _without(inquiry.segments(periods, facts), "release")
    case = Case(alert.subject, start, end, facts, inquiry.measure(periods.before), since)
    return replace(alert, **_worded(alert.rule, case)._asdict())


def sum_up(alert: Alert, end: int, environment: Environment) -> Alert:
    """Returns an alert that has recovered, with the figures of its whole episode. Its causes stand."""
    inquiry = _Inquiry(alert.subject, alert.rule, environment)
    start = inquiry.telling_start(alert.facts, alert.began_at, alert.began_at, end)
    periods = inquiry.periods(alert.began_at, start, end)
    before, since = inquiry.measure(periods.before), inquiry.measure(periods.since)
    if not (before and since):
        return alert
    facts = _without(alert.facts, "predicted_from", "predicted_to", "worsened", "hit", "as_of", "raised_at")
    facts = (
        _without(facts, *_CHANGE) | inquiry.change(periods) | {"mcc": since["mcc"], "ended_at": rfc3339(end)}
    )
    case = Case(alert.subject, start, end, facts, before, since)
    return replace(alert, **_worded(alert.rule, case)._asdict())


def _worded(rule: str, case: Case) -> Diagnosis:
    summary = wording.summary(RULES[rule], case)
    before, since = (measure and for_storing(measure) for measure in (case.before, case.since))
    return Diagnosis(summary, wording.details(RULES[rule], case, summary), case.facts, before, since)


def _without(facts: Json, *names: str) -> Json:
    return {name: fact for name, fact in facts.items() if name not in names}


class _Periods(NamedTuple):
    """The two periods that an alert compares."""

    before: Cells
    since: Cells
    contrast: Contrast | None  # None if either is empty
    usual_until: int  # when the trouble began
    start: int  # of `since`
    end: int


class _Inquiry:
    """Looks into the past of one series. Its methods return facts."""

    def __init__(self, subject: Subject, rule: str, environment: Environment) -> None:
        self._rule, self._environment, self._past = RULES[rule], environment, environment.past
        self._profiles = environment.context.profiles
        self._labels = self._profiles.catalog.labels
        self.series = self._profiles.numbers[subject]
        self._profile = self._profiles.of(self.series)

    def telling_start(self, facts: Json, began_at: int, start: int, end: int) -> int:
        """Returns where the figures of a loss of MCC should begin.

        An onset is a guess. If the few pairs since then cannot show the loss, it was found on earlier ones.
        """
        if "baseline_mcc" not in facts:
            return start
        since = self._judged([self.series], start, end)
        if since.n.sum() >= FEW_CASES:
            return start
        before = self._environment.baseline(self.series, began_at)
        if not len(before) or (len(since) and Contrast(before, since).shows_loss()):
            return start
        for span in (_LOOK_BACK, 2 * DAY, 30 * DAY):
            lately = Cells.concat([self._judged([self.series], start - span, start), since])
            if lately.n.sum() >= _MANY_PAIRS:
                break
        return Contrast(before, lately).clearest_start(lately, start) if len(lately) else start

    def periods(self, began_at: int, start: int, end: int) -> _Periods:
        if window := self._rule.window(self._profile.settings):
            since = self._in_window(window, end)
            start = int(since.at.min(initial=end if len(since) else start))
        else:
            since = self._judged([self.series], start, end)
        began_at = min(began_at, start)
        before = self._environment.baseline(self.series, began_at)
        contrast = Contrast(before, since) if len(before) and len(since) else None
        return _Periods(before, since, contrast, began_at, start, end)

    def measure(self, cells: Cells) -> Json | None:
        total = cells.total()
        if not len(total):
            return None
        matrix = Matrices(1, np.zeros_like(total.n), total.actual, total.predicted, total.n)
        positive, costs = self._profile.settings.positive, self._profile.costs
        return dict(measures(matrix, self._labels, positive=positive, costs=costs)[0])

    def change(self, periods: _Periods) -> Json:
        """Names the class that is most to blame, and how often it is got wrong or, for a mix, seen.

        Where no one class is, it gives the share of all cases that are got wrong.
        """
        contrast = periods.contrast
        if contrast is None:
            return {}
        squares = contrast.before, contrast.since
        if self._rule.blames_class_mix:
            row = contrast.most_changed_class()
            usual, now = (square[row].sum() / square.sum() for square in squares)
            cases = contrast.since.sum()
        else:
            row = contrast.worst_class()
            if len(contrast.labels) > 2 and not contrast.is_to_blame(row):
                usual, now = (1 - np.trace(square) / square.sum() for square in squares)
                errors = {"usual": float(usual), "now": float(now), "of": int(contrast.since.sum())}
                return {"errors": errors, "lost_to_mix": contrast.lost_to_mix()}
            usual, now = (1 - m[row, row] / m[row].sum() if m[row].any() else 0 for m in squares)
            cases = contrast.since[row].sum()
        surplus = (contrast.since - contrast.expected)[row]
        surplus[row] = -np.inf
        change = {
            "class": self._labels[contrast.labels[row]],
            "taken_for": self._labels[contrast.labels[surplus.argmax()]],
            "positive": self._profile.positive if len(contrast.labels) == 2 else None,
            "usual": float(usual),
            "now": float(now),
            "of": int(cases),
        }
        return {"change": change, "lost_to_mix": contrast.lost_to_mix()}

    def latest_worsening(self, earlier: Alert, end: int) -> int:
        """Returns when the series came to its present level, which may be when the alert's level began."""
        start = earlier.level_began_at
        recent = max(start, end - _LOOK_BACK)
        by_step = self._past.pairs([self.series], recent, end, Clock.JUDGED, Resolution.STEP)
        since = Cells.concat([self._judged([self.series], start, recent), by_step])
        before = self._environment.baseline(self.series, earlier.began_at)
        if not (len(before) and len(since)):
            return start
        return Contrast(before, since).latest_worsening(since) or start

    def worsening(self, earlier: Alert, start: int) -> Json:
        """Says what the level was before the one that began at `start`."""
        if start <= earlier.level_began_at:
            return {"worsened": earlier.facts["worsened"]} if "worsened" in earlier.facts else {}
        level = self.measure(self._judged([self.series], earlier.level_began_at, start))
        was = {"mcc": level and level["mcc"], "since": rfc3339(earlier.level_began_at)}
        return {"worsened": {"at": rfc3339(start), "was": was}}

    def when_predicted(self, periods: _Periods) -> tuple[int, int]:
        start, end, settle = periods.start, periods.end, self._profile.settings.settle
        if settle is not None:
            return start - settle - HOUR, end - settle
        delays = self._past.delays([self.series], max(start, end - _LOOK_BACK), end)
        if not delays.n.sum():
            return start, end
        short, long = np.quantile(delays.delay, [0.1, 0.9], weights=delays.n.clip(0), method="inverted_cdf")
        return start - round(2 ** (long / 4) - 1), end - round(2 ** (short / 4) - 1)

    def prediction_times(self, periods: _Periods, made_from: int, made_to: int) -> Json:
        """Gives these times, unless most pairs were judged long after their own, as in an old file."""
        on_time = self._past.pairs([self.series], periods.start - HOUR, periods.end, self._profile.clock)
        if on_time.n.sum() < periods.since.n.sum() / 2:
            return {}
        return {"predicted_from": rfc3339(made_from), "predicted_to": rfc3339(made_to)}

    def threshold_change(self, around: int, end: int) -> Json:
        made = self._past.predictions([self.series], around - _LOOK_BACK, min(around + _LOOK_BACK, end))
        switch = causes.threshold_change(made)
        if switch is None:
            return {}
        moved = {
            "scores": [switch.low, switch.high],
            "give": self._labels[switch.label],
            "at": rfc3339(switch.at),
        }
        return {"threshold": moved}

    def segments(self, periods: _Periods, earlier: Json) -> Json:
        """Names the segment behind most of the loss and a release, or says where a loss has spread to."""
        segments = [
            n for n in self._profiles.family(self._profile.name)[1:] if n not in self._profiles.shadows
        ]
        if not (segments and periods.contrast):
            return {}
        lately = periods.usual_until - max(DAY, 3 * (periods.end - periods.start))
        # What came before the baseline was another level, which somebody has since accepted the end of.
        lately = max(lately, int(periods.before.at.min()))
        usual = self._judged([self.series, *segments], lately, periods.usual_until)
        since = self._judged(segments, periods.start, periods.end)
        losses = periods.contrast.losses_by_segment(self.series, usual, since)
        subjects, names = self._profiles.subjects, self._profiles.catalog.series
        facts: Json = {}
        if culprit := losses.culprit():
            facts["mostly"] = {"segment": subjects[culprit[0]].segment, "share": culprit[1]}
        elif "raised_at" in earlier or periods.start > periods.usual_until:
            blamed = earlier["mostly"]["segment"] if "mostly" in earlier else None
            name = blamed.partition("=")[0] if blamed else earlier.get("hit", {}).get("name")
            if hit := [series for series in losses.clearly_hit() if names[series].segment == name]:
                named = sorted(subjects[series].segment or "" for series in hit[:_SEGMENTS_NAMED])
                facts["hit"] = {"name": name, "segments": named, "count": len(hit)}
        versions = [series for series in segments if names[series].segment == VERSION]
        if len(usual) and (new := release_between(versions, usual, since)):
            replaced = None if new.replaced is None else names[new.replaced].value
            facts["release"] = {
                "version": names[new.version].value,
                "replaced": replaced,
                "at": rfc3339(new.at),
            }
        return facts

    def _judged(self, series: list[int], start: int, end: int) -> Cells:
        return self._past.pairs(series, start, end, Clock.JUDGED)

    def _in_window(self, window: Window, end: int) -> Cells:
        if window.seconds:
            return self._past.pairs([self.series], end - window.seconds, end, self._profile.clock)
        for span in (HOUR, DAY, 30 * DAY, end):
            resolution = Resolution.STEP if span == HOUR else Resolution.WIDEST
            cells = self._past.pairs([self.series], end - span, end, self._profile.clock, resolution).summed()
            if cells.n.sum() >= window.pairs:
                from_here_on = cells.n[::-1].cumsum()[::-1]
                return cells[cells.at >= cells.at[from_here_on >= window.pairs][-1]]
        return cells
