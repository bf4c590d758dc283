"""A server process that cannot outlive the process that started it."""

import signal
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from monitor.core.errors import MonitorError

# However the parent ends, its end of the pipe closes. A watcher then signals the server's process group.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill -s "$0" 0) & exec "$@"'


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


class Server:
    def __init__(self, command: Sequence[str | Path], log: Path, last_signal: str = "KILL", **popen: Any):
        self._log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                ["sh", "-c", _TETHER, last_signal, *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C reaches the parent alone, which can then finish its work
                **popen,
            )

    def wait_for(self, logged: str, seconds: float = 120) -> None:
        deadline = time.monotonic() + seconds
        while True:
            said = self._log.read_text(errors="replace")
            if logged in said:
                return
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise MonitorError(f"The server did not start. Its log ends:\n{said[-2000:]}")
            time.sleep(0.05)

    def stop(self, polite: signal.Signals = signal.SIGTERM) -> None:
        self.process.send_signal(polite)
        try:
            self.process.wait(60)
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.communicate()  # closes the pipe, and waits
