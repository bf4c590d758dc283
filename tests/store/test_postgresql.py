"""PostgreSQL as people run it: behind a pooler, in other encodings, and shared with other programs."""

import json
from contextlib import closing

import psycopg
import pytest

from monitor.check.services import examine_database
from monitor.check.setup import Level
from monitor.config import Config
from monitor.core.errors import MonitorError, UsageError
from monitor.store import leases, migrate
from monitor.store.database import Database
from tests.support.daemon import Monitor, command
from tests.support.postgres import find_pgbouncer
from tests.support.rig import B_COUNTS, Rig, base_set, four, pairs


@pytest.fixture
def url(postgres_server):
    return postgres_server.create_database()


@pytest.fixture
def pooled(postgres_server):
    if not find_pgbouncer():
        pytest.skip("PgBouncer is not installed (on Debian, pgbouncer)")
    return postgres_server.pooled


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as db:
        done = db.execute(statement)
        return done.description and done.fetchall()


def problem(url, **settings):
    """Returns what `check` finds wrong, having seen that a start agrees."""
    config = Config.model_validate({"database": url, **settings})
    (result,) = examine_database(config, offline=False)
    with closing(Database(config.database)) as database:
        try:
            database.prepare()
        except MonitorError as error:
            assert (result.level, result.text) == (Level.PROBLEM, str(error))
            return str(error)
    assert result.level is Level.OK
    return None


def test_behind_pgbouncer_it_counts_and_leaves_nothing_in_the_sessions(url, pooled):
    with pooled(url, sessions=2) as through:
        assert not problem(through, schema="mcc")
        rigs = [Rig(f"{through}?schema=mcc") for _ in range(2)]
        for turn, rig in enumerate(rigs):
            rig.restart()
            for copy in range(7):  # The driver would prepare a statement at its sixth use.
                rig.send(base_set(f"{turn}-{copy}"))
        assert rig.advance().counts() == [14 * n for n in B_COUNTS]
        state = "SELECT current_schema(), (SELECT count(*) FROM pg_prepared_statements)"
        assert sql(through, state) == sql(through, state) == [("public", 0)]
        for rig in rigs:
            rig.database.close()


def test_a_pooler_that_allows_no_transactions_is_a_problem(url, pooled):
    with pooled(url, "statement") as through:
        assert "statement pooling mode" in problem(through)


@pytest.mark.parametrize("encoding", ["LATIN1", "EUC_JP"])
def test_an_encoding_that_lacks_some_characters_is_refused_untouched(postgres_server, encoding):
    url = postgres_server.create_database(encoding)
    assert f"has the encoding {encoding}" in problem(url)
    assert sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


def test_what_such_a_database_already_holds_can_be_read(postgres_server):
    url = postgres_server.create_database("LATIN1")
    with closing(Database(url)) as database, database.write() as db:
        migrate.upgrade(db)
    assert command("status", "--db", url).returncode == 0
    assert "pg_dump" in problem(url)


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "UTF8"])
def test_any_name_is_kept_whatever_the_clients_encoding(postgres_server, encoding, monkeypatch):
    url = postgres_server.create_database(encoding)
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    rig = Rig(url).send([*pairs({("猫", "é"): 1}, model="不正検知🙂"), "{坏".encode()]).advance()
    assert rig.model("不正検知🙂")["total"]["labels"] == ["é", "猫"]
    rig.database.close()


@pytest.mark.slow
def test_a_schema_keeps_the_monitor_from_the_users_tables(url, tmp_path):
    sql(url, "CREATE TABLE labels AS SELECT 'mine' AS label; CREATE VIEW alerts AS SELECT 1")
    assert "`alerts`, `labels`" in problem(url)
    assert "`schema: mcc_monitor`" in problem(url)
    (tmp_path / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in base_set()))
    sources = [{"file": "events.jsonl"}]
    Monitor(tmp_path, database=url, schema="Mcc-monitor", sources=sources).catch_up()
    shown = json.loads(command("status", "--json", "--db", f"{url}?schema=Mcc-monitor").stdout)
    assert four(shown["models"][0]["total"]) == B_COUNTS
    assert sql(url, 'SELECT sum(n) FROM "Mcc-monitor".mcc_counts') == [(20,)]
    assert sql(url, "SELECT * FROM labels") == [("mine",)]
    assert sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("labels",)]


def test_a_users_table_in_the_way_of_a_migration_is_named(postgres):
    with closing(Database(postgres)) as database, database.write() as db:
        db.exec_driver_sql(f"UPDATE {migrate.VERSION_TABLE} SET version_num = '0001'")
        db.exec_driver_sql("DROP TABLE settings")
        db.exec_driver_sql("CREATE TABLE settings (name TEXT PRIMARY KEY)")
    assert "another program's `settings`, and" in problem(postgres)


def test_a_takeover_in_one_schema_ends_no_session_of_another(url):
    with closing(Database(f"{url}?schema=a")) as a, closing(Database(f"{url}?schema=b")) as b:
        held = []
        for database in (a, b):
            database.prepare()
            with database.write() as db:
                held.append(leases.take(db, leases.look(db, leases.LEADER), "first"))
        with a.write(held[0]) as writing:
            with b.write() as db:
                assert leases.take(db, held[1], "second")
            writing.exec_driver_sql("SELECT pg_sleep(0.05)")


def test_a_role_that_may_make_no_tables_is_told_what_to_ask_for(url):
    role = url.rpartition("/")[2]
    sql(url, f"CREATE ROLE {role} LOGIN PASSWORD 'x'; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    own = f"postgresql://{role}:x@{url.partition('@')[2]}"
    assert "may not make tables" in problem(own)
    assert "CREATE SCHEMA mcc AUTHORIZATION" in problem(own, schema="mcc")
    sql(url, f"CREATE SCHEMA mcc AUTHORIZATION {role}")
    assert not problem(own, schema="mcc")
    sql(url, f"CREATE SCHEMA others; GRANT CREATE ON DATABASE {role} TO {role}")
    assert "may not make tables" in problem(own, schema="others")
    assert not problem(own, schema="new")


def test_a_read_only_database_is_not_ready(postgres):
    sql(postgres, f"ALTER DATABASE {postgres.rpartition('/')[2]} SET default_transaction_read_only = on")
    assert "is read-only" in problem(postgres)
    assert command("status", "--db", postgres).returncode == 0


@pytest.mark.parametrize("schema", ['a"b', "a,public", "pg_catalog", "x" * 64, "a&host=b"])
def test_a_schema_that_is_no_plain_name_is_refused(url, schema):
    with pytest.raises(UsageError, match="`schema` must be"):
        Database(Config.model_validate({"database": url, "schema": schema}).database)
