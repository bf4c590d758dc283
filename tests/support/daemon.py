"""The `mcc-monitor` command, as a user runs it."""

import json
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from time import time

import yaml

from monitor.config.load import load
from monitor.query.status import status
from monitor.store.database import Database
from monitor.store.migrate import State
from tests.support.kafka import eventually
from tests.support.rig import four

COMMAND = [sys.executable, "-m", "monitor"]


def command(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=180, **options
    )


class Monitor:
    """A configuration file in a folder, and the commands on it."""

    def __init__(self, folder, **settings):
        self.folder, self.path = folder, folder / "monitor.yaml"
        self.settings = {"database": f"sqlite:///{folder / 'monitor.db'}", "http": {"listen": "127.0.0.1:0"}}
        self.configure(**settings)

    def configure(self, **settings):
        self.settings |= settings
        self.path.write_text(yaml.safe_dump(self.settings))

    def call(self, *arguments):
        done = command(*arguments, "-c", self.path, cwd=self.folder)
        assert done.returncode == 0, done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.call(*arguments, "--json").stdout)

    def catch_up(self):
        self.call("run", "--until-caught-up")
        return self.status()

    def status(self):
        """Read in this process, which is quicker. Before there is a database, it is None."""
        config = load(self.path)
        with closing(Database(config.database)) as database:
            if database.state() != State.CURRENT:
                return None
            with database.read() as db:
                return status(db, config, time(), all_alerts=True)

    def counts(self, name="m"):
        models = (self.status() or {"models": []})["models"]
        return next((four(model["total"]) for model in models if model["model"] == name), None)

    @contextmanager
    def running(self, *arguments, log="daemon.log"):
        daemon = Daemon([*COMMAND, "run", "-c", str(self.path), *arguments], self.folder / log)
        try:
            yield daemon
        finally:
            daemon.kill()
            daemon.wait()


class Daemon(subprocess.Popen):
    def __init__(self, command, log):
        self._log = log
        with log.open("w") as file:
            super().__init__(command, stdout=file, stderr=file, cwd=log.parent)

    @property
    def log(self):
        return self._log.read_text()

    def wait_to_say(self, words, seconds=30):
        eventually(lambda: words in self.log or self.poll() is not None, seconds)
        assert words in self.log, self.log

    def stop(self):
        """Its exit code after SIGTERM."""
        self.send_signal(signal.SIGTERM)
        return self.wait(30)
