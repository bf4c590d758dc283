"""How the commands and the web server reach the database."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from monitor.config import Config
from monitor.core.errors import DatabaseUnavailable
from monitor.core.profile import Profiles
from monitor.query.view import View
from monitor.store import leases, names, settings
from monitor.store.database import Connection, Database
from monitor.store.migrate import State

__all__ = ["Connection", "Database", "Views", "stored_config", "stored_config_at"]


def stored_config(database: Database, defaults: Config) -> Config:
    """Returns the defaults, overlaid with the settings that the database holds, if it holds any."""
    with database.read() as db:
        stated = settings.load(db)
    return defaults if stated is None else defaults.with_stored(stated)


def stored_config_at(defaults: Config) -> Config:
    """Returns the same for the configured database, which need not exist yet."""
    with closing(Database(defaults.database)) as database:
        if database.state() == State.EMPTY:
            return defaults
        database.prepare()
        return stored_config(database, defaults)


class _Resolved(NamedTuple):
    epoch: int
    config: Config
    profiles: Profiles


class Views:
    """Opens a server's transactions. It keeps the profiles until the catalog or the settings change."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._has_tables = False
        self._resolved: _Resolved | None = None

    @contextmanager
    def open(self, config: Config, now: float, *, write: bool = False) -> Iterator[View]:
        self._has_tables = self._has_tables or self._database.state() == State.CURRENT
        if not self._has_tables:
            raise DatabaseUnavailable("The daemon is still preparing its database")
        with self._database.write() if write else self._database.read() as db:
            yield View(db, config, self._profiles(db, config), now)

    def _profiles(self, db: Connection, config: Config) -> Profiles:
        # A rewind raises the epoch, and may give the same numbers to other names.
        last, epoch = self._resolved, leases.look(db, leases.LEADER).epoch
        catalog = names.refresh(db, last.profiles.catalog) if last and last.epoch == epoch else names.load(db)
        if not last or last.config is not config or last.profiles.catalog is not catalog:
            self._resolved = last = _Resolved(epoch, config, Profiles(config.model, catalog))
        return last.profiles
