"""The fault run's scenarios on three brokers, in short."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.faults import brokers
from tests.support.cluster import ThreeBrokers

pytestmark = pytest.mark.slow

SCENARIOS = {
    "stuck partitions, a slow link": [brokers.stuck_partitions, brokers.throttled],
    "cut off": [brokers.cut_off],
    "lost brokers": [brokers.lost_brokers],
}


@pytest.fixture(scope="module")
def cluster(java):
    with ThreeBrokers() as cluster:
        yield cluster


@pytest.mark.parametrize("side_by_side", SCENARIOS.values(), ids=SCENARIOS)
def test_nothing_is_lost_or_doubled_or_left_unread_in_silence(cluster, side_by_side):
    with ThreadPoolExecutor() as pool:
        for result in pool.map(lambda run: run(cluster, 1, events=20_000, behind="10s"), side_by_side):
            assert result.events and result.mistakes == []
