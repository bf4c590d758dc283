from itertools import chain

import pytest

from tests.support.rig import Rig, T, pairs
from tests.support.sqlite import migrated_sqlite


@pytest.fixture
def url(tmp_path):
    """The URL of an empty SQLite database."""
    return migrated_sqlite(tmp_path / "monitor.db")


@pytest.fixture
def collapsed(url):
    """Makes a rig whose model `m` was healthy, and has an open alert since it predicts one class."""

    def make(url=url, **settings):
        rig = Rig(url, now=T + 3600, **settings)
        minutes = [[20, 3, 3, 20]] * 50 + [[0, 23, 0, 23]] * 10
        made = (pairs(counts, T + 60 * i, score=0.4, version="1") for i, counts in enumerate(minutes))
        return rig.send([*chain(*made), b"{broken"]).advance()

    return make
