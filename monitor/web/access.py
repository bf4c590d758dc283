"""Who may read and who may change things. A request is judged by its headers alone."""

import hmac
from enum import IntEnum
from urllib.parse import urlsplit

from starlette.requests import Request

from monitor.config.http import Http, is_loopback
from monitor.core.times import DAY

COOKIE = "mcc_monitor_session"
SESSION_SECONDS = 30 * DAY


class Access(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


def granted(request: Request, http: Http, now: float) -> Access:
    if not http.needs_a_token:
        return Access.WRITE
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return of_token(token, http)
    cookie = request.cookies.get(COOKIE, "")
    until = cookie.partition(".")[0]
    if not (until.isdecimal() and len(until) < 12 and now < int(until)):
        return Access.NONE
    return _best(cookie, {session(token, int(until)): access for token, access in _tokens(http).items()})


def of_token(token: str, http: Http) -> Access:
    return _best(token.strip(), _tokens(http))


def session(token: str, until: int) -> str:
    """A cookie that any worker can check, that ends with its token, and that does not hold the token."""
    return f"{until}.{hmac.new(token.strip().encode(), f'session {until}'.encode(), 'sha256').hexdigest()}"


def is_own_host(request: Request, http: Http) -> bool:
    """With no token, another site could point a name of its own at this machine, and be let in."""
    if http.needs_a_token:
        return True
    try:
        host = urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        return False
    return is_loopback(host) or host == urlsplit(http.public_url or "").hostname


def is_own_origin(request: Request, http: Http) -> bool:
    """A browser says which page a request comes from. A program that says nothing has no page."""
    if site := request.headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    if (origin := request.headers.get("origin")) is None:
        return True
    host, public = request.headers.get("host"), urlsplit(http.public_url or "")
    return origin in (f"http://{host}", f"https://{host}", f"{public.scheme}://{public.netloc}")


def _tokens(http: Http) -> dict[str, Access]:
    stated = (http.token, Access.WRITE), (http.read_token, Access.READ)
    return {token.get_secret_value(): access for token, access in stated if token}


def _best(offered: str, secrets: dict[str, Access]) -> Access:
    matches = [
        access for secret, access in secrets.items() if hmac.compare_digest(offered.encode(), secret.encode())
    ]
    return max(matches, default=Access.NONE)
