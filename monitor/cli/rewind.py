"""`rewind`: take back what was read, so that it is read again."""

import time
from contextlib import ExitStack
from typing import Annotated

import typer

from monitor.cli.options import AsJson, ConfigFile, DatabaseUrl, opened
from monitor.cli.output import print_json, say
from monitor.core.times import rfc3339


def rewind(
    to: Annotated[
        str, typer.Option(metavar="TIME", help="When it was read: start, a time, or how long ago, as in 6h.")
    ],
    discard: Annotated[
        bool, typer.Option("--discard", help="Also take back, and so lose, what the sources no longer hold.")
    ] = False,
    config: ConfigFile = None,
    db: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Take back what was read since some time. The daemon then reads it again."""
    from monitor import rewind as rewinding
    from monitor.query.periods import instant, time_zone

    now = time.time()
    since = 0 if to.strip().lower() == "start" else instant(to, now, time_zone("UTC"))
    with opened(config, db) as (settings, database), ExitStack() as stack:
        serves = (lambda *_: True) if discard else stack.enter_context(rewinding.sources_now(settings, now))
        done = rewinding.rewind(database, settings, since, int(now), serves)
    reached = None if done.to is None else rfc3339(done.to)
    if as_json:
        print_json(done._asdict() | {"to": reached})
        return
    if done.held_by:
        say(f"Cannot go back beyond {reached}: {done.held_by}. Those counts stay as they are.", "yellow")
    if not done.events:
        say("Nothing was taken back.")
        return
    say(f"Took back {done.events:,} events, to {reached or 'the start'}.")
    say("The daemon reads them again: at once if it is running, with the configuration that it has loaded.")
