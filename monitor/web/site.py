"""What a route is given: the daemon's settings, database and health, and the time."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, NamedTuple
from urllib.parse import parse_qsl

from fastapi import Depends, Request

from monitor.config import Config
from monitor.core.errors import DatabaseUnavailable
from monitor.core.profile import Profiles
from monitor.query.view import View
from monitor.store import leases, names
from monitor.store.database import Connection, Database
from monitor.store.migrate import State


class _Names(NamedTuple):
    epoch: int
    config: Config
    profiles: Profiles


class Site:
    def __init__(
        self,
        config: Callable[[], Config],
        database: Database,
        errors: Callable[[], list[str]] = list,
        now: Callable[[], float] = time.time,
    ) -> None:
        self.database, self.errors, self.now = database, errors, now
        self._config = config
        self._prepared = False
        self._cached: _Names | None = None

    @property
    def config(self) -> Config:
        """As last reloaded."""
        return self._config()

    @contextmanager
    def read(self) -> Iterator[View]:
        self._require_tables()
        with self.database.read() as db:
            yield self._view(db)

    @contextmanager
    def write(self) -> Iterator[View]:
        self._require_tables()
        with self.database.write() as db:
            yield self._view(db)

    def _require_tables(self) -> None:
        self._prepared = self._prepared or self.database.state() == State.CURRENT
        if not self._prepared:
            raise DatabaseUnavailable("The daemon is still preparing its database")

    def _view(self, db: Connection) -> View:
        # A rewind raises the epoch, and may give the same numbers to other names.
        cached, config, epoch = self._cached, self.config, leases.look(db, leases.LEADER).epoch
        if cached and cached.epoch == epoch:
            catalog = names.refresh(db, cached.profiles.catalog)
        else:
            catalog = names.load(db)
        if not cached or cached.config is not config or cached.profiles.catalog is not catalog:
            self._cached = cached = _Names(epoch, config, Profiles(config.model, catalog))
        return View(db, config, cached.profiles, self.now())


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


async def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


CurrentSite = Annotated[Site, Depends(_site)]
FormFields = Annotated[dict[str, str], Depends(_form)]
