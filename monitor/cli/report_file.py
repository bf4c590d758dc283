"""The option `--report`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.output import printable
from monitor.core.errors import MonitorError, UsageError


def _checked(path: Path | None) -> Path | None:
    """Refuses a bad path before the work starts, so that a mistyped argument overwrites no data."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--report {path} is no name for a web page; give one such as report.html")
    if path and not path.parent.is_dir():
        raise UsageError(f"--report {path} cannot be written, since there is no folder {path.parent}")
    return path


ReportFile = Annotated[
    Path | None,
    typer.Option("--report", metavar="OUT.html", callback=_checked, help="Also write a page, fit to send."),
]


def save(report: str, path: Path) -> None:
    try:
        path.write_text(report, "utf-8")
    except OSError as error:
        raise MonitorError(f"Cannot write the report to {path}: {error.strerror}") from None
    print(printable(f"The report is in {path}"), file=sys.stderr)
