"""The fault run in short. Its scenarios mostly wait, so they run side by side."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.faults import offsets, outages, workers

pytestmark = pytest.mark.slow

SHORT = {"seed": 1, "events": 60_000}
SCENARIOS = {
    "partitioned workers": lambda broker, url: workers.partitioned(broker, url, **SHORT, times=1),
    "a locked file": lambda broker, _: outages.locked(broker, **SHORT, behind="10s", seconds=0),
    "a frozen leader": lambda broker, url: workers.freezes(broker, url, **SHORT, times=1),
    "a full disk": lambda broker, _: outages.full_disk(broker, **SHORT, behind="10s"),
    "kills on SQLite": lambda broker, _: workers.kills(broker, None, **SHORT, times=4),
    "kills on PostgreSQL": lambda broker, url: workers.kills(broker, url, **SHORT, times=4),
    "topics made anew": lambda broker, _: offsets.broken_offsets(broker, 3),
    "offsets lost": lambda broker, _: offsets.broken_offsets(broker, "retention"),
}


@pytest.fixture(scope="module")
def under_way(request, broker, postgres_server):
    chosen = [item.callspec.params["name"] for item in request.session.items if item.path == request.path]
    with ThreadPoolExecutor(4) as pool:
        yield {
            name: pool.submit(SCENARIOS[name], broker, postgres_server.create_database()) for name in chosen
        }


@pytest.mark.parametrize("name", SCENARIOS)
def test_nothing_is_lost_or_doubled(name, under_way):
    result = under_way[name].result()
    assert result.events and result.mistakes == []
