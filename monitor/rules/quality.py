"""`drop`, `class_mix` and `undefined`: what the drift detector finds, and how much each finding matters."""

from collections.abc import Iterator

import numpy as np

from monitor.alerts.alert import Reason, Rule, Severity
from monitor.alerts.signal import Cleared, Raised, Signal
from monitor.alerts.subjects import Subjects
from monitor.core.catalog import MAX_SEGMENT_NAMES, MAX_SEGMENT_VALUES
from monitor.core.counts import Cells
from monitor.stats.drift import Change, Detector, Finding

_HARMONIC = float(np.sum(1 / np.arange(1, (MAX_SEGMENT_NAMES + 1) * MAX_SEGMENT_VALUES + 1)))


def share_of_budget(place: int) -> float:
    """A model has its budget of false alerts, and its segments share another.

    The k-th to appear gets a part in proportion to 1/k, so no limit moves when more are added.
    """
    return 1 / (place * _HARMONIC) if place else 1


class Quality:
    def __init__(self, subjects: Subjects) -> None:
        self.subjects = subjects
        self.detector = Detector(subjects.config.step)
        self._configured = 0

    def review(self, pairs: Cells) -> Iterator[Signal]:
        self.configure()
        findings = self.detector.observe(pairs)
        drops = {(found.series, found.at) for found in findings if found.rule == Rule.DROP.value}
        for found in findings:
            subject, rule = self.subjects[found.series], Rule(found.rule)
            if found.change is Change.RESOLVED:
                replaced = rule is Rule.CLASS_MIX and (found.series, found.at) in drops
                reason = Reason.REPLACED if replaced else Reason.RECOVERED
                well_since = None if replaced or rule is Rule.UNDEFINED else found.onset
                yield Cleared(found.at, subject, rule, reason, well_since)
            elif rule is not Rule.UNDEFINED:
                severity: Severity = "page" if rule is Rule.DROP else "ticket"
                yield Raised(
                    found.at,
                    subject,
                    rule,
                    found.onset,
                    severity,
                    {"baseline_mcc": found.baseline_mcc, "mcc": found.mcc},
                )
            elif not (found.always and subject.segment):
                yield self._undefined(found)

    def configure(self) -> None:
        new = range(self._configured, len(self.subjects))
        if new:
            drops = [self.subjects.settings_of(series).drop for series in new]
            shares = [share_of_budget(self.subjects.places[series]) for series in new]
            self.detector.configure(
                np.array(new),
                min_drop=np.array([drop.min for drop in drops]),
                false_pages=np.array([drop.false_pages for drop in drops]) * shares,
            )
            self._configured = new.stop

    def _undefined(self, found: Finding) -> Raised:
        collapse = found.reason == "one_predicted_class" or (found.reason == "one_class" and not found.always)
        facts = {
            "undefined": found.reason,
            "label": None if found.label is None else self.subjects.catalog.labels[found.label],
            "pairs": found.pairs,
            "always": found.always,
            "collapse": collapse,
        }
        subject = self.subjects[found.series]
        return Raised(found.at, subject, Rule.UNDEFINED, found.onset, "page" if collapse else "ticket", facts)
