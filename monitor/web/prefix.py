"""Serves the site under the path of `http.public_url`. Routes and templates go on naming paths from `/`."""

import re
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Quotes in users' text are escaped, so only the templates' own attributes match.
_BEFORE_PATH = re.compile(r'(\s(?:href|src|action|formaction|data-zoom)=")(?=/)')


def with_prefixed_links(markup: str, prefix: str) -> str:
    return _BEFORE_PATH.sub(rf"\g<1>{prefix}", markup) if prefix else markup


class PathPrefix:
    """Takes the prefix off requests and puts it on redirects.

    A request without it is served too: it comes from a probe, a scraper, or a proxy that strips it.
    """

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app, self._prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_prefixed_location(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if location := headers.get("location"):
                    # The router names the host that it was asked for, which may be known only to the proxy.
                    local = urlsplit(location)._replace(scheme="", netloc="")
                    headers["location"] = self._prefix + local.geturl()
            await send(message)

        if scope["type"] == "http" and (scope["raw_path"] + b"/").startswith(f"{self._prefix}/".encode()):
            size = len(self._prefix)
            scope = {
                **scope,
                "path": scope["path"][size:] or "/",
                "raw_path": scope["raw_path"][size:] or b"/",
            }
        await self._app(scope, receive, with_prefixed_location)
