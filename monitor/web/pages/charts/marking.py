"""What is drawn behind a model's line: its baseline, its alerts and its releases."""

from dataclasses import replace

from monitor.alerts.alert import Alert
from monitor.core.counts import EVER, Clock
from monitor.query import alerts
from monitor.query.baselines import baseline_mcc, baselines
from monitor.query.track import Track
from monitor.query.trend import Trend
from monitor.rules.floor import Floor
from monitor.web.pages.charts.timeline import Timeline
from monitor.web.pages.words import epoch

_MOST_INCIDENTS = 100


def model_timeline(trend: Trend) -> Timeline:
    view = trend.track.view
    baseline = baseline_mcc(baselines(view, [trend.track.series])[0])
    return Timeline(
        trend.points, *trend.span, baseline, alerts_during(trend.track, *trend.span), trend.releases()
    )


def alert_timeline(alert: Alert, trend: Trend) -> Timeline:
    """Returns a chart with that alert alone, and the baseline or limit that it was judged by."""
    baseline = alert.before["mcc"] if alert.before else None
    limit = Floor.limit_of(alert.facts) if alert.definition is Floor else None
    chart = Timeline(trend.points, *trend.span, baseline, [alert], trend.releases(), limit=limit)
    return (
        replace(chart, points=trend.points_of(limit), baseline=None) if limit and not chart.is_mcc else chart
    )


def alerts_during(track: Track, start: int, end: int) -> list[Alert]:
    """Returns a track's own alerts in drawing order, which puts an incident's leading alert last."""
    view, by_label = track.view, track.clock is not Clock.PREDICTION
    found = alerts.alerts_during(view, track.model, (start, end if by_label else EVER), _MOST_INCIDENTS)
    own = [alert for alert in found if alert.segment == track.segment]
    if not by_label:
        own = [_when_predicted(alert) for alert in alerts.with_diagnoses(view, own)]
    return sorted(own, key=lambda alert: alert.precedence, reverse=True)


def _when_predicted(alert: Alert) -> Alert:
    """Returns an alert moved back to its predictions, whose labels may have come weeks later."""
    delay = alert.level_began_at - epoch(alert.facts.get("predicted_from", alert.level_began_at))
    return replace(
        alert, began_at=alert.began_at - delay, resolved_at=alert.resolved_at and alert.resolved_at - delay
    )
