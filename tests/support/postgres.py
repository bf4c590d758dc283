"""A throwaway PostgreSQL server."""

import os
import shutil
import signal
import subprocess
import uuid
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from monitor.demo.server import Server, free_ports
from monitor.store.database import Database


def find_postgres():
    """The folder of the server's programs, or None."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = shutil.which("initdb") or (debian and debian[-1])
    return Path(initdb).resolve().parent if initdb else None


def find_pgbouncer():
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


class Postgres:
    def __init__(self, durable=False):
        """Benchmarks ask for `durable`; tests are quicker without fsync."""
        self._durable = durable
        self._programs = find_postgres()
        self._temporary = TemporaryDirectory(prefix="mcc-monitor-postgres-")
        self.folder = Path(self._temporary.name)
        self._process = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self.folder, "nobody")
            self._process["user"] = "nobody"
        # Other users of the machine can reach loopback too.
        self._password = uuid.uuid4().hex
        self._server = None
        (self.port,) = free_ports(1)

    def __enter__(self):
        (self.folder / "password").write_text(self._password)
        options = "-D data -U monitor --pwfile password -A password -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [self._programs / "initdb", *options.split()], check=True, stdout=subprocess.PIPE, **self._process
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._temporary.cleanup()

    def start(self):
        """After `stop`, it comes back on the same port with the same data."""
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        command = [self._programs / "postgres", *options, "-c", f"fsync={self._durable}"]
        self._server = Server(command, self.folder / "log", last_signal="QUIT", **self._process)
        self._server.wait_for("ready to accept connections")

    def stop(self):
        if self._server:
            self._server.stop(signal.SIGINT)  # does not wait for clients to leave
            self._server = None

    def url(self, database):
        return f"postgresql://monitor:{self._password}@127.0.0.1:{self.port}/{database}"

    def create_database(self, encoding=None):
        """Returns the URL of a new database with no tables."""
        return self.url(self._copy(f"template0 ENCODING '{encoding}'" if encoding else "template1"))

    @contextmanager
    def pooled(self, url, mode="transaction", sessions=10):
        """Yields the same database's URL through a PgBouncer, which hands out its sessions in turn."""
        (port,) = free_ports(1)
        (self.folder / "users").write_text(f'"monitor" "{self._password}"\n')
        (self.folder / f"{port}.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = plain\nauth_file = users\npool_mode = {mode}\n"
            f"default_pool_size = {sessions}\nserver_round_robin = 1\n"
        )
        pooler = Server([find_pgbouncer(), f"{port}.ini"], self.folder / f"{port}.log", **self._process)
        try:
            pooler.wait_for("process up")
            yield url.replace(f":{self.port}/", f":{port}/")
        finally:
            pooler.kill()

    def create_migrated_database(self):
        """Returns the URL of a new database that has the schema and no rows."""
        return self.url(self._copy(self._migrated_template))

    @cached_property
    def _migrated_template(self):
        name = self._copy("template1")
        with closing(Database(self.url(name))) as database:
            database.prepare()
        return name

    def _copy(self, template):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name
