import pytest

from tests.support.daemon import Monitor


@pytest.fixture
def topics(kafka):
    """For predictions and for outcomes, with different numbers of partitions."""
    return kafka.topic(3), kafka.topic(4)


@pytest.fixture
def monitor(tmp_path, kafka, topics):
    return Monitor(tmp_path, kafka=kafka.options, sources=[{"topic": topic} for topic in topics])
