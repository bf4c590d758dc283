"""Connections and transactions, alike on SQLite and PostgreSQL."""

import os
import re
import socket
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from weakref import WeakSet

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url, text

from monitor.core.errors import DatabaseUnavailable, MonitorError, StatementTimeout, UsageError
from monitor.store import fitness, leases, migrate
from monitor.store.leases import Lease
from monitor.store.splitting import Splitting

__all__ = ["Connection", "Database"]

_SHORT_TIMEOUTS = text(
    "SELECT set_config('lock_timeout', '5s', true), "
    "set_config('idle_in_transaction_session_timeout', '5s', true)"
)
_QUERY_CANCELED = "57014"


class Database:
    def __init__(self, url: str, lock_wait: float = 5) -> None:
        """Connects to nothing yet. On SQLite, a write waits `lock_wait` seconds for another's lock."""
        self._url, self._schema = _without_schema(_parse(url))
        self.file = Path(self._url.database or "") if self._url.get_backend_name() == "sqlite" else None
        self.name = self._url.set(self._url.get_backend_name(), query={}).render_as_string(hide_password=True)
        if self._schema:
            self.name += f"?schema={self._schema}"
        self.splitting = Splitting()
        engines = _sqlite(self._url, lock_wait) if self.file else _postgresql(self._url, self._schema)
        self._reader, self._writer = engines
        for engine in engines:
            engine.update_execution_options(splitting=self.splitting)
        self._drivers: WeakSet[Any] = WeakSet()
        if not self.file:
            event.listen(self._writer, "connect", lambda driver, _: self._drivers.add(driver))

    @classmethod
    def existing(cls, url: str) -> Self:
        """Opens a database that a daemon or a replay has filled. It may migrate one, but makes none."""
        database = cls(url)
        if (state := database.state()) == migrate.State.EMPTY:
            raise MonitorError(
                f"{database.name} holds nothing yet. Start `mcc-monitor run`, or name another with --db or -c"
            )
        if state == migrate.State.OLDER:
            database._migrate()
        return database

    def state(self) -> migrate.State:
        """Returns the state of the schema, and changes nothing. Refuses that of a newer release."""
        if self.file and not self.file.exists():
            return migrate.State.EMPTY
        with self.read() as db:
            return migrate.state(db, self.name)

    def examine(self) -> migrate.State:
        """Returns the state, and changes nothing. Refuses a database that a daemon could not work on."""
        if self.file and not self.file.exists():
            return migrate.State.EMPTY
        with self.read() as db:
            fitness.check_encoding(db, self.name)
            fitness.check_writable(db, self.name)
            return self._migratable_state(db)

    def prepare(self) -> None:
        """Makes the tables, or migrates them."""
        if self.examine() != migrate.State.CURRENT:
            self._migrate()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Opens a transaction that sees one consistent snapshot."""
        with self._translating_errors(), self._reader.begin() as db:
            yield db

    @contextmanager
    def write(self, lease: Lease | None = None) -> Iterator[Connection]:
        """Opens a transaction. A worker passes its lease, so that it commits nothing once that is lost."""
        with self._translating_errors(), self._writer.begin() as db:
            if lease:
                leases.fence(db, lease)
            yield db

    @contextmanager
    def write_briefly(self) -> Iterator[Connection]:
        """Opens a transaction under no lease. If the process freezes inside, PostgreSQL frees its locks."""
        with self.write() as db:
            if not self.file:
                db.execute(_SHORT_TIMEOUTS)
            yield db

    def hang_up(self) -> None:
        """Fails the statements under way, which would wait for ever on a server that is frozen."""
        for driver in list(self._drivers):
            with suppress(OSError, driver.Error), socket.socket(fileno=os.dup(driver.fileno())) as line:
                line.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()

    def _migratable_state(self, db: Connection) -> migrate.State:
        state = migrate.state(db, self.name)
        if state != migrate.State.CURRENT:
            fitness.check_names(db, self.name, is_new=state == migrate.State.EMPTY)
            fitness.check_privileges(db, self.name, self._schema)
        return state

    def _migrate(self) -> None:
        if self.file:
            try:
                self.file.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise MonitorError(f"Cannot make the folder of {self.name}: {error.strerror}") from error
        with self.write() as db:
            migrate.lock(db)
            state = self._migratable_state(db)
            if self._schema and not db.scalar(text("SELECT current_schema()")):
                db.execute(text(f'CREATE SCHEMA "{self._schema}"'))
            if self.file and state == migrate.State.EMPTY:
                migrate.create(db)
            elif state != migrate.State.CURRENT:
                migrate.upgrade(db)
        if self.file and state == migrate.State.OLDER:
            self._vacuum()

    def _vacuum(self) -> None:
        """Rewrites the file and empties its log, since what a migration removed stays in their free space."""
        try:
            with closing(self._writer.raw_connection()) as driver:
                driver.cursor().executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.Error as error:
            raise MonitorError(
                f"{self.name} is migrated and can be used, but its free pages may hold old samples of "
                f"rejected events ({error}). Free as much disk as it takes, and run VACUUM on it"
            ) from error

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except exc.TimeoutError as error:
            raise DatabaseUnavailable(f"The database {self.name} is too busy to answer") from error
        except exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            if getattr(error.orig, "sqlstate", None) == _QUERY_CANCELED:
                raise StatementTimeout(
                    f"The database {self.name} did not finish in time: {cause}. "
                    "If this goes on, raise `statement_timeout` for the monitor's role"
                ) from error
            if (
                isinstance(error, exc.OperationalError | exc.InterfaceError | exc.InternalError)
                or error.connection_invalidated
            ):
                raise DatabaseUnavailable(f"The database {self.name} cannot be used: {cause}") from error
            raise MonitorError(f"The database {self.name} refused a statement: {cause}") from error


def _parse(stated: str) -> URL:
    advice = "Give sqlite:///monitor.db or postgresql://USER:PASSWORD@HOST/NAME"
    # A connection string with a mistake in it must not be taken for the name of a file.
    is_path = not any(mark in stated for mark in ("://", "@", "="))
    try:
        url = make_url(f"sqlite:///{stated}" if is_path else stated)
    except (exc.ArgumentError, ValueError):
        raise UsageError(f"The database is not a URL. {advice}") from None
    if "@" in (url.host or "") or (url.host and "@" in (url.database or "")):
        raise UsageError("The database's password has an @ or a / in it. Write them as %40 and %2F")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise UsageError(f"The database must be an SQLite file or PostgreSQL. {advice}")
    return url.set(database=str(Path(url.database or "").expanduser()))


def _without_schema(url: URL) -> tuple[URL, str | None]:
    """Returns the URL as the driver takes it, and the schema that it named."""
    schema = url.normalized_query.get("schema", [None])[-1]
    if schema is not None and url.get_backend_name() == "sqlite":
        raise UsageError("SQLite has no schemas. Give the monitor a file of its own")
    if schema is not None and not re.fullmatch(r"(?!pg_)[A-Za-z_][\w-]{0,62}", schema, re.ASCII):
        raise UsageError("`schema` must be a name of letters, digits, _ and -, such as mcc_monitor")
    return url.difference_update_query(["schema"]), schema


def _sqlite(url: URL, lock_wait: float) -> tuple[Engine, Engine]:
    def engine(begin: str, pragmas: str, **pool: int) -> Engine:
        options = {"timeout": lock_wait, "isolation_level": None}
        made = create_engine(url, connect_args=options, hide_parameters=True, **pool)
        event.listen(made, "connect", lambda driver, _: _set_pragmas(driver, pragmas, lock_wait))
        event.listen(made, "begin", lambda db: db.exec_driver_sql(begin))
        return made

    # Offsets commit with their counts, so the last moments before a power cut are simply read again.
    durable = "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA journal_size_limit=67108864"
    # Most of what is written is blobs, and some builds would overwrite each deleted one with zeros.
    quick = "PRAGMA page_size=16384; PRAGMA secure_delete=FAST"
    # With one writing connection, this process's writers queue instead of polling for the file's lock.
    writer = engine("BEGIN IMMEDIATE", f"{quick}; {durable}", pool_size=1, max_overflow=0)
    return engine("BEGIN", "PRAGMA query_only=ON"), writer


def _set_pragmas(driver: sqlite3.Connection, pragmas: str, lock_wait: float) -> None:
    # When two connections turn on a new file's write-ahead log at once, SQLite fails one without waiting.
    deadline = time.monotonic() + lock_wait
    while True:
        try:
            driver.executescript(pragmas)
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                raise
        time.sleep(0.01)


def _postgresql(url: URL, schema: str | None) -> tuple[Engine, Engine]:
    options: dict[str, Any] = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 10}
    options = {name: value for name, value in options.items() if name not in url.query}
    # A pooler gives each transaction any of its sessions, so nothing may be left in one, such as a
    # prepared statement or a search path.
    options |= {"prepare_threshold": None, "client_encoding": "utf8"}
    try:
        writer = create_engine(url, connect_args=options, hide_parameters=True, pool_pre_ping=True)
    except ImportError:
        raise UsageError(
            "PostgreSQL needs its driver: install mcc-monitor with the extra [postgres]"
        ) from None
    if schema:
        event.listen(writer, "begin", lambda db: db.exec_driver_sql(f'SET LOCAL search_path = "{schema}"'))
    return writer.execution_options(isolation_level="REPEATABLE READ"), writer
