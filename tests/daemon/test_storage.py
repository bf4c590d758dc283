"""Failed commits, a damaged cache, growth and restores, with no broker and on a clock that the test moves."""

import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from itertools import count
from threading import Timer

import pytest
from sqlalchemy import event, exc

from monitor.core.errors import DatabaseUnavailable
from monitor.core.times import HOUR, MINUTE
from monitor.evaluate.retention import apply_retention
from monitor.join import index
from monitor.join.cache import Cache
from monitor.store import intake, outbox
from monitor.store.database import Database
from monitor.store.leases import LeaseLost
from monitor.store.progress import WHOLE
from monitor.store.schema import metadata
from tests.support.judge import stored_counts
from tests.support.postgres import find_postgres
from tests.support.rig import B_COUNTS, Rig, T, b_outcomes, b_predictions, base_set, pairs


@pytest.fixture
def small_runs(monkeypatch):
    monkeypatch.setattr(index, "LARGE", 8)


def cache_of(rig):
    return intake.cache_folder(rig.config, rig.database)


@pytest.mark.slow
@pytest.mark.parametrize("restart", [False, True], ids=["going on", "restarting"])
def test_a_failure_at_every_step_leaves_what_an_unbroken_run_does(tmp_path, database, restart):
    settings = {"windows": ["10"], "models": {"m": {"floor": {"mcc": 0.3, "min_pairs": 10}}}}
    story = [base_set("a"), pairs([1, 4, 4, 1], T + HOUR), pairs([5, 0, 0, 5], T + 2 * HOUR)]
    unbroken, broken = Rig(f"sqlite:///{tmp_path}/unbroken.db", **settings), Rig(database, **settings)
    fuse = []

    def step(_connection, _cursor=None, statement="COMMIT", *_):
        if statement.startswith(("INSERT", "UPDATE", "DELETE", "COMMIT")) and fuse and not fuse.pop():
            raise exc.OperationalError(statement, None, OSError("sabotage"))

    def persist(work):
        """Fails it at its first step, then at its second, and so on until it gets through."""
        for steps in count():
            fuse[:] = [False] + [True] * steps
            with suppress(DatabaseUnavailable):
                work()
                fuse.clear()
                return steps
            if restart:
                broken.restart()
        return None

    for name in ("before_cursor_execute", "commit"):
        event.listen(broken.database._writer, name, step)
    failures = 0
    with closing(unbroken.database), closing(broken.database):
        for events in story:
            unbroken.send(events).advance(unbroken.now + HOUR)
            failures += persist(lambda events=events: broken.send(events))
            failures += persist(lambda: broken.advance(unbroken.now))
        notices = "SELECT firing FROM outbox ORDER BY id"
        assert failures > 50 and unbroken.sql(notices) == broken.sql(notices) == [(True,), (False,)]
        assert stored_counts(broken) == stored_counts(unbroken)
        for query in (
            "SELECT * FROM snapshots ORDER BY at",
            "SELECT fired_at, resolved_at, summary FROM alerts",
        ):
            assert broken.sql(query) == unbroken.sql(query)


DAMAGE = {
    "deleted": lambda path: shutil.rmtree(path.parent.parent, ignore_errors=True),
    "cut short": lambda path: path.write_bytes(b""),
    "overwritten": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "renamed": lambda path: path.rename(path.with_suffix(".old.run")),
}


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_cache_is_made_again(small_runs, rig, damage, restart):
    rig.send(b_predictions())
    (file,) = cache_of(rig).rglob("*.run")
    whole = file.read_bytes()
    damage(file)
    if restart:
        rig.restart()
    assert rig.send(b_outcomes()).counts() == B_COUNTS
    assert file.read_bytes() == whole and len(list(file.parent.iterdir())) == 2


def test_a_standby_shares_the_files_and_only_a_dead_writers_are_swept(small_runs, rig, caplog):
    standby = intake.Indexes(rig.config, cache_of(rig))
    for copy in range(20):
        rig.send(base_set(f"{copy}-"))
        with rig.database.read() as db:
            standby.sync(db, [WHOLE])
    folder = cache_of(rig) / "all"
    files = set(folder.iterdir())
    assert len(files) == len(standby[WHOLE].runs) < 5 and not caplog.records
    shutil.copytree(folder, cache_of(rig) / "7")
    (folder / "killed.part").write_bytes(b"half")
    with Cache(folder)._new_file() as (being_written, _):
        intake.sweep_cache(rig.database, cache_of(rig))
        assert set(cache_of(rig).glob("*/*")) == {*files, being_written}


def test_ten_horizons_grow_nothing_but_hourly_history(small_runs, rig):
    rig.restart(
        horizon="1d", step="1h", models={"*": {"floor": {"mcc": 0.3, "window": "2h", "min_pairs": 9}}}
    )
    history, sizes = {"counts", "scores", "snapshots", "alerts", "transitions"}, []
    for _ in range(10):
        for turn in range(8):
            rig.send(pairs([30, 20, 20, 30] if turn < 4 else [45, 5, 5, 45], rig.now, score=0.5))
            rig.advance(rig.now + 3 * HOUR)
            with rig.database.write() as db:
                apply_retention(db, rig.config, rig.now)
                db.exec_driver_sql(f"UPDATE outbox SET state = 'sent', tried_at = {rig.now} WHERE tries = 0")
                db.exec_driver_sql("UPDATE outbox SET tries = 1")
                outbox.prune(db, [], rig.now)
        size = {
            name: rig.sql(f"SELECT count(*) FROM {name}")[0][0] for name in metadata.tables.keys() - history
        }
        size["chunks"] = rig.sql("SELECT sum(size) FROM chunks")[0][0]
        size["cache"] = sum(path.stat().st_size for path in cache_of(rig).rglob("*.run"))
        sizes.append(size)
    assert sizes[-1]["cache"] and sizes[-1]["outbox"]
    # A week of notices and of label delays is kept.
    peaks = {name: max(size[name] for size in sizes[:8]) for name in sizes[0]}
    assert {name: size for name, size in sizes[9].items() if size > peaks[name]} == {}, sizes


def test_a_worker_waits_for_another_that_is_making_the_same_sqlite_file(tmp_path):
    path = tmp_path / "new.db"
    with closing(sqlite3.connect(path, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        release = Timer(0.2, other.rollback)
        release.start()
        try:
            with closing(Database(str(path))) as database, database.write() as db:
                assert db.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        finally:
            release.join()


def backup(rig, folder):
    """By the commands in docs/operations.md. Returns what restores it."""
    if rig.database.file:
        with closing(sqlite3.connect(rig.database.file)) as db:
            db.execute(f"VACUUM INTO '{folder / 'backup.db'}'")

        def restore():
            rig.database.close()
            for suffix in ("-wal", "-shm"):
                rig.database.file.with_name(rig.database.file.name + suffix).unlink(missing_ok=True)
            shutil.copy(folder / "backup.db", rig.database.file)

        return restore
    url, dump, programs = rig.config.database, folder / "monitor.dump", find_postgres()
    subprocess.run([programs / "pg_dump", "--format=custom", "--file", dump, url], check=True)
    restore = [programs / "pg_restore", "--clean", "--single-transaction", "--dbname", url, dump]
    return lambda: subprocess.run(restore, check=True)


def test_a_restored_backup_reads_on_from_its_own_offsets(small_runs, any_rig, tmp_path):
    rig = any_rig.send(b_predictions()).advance()
    restore = backup(rig, tmp_path)
    rig.send(b_outcomes()).send(base_set("later")).advance(rig.now + MINUTE)
    restore()
    with pytest.raises(LeaseLost, match="gone back in time"):
        rig.send(base_set("even later"))
    rig.restart()
    assert rig.pipeline.positions()["events/0"].offset == 10
    rig.send(b_outcomes() + base_set("later"))
    assert rig.counts() == [2 * n for n in B_COUNTS]
