import sqlite3
from contextlib import closing

import pytest

from tests.support.pages import with_a_drop
from tests.support.rig import Rig


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def url(request, url):
    """The URL of an empty database of each kind."""
    return url if request.param == "sqlite" else request.getfixturevalue("postgres")


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("dropped") / "monitor.db"
    return path, with_a_drop(f"sqlite:///{path}")


@pytest.fixture
def dropped(original, url, tmp_path):
    """A rig on which a drop is firing. On SQLite it is a copy, which is quicker."""
    if not url.startswith("sqlite"):
        return with_a_drop(url)
    path, rig = original
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(tmp_path / "monitor.db")) as copy:
        source.backup(copy)
    return Rig(url, now=rig.now, models=rig.config.models)
