"""Fixtures for the real parts: a broker, the databases, a browser and the real data."""

import gc
import os
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from monitor.demo.broker import Broker, NoJava
from monitor.demo.jars import find_java
from tests.support.sqlite import migrated_sqlite

settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")

DATA = os.environ.get("MONITOR_TEST_DATA")
collect_ignore = [] if DATA else ["real_data"]


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") == "true" and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nWith CI=true, a skipped test fails the run.", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def data():
    return Path(DATA).resolve()


@pytest.fixture(scope="session")
def java():
    """For a test that starts a Broker of its own, to stop it or to change its settings."""
    try:
        return find_java()
    except NoJava as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def broker(java):
    # The log cleaner looks for topics to compact only every 15 s by default.
    with Broker(settings={"log.cleaner.backoff.ms": 500}) as broker:
        yield broker


@pytest.fixture
def kafka(broker):
    from tests.support.kafka import Kafka

    with Kafka(broker) as kafka:
        yield kafka


@pytest.fixture(scope="session")
def postgres_server():
    """Shared by all tests: one that stops it must start it again."""
    from tests.support.postgres import Postgres, find_postgres

    if not find_postgres():
        pytest.skip("PostgreSQL is not installed (on Debian, postgresql)")
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """The URL of a PostgreSQL database that has the schema and no rows."""
    return postgres_server.create_migrated_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """The URL of a database of each kind that has the schema and no rows."""
    if request.param == "sqlite":
        return migrated_sqlite(tmp_path / "monitor.db")
    return request.getfixturevalue("postgres")


@pytest.fixture(params=["sqlite", "postgresql"])
def empty_database(request, tmp_path):
    """The URL of a database of each kind that has no tables, for tests of the migrations."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'monitor.db'}"
    return request.getfixturevalue("postgres_server").create_database()


@pytest.fixture(scope="session")
def chromium():
    """The browser's path."""
    from tests.support.browser import find_chromium

    return find_chromium() or pytest.skip("There is no Chromium on PATH (on Debian, chromium)")


@pytest.fixture(scope="session", autouse=True)
def _own_cache_folder(tmp_path_factory):
    """A monitor on PostgreSQL keeps its join index in the user's cache folder unless told otherwise."""
    os.environ["MCC_MONITOR_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def rig(tmp_path):
    yield from _rig(f"sqlite:///{tmp_path / 'monitor.db'}")


@pytest.fixture
def any_rig(database):
    yield from _rig(database)


def _rig(url):
    from tests.support.rig import Rig

    rig = Rig(url)
    yield rig
    rig.database.close()


@pytest.fixture
def host_in_new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture(scope="module", autouse=True)
def _freeze_old_objects():
    """The pipeline collects garbage after each failure, which would walk all that earlier tests have left."""
    gc.collect()
    gc.freeze()
