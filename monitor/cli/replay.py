"""`replay`: files through the same pipeline, as a backtest."""

import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from monitor.cli.options import AsJson, ConfigFile, configured_to_continue
from monitor.cli.output import print_json, printable
from monitor.cli.progress import Bar
from monitor.cli.report import print_report
from monitor.cli.report_file import ReportFile, save
from monitor.core.errors import UsageError


def _text(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def replay(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="JSON Lines, CSV, Parquet or xlsx, gzipped or not, or a folder."
        ),
    ],
    field: Annotated[
        list[str] | None, _text("NAME=PATH", "Where a field is, as in score=prob or segments=country,os.")
    ] = None,
    format: Annotated[str | None, _text("NAME", "The events' format, such as sagemaker.")] = None,
    timezone: Annotated[str | None, _text("ZONE", "The zone of times that have none.")] = None,
    date_format: Annotated[str | None, _text("PATTERN", "How dates are written, as in %d/%m/%Y.")] = None,
    decimal: Annotated[str | None, _text("MARK", "The decimal mark, where it is ambiguous.")] = None,
    sheet: Annotated[str | None, _text("NAME", "The workbook's sheet.")] = None,
    encoding: Annotated[str | None, _text("NAME", "The text's encoding, if not UTF-8.")] = None,
    report_file: ReportFile = None,
    config: ConfigFile = None,
    db: Annotated[
        str | None, typer.Option("--db", metavar="URL", help="Keep the counts and alerts here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure files, and list the alerts they would have raised. It sends nothing."""
    from monitor.backtest import inputs_of, reported

    settings, now = configured_to_continue(config, db), time.time()
    stated = {"format": format, "timezone": timezone, "date_format": date_format}
    stated |= {"decimal": decimal, "sheet": sheet, "encoding": encoding}
    reading = {key: value for key, value in stated.items() if value is not None}
    inputs = inputs_of(files, settings, _fields(field or []), reading)
    left = sum(path.stat().st_size for path, _ in inputs if path.is_file())

    def advance(more: int) -> None:
        nonlocal left
        left -= more
        bar.advance(more, max(left, 1))

    with (
        closing(Bar("Replaying")) as bar,
        reported(inputs, settings, now, keep=db is not None, infer=config is None, advance=advance) as (
            report,
            view,
        ),
    ):
        bar.close()
        if report_file:
            from monitor.web.pages.report import replay_report

            save(replay_report(view, settings, now), report_file)
    if as_json:
        print_json(report)
    else:
        print_report(report, alerts_title="Alerts that this configuration would have raised")
    # The report has shown its warnings, and each model's notes.
    shown = {*report["warnings"], *(f"{m['model']}: {note}" for m in report["models"] for note in m["notes"])}
    for line in "\n".join(line for line in report["help"] if line not in shown).splitlines():
        print(printable(line), file=sys.stderr)


def _fields(options: list[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    by_class: dict[str, str] = {}
    for option in options:
        name, equals, path = (part.strip() for part in option.partition("="))
        if not equals or not path:
            raise UsageError(f"--field {option!r} is not NAME=PATH, as in --field score=probability")
        if name == "segments":
            fields.setdefault(name, []).extend(part.strip() for part in path.split(","))
        elif name.startswith("probabilities."):
            by_class[name.partition(".")[2]] = path
        else:
            fields[name] = None if path == "null" else path
    return fields | ({"probabilities": by_class} if by_class else {})
