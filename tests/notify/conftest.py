from contextlib import closing, contextmanager

import pytest

from monitor.core.errors import Unavailable
from monitor.store.database import Database
from tests.support.receiver import Receiver
from tests.support.sqlite import migrated_sqlite


class Failing(Database):
    """A real database that can be made to refuse writes, or everything."""

    readable = writable = True
    open_transactions = 0

    def read(self):
        return self._watched(super().read(), self.readable)

    def write(self, lease=None):
        return self._watched(super().write(lease), self.readable and self.writable)

    @contextmanager
    def _watched(self, transaction, works):
        if not works:
            raise Unavailable("The database is away")
        self.open_transactions += 1
        try:
            with transaction as db:
                yield db
        finally:
            self.open_transactions -= 1


@pytest.fixture
def store(tmp_path):
    with closing(Failing(migrated_sqlite(tmp_path / "monitor.db"))) as store:
        store.folder = tmp_path
        yield store


@pytest.fixture
def each_store(database, tmp_path):
    with closing(Failing(database)) as store:
        store.folder = tmp_path
        yield store


@pytest.fixture
def hook():
    with Receiver() as hook:
        yield hook
