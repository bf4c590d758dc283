"""Who may read and who may change things: the gate in front of every route, and signing in and out."""

import hmac
import re
import secrets
from enum import IntEnum
from urllib.parse import urlencode, urlsplit

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor.config.http import Http, is_loopback
from monitor.core.errors import MonitorError
from monitor.core.times import DAY
from monitor.query.sessions import Session
from monitor.web.failures import failure, is_page
from monitor.web.site import CurrentSite, FormFields, Site

COOKIE = "mcc_monitor_session"
SESSION_SECONDS = 30 * DAY
MAX_BODY = 16_384

_OPEN = ("/healthz", "/readyz", "/login", "/logout")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}

router = APIRouter(include_in_schema=False)


class Access(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


class Guard:
    """Judges every request by its headers alone, so that no route can forget to."""

    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site = app, site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = await self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, with_headers)

    async def _refusal(self, request: Request) -> Response | None:
        http, path = self._site.config.http, request.scope["path"]
        granted, session = _access_of(request, http, self._site.now())
        is_open = path in _OPEN or (path.startswith("/static/") and request.method in ("GET", "HEAD"))
        try:
            if session and not is_open and await run_in_threadpool(self._has_ended, session):
                granted = Access.NONE
        except MonitorError as error:
            return failure(request, 503, str(error))
        request.state.may_read = granted >= Access.READ
        request.state.may_write = granted == Access.WRITE
        request.state.signed_in = http.needs_a_token and granted > Access.NONE
        changes = request.method not in ("GET", "HEAD")
        if not _is_own_host(request, http):
            advice = "Use localhost, or set http.public_url to the address that you use"
            return failure(request, 403, f"The monitor does not know itself by this name. {advice}")
        if changes and not _is_own_origin(request, http):
            return failure(request, 403, "Nothing can be changed from another site's page")
        if changes and _may_be_long(request):
            return failure(request, 413, f"A request must state its length, of {MAX_BODY:,} bytes at most")
        if is_open:
            return None
        if granted == Access.NONE:
            return _ask_for_token(request)
        if changes and granted < Access.WRITE:
            return failure(request, 403, "The read token changes nothing; use http.token")
        return None

    def _has_ended(self, session: Session) -> bool:
        with self._site.read() as view:
            return session.has_ended(view)


def _may_be_long(request: Request) -> bool:
    return "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > MAX_BODY


def _ask_for_token(request: Request) -> Response:
    if is_page(request) and "text/html" in request.headers.get("accept", ""):
        if request.method == "POST":
            # A button's address is no page, so signing in leads back to the page that it was on.
            alert = re.match(r"/alerts/\d+", request.scope["path"])
            back = alert[0] if alert else "/alerts"
            return RedirectResponse(f"/login?{urlencode({'next': back, 'ended': 1})}", 303)
        wanted = b"?".join(filter(None, [request.scope["raw_path"], request.scope["query_string"]]))
        return RedirectResponse(f"/login?{urlencode({'next': wanted})}", 303)
    response = failure(request, 401, "This needs a token: send the header `Authorization: Bearer TOKEN`")
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


@router.post("/login")
async def sign_in(request: Request, site: CurrentSite, fields: FormFields) -> RedirectResponse:
    """Sets the cookie. The token travels in the form's body, so it is in no address or history."""
    http, token, wanted = site.config.http, fields.get("token", ""), fields.get("next", "")
    # A browser takes `//host` and `/\host` for another site.
    wanted = wanted if re.fullmatch(r"/(?![/\\])[ -~]*", wanted) else "/"
    if not _of_token(token, http):
        return RedirectResponse(f"/login?{urlencode({'next': wanted, 'failed': 1})}", 303)
    response = RedirectResponse(wanted, 303)
    response.set_cookie(
        COOKIE,
        Session(secrets.token_hex(16), int(site.now()) + SESSION_SECONDS).cookie(token),
        max_age=SESSION_SECONDS,
        path=http.prefix or "/",
        httponly=True,
        samesite="lax",  # the link in a page must work from a chat
        secure=request.headers.get("origin", "").startswith("https:"),
    )
    return response


@router.post("/logout")
def sign_out(request: Request, site: CurrentSite) -> RedirectResponse:
    """Ends the session itself, so that a copy of its cookie is void too."""
    _, session = _of_cookie(request, site.config.http, site.now())
    if session:
        with site.write() as view:
            session.end(view)
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE, path=site.config.http.prefix or "/")
    return response


def _access_of(request: Request, http: Http, now: float) -> tuple[Access, Session | None]:
    """Returns what a request may do, and the session that this rests on, if any."""
    if not http.needs_a_token:
        return Access.WRITE, None
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return _of_token(token, http), None
    return _of_cookie(request, http, now)


def _of_cookie(request: Request, http: Http, now: float) -> tuple[Access, Session | None]:
    cookie = request.cookies.get(COOKIE, "")
    parts = re.match(r"([0-9]{1,11})\.([0-9a-f]{32})\.", cookie)
    if not parts or int(parts[1]) <= now:
        return Access.NONE, None
    session = Session(parts[2], int(parts[1]))
    granted = _best(cookie, {session.cookie(token): access for token, access in _tokens(http).items()})
    return granted, session if granted else None


def _of_token(token: str, http: Http) -> Access:
    return _best(token.strip(), _tokens(http))


def _is_own_host(request: Request, http: Http) -> bool:
    """Returns whether the request names this monitor as its host."""
    # With no token, another site could point a name of its own at this machine, and be let in.
    if http.needs_a_token:
        return True
    try:
        host = urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        return False
    return is_loopback(host) or host == urlsplit(http.public_url or "").hostname


def _is_own_origin(request: Request, http: Http) -> bool:
    """Returns whether the request comes from one of the monitor's pages, or from no page at all."""
    if site := request.headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    if (origin := request.headers.get("origin")) is None:
        return True
    host, public = request.headers.get("host"), urlsplit(http.public_url or "")
    return origin in (f"http://{host}", f"https://{host}", f"{public.scheme}://{public.netloc}")


def _tokens(http: Http) -> dict[str, Access]:
    stated = (http.token, Access.WRITE), (http.read_token, Access.READ)
    return {token.get_secret_value(): access for token, access in stated if token}


def _best(offered: str, known: dict[str, Access]) -> Access:
    matches = [
        access for secret, access in known.items() if hmac.compare_digest(offered.encode(), secret.encode())
    ]
    return max(matches, default=Access.NONE)
