"""Tells the demo in the terminal: what befalls the models, and what the monitor makes of it."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from monitor.cli.output import say

if TYPE_CHECKING:
    from monitor.query.status import ModelStatus


def tell(speaker: str, text: str, style: str | None = None) -> None:
    say(f"{time.strftime('%H:%M:%S', time.gmtime())}  {speaker:<8}  {text}", style)


def tell_mcc(models: list["ModelStatus"]) -> None:
    """That of each model's first window."""
    figures = {model["model"]: next(iter(model["windows"].values()))["mcc"] for model in models}
    said = (f"{name} undefined" if mcc is None else f"{name} {mcc:.2f}" for name, mcc in figures.items())
    tell("MCC", "   ".join(said), "dim")


class _Pager(logging.Handler):
    """The log is one of the channels that alerts go to, so this shows what a pager would get."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url
        self._told: dict[int, str] = {}  # of each open alert

    def emit(self, record: logging.LogRecord) -> None:
        action, text = getattr(record, "action", ""), record.getMessage()
        alert = getattr(record, "alert", 0)
        if action == "alert_fired":
            self._told[alert] = text
            tell("ALERT", text, "bold red")
            tell("", f"{self._url}/alerts/{alert}")
        elif action == "alert_updated" and self._told.get(alert) != text:
            self._told[alert] = text
            tell("update", text, "red")
        elif action == "alert_resolved":
            self._told.pop(alert, None)
            tell("RESOLVED", text.removeprefix("[RESOLVED] "), "bold green")
        elif record.levelno >= logging.WARNING or action == "kafka_download":
            tell("monitor", self.format(record), "yellow")


@contextmanager
def paging(url: str) -> Iterator[None]:
    logger, handler = logging.getLogger("monitor"), _Pager(url)
    logging.getLogger().addHandler(logging.NullHandler())  # or libraries' warnings would be printed
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
