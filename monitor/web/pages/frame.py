"""What every page has around it: the navigation, and a warning when the monitor cannot see."""

from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse

from monitor.query import alerts
from monitor.query.freshness import freshness
from monitor.query.view import View
from monitor.web.pages.rendering import render
from monitor.web.prefix import with_prefixed_links

_QUICKEST_REFRESH, _SLOWEST_REFRESH = 2, 15  # seconds


def page(request: Request, view: View, template: str, **values: Any) -> HTMLResponse:
    silences, current = alerts.silences(view), freshness(view, request.app.state.site.errors())
    frame = {
        "request": request,
        "now": view.now,
        "freshness": current,
        "channels": alerts.channel_health(view),
        "open_incidents": alerts.count_open_incidents(view),
        "refresh": min(max(view.config.step, _QUICKEST_REFRESH), _SLOWEST_REFRESH),
        "silence_of": lambda alert: alerts.silence_of(alert, silences),
    }
    return respond(request, render(template, **frame, **values))


def error_page(request: Request, status: int, message: str) -> HTMLResponse:
    """Returns a page that needs no database. After a server error, it keeps refreshing itself."""
    refresh = _SLOWEST_REFRESH if status >= 500 and request.method == "GET" else 0
    return respond(request, render("error", status=status, message=message, refresh=refresh), status)


def respond(request: Request, markup: str, status: int = 200) -> HTMLResponse:
    return HTMLResponse(with_prefixed_links(markup, request.app.state.site.config.http.prefix), status)
