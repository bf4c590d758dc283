"""Brings a database up to this release's schema."""

from enum import Enum, auto
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from monitor.core.errors import MonitorError
from monitor.store.schema import metadata
from monitor.store.views import VIEWS

# The wheel holds the migrations here. A checkout has them at its top.
_INSTALLED = Path(__file__).with_name("migrations")
FOLDER = _INSTALLED if _INSTALLED.is_dir() else Path(__file__).parents[2] / "migrations"
# Another program in the same database may be using Alembic's usual name.
VERSION_TABLE = "mcc_monitor_version"
_LOCK = int.from_bytes(b"mcc-mon")


class State(Enum):
    EMPTY = auto()
    OLDER = auto()
    CURRENT = auto()


def state(db: Connection, name: str) -> State:
    if not inspect(db).has_table(VERSION_TABLE):
        return State.EMPTY
    known = _revisions()
    revision = db.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if revision not in known:
        raise MonitorError(
            f"{name} was written by a newer mcc-monitor (schema {revision}; this one knows {known[-1]}), "
            "and has been left untouched. Upgrade mcc-monitor, or use another database"
        )
    return State.CURRENT if revision == known[-1] else State.OLDER


def lock(db: Connection) -> None:
    """Waits for any other migration, since Alembic takes no lock. On SQLite, a write holds the file's."""
    if db.dialect.name == "postgresql":
        # A migration runs once, and cannot be done in smaller parts.
        db.execute(text("SET LOCAL statement_timeout = 0"))
        db.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _LOCK})


def create(db: Connection) -> None:
    """Makes in a new SQLite file what the migrations would, in a fraction of their time."""
    metadata.create_all(db, checkfirst=False)
    for name, query in VIEWS.items():
        db.execute(text(f"CREATE VIEW {name} AS {query}"))
    db.execute(text(f"CREATE TABLE {VERSION_TABLE} (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
    db.execute(text(f"INSERT INTO {VERSION_TABLE} VALUES (:revision)"), {"revision": _revisions()[-1]})


def upgrade(db: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")


def _revisions() -> list[str]:
    # A file's name begins with its revision, which spares every command the import of Alembic.
    return sorted(path.name.partition("_")[0] for path in FOLDER.glob("versions/[0-9]*.py"))
