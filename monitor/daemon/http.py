"""The HTTP server, on a thread of its own, so that neither its start nor its failure holds up reading."""

import logging
import os
import socket
from collections.abc import Callable
from threading import Event, Thread
from typing import TYPE_CHECKING

from monitor.config.http import Http

if TYPE_CHECKING:
    import uvicorn
    from starlette.types import ASGIApp

log = logging.getLogger(__name__)


class HttpServer:
    """Starts at once. `make_app` is called on the server's thread, since its imports are slow."""

    def __init__(self, http: Http, make_app: Callable[[], "ASGIApp"], retry_seconds: float = 2) -> None:
        self.url: str | None = None
        self.listening = Event()
        self._http, self._make_app, self._retry_seconds = http, make_app, retry_seconds
        self._closing = Event()
        self._server: uvicorn.Server | None = None
        self._thread = Thread(target=self._run, name="http", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._server:
            self._server.should_exit = True
        self._thread.join(5)

    def _run(self) -> None:
        try:
            if listener := self._listen():
                with listener:
                    self._serve(listener)
        except Exception:
            log.exception("The HTTP server has failed. Monitoring goes on", extra={"action": "http_failed"})

    def _listen(self) -> socket.socket | None:
        """Waits for the address: its holder may be a worker that this one is to replace."""
        family = socket.AF_INET6 if ":" in self._http.address[0] else socket.AF_INET
        has_logged = False
        while True:
            try:
                return socket.create_server(self._http.address, family=family)
            except OSError as error:
                if not has_logged:
                    log.warning(
                        "Cannot listen on %s: %s. Monitoring goes on, and the dashboard and API start "
                        "once it is free; `http.listen` names another address",
                        self._http.listen,
                        _reason(error),
                        extra={"action": "http_waiting"},
                    )
                has_logged = True
            if self._closing.wait(self._retry_seconds):
                return None

    def _serve(self, listener: socket.socket) -> None:
        import uvicorn

        # Without this, each small answer would wait 40 ms for the client's acknowledgement of its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        settings = uvicorn.Config(
            self._make_app(),
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(settings)
        if not self._closing.is_set():
            self.url = f"http://{self._http.listen.rpartition(':')[0]}:{listener.getsockname()[1]}"
            log.info("The dashboard is at %s", self.url, extra={"action": "http_listening", "url": self.url})
            self.listening.set()
            self._server.run([listener])


def _reason(error: OSError) -> str:
    # The errors of a name lookup have negative numbers.
    if error.errno and error.errno > 0:
        return os.strerror(error.errno)
    return "the host is unknown"
