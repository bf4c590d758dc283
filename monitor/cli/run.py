"""`run`: the daemon."""

import logging
import signal
import sys
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.options import ConfigFile, DatabaseUrl, JsonLogs, configured
from monitor.cli.progress import Bar

if TYPE_CHECKING:
    from monitor.core.events import Batch

log = logging.getLogger(__name__)


def run(
    until_caught_up: Annotated[
        bool,
        typer.Option(
            "--until-caught-up", help="Exit once what the sources hold now is counted and evaluated."
        ),
    ] = False,
    config: ConfigFile = None,
    db: DatabaseUrl = None,
    json_logs: JsonLogs = False,
) -> None:
    """Run the daemon. SIGTERM stops it after its batch; SIGHUP reloads the configuration."""
    # Until there is a worker, there is nothing to finish or to reload.
    on_stop(sys.exit)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    from monitor.cli import logs
    from monitor.daemon.worker import Worker

    logs.start(json_logs)
    with closing(Bar("Catching up")) as bar:

        def show(batch: "Batch") -> None:
            read = sum(piece.counters.read for piece in batch.pieces)
            has_caught_up = batch.watermark is not None
            bar.advance(read, left=0 if has_caught_up else batch.lag)

        worker = Worker(configured(config, db), on_batch=show)
        on_stop(worker.stop)
        signal.signal(signal.SIGHUP, lambda *_: worker.reload(lambda: configured(config, db)))
        log.info("Started, on the database %s", worker.database.name, extra={"action": "started"})
        worker.run(until_caught_up=until_caught_up)
    log.info("Stopped", extra={"action": "stopped"})


def on_stop(action: Callable[[], object]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: action())
