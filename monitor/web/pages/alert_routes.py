"""The pages about alerts, and their buttons."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from monitor.alerts.alert import Alert
from monitor.alerts.requests import can_be_silenced
from monitor.core.errors import UsageError
from monitor.query import actions, alerts
from monitor.query.track import Track
from monitor.query.trend import Trend
from monitor.query.view import NotFound, View
from monitor.web import alerts_api
from monitor.web.pages import ranges
from monitor.web.pages.charts.marking import alert_timeline
from monitor.web.pages.frame import page
from monitor.web.site import CurrentSite, FormFields

router = APIRouter()

PageNumber = Annotated[int, Query(alias="page", ge=1, le=1_000_000)]

_INCIDENTS_A_PAGE = 40
_SILENCES = {"1h": "1 hour", "4h": "4 hours", "24h": "1 day", "7d": "1 week"}
_LONGEST_NAME = 80


@router.get("/alerts")
def all_alerts(request: Request, site: CurrentSite, model: str = "", number: PageNumber = 1) -> HTMLResponse:
    with site.read() as view:
        model = model and Track.named(view, model).model
        found = alerts.incidents(
            view, model or None, limit=_INCIDENTS_A_PAGE, skip=(number - 1) * _INCIDENTS_A_PAGE
        )
        return page(
            request,
            view,
            "alerts",
            model=model,
            incidents=found,
            number=number,
            pages=number + (len(found) == _INCIDENTS_A_PAGE),
            silences=alerts.silences(view),
        )


@router.get("/alerts/{number}")
def one_alert(request: Request, site: CurrentSite, number: int) -> HTMLResponse:
    with site.read() as view:
        alert = alerts.alert(view, number)
        trend = _trend_around(view, alert)
        return page(
            request,
            view,
            "alert",
            alert=alert,
            others=alerts.others_in_incident(view, alert),
            changes=alerts.history(view, number),
            trend=trend,
            chart=trend and alert_timeline(alert, trend),
            life=trend and Trend(trend.track, alert.began_at, _end(alert, trend)),
            silences=_SILENCES if can_be_silenced(alert.rule) else {},
            accepted=actions.waiting_baseline(view, alert),
        )


# A button does what the API does, and then shows the page again.


@router.post("/alerts/{number}/acknowledge")
def acknowledge(site: CurrentSite, number: int, fields: FormFields) -> RedirectResponse:
    alerts_api.acknowledge(site, number, alerts_api.Signature(by=_signature(fields)))
    return _back_to(number)


@router.post("/alerts/{number}/silence")
def silence(site: CurrentSite, number: int, fields: FormFields) -> RedirectResponse:
    if fields.get("for") not in _SILENCES:
        raise UsageError(f"Choose how long the silence lasts: {', '.join(_SILENCES)}")
    asked = alerts_api.SilenceRequest.model_validate({"for": fields["for"], "by": _signature(fields)})
    alerts_api.silence(site, number, asked)
    return _back_to(number)


@router.post("/alerts/{number}/accept")
def accept(site: CurrentSite, number: int, fields: FormFields) -> RedirectResponse:
    alerts_api.accept(site, number, alerts_api.Signature(by=_signature(fields)))
    return _back_to(number)


@router.post("/silences/{number}/end")
def end_silence(site: CurrentSite, number: int, alert: int | None = None) -> RedirectResponse:
    alerts_api.end_silence(site, number)
    return _back_to(alert)


def _trend_around(view: View, alert: Alert) -> Trend | None:
    try:
        track = Track.named(view, alert.model or "", alert.segment, "label")
    except NotFound:  # It is about the whole feed, or a model that never came or was rewound.
        return None
    span = ranges.around(alert, view.evaluated_to or 0, view.config.step)
    trend = Trend(track, span.start, span.end)
    # A floor judges a whole window, which may have begun long before the alert.
    return _holding(trend, alert.since["n"]) if alert.definition.has_window and alert.since else trend


def _holding(trend: Trend, pairs: int) -> Trend:
    born, _ = trend.track.extent() or (trend.start, trend.end)
    while trend.total["n"] < pairs and trend.start > born:
        trend = Trend(trend.track, max(2 * trend.start - trend.end, born), trend.end)
    return trend


def _end(alert: Alert, trend: Trend) -> int:
    return max(alert.resolved_at or trend.end, alert.began_at + 1)


def _signature(fields: dict[str, str]) -> str | None:
    return fields.get("by", "").strip()[:_LONGEST_NAME] or None


def _back_to(alert: int | None) -> RedirectResponse:
    return RedirectResponse("/alerts" if alert is None else f"/alerts/{alert}", 303)
