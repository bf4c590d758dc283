"""`demo`: the daemon on simulated traffic that goes wrong, with a running commentary."""

import logging
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.output import say
from monitor.cli.run import on_stop

if TYPE_CHECKING:
    from monitor.config import Config
    from monitor.core.events import Batch
    from monitor.demo.story import Story
    from monitor.demo.transport import Transport
    from monitor.query.status import ModelStatus

_SERVER_START = 10  # seconds


def demo(
    kafka: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Use this broker, on topics that the demo makes and deletes."),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The dashboard's, if it is free.")] = 8080,
) -> None:
    """Watch simulated models go wrong and recover, here and on the dashboard. It keeps nothing."""
    _stop_by(sys.exit)
    from monitor.demo import stage
    from monitor.demo.story import Story

    listen = stage.free_address(port)
    with (
        _printing_pages(f"http://{listen}"),
        TemporaryDirectory(prefix="mcc-monitor-demo-") as folder,
        stage.transport(kafka, partial(_tell, "demo")) as transport,
    ):
        config = stage.configure(Path(folder), http={"listen": listen}, **transport.settings)
        story = Story(int(time.time()))
        _tell(
            "demo",
            "Replaying ten days of four simulated models, from which the monitor learns what is usual.",
        )
        stage.replay_past(story, config)
        _play(story, transport, config)
    _tell("demo", "Stopped. Its broker, topics and database are gone.")


def _play(story: "Story", transport: "Transport", config: "Config") -> None:
    from monitor.daemon.worker import Worker
    from monitor.query.status import models
    from monitor.query.view import View

    def on_batch(_: "Batch") -> None:
        if not story.has_begun:
            if worker.http:
                worker.http.listening.wait(_SERVER_START)
            _tell(
                "demo", f"The dashboard is at http://{config.http.listen}/ and Ctrl-C stops it all.", "bold"
            )
        for moment in story.until(int(time.time())):
            transport.send(moment.sent)
            for line in moment.lines:
                _tell("story", line, "cyan")
            if moment.shows_mcc:
                with worker.database.read() as db:
                    _tell_mcc(models(View.of(db, config, time.time())))

    worker = Worker(config, open_feed=transport.open_feed, on_batch=on_batch)
    _stop_by(worker.stop)
    worker.run()


def _stop_by(action: Callable[[], object]) -> None:
    """Runs the action on the first signal. Later ones are ignored, so that they cannot cut the cleanup."""

    def stop() -> None:
        _on_any_stop(lambda: None)
        action()

    _on_any_stop(stop)


def _on_any_stop(action: Callable[[], object]) -> None:
    on_stop(action)
    signal.signal(signal.SIGHUP, lambda *_: action())  # its terminal was closed


def _tell(speaker: str, text: str, style: str | None = None) -> None:
    say(f"{time.strftime('%H:%M:%S', time.gmtime())}  {speaker:<8}  {text}", style)


def _tell_mcc(models: list["ModelStatus"]) -> None:
    """Prints the MCC of each model's first window."""
    figures = {model["model"]: next(iter(model["windows"].values()))["mcc"] for model in models}
    said = (f"{name} undefined" if mcc is None else f"{name} {mcc:.2f}" for name, mcc in figures.items())
    _tell("MCC", "   ".join(said), "dim")


class _Pager(logging.Handler):
    """Prints what a pager would get, from the log, which is one of the channels that alerts go to."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url
        self._told: dict[int, str] = {}  # the last text printed for each open alert

    def emit(self, record: logging.LogRecord) -> None:
        action, text = getattr(record, "action", ""), record.getMessage()
        alert = getattr(record, "alert", 0)
        if action == "alert_fired":
            self._told[alert] = text
            _tell("ALERT", text, "bold red")
            _tell("", f"{self._url}/alerts/{alert}")
        elif action == "alert_updated" and self._told.get(alert) != text:
            self._told[alert] = text
            _tell("update", text, "red")
        elif action == "alert_resolved":
            self._told.pop(alert, None)
            _tell("RESOLVED", text.removeprefix("[RESOLVED] "), "bold green")
        elif record.levelno >= logging.WARNING or action == "kafka_download":
            _tell("monitor", self.format(record), "yellow")


@contextmanager
def _printing_pages(url: str) -> Iterator[None]:
    logger, handler = logging.getLogger("monitor"), _Pager(url)
    logging.getLogger().addHandler(logging.NullHandler())  # or libraries' warnings would be printed
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
