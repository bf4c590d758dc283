"""One HTTP request, with its failure put in words that hold no secret."""

import os
import ssl
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache

import httpx
from pydantic import SecretStr

from monitor.notify.channels.base import NotSent, mute_logs

_DENIALS = (401, 403, 404, 405, 407)

mute_logs("httpx", "httpcore")
_trust = cache(httpx.create_ssl_context)  # reading the certificates takes far longer than a request


def revealed(headers: Mapping[str, SecretStr]) -> dict[str, str]:
    return {name.lower(): value.get_secret_value() for name, value in headers.items()}


def call(
    url: SecretStr,
    body: bytes | None,
    now: float,
    timeout: float,
    headers: Mapping[str, str] | None = None,
) -> None:
    """Posts a JSON body, or gets without one. Only 2xx is success, and a redirect is not followed."""
    method, kind = ("GET", {}) if body is None else ("POST", {"content-type": "application/json"})
    try:
        # The answer's body is never read: it may be endless, and it may echo the address.
        with httpx.stream(
            method,
            url.get_secret_value(),
            content=body,
            headers={"user-agent": "mcc-monitor", **kind, **(headers or {})},
            timeout=timeout,
            verify=_trust(),
        ) as response:
            if not response.is_success:
                raise _refusal(response, now)
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
        raise NotSent(_cause(error)) from None


def _refusal(response: httpx.Response, now: float) -> NotSent:
    status = response.status_code
    reason = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if status >= 500 or status in (408, 425, 429):
        return NotSent(reason, retry_after=_retry_after(response.headers.get("retry-after", ""), now))
    if status < 400:
        return NotSent(
            f"{reason}; redirects are not followed, so set `url` to the final address", refused=True
        )
    if status in _DENIALS:
        return NotSent(f"{reason}; check the address and its credentials", refused=True)
    return NotSent(reason, refused=True)


def _retry_after(header: str, now: float) -> float:
    """Returns the seconds to wait, from a header that gives seconds or a date."""
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(header).timestamp() - now
    return 0


def _cause(error: BaseException) -> str:
    """Returns the system's own words for the failure, since a library's may quote the request."""
    if isinstance(error, httpx.TimeoutException):
        return "no answer in time"
    root = error
    while not isinstance(root, OSError) and (deeper := root.__cause__ or root.__context__):
        root = deeper
    if isinstance(root, ssl.SSLCertVerificationError):
        return "its TLS certificate is not trusted; SSL_CERT_FILE can name a private authority"
    if isinstance(root, ssl.SSLError):
        return "the TLS handshake failed"
    if isinstance(root, OSError) and root.errno:
        return os.strerror(root.errno) if root.errno > 0 else "its host name cannot be looked up"
    return f"the request failed ({type(error).__name__})"
