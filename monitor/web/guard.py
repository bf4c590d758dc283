"""The one gate in front of every route, so that none can forget it."""

from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor.web import access
from monitor.web.access import Access
from monitor.web.failures import failure, is_page
from monitor.web.site import Site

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


class Guard:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site = app, site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> Response | None:
        http, path = self._site.config.http, request.scope["path"]
        granted = access.granted(request, http, self._site.now())
        request.state.may_read = granted >= Access.READ
        request.state.may_write = granted == Access.WRITE
        request.state.signed_in = http.needs_a_token and granted > Access.NONE
        changes = request.method not in ("GET", "HEAD")
        if not access.is_own_host(request, http):
            advice = "Use localhost, or set http.public_url to the address that you use"
            return failure(request, 403, f"The monitor does not know itself by this name. {advice}")
        if changes and not access.is_own_origin(request, http):
            return failure(request, 403, "Nothing can be changed from another site's page")
        if changes and _may_be_long(request):
            return failure(request, 413, f"A request must state its length, of {MAX_BODY:,} bytes at most")
        if path in _OPEN or (path.startswith("/static/") and not changes):
            return None
        if granted == Access.NONE:
            return _ask_for_token(request)
        if changes and granted < Access.WRITE:
            return failure(request, 403, "The read token changes nothing; use http.token")
        return None


def _may_be_long(request: Request) -> bool:
    return "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > MAX_BODY


def _ask_for_token(request: Request) -> Response:
    if is_page(request) and request.method == "GET" and "text/html" in request.headers.get("accept", ""):
        wanted = b"?".join(filter(None, [request.scope["raw_path"], request.scope["query_string"]]))
        return RedirectResponse(f"/login?{urlencode({'next': wanted})}", 303)
    response = failure(request, 401, "This needs a token: send the header `Authorization: Bearer TOKEN`")
    response.headers["WWW-Authenticate"] = "Bearer"
    return response
