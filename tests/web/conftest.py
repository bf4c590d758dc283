import pytest

from tests.support.rig import Rig, T, pairs


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/monitor.db"


@pytest.fixture
def collapsed(url):
    """Makes a rig whose model `m` was healthy, and has an open alert since it predicts one class."""

    def make(url=url, **settings):
        rig = Rig(url, now=T + 3600, **settings)
        for minute in range(60):
            counts = [20, 3, 3, 20] if minute < 50 else [0, 23, 0, 23]
            rig.send(pairs(counts, T + 60 * minute, score=0.4, version="1"))
        return rig.send([b"{broken"]).advance()

    return make
