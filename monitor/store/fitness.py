"""Whether a database can hold the monitor's tables and names. These checks change nothing."""

from sqlalchemy import Connection, inspect, text

from monitor.core.errors import DatabaseUnavailable, MonitorError
from monitor.store.schema import metadata
from monitor.store.views import VIEWS

# SQL_ASCII stores whatever bytes it is given.
_ENCODINGS = ("UTF8", "SQL_ASCII")
_MAY_CREATE = text("""
    SELECT coalesce(
        has_schema_privilege(current_schema(), 'CREATE'),
        CAST(:schema AS text) NOT IN (SELECT nspname FROM pg_namespace)
            AND has_database_privilege(current_database(), 'CREATE'),
        false
    )
""")


def check_encoding(db: Connection, name: str) -> None:
    if (
        db.dialect.name == "postgresql"
        and (found := db.scalar(text("SHOW server_encoding"))) not in _ENCODINGS
    ):
        raise MonitorError(
            f"{name} has the encoding {found}, which cannot hold every name that an event may bring. "
            "Make one with `CREATE DATABASE monitor ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0`; "
            "pg_dump and pg_restore carry over what this one holds"
        )


def check_writable(db: Connection, name: str) -> None:
    # A daemon waits for this to pass, since a replica may be about to take over.
    if db.dialect.name == "postgresql" and db.scalar(text("SHOW transaction_read_only")) == "on":
        raise DatabaseUnavailable(f"The database {name} is read-only. If it is a replica, name its primary")


def check_privileges(db: Connection, name: str, schema: str | None) -> None:
    """Refuses a role that may not make tables, or the stated schema if that does not exist yet."""
    if db.dialect.name == "postgresql" and not db.scalar(_MAY_CREATE, {"schema": schema}):
        raise MonitorError(
            f"This role may not make tables in {name}. Have a schema made for it, with "
            f"`CREATE SCHEMA {schema or 'mcc_monitor'} AUTHORIZATION ROLE`, and name that under `schema`"
        )


def check_names(db: Connection, name: str, *, is_new: bool) -> None:
    """Refuses another program's tables and views, if they have names that the monitor needs."""
    inspector, is_postgresql = inspect(db), db.dialect.name == "postgresql"
    schema = db.scalar(text("SELECT current_schema()")) if is_postgresql else "main"
    if not schema or not (is_new or is_postgresql):
        return
    present = {*inspector.get_table_names(schema), *inspector.get_view_names(schema)}
    taken = sorted(present & {*metadata.tables, *(VIEWS if is_new else ())})
    if not is_new:
        # The monitor's own tables are known by the names of their keys.
        keys = {table: inspector.get_pk_constraint(table, schema)["name"] or "" for table in taken}
        taken = [table for table in taken if not keys[table].startswith("pk_")]
    if not taken:
        return
    if not is_new:
        advice = "Rename that, or move the monitor's tables as docs/postgresql.md shows"
    elif is_postgresql:
        advice = "Give the monitor a schema of its own, such as `schema: mcc_monitor`"
    else:
        advice = "Give the monitor a file of its own"
    raise MonitorError(
        f"{name} holds another program's {', '.join(f'`{table}`' for table in taken)}, "
        f"and the monitor needs a table of that name. {advice}"
    )
