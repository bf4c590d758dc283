"""An outage is one line in the log, and no wait for a server is endless."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from monitor.core.errors import DatabaseUnavailable, Unavailable
from monitor.daemon.health import Health
from monitor.store.database import Database
from tests.support.kafka import eventually

STORIES = {
    "a blip": (["moved", "moved"], []),
    "a broker that stops": (["stopping", *["refused"] * 60, "starting"], ["refused", "Reading works again"]),
    "a new cause": (["refused"] * 9 + ["no topic"] * 30, ["refused", "no topic", "Reading works again"]),
}


@pytest.mark.parametrize(("causes", "logged"), STORIES.values(), ids=STORIES)
def test_only_a_cause_that_lasts_is_logged(causes, logged, caplog):
    caplog.set_level("INFO")
    second = 0
    health = Health(clock=lambda: second)
    health.succeeded("read")
    for cause in causes:
        second += 1
        health.failed("read", Unavailable(cause))
        assert health.errors == [cause]
    health.succeeded("read")
    assert (caplog.messages, health.errors) == (logged, [])


def test_the_jobs_that_one_outage_fails_share_a_line(caplog):
    caplog.set_level("INFO")
    health = Health()
    for job in ("count", "lead", "evaluate"):
        health.failed(job, DatabaseUnavailable(f"seen by {job}"))
    for job in ("count", "lead", "evaluate"):
        assert caplog.messages == ["seen by count"]
        health.succeeded(job)
    assert caplog.messages[1:] == ["The database works again"]


def test_hanging_up_ends_a_wait_for_postgresql(postgres):
    def ask(query):
        with database.read() as db:
            return db.exec_driver_sql(query).all()

    with closing(Database(postgres)) as database, ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(ask, "SELECT pg_sleep(30)")
        eventually(lambda: ask("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        database.hang_up()
        assert isinstance(waiting.exception(10), DatabaseUnavailable)
        assert ask("SELECT 1") == [(1,)]
