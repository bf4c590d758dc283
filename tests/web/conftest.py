import shutil
from contextlib import closing
from itertools import chain

import pytest

from monitor.store.database import Database
from tests.support.rig import Rig, T, pairs


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    path = tmp_path_factory.mktemp("migrated") / "monitor.db"
    with closing(Database(f"sqlite:///{path}")) as database:
        database.prepare()
    return path


@pytest.fixture
def url(migrated, tmp_path):
    """Of an empty database. Copying one is quicker than migrating."""
    return f"sqlite:///{shutil.copy(migrated, tmp_path)}"


@pytest.fixture
def collapsed(url):
    """Makes a rig whose model `m` was healthy, and has an open alert since it predicts one class."""

    def make(url=url, **settings):
        rig = Rig(url, now=T + 3600, **settings)
        minutes = [[20, 3, 3, 20]] * 50 + [[0, 23, 0, 23]] * 10
        made = (pairs(counts, T + 60 * i, score=0.4, version="1") for i, counts in enumerate(minutes))
        return rig.send([*chain(*made), b"{broken"]).advance()

    return make
