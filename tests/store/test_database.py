"""Migrations, leases and stored values, on each database."""

import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from monitor.core.counts import Cells, Clock
from monitor.core.errors import MonitorError, UsageError
from monitor.store import chunks, counts, leases, migrate
from monitor.store.database import Database
from monitor.store.schema import metadata
from tests.support.daemon import command, command_in_subprocess
from tests.support.rig import T, base_set, four, pairs


def test_the_migrations_make_the_schema(empty_database, tmp_path):
    """A new SQLite file is made from schema.py and views.py, so it must equal a migrated one in all."""
    with closing(Database(empty_database)) as migrated, migrated.write() as db:
        migrate.upgrade(db)
        context = MigrationContext.configure(db, opts={"version_table": migrate.VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        if migrated.file:
            with closing(Database(str(tmp_path / "new.db"))) as new:
                new.prepare()
                with new.read() as made:
                    assert described(made) == described(db)


def described(db):
    """Returns what an SQLite file holds, whatever the order of its columns and the spacing of its SQL."""
    found = {}
    for kind, name, sql in db.exec_driver_sql("SELECT type, name, sql FROM sqlite_master").all():
        if kind == "table" and name != "sqlite_sequence":
            columns = {row[1:] for row in db.exec_driver_sql(f"PRAGMA table_info({name})")}
            rows = db.exec_driver_sql(f"SELECT * FROM {name}").all()
            found[name] = columns, rows, "AUTOINCREMENT" in sql, "WITHOUT ROWID" in sql
        elif kind != "table" and sql:
            found[name] = sql.replace('"', "").split()
    return found


def test_a_new_sqlite_file_needs_no_alembic(tmp_path):
    script = f"""
import sys
from monitor.store.database import Database
Database({str(tmp_path / "new.db")!r}).prepare()
assert "alembic" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_workers_that_start_together_migrate_once(empty_database):
    with ThreadPoolExecutor(2) as pool:
        replays = pool.map(
            lambda _: command_in_subprocess("replay", "/dev/null", "--db", empty_database), range(2)
        )
        assert all("already exists" not in done.stderr and "locked" not in done.stderr for done in replays)
    with closing(Database(empty_database)) as made:
        assert made.state() == migrate.State.CURRENT


@pytest.mark.parametrize("name", ["run", "status"])
def test_a_database_of_a_newer_release_is_refused_untouched(tmp_path, name):
    path = tmp_path / "newer.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"CREATE TABLE {migrate.VERSION_TABLE} AS SELECT '9999' AS version_num")
    before, done = path.read_bytes(), command(name, "--db", path)
    assert (done.returncode, "newer mcc-monitor" in done.stderr, path.read_bytes()) == (1, True, before)


def test_reading_makes_no_database(tmp_path):
    with pytest.raises(MonitorError, match="holds nothing yet"):
        Database.existing(f"sqlite:///{tmp_path}/typo.db")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "url",
    ["mysql://u:hunter2@h/d", "postgresql://u:hunter2@h:port/d", "postgresql://u:a@hunter2@h/d", "sqlite://"],
)
def test_a_bad_url_is_explained_without_its_password(url):
    with pytest.raises(UsageError) as refusal:
        Database(url)
    assert "hunter2" not in str(refusal.value)


def test_a_worker_that_lost_its_lease_commits_nothing(any_rig):
    database = any_rig.database
    with database.write() as db:
        seen = leases.look(db, leases.LEADER)
        first = leases.take(db, seen, "first")
        assert leases.take(db, seen, "too slow") is None
    with database.write() as db:
        second = leases.take(db, first, "second")
    with pytest.raises(leases.LeaseLost), database.write(first):
        pytest.fail("the fence let it through")
    with database.write(second) as db:
        assert leases.look(db, leases.LEADER).holder == "second"


def test_snapshots_come_back_exact(any_rig):
    rig, huge, stamp = any_rig, np.array([70_000, 9_000, 6_000, 65_000]) * 10**6, "2026-01-15T17:29:00+05:30"
    rig.now = T
    sets = {"b": [4, 1, 2, 3], "huge": [1, 1, 1, 1], "chance": [2, 2, 3, 3], "stuck": [0, 3, 0, 7]}
    rig.send([event for model, counted in sets.items() for event in pairs(counted, stamp, model)]).status()
    ((series,),), labels = (
        rig.sql("SELECT id FROM series WHERE model = 'huge'"),
        dict(rig.sql("SELECT label, id FROM labels")),
    )
    actual, predicted = (np.array([labels[label] for label in side]) for side in ("1100", "1010"))
    with rig.database.write() as db:
        counts.add(
            db, Clock.LABEL, Cells(np.full(4, T - 60), np.full(4, series), actual, predicted, huge - 1), None
        )
    rig.advance()

    query = "SELECT model, tp, fn, fp, tn, mcc, undefined, time FROM mcc_history WHERE window_name = '1h'"
    rows = {model: row for model, *row in rig.sql(query)}
    assert {model: row[:4] for model, row in rows.items()} == sets | {"huge": huge.tolist()}
    assert rows["b"][4] == pytest.approx(10 / 600**0.5, abs=1e-15)
    assert rows["huge"][4] == pytest.approx(0.800499, abs=1e-6)
    assert (rows["chance"][4:6], rows["stuck"][4:6]) == ([0, None], [None, "one_predicted_class"])
    assert rows["b"][6] in ("2026-01-15 12:00:00", datetime(2026, 1, 15, 12, tzinfo=UTC))
    as_json = json.loads(json.dumps(rig.model("huge"), allow_nan=False))
    assert four(as_json["windows"]["1h"]) == huge.tolist()


def test_small_batches_are_merged_in_the_database(rig):
    for copy in range(100):
        rig.send(base_set(f"{copy}")).status()
    assert rig.sql("SELECT COUNT(*) FROM runs")[0][0] < 10
    with rig.database.read() as db:
        assert len(chunks.TOTALS.outline(db)) < 10
    rig.restart()
    assert rig.send(base_set("7")).counts() == [400, 100, 200, 300]
