"""What a route is given: the daemon's settings, database and health, and the time."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, Request

from monitor.config import Config
from monitor.query.database import Database, Views
from monitor.query.view import View


class Site:
    def __init__(
        self,
        config: Callable[[], Config],
        database: Database,
        errors: Callable[[], list[str]] = list,
        now: Callable[[], float] = time.time,
    ) -> None:
        self.database, self.errors, self.now = database, errors, now
        self._config, self._views = config, Views(database)

    @property
    def config(self) -> Config:
        """The configuration as it was last reloaded."""
        return self._config()

    def read(self) -> AbstractContextManager[View]:
        return self._views.open(self.config, self.now())

    def write(self) -> AbstractContextManager[View]:
        return self._views.open(self.config, self.now(), write=True)


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


async def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


CurrentSite = Annotated[Site, Depends(_site)]
FormFields = Annotated[dict[str, str], Depends(_form)]
