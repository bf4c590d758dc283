"""Late runs, pauses, a clock set back and an evaluation that stalls."""

import signal
import time
from contextlib import closing

import pytest

from monitor.core.events import Batch
from monitor.core.times import DAY, MINUTE
from monitor.daemon.health import Health
from monitor.daemon.jobs import Jobs
from monitor.daemon.lag_probe import LagProbe
from monitor.store.database import Database
from tests.support.kafka import eventually
from tests.support.rig import B_COUNTS, base_set, pairs


def test_a_job_that_is_late_runs_once_and_a_clock_set_back_delays_none():
    runs, now = [], time.time()
    with closing(Jobs(Health(), wall_clock=lambda: now)) as jobs:
        jobs.every(MINUTE, "job", lambda: runs.append(1))
        jobs.wake("job", after=-5 * MINUTE - 5)
        eventually(lambda: runs)
        jobs.handle_clock_jump()
        time.sleep(0.2)
        assert len(runs) == 1
        now -= 2 * MINUTE
        jobs.handle_clock_jump()
        eventually(lambda: len(runs) == 2)


@pytest.mark.slow
def test_a_paused_daemon_evaluates_the_steps_that_it_missed(monitor, kafka, topics, host_in_new_york):
    def steps():
        with closing(Database(monitor.settings["database"])) as database, database.read() as db:
            return [at for (at,) in db.exec_driver_sql("SELECT at FROM snapshots ORDER BY at")]

    monitor.configure(step="1s", windows=["1h"])
    kafka.send(topics[0], pairs(B_COUNTS, time.time()))
    with monitor.running() as daemon:
        eventually(lambda: monitor.counts() and steps())
        daemon.send_signal(signal.SIGSTOP)
        time.sleep(3)
        daemon.send_signal(signal.SIGCONT)
        woken = time.time()
        eventually(lambda: steps()[-1] > woken)
        assert daemon.stop() == 0
    assert steps() == list(range(steps()[0], steps()[-1] + 1))


def test_a_clock_set_back_repeats_no_step_and_loses_no_pair(rig):
    rig.send(base_set()).advance()
    before = rig.sql("SELECT * FROM snapshots")
    rig.advance(rig.now - 2 * MINUTE).send(pairs(B_COUNTS, rig.now)).advance(rig.now + MINUTE)
    assert rig.sql("SELECT * FROM snapshots") == before
    rig.advance(rig.now + 2 * MINUTE)
    assert rig.model()["windows"]["1h"]["n"] == 20


def test_counts_that_are_not_evaluated_are_as_bad_as_none(rig):
    def reading(seconds_later):
        rig.now += seconds_later
        rig.pipeline.count(Batch([], {}, watermark=rig.now), rig.now)
        return probe.take(rig.now)

    began, probe = rig.advance().now, LagProbe(rig.database, rig.config.step, 5 * MINUTE, rig.now)
    assert reading(0)[1:] == (began, 0, None)
    assert reading(10 * MINUTE)[1:] == (began, 0, "evaluation has stalled")
    rig.advance()
    assert reading(1)[1:] == (rig.now, 0, None)
    assert "clock was set back" in reading(-DAY).cause
