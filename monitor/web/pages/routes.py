"""The pages."""

from collections import Counter
from dataclasses import asdict
from math import ceil
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from monitor.core.counts import Clock
from monitor.core.times import HOUR
from monitor.query import feed
from monitor.query.alerts import incidents
from monitor.query.overview import SPARKLINE_SPAN, STATES, add_details, overview
from monitor.query.rejects import rejects
from monitor.query.track import Track
from monitor.query.trend import Trend
from monitor.query.view import NotFound
from monitor.web.pages import alert_routes, ranges
from monitor.web.pages.charts.inflow import inflow_chart
from monitor.web.pages.charts.marking import model_timeline
from monitor.web.pages.charts.scores import score_charts
from monitor.web.pages.charts.timeline import Timeline
from monitor.web.pages.frame import page, respond
from monitor.web.pages.rendering import render, static
from monitor.web.site import CurrentSite

router = APIRouter(include_in_schema=False)
router.include_router(alert_routes.router)

_MODELS_A_PAGE = 40
_MEDIA_TYPES = {"style.css": "text/css", "page.js": "text/javascript", "icon.svg": "image/svg+xml"}


@router.get("/")
def all_models(
    request: Request, site: CurrentSite, q: str = "", state: str = "", number: alert_routes.PageNumber = 1
) -> HTMLResponse:
    with site.read() as view:
        glances, firing = overview(view)
        matching = [glance for glance in glances if glance.matches(q)]
        found = [glance for glance in matching if state in ("", glance.state)]
        pages = ceil(len(found) / _MODELS_A_PAGE)
        number = min(number, pages or 1)
        shown = found[(number - 1) * _MODELS_A_PAGE : number * _MODELS_A_PAGE]
        add_details(view, shown)
        counters = feed.counters(view)
        end, states = view.evaluated_to or 0, Counter(glance.state for glance in matching)
        return page(
            request,
            view,
            "models",
            q=q,
            state=state,
            number=number,
            pages=pages,
            models=len(glances),
            states={name: states[name] for name in STATES if states[name] or name == state},
            rows=[(glance, Timeline(glance.sparkline, end - SPARKLINE_SPAN, end)) for glance in shown],
            firing=firing,
            range_showing=lambda alert: ranges.showing(alert, end, view.config.step),
            counters=counters,
            warnings=feed.warnings(counters),
        )


@router.get("/model")
def one_model(
    request: Request,
    site: CurrentSite,
    name: str,
    segment: str = "",
    clock: Literal["label", "prediction"] = "label",
    range_name: Annotated[str, Query(alias="range")] = "",
    start: Annotated[str, Query(alias="from")] = "",
    end: Annotated[str, Query(alias="to")] = "",
) -> HTMLResponse:
    with site.read() as view:
        track = Track.named(view, name, segment, clock)
        name = track.model  # as it is stored
        span = ranges.chosen(track, range_name, start, end)
        trend, glances = Trend(track, span.start, span.end), overview(view, only=name)[0]
        add_details(view, glances, whole_hours=track.clock is Clock.PREDICTION)
        found = incidents(view, name, (span.start, span.end), segment=track.segment, limit=10)
        # Events that have no time are counted in hour 0.
        timeless = not track.extent()
        studied = Trend(Track.named(view, name, segment), 0, HOUR) if timeless else trend
        return page(
            request,
            view,
            "model",
            name=name,
            segment=segment,
            clock=clock,
            by_prediction=track.clock is Clock.PREDICTION,
            span=span,
            ranges=ranges.offered(track, span.name),
            widened=ranges.is_widened(span, trend.resolution),
            settings=track.profile.settings,
            glance=glances[0] if glances else None,
            trend=trend,
            timeless=timeless,
            chart=model_timeline(trend),
            total=studied.total,
            segments=studied.worst_segments(10),
            scores=score_charts(studied.track, studied.start, studied.end, studied.total),
            shadows=trend.shadows(),
            has_served=any(p.model == track.series and not p.shadow for p in view.catalog.predictors),
            is_shadow=track.series in view.profiles.shadows,
            incidents=found,
        )


@router.get("/feed")
def the_feed(request: Request, site: CurrentSite) -> HTMLResponse:
    with site.read() as view:
        inflow, counters = feed.inflow(view), feed.counters(view)
        return page(
            request,
            view,
            "feed",
            counters=asdict(counters),
            warnings=feed.warnings(counters),
            inflow=inflow,
            unmatched=feed.unmatched(view),
            chart=inflow and inflow_chart(inflow),
            delays=feed.label_delays(view),
            horizon=view.config.horizon,
            sources=[source.name for source in view.config.sources],
            rejects=rejects(view.db),
        )


@router.get("/login")
def sign_in(
    request: Request,
    wanted: Annotated[str, Query(alias="next")] = "/",
    failed: bool = False,
    ended: bool = False,
) -> HTMLResponse:
    return respond(request, render("login", wanted=wanted, failed=failed, ended=ended))


@router.get("/static/{name}")
def static_file(name: str) -> Response:
    if name not in _MEDIA_TYPES:
        raise NotFound("There is no such file")
    return Response(static(name), media_type=_MEDIA_TYPES[name], headers={"Cache-Control": "max-age=300"})
