"""`check`: what is wrong with the set-up, and the lines that would fix it."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.options import AsJson, ConfigFile, DatabaseUrl, configured
from monitor.cli.output import print_json, say
from monitor.core.errors import UsageError

if TYPE_CHECKING:
    from monitor.check.examine import Report

_STYLES = {"ok": None, "warning": "yellow", "problem": "bold red"}
_INDENT = " " * 9


def check(
    offline: Annotated[bool, typer.Option("--offline", help="Check only the configuration.")] = False,
    notify: Annotated[bool, typer.Option("--notify", help="Send a test alert to each channel.")] = False,
    config: ConfigFile = None,
    db: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Try the configuration on recent events, and say how to mend it. It writes nothing."""
    if offline and notify:
        raise UsageError("--notify contacts the channels, which --offline forbids; give one of them")
    from monitor.check import examine

    report = examine.check(configured(config, db), time.time(), offline=offline, notify=notify)
    if as_json:
        findings = [
            {
                "level": each.level,
                "kind": each.kind,
                "subject": each.subject,
                "text": each.text,
                "mend": each.fix,
            }
            for each in report.findings
        ]
        print_json({"ok": report.ok, "findings": findings, "mend": report.fix})
    else:
        _print(report)
    raise typer.Exit(0 if report.ok else 1)


def _print(report: "Report") -> None:
    for finding in report.findings:
        first, *rest = finding.text.split("\n")
        say(f"{finding.level:<8} {finding.subject}: {first}", _STYLES[finding.level])
        for line in rest:
            say(f"{_INDENT}  {line}")
        for line in finding.fix.splitlines():
            say(f"{_INDENT}  {line}", "cyan")
    if report.fix:
        say()
        say("# All the mends that were tried. Put them in the configuration, in place of the same entries:")
        for line in report.fix.splitlines():
            say(line)
