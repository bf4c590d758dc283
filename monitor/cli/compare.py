"""`compare`: whether one model or version beats another."""

from typing import Annotated

import typer

from monitor.cli.history import Clock, End, Start, Zone, print_periods
from monitor.cli.options import AsJson, ConfigFile, DatabaseUrl, viewing
from monitor.cli.output import print_json, say


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="MODEL, MODEL@VERSION or MODEL@NAME=VALUE.")],
    b: Annotated[str, typer.Argument(metavar="B", help="Likewise.")],
    start: Start = None,
    end: End = None,
    tz: Zone = "UTC",
    clock: Clock = "prediction",
    config: ConfigFile = None,
    db: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Give B's MCC less A's, with its interval."""
    from monitor.query import compare as query

    with viewing(config, db) as view:
        found = query.compare(view, a, b, start=start, end=end, tz=tz, clock=clock)
    if as_json:
        return print_json(found)
    print_periods("", [(a, found["a"]), (b, found["b"])])
    say()
    return say(found["verdict"], "bold")
