"""What is drawn behind a model's line: its baseline, its alerts and its releases."""

from dataclasses import replace

from monitor.alerts.alert import Alert
from monitor.alerts.baseline_status import baseline_statuses
from monitor.core.counts import EVER, Clock
from monitor.query.overview import watched_mcc
from monitor.query.track import Track
from monitor.query.trend import Trend
from monitor.store import alerts, incidents
from monitor.web.pages.charts.timeline import Timeline
from monitor.web.pages.words import epoch

_MOST_INCIDENTS = 100


def model_timeline(trend: Trend) -> Timeline:
    view = trend.track.view
    baseline = watched_mcc(baseline_statuses(view.db, view.catalog, [trend.track.series])[0])
    return Timeline(
        trend.points, *trend.span, baseline, alerts_during(trend.track, *trend.span), trend.releases()
    )


def alert_timeline(alert: Alert, trend: Trend) -> Timeline:
    """With that alert alone, and the baseline that it was judged by."""
    baseline = alert.before["mcc"] if alert.before else None
    return Timeline(trend.points, *trend.span, baseline, [alert], trend.releases())


def alerts_during(track: Track, start: int, end: int) -> list[Alert]:
    """Its own alerts, of which the one that speaks for an incident is drawn last."""
    db, by_label = track.view.db, track.clock is not Clock.PREDICTION
    found = incidents.newest(db, track.model, (start, end if by_label else EVER), _MOST_INCIDENTS)
    own = [alert for alert in found if alert.segment == track.segment]
    if not by_label:
        own = [_when_predicted(alert) for alert in alerts.find(db, ids=[alert.id for alert in own])]
    return sorted(own, key=lambda alert: alert.precedence, reverse=True)


def _when_predicted(alert: Alert) -> Alert:
    """Labels may come weeks after the predictions that they show up."""
    delay = alert.began_at - epoch(alert.facts.get("predicted_from", alert.began_at))
    return replace(
        alert, began_at=alert.began_at - delay, resolved_at=alert.resolved_at and alert.resolved_at - delay
    )
