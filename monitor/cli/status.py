"""`status` and `rejects`: what the database says now."""

from typing import Annotated

import typer

from monitor.cli.options import AsJson, ConfigFile, DatabaseUrl, viewing
from monitor.cli.output import print_json, say
from monitor.cli.report import print_daemon, print_report


def status(config: ConfigFile = None, db: DatabaseUrl = None, as_json: AsJson = False) -> None:
    """Show every model's MCC, the open alerts and the monitor's health."""
    from monitor.query import status as query

    with viewing(config, db) as view:
        report = query.status_of(view)
    if as_json:
        print_json(report)
    else:
        print_daemon(report)
        print_report(report)


def rejects(
    reason: Annotated[str | None, typer.Option(help="Show this reason only, with all its samples.")] = None,
    config: ConfigFile = None,
    db: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Show what was set aside, and why."""
    from monitor.query import rejects as query

    with viewing(config, db) as view:
        every = query.rejects(view.db)
    found = [entry for entry in every if reason in (None, entry["reason"])]
    if as_json:
        return print_json(found)
    if not every:
        return say("Nothing was set aside.")
    if not found:
        return say(f"Nothing was set aside as {reason!r}, only as {', '.join(e['reason'] for e in every)}.")
    for entry in found:
        say(f"{entry['reason']}: {entry['n']:,}", "bold")
        for sample in entry["samples"][: None if reason else 3]:
            say(f"  {sample['source']} at {sample['offset']}: {sample['detail']}")
            if sample["excerpt"]:
                say(f"    {sample['excerpt']}", "dim")
    return say("Fix the configuration, restart the daemon, and `rewind` to read them again.")
