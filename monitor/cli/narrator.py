"""Tells the demo in the terminal: what befalls the models, and what the monitor makes of it."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from monitor.cli.output import say

_ALERTS = {"alert_fired": ("ALERT", "bold red"), "alert_resolved": ("RESOLVED", "bold green")}


def tell(speaker: str, text: str, style: str | None = None) -> None:
    say(f"{time.strftime('%H:%M:%S', time.gmtime())}  {speaker:<8}  {text}", style)


def tell_mcc(models: list[dict[str, Any]]) -> None:
    """That of each model's first window."""
    figures = {model["model"]: next(iter(model["windows"].values()))["mcc"] for model in models}
    said = (f"{name} undefined" if mcc is None else f"{name} {mcc:.2f}" for name, mcc in figures.items())
    tell("MCC", "   ".join(said), "dim")


class _Pager(logging.Handler):
    """The log is one of the channels that alerts go to, so this shows what a pager would get."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url

    def emit(self, record: logging.LogRecord) -> None:
        action = getattr(record, "action", "")
        if action in _ALERTS:
            speaker, style = _ALERTS[action]
            tell(speaker, record.getMessage().removeprefix("[RESOLVED] "), style)
            if action == "alert_fired":
                tell("", f"{self._url}/alerts/{vars(record)['alert']}")
        elif action == "alert_updated":
            tell("update", record.getMessage(), "red")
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
