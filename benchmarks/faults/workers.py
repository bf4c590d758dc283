"""Faults of the workers themselves: kills, freezes, and a group whose members come and go."""

import signal
import sqlite3
import time
from contextlib import closing, suppress
from functools import partial
from statistics import median_high

from benchmarks.faults.trial import TIMEOUT, Trial
from monitor.core.errors import MonitorError

_TAKEOVER = 15  # seconds


def kills(broker, database, seed, *, events, times):
    """The killed worker is not reaped before the next one starts, as under a slow supervisor."""
    with Trial(broker, database, seed, events=events) as trial:
        resumed = []

        def kill_and_restart():
            worker = trial.workers[-1]
            worker.wait_to_say("Started", TIMEOUT)
            if trial.chance.random() < 0.9:  # the others die while they set up or take the lease
                started = time.monotonic()
                trial.wait(lambda: _leader(trial) == worker.pid)
                resumed.append(time.monotonic() - started)
                trial.expect("stands by" not in worker.log, "a restarted worker waited for the dead one")
                time.sleep(trial.chance.uniform(0, 1.5))
            time.sleep(trial.chance.uniform(0, 0.05))
            worker.kill()
            trial.start()

        trial.start()
        trial.suffer([kill_and_restart] * times)
        return trial.judge(f"leads again {median_high(resumed):.1f} s after it logs its start (median)")


def freezes(broker, database, seed, *, events, times):
    """On PostgreSQL it is frozen inside a transaction. On SQLite, outside: its lock cannot be taken."""
    with Trial(broker, database, seed, events=events) as trial:
        takeovers = []

        def freeze_and_wake():
            trial.catch_up()
            leader, standby = sorted(trial.workers, key=lambda worker: worker.pid != _leader(trial))
            standby.wait_to_say("stands by", TIMEOUT)
            freeze(trial, leader, in_transaction=bool(database))
            frozen = time.time()
            trial.wait(lambda: _leader(trial) == standby.pid)
            trial.wait(lambda: trial.sql("SELECT watermark FROM shards")[0][0] > frozen + 1)
            takeovers.append(time.time() - frozen)
            leader.send_signal(signal.SIGCONT)
            trial.wait(lambda: leader.log.count("taken over") > (len(takeovers) - 1) // 2)

        trial.start()
        trial.start()
        trial.suffer([freeze_and_wake] * times)
        trial.expect(max(takeovers) <= _TAKEOVER, f"a takeover took {max(takeovers):.1f} s")
        return trial.judge(f"the standby is reading after at most {max(takeovers):.1f} s")


def freeze(trial, leader, in_transaction):
    leader.send_signal(signal.SIGSTOP)
    while _is_writing(trial) != in_transaction:
        leader.send_signal(signal.SIGCONT)
        time.sleep(trial.chance.uniform(0, 0.02))
        leader.send_signal(signal.SIGSTOP)


def _is_writing(trial):
    time.sleep(0.02)  # for the signal to take effect
    if trial.monitor.settings["database"].startswith("postgresql"):
        own = "datname = current_database() AND strpos(application_name, 'mcc-monitor leader') = 1"
        return bool(trial.sql(f"SELECT 1 FROM pg_stat_activity WHERE {own}"))
    with closing(sqlite3.connect(trial.folder / "data" / "monitor.db", timeout=0)) as other:
        with suppress(sqlite3.OperationalError):
            return not other.execute("BEGIN IMMEDIATE")
        return True


def partitioned(broker, database, seed, *, events, times):
    """It begins with one worker that reads everything, and ends with one again."""
    with Trial(broker, database, seed, events=events, partitioned=True) as trial:

        def switch(on, workers):
            trial.catch_up()
            old = trial.alive()
            trial.monitor.configure(partitioned=on)
            new = [trial.start() for _ in range(workers)]
            for worker in new:
                worker.wait_to_say("stands by", TIMEOUT)
            for worker in old:
                worker.kill()
            trial.wait(lambda: len(_readers(trial)) == (workers if on else 0))

        def replace(ending):
            worker = trial.chance.choice(trial.alive())
            time.sleep(trial.chance.uniform(0, 2))
            worker.send_signal(ending)
            trial.start()
            if ending == signal.SIGSTOP:
                trial.wait(lambda: worker.pid not in {*_readers(trial), _leader(trial)})
                worker.send_signal(signal.SIGCONT)
                trial.wait(lambda: worker.pid in _readers(trial))
                worker.send_signal(signal.SIGTERM)
            worker.wait(TIMEOUT)
            trial.wait(lambda: _readers(trial) == {worker.pid for worker in trial.alive()})

        endings = ([signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP] * times)[:times]
        trial.monitor.configure(partitioned=False)
        trial.start()
        changes = [partial(replace, ending) for ending in endings]
        trial.suffer([trial.catch_up, partial(switch, True, 3), *changes, partial(switch, False, 1)])
        return trial.judge("turned on and off again while events flow")


def _leader(trial):
    return next(iter(_holders(trial, "name = 'leader'")), None)


def _readers(trial):
    return _holders(trial, "name <> 'leader'")


def _holders(trial, condition):
    with suppress(MonitorError):  # no table yet
        rows = trial.sql(f"SELECT holder FROM leases WHERE holder IS NOT NULL AND {condition}")
        return {int(holder.rpartition(":")[2]) for (holder,) in rows}
    return set()
