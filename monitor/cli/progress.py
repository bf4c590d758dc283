"""A progress bar on standard error, for work that turns out to be long."""

import sys
import time
from typing import TYPE_CHECKING

from monitor.cli.output import console

if TYPE_CHECKING:
    from rich.progress import Progress


class Bar:
    """Shows only on a terminal, once the work has taken `delay` seconds, and is erased at the end."""

    def __init__(self, title: str, delay: float = 0.7) -> None:
        self._title, self._delay = title, delay
        self._done = 0
        self._began: float | None = None
        self._shown: Progress | None = None

    def advance(self, more: int, left: int) -> None:
        if not left:
            self.close()
            return
        self._done += more
        self._began = self._began or time.monotonic()
        if not self._shown and sys.stderr.isatty() and time.monotonic() - self._began > self._delay:
            from rich.progress import Progress

            self._shown = Progress(console=console(stderr=True), transient=True, redirect_stdout=False)
            self._shown.add_task(self._title)
            self._shown.start()
        if self._shown:
            self._shown.update(self._shown.task_ids[0], completed=self._done, total=self._done + left)

    def close(self) -> None:
        if self._shown:
            self._shown.stop()
        self._done, self._began, self._shown = 0, None, None
