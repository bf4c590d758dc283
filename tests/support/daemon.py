"""The `mcc-monitor` command, as a user runs it."""

import io
import json
import logging
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, closing, contextmanager, redirect_stderr, redirect_stdout
from tempfile import TemporaryFile
from time import time

import yaml

from monitor.cli import main
from monitor.cli.output import console
from monitor.config.load import load
from monitor.daemon.worker import Intervals, Worker
from monitor.query.status import status
from monitor.store.database import Database
from monitor.store.migrate import State
from tests.support.kafka import eventually
from tests.support.rig import four

COMMAND = [sys.executable, "-m", "monitor"]


def command(*arguments, cwd=None, env=None, input=None):
    """Runs the command in this process, on the main thread. Returns what `subprocess.run` would."""
    arguments = [*map(str, arguments)]
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
    with ExitStack() as stack:
        stack.enter_context(_fresh_process_state())
        stack.enter_context(redirect_stdout(streams[0]))
        stack.enter_context(redirect_stderr(streams[1]))
        if cwd is not None:
            stack.enter_context(chdir(cwd))
        if env is not None:
            stack.enter_context(_environment(env))
        if input is not None:
            stack.enter_context(_standard_input(input))
        try:
            main(arguments)
            code = 0
        except SystemExit as ending:
            code = ending.code or 0
    stdout, stderr = (stream.buffer.getvalue().decode() for stream in streams)
    return subprocess.CompletedProcess(arguments, code, stdout, stderr)


def command_in_subprocess(*arguments, **options):
    """Runs the command as a process, for tests of signals, terminals, or several commands at once."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=180, **options
    )


@contextmanager
def _fresh_process_state():
    """Restores what a command sets for its whole process: signal handlers, logging and the console."""
    with ExitStack() as restore:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            restore.callback(signal.signal, number, signal.getsignal(number))
        for logger in (logging.getLogger(), logging.getLogger("monitor")):
            restore.callback(setattr, logger, "handlers", list(logger.handlers))
            restore.callback(logger.setLevel, logger.level)
        console.cache_clear()
        restore.callback(console.cache_clear)
        yield


@contextmanager
def _environment(variables):
    before, during = dict(os.environ), {name: str(value) for name, value in variables.items()}
    os.environ.clear()
    os.environ.update(during)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextmanager
def _standard_input(text):
    """Replaces the descriptor too, so that `/dev/stdin` gives the same text."""
    stream, descriptor = sys.stdin, os.dup(0)
    with TemporaryFile("w+", encoding="utf-8") as file:
        file.write(text)
        file.seek(0)
        os.dup2(file.fileno(), 0)
        sys.stdin = file
        try:
            yield
        finally:
            sys.stdin = stream
            os.dup2(descriptor, 0)
            os.close(descriptor)


class Monitor:
    """A configuration file in a folder, and the commands on it, which `run` runs."""

    def __init__(self, folder, run=command, **settings):
        self._run = run
        self.folder, self.path = folder, folder / "monitor.yaml"
        self.settings = {"database": f"sqlite:///{folder / 'monitor.db'}", "http": {"listen": "127.0.0.1:0"}}
        self.configure(**settings)

    def configure(self, **settings):
        self.settings |= settings
        self.path.write_text(yaml.safe_dump(self.settings))

    def call(self, *arguments):
        done = self._run(*arguments, "-c", self.path, cwd=self.folder)
        assert done.returncode == 0, done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.call(*arguments, "--json").stdout)

    def catch_up(self):
        self.call("run", "--until-caught-up")
        return self.status()

    def status(self):
        """Returns the status with all alerts, or None before there is a database."""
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
    def working(self):
        """Runs a worker with a quick heartbeat on a thread, for tests that need no signals."""
        worker = Worker(load(self.path), intervals=Intervals(heartbeat=0.1))
        with chdir(self.folder), ThreadPoolExecutor(1) as thread:
            run = thread.submit(worker.run)
            try:
                yield worker
            finally:
                worker.stop()
            run.result()

    @contextmanager
    def running(self, *arguments, log="daemon.log"):
        """Runs the daemon as a process."""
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
        """Sends SIGTERM, and returns the exit code."""
        self.send_signal(signal.SIGTERM)
        return self.wait(30)
