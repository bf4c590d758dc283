import sqlite3
from contextlib import closing

import pytest

from tests.support.pages import with_a_drop
from tests.support.rig import Rig


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("dropped") / "monitor.db"
    return path, with_a_drop(f"sqlite:///{path}")


@pytest.fixture
def dropped(original, url, tmp_path):
    """A copy of a rig on which a drop is firing."""
    path, rig = original
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(tmp_path / "monitor.db")) as copy:
        source.backup(copy)
    return Rig(url, now=rig.now, models=rig.config.models)
