"""What every page has around it: the navigation, and a warning when the monitor cannot see."""

from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse

from monitor.query.feed import pulse
from monitor.query.view import View
from monitor.store import incidents, requests
from monitor.web.pages.rendering import render

_QUICKEST_REFRESH, _SLOWEST_REFRESH = 2, 15  # seconds


def page(request: Request, view: View, template: str, **values: Any) -> HTMLResponse:
    silences = requests.silences_at(view.db, int(view.now))
    frame = {
        "request": request,
        "now": view.now,
        "pulse": pulse(view),
        "open_incidents": incidents.count_open(view.db),
        "refresh": min(max(view.config.step, _QUICKEST_REFRESH), _SLOWEST_REFRESH),
        "silence_of": lambda alert: next((each for each in silences if each.covers(alert)), None),
    }
    return HTMLResponse(render(template, **frame, **values))


def error_page(request: Request, status: int, message: str) -> HTMLResponse:
    """It needs no database. While that is away, it keeps trying."""
    refresh = _SLOWEST_REFRESH if status >= 500 and request.method == "GET" else 0
    return HTMLResponse(render("error", status=status, message=message, refresh=refresh), status)
