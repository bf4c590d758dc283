"""A local HTTP server that keeps what it is sent, and answers as it is told."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    method: str
    path: str
    headers: dict  # with names in lower case
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """`with Receiver() as hook:` send to `hook.url`, then read `hook.bodies` or `hook.wait_for(...)`.

    `judge(request)` may return a status, or (status, headers); it may also block, to be slow.
    """

    def __init__(self, judge=lambda request: 200):
        self.judge = judge
        self.requests = []  # every try
        self.accepted = []  # those that were answered with 2xx
        self._script = deque()
        self._arrival = threading.Condition()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def bodies(self):
        """The JSON of each accepted request."""
        return [request.json for request in self.accepted]

    def answer(self, *answers):
        """The next requests get these, each a status or (status, headers), instead of the judge's."""
        self._script.extend(answers)

    def wait_for(self, wanted=lambda body: True, seconds=10):
        """The first accepted body that is wanted."""
        with self._arrival:
            arrived = self._arrival.wait_for(lambda: any(map(wanted, self.bodies)), seconds)
        assert arrived, f"Not received within {seconds} s. These were: {self.bodies}"
        return next(filter(wanted, self.bodies))

    def _take(self, request):
        self.requests.append(request)
        answer = self._script.popleft() if self._script else self.judge(request)
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        if status < 300:
            with self._arrival:
                self.accepted.append(request)
                self._arrival.notify_all()
        return status, headers


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        status, extra = self.server.receiver._take(Request(self.command, self.path, headers, body))
        echo = f"{self.command} {self.path}".encode()  # as many frameworks' error pages do
        try:
            self.send_response(status)
            for name, value in {"Content-Length": len(echo), **extra}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(echo)
        except ConnectionError:
            pass  # the sender need not wait for the body

    do_GET = do_POST

    def log_message(self, *_):
        pass
