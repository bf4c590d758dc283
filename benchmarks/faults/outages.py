"""Faults of what the monitor stands on: the broker, the database and the disk."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from benchmarks.faults.trial import TIMEOUT, Trial
from benchmarks.faults.workers import freeze


def outage(trial, broken, lasting=0, lines=1):
    """It lasts until the page has come. Each worker may say so many lines, and must then go on unaided."""
    trial.catch_up()
    said, began = {worker: worker.log for worker in trial.alive()}, time.monotonic()
    with broken():
        trial.outages += 1
        trial.wait(lambda: len(trial.behind("firing")) == trial.outages)
        time.sleep(max(began + lasting - time.monotonic(), 0))
    trial.wait(lambda: len(trial.behind("resolved")) == trial.outages)
    for worker, before in said.items():
        new = [line for line in worker.log[len(before) :].splitlines() if " WARNING " in line]
        new = [line for line in new if " WARNING [" not in line and "taken over" not in line]
        trial.expect(len(new) <= lines, f"one outage was logged as {new}")


def restarts(broker, postgres, seed, *, events, behind):
    """Beside a standby, which must stay quiet. The servers are this scenario's alone."""
    with Trial(broker, postgres.create_database(), seed, events=events, behind=behind) as trial:
        trial.start()
        trial.start()
        outages = [partial(_stopped, broker), partial(_stopped, postgres), partial(_frozen, postgres)]
        trial.suffer(
            [partial(outage, trial, broken) for broken in outages] + [partial(_bounce, trial, postgres)]
        )
        trial.expect(len(trial.alive()) == 2, "a worker has exited")
        return trial.judge("one `behind` page for each of three outages; none for a quick restart")


@contextmanager
def _stopped(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


@contextmanager
def _frozen(postgres):
    """Its connections stay open, and nothing answers, as when its disk stalls."""
    main = int((postgres.folder / "data" / "postmaster.pid").read_text().split()[0])
    os.kill(main, signal.SIGSTOP)
    children = [*map(int, Path(f"/proc/{main}/task/{main}/children").read_text().split())]
    try:
        for pid in children:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in [*children, main]:
            os.kill(pid, signal.SIGCONT)


def _bounce(trial, postgres):
    trial.catch_up()
    with _stopped(postgres):
        pass


def full_disk(broker, seed, *, events, behind):
    with Trial(broker, None, seed, events=events, behind=behind) as trial:
        data = trial.folder / "data"
        data.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", data]
        if own_disk := os.geteuid() == 0 and not subprocess.run(mount, capture_output=True).returncode:
            trial.callback(subprocess.run, ["umount", data], check=True)
        worker = trial.start()
        full = partial(_filled, data) if own_disk else partial(_limited, worker)
        faults = [partial(outage, trial, full), partial(_damage, trial, data / "cache", _scribble)]
        trial.suffer([*faults, partial(_damage, trial, data / "cache", shutil.rmtree)])
        rebuilt = worker.log.count("making them again")
        return trial.judge(f"{'a full tmpfs' if own_disk else 'a file size limit'}; {rebuilt} cache rebuilds")


@contextmanager
def _filled(folder):
    # SQLite would go on for a while in the space that its log already has.
    with closing(sqlite3.connect(folder / "monitor.db", timeout=TIMEOUT)) as other:
        other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with suppress(OSError), (folder / "ballast").open("wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(1 << 20))
    try:
        yield
    finally:
        (folder / "ballast").unlink()


@contextmanager
def _limited(worker):
    before = resource.prlimit(worker.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (16_384, before[1]))
    try:
        yield
    finally:
        resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, before)


def _damage(trial, folder, how):
    trial.catch_up()
    if folder.exists():
        how(folder)


def _scribble(folder):
    for path in folder.rglob("*.run"):
        with suppress(FileNotFoundError), path.open("r+b") as file:
            file.write(bytes(path.stat().st_size))


def locked(broker, seed, *, events, behind, seconds):
    """Another process holds SQLite's write lock: while the daemon runs, and then as it starts."""
    with Trial(broker, None, seed, events=events, behind=behind) as trial:

        @contextmanager
        def lock(restart):
            if restart:
                trial.expect(trial.workers[-1].stop() == 0, "a worker did not stop cleanly")
            with closing(sqlite3.connect(trial.folder / "data" / "monitor.db", timeout=TIMEOUT)) as other:
                other.execute("BEGIN IMMEDIATE")
                if restart:
                    trial.start()
                yield

        trial.start()
        trial.suffer([partial(outage, trial, partial(lock, restart), seconds) for restart in (False, True)])
        return trial.judge("while it runs, and as it starts")


def frozen_with_the_lock(broker, seed, *, events, behind):
    """No standby can take SQLite's lock from a frozen leader, so it must page in the leader's place."""
    with Trial(broker, None, seed, events=events, behind=behind) as trial:

        @contextmanager
        def frozen():
            standby.wait_to_say("stands by", TIMEOUT)
            freeze(trial, leader, in_transaction=True)
            yield
            leader.send_signal(signal.SIGCONT)

        leader = trial.start()
        trial.catch_up()
        standby = trial.start()
        trial.suffer([partial(outage, trial, frozen)])
        return trial.judge("the standby pages")


def failed_commits(broker, database, seed, *, events):
    with Trial(broker, database, seed, events=events) as trial:
        worker = trial.start([sys.executable, str(Path(__file__).with_name("saboteur.py"))])
        trial.suffer([trial.catch_up] * 4)
        trial.catch_up()
        return trial.judge(f"{worker.log.count('Sabotaged')} steps, each failed once")
