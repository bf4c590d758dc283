"""`delete`: remove models and their history."""

import sys
import time
from typing import Annotated

import typer

from monitor.cli.options import AsJson, ConfigFile, DatabaseUrl, opened
from monitor.cli.output import console, print_json, printable, say
from monitor.core.errors import MonitorError
from monitor.core.labels import composed

_NAMES_SHOWN = 10


def delete(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", parser=composed, help="A name, or a pattern such as 'test-*'.")
    ],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Let its old events count again, if a rewind or replay reads them.")
    ] = False,
    config: ConfigFile = None,
    db: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Delete a model and all its history, after asking. To keep the history, use `retire`."""
    from monitor import delete as deleting

    with opened(config, db) as (settings, database):
        if undo:
            models = deleting.undo(database, model)
            notes = [
                f"The old events of {_listed(models)} will count if `rewind` or `replay` reads them again."
            ]
        else:
            models, predictions = deleting.find(database, model)
            if not yes:
                _confirm(f"Delete {_listed(models)}, and the history of {predictions:,} predictions?")
            deleting.delete(database, settings, models, int(time.time()))
            notes = [f"Deleted {_listed(models)}. Any open pages resolve at the daemon's next step."]
            if awaited := sorted(set(models) & set(settings.named_models)):
                notes.append(
                    f"Take {_listed(awaited)} out of the configuration, or `no_predictions` will fire."
                )
    if as_json:
        print_json({"models": models})
    else:
        for note in notes:
            say(note)


def _confirm(question: str) -> None:
    console(stderr=True).print(printable(f"{question} [y/N] "), end="", soft_wrap=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise MonitorError("Nothing was deleted. Answer y, or give --yes")


def _listed(models: list[str]) -> str:
    if len(models) == 1:
        return models[0]
    more = f" and {len(models) - _NAMES_SHOWN:,} more" if len(models) > _NAMES_SHOWN else ""
    return f"{len(models):,} models ({', '.join(models[:_NAMES_SHOWN])}{more})"
