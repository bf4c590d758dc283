"""Lets only a few questions be worked on at once, since each may take tens of megabytes."""

from asyncio import Semaphore

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send

# Probes, and responding to a page, must never wait behind a year of history.
_NEVER_QUEUED = ("/healthz", "/readyz", "/login", "/static/", "/api/v1/alerts/", "/api/v1/silences")


class Queueing:
    """Scrapes, the API and the pages each have a queue, so a crowd in one does not hold up the others."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        # Python runs one thread at a time, so more places would add memory and no speed.
        self._places = {"/metrics": Semaphore(1), "/api/": Semaphore(2), "/": Semaphore(2)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or scope["path"].startswith(_NEVER_QUEUED):
            await self._app(scope, receive, send)
            return
        places = next(
            (own for start, own in self._places.items() if scope["path"].startswith(start)), self._places["/"]
        )
        must_wait = places.locked()
        async with places:
            # A client that gave up and asked again would otherwise make the queue ever longer.
            if not (must_wait and await Request(scope, receive).is_disconnected()):
                await self._app(scope, receive, send)
