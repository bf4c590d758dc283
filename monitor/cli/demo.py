"""`demo`: the daemon on simulated traffic that goes wrong."""

import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.narrator import paging, tell, tell_mcc
from monitor.cli.run import on_stop

if TYPE_CHECKING:
    from monitor.config import Config
    from monitor.core.events import Batch
    from monitor.demo.story import Story
    from monitor.demo.transport import Transport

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
        paging(f"http://{listen}"),
        TemporaryDirectory(prefix="mcc-monitor-demo-") as folder,
        stage.transport(kafka, partial(tell, "demo")) as transport,
    ):
        config = stage.configure(Path(folder), http={"listen": listen}, **transport.settings)
        story = Story(int(time.time()))
        tell(
            "demo",
            "Replaying ten days of four simulated models, from which the monitor learns what is usual.",
        )
        stage.replay_past(story, config)
        _play(story, transport, config)
    tell("demo", "Stopped. Its broker, topics and database are gone.")


def _play(story: "Story", transport: "Transport", config: "Config") -> None:
    from monitor.daemon.worker import Worker
    from monitor.query.status import models
    from monitor.query.view import View

    def go_on(_: "Batch") -> None:
        if not story.has_begun:
            if worker.http:
                worker.http.listening.wait(_SERVER_START)
            tell("demo", f"The dashboard is at http://{config.http.listen}/ and Ctrl-C stops it all.", "bold")
        for moment in story.until(int(time.time())):
            transport.send(moment.sent)
            for line in moment.lines:
                tell("story", line, "cyan")
            if moment.worth_a_look:
                with worker.database.read() as db:
                    tell_mcc(models(View.of(db, config, time.time())))

    worker = Worker(config, open_feed=transport.open_feed, on_batch=go_on)
    _stop_by(worker.stop)
    worker.run()


def _stop_by(action: Callable[[], object]) -> None:
    """Only the first signal counts, so that a second cannot cut the cleaning up short."""

    def stop() -> None:
        _on_any_stop(lambda: None)
        action()

    _on_any_stop(stop)


def _on_any_stop(action: Callable[[], object]) -> None:
    on_stop(action)
    signal.signal(signal.SIGHUP, lambda *_: action())  # its terminal was closed
