"""Work that PostgreSQL cancels is done again in smaller statements.

No test may be timed, so triggers cancel the statements that are too large, with the error of a timeout.
The fault run has a real `statement_timeout`.
"""

import gc
from contextlib import closing

import pytest

from monitor.core.errors import StatementTimeout
from monitor.core.events import Batch
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.evaluate.evaluator import Evaluator
from monitor.store.splitting import Splitting
from tests.support.rig import Rig, T, outcome, pairs, prediction


@pytest.fixture
def rig(postgres):
    rig = Rig(postgres, now=T + 6 * HOUR)
    with closing(rig.database):
        yield rig


def cancel(rig, operation, table, over, size="count(*)"):
    rows = "NEW" if operation == "INSERT" else "OLD"
    with rig.database.write() as db:
        db.exec_driver_sql(f"""
            CREATE FUNCTION too_slow_{operation}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF (SELECT {size} FROM changed) > {over} THEN RAISE query_canceled; END IF;
                RETURN NULL;
            END $$;
            CREATE TRIGGER too_slow_{operation} AFTER {operation} ON {table}
            REFERENCING {rows} TABLE AS changed EXECUTE FUNCTION too_slow_{operation}()
        """)


def six_hours():
    hours = range(T, T + 6 * HOUR, HOUR)
    return [each for ts in hours for m in range(30) for each in pairs([2, 1, 1, 1], ts, f"m{m}", score=0.5)]


@pytest.mark.parametrize(
    ("operation", "table", "over"),
    [
        ("INSERT", "counts", 200),
        pytest.param("INSERT", "snapshots", 500, marks=pytest.mark.slow),
        pytest.param("INSERT", "scores", 200, marks=pytest.mark.slow),
        pytest.param("DELETE", "snapshots", 9_000, marks=pytest.mark.slow),
    ],
)
def test_applying_evaluating_and_retention_end_as_they_would_have(rig, tmp_path, operation, table, over):
    cancel(rig, operation, table, over)
    unhindered, events = Rig(f"sqlite:///{tmp_path}/other.db", now=rig.now), six_hours()
    for each in (rig, unhindered):
        each.send(events).advance()
        if operation == "DELETE":
            each.advance(each.now + 2 * DAY)
        each.pipeline.apply_retention(each.now)
    assert rig.database.splitting.parts > 1
    assert rig.status()["models"] == unhindered.status()["models"]
    for query in ("* FROM counts", "at, series, window_name, n FROM snapshots", "bins FROM scores"):
        assert sorted(rig.sql(f"SELECT {query}")) == sorted(unhindered.sql(f"SELECT {query}"))


@pytest.mark.slow
def test_a_large_batch_is_stored_in_several_runs_which_join_and_expire(rig):
    cancel(rig, "INSERT", "runs", 2_500_000, "max(length(rows))")
    cancel(rig, "DELETE", "runs", 2_500_000, "sum(length(rows))")
    rig.send(prediction(i, i % 2) for i in range(120_000)).advance()
    assert rig.sql("SELECT count(*) FROM runs") == [(2,)]
    rig.now += 10 * MINUTE
    rig.restart()
    rig.send(outcome(i, 1) for i in range(120_000)).advance()
    assert (rig.counts(), rig.status()["events"]["read"]) == ([60_000, 60_000, 0, 0], 240_000)
    rig.database.splitting.parts = 1
    for day in range(1, 36):
        rig.pipeline.count(Batch([], {}, watermark=rig.now + day * DAY), rig.now + day * DAY)
    assert rig.sql("SELECT count(*) FROM runs") == [(0,)]


@pytest.mark.slow
def test_a_wide_batch_and_its_corrections_are_stored_and_applied_in_parts(rig, tmp_path):
    cancel(rig, "INSERT", "deltas", 220_000, "max(length(counts))")
    unhindered, times = (
        Rig(f"sqlite:///{tmp_path}/other.db", now=rig.now),
        range(T - 12_000 * MINUTE, T, MINUTE),
    )
    for each in (rig, unhindered):
        each.send(prediction(ts, ts % 7 % 2, ts, actual=1) for ts in times)
        each.send(outcome(ts, ts % 11 % 2, ts + HOUR) for ts in times)
    assert rig.sql("SELECT count(*) FROM deltas")[0][0] > 2
    rig.database.splitting.parts = 1024
    assert rig.status()["models"] == unhindered.status()["models"]
    assert sorted(rig.sql("SELECT * FROM counts")) == sorted(unhindered.sql("SELECT * FROM counts"))


def test_work_that_can_be_no_smaller_names_the_setting_and_keeps_no_garbage(rig):
    cancel(rig, "INSERT", "counts", 0)
    rig.send(pairs([1, 1, 1, 1]))
    rig.database.splitting.parts = 64
    gc.collect()
    gc.disable()
    try:
        for _ in range(3):
            try:
                rig.advance()
                pytest.fail("nothing was cancelled")
            except StatementTimeout as error:
                assert "raise `statement_timeout`" in str(error)
        assert (
            sum(type(each) is Evaluator and each._database is rig.database for each in gc.get_objects()) <= 1
        )
    finally:
        gc.enable()
    with rig.database.write() as db:
        db.exec_driver_sql("DROP FUNCTION too_slow_insert CASCADE")
    assert rig.advance().counts() == [1, 1, 1, 1]


def test_statements_grow_back():
    splitting = Splitting()
    splitting.timed_out()
    for _ in range(1_000):
        splitting.succeeded()
    assert splitting.parts == 1
