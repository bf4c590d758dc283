"""Lists the commands, and turns their failures into a message and an exit code.

A command imports what it needs when it runs, so that `--help` and the quick ones start at once.
"""

import os
import sys
from typing import Annotated

import typer

from monitor.cli import (
    alerts,
    baseline,
    calc,
    check,
    compare,
    delete,
    demo,
    history,
    replay,
    rewind,
    run,
    status,
)
from monitor.cli.output import printable
from monitor.core import runtime
from monitor.core.errors import MonitorError, UsageError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    run.run,
    demo.demo,
    check.check,
    replay.replay,
    status.status,
    history.history,
    compare.compare,
    alerts.alerts,
    alerts.ack,
    alerts.silence,
    baseline.baseline,
    alerts.retire,
    delete.delete,
    status.rejects,
    rewind.rewind,
    calc.calc,
):
    app.command()(command)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"mcc-monitor {version('mcc-monitor')}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Joins predictions to outcomes, tracks each model's MCC, and says when it drops."""


def main(arguments: list[str] | None = None) -> None:
    runtime.tune()
    try:
        app(arguments, prog_name="mcc-monitor")
    except MonitorError as error:
        _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except Exception as error:
        if os.environ.get("MCC_MONITOR_TRACEBACK"):
            raise
        _fail(
            f"{type(error).__name__}: {error}\nIf this is a bug, MCC_MONITOR_TRACEBACK=1 shows where.",
            1,
        )


def _fail(message: str, code: int) -> None:
    for line in f"Error: {message}".split("\n"):
        print(printable(line), file=sys.stderr)
    sys.exit(code)
