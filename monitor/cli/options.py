"""What the commands share: their common options, and the way to the configuration and the database."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.core.errors import UsageError

if TYPE_CHECKING:
    from monitor.config import Config
    from monitor.query.database import Database
    from monitor.query.view import View

ConfigFile = Annotated[
    Path | None,
    typer.Option("-c", "--config", metavar="FILE", envvar="MCC_MONITOR_CONFIG", help="The configuration."),
]
DatabaseUrl = Annotated[
    str | None, typer.Option("--db", metavar="URL", help="The database, in place of the configuration's.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
JsonLogs = Annotated[
    bool, typer.Option("--json-logs", envvar="MCC_MONITOR_JSON_LOGS", help="Log one JSON object a line.")
]


def configured(path: Path | None, database: str | None) -> "Config":
    """Returns the configuration in a file, or the defaults. It does not touch the database."""
    from monitor.config.load import load

    if database == "":  # as from an unset shell variable, which must not select another database
        raise UsageError("--db is empty; give a file or a URL, or leave it out")
    return load(path, database=database)


def configured_to_continue(path: Path | None, database: str | None) -> "Config":
    """Returns the configuration for adding to a database. With no file, it keeps that database's settings."""
    from monitor.query.database import stored_config_at

    config = configured(path, database)
    return stored_config_at(config) if path is None and database is not None else config


@contextmanager
def opened(path: Path | None, database: str | None) -> Iterator[tuple["Config", "Database"]]:
    """Yields the configuration and its database, which must exist. With no file, stored settings apply."""
    from monitor.query.database import Database, stored_config

    config = configured(path, database)
    with closing(Database.existing(config.database)) as existing:
        yield (config if path else stored_config(existing, config)), existing


@contextmanager
def viewing(path: Path | None, database: str | None, *, write: bool = False) -> Iterator["View"]:
    """Yields one consistent view of the database, as of now."""
    from monitor.query.view import View

    with opened(path, database) as (config, existing), existing.write() if write else existing.read() as db:
        yield View.of(db, config, time.time())
