"""What the commands share: their common options, and the way to the configuration and the database."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.core.errors import UsageError

if TYPE_CHECKING:
    from monitor.config import Config
    from monitor.store.database import Database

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
    from monitor.config.load import load

    if database == "":  # as from an unset shell variable, which must not select another database
        raise UsageError("--db is empty; give a file or a URL, or leave it out")
    return load(path, database=database)


@contextmanager
def opened(path: Path | None, database: str | None) -> Iterator[tuple["Config", "Database"]]:
    """The configuration, and its database, which must exist."""
    from monitor.store.database import Database

    config = configured(path, database)
    with closing(Database.existing(config.database)) as existing:
        yield config, existing
