"""Alerts that no recovery will ever end."""

from monitor.alerts.alert import Alert, Reason, Rule, Subject
from monitor.alerts.diagnosis import Evidence
from monitor.alerts.subjects import Subjects
from monitor.core.times import DAY

_GAP_STAYS_OPEN = DAY
_SEGMENT_HAS_ENDED = 7 * DAY


def expiry(alert: Alert, now: int, subjects: Subjects, evidence: Evidence) -> Reason | None:
    if alert.rule is Rule.GAP:
        return Reason.EXPIRED if alert.facts["latest"] + _GAP_STAYS_OPEN <= now else None
    if alert.segment is None or now - alert.fired_at < _SEGMENT_HAS_ENDED:
        return None
    if alert.no_data and alert.rule is not Rule.FLOOR:  # the whole model is silent
        return None
    segment, model = (subjects.numbers[subject] for subject in (alert.subject, Subject(alert.model)))
    # A version or a season is over only if its model has gone on without it.
    went_on = len(evidence.pairs([model], now - DAY, now))
    return (
        Reason.ENDED
        if went_on and not len(evidence.pairs([segment], now - _SEGMENT_HAS_ENDED, now))
        else None
    )
