import os
import signal
import subprocess
import sys

import pytest

from monitor.sources.pool import run_ahead
from tests.support.kafka import eventually
from tests.support.processes import ended, with_pid


def results(*arguments):
    return filter(None, run_ahead(*arguments))


@pytest.mark.parametrize("workers", [0, 1, 3])
def test_results_come_in_order_and_the_workers_end(workers):
    jobs, pids = zip(*results(with_pid, range(200), workers), strict=True)
    assert jobs == tuple(range(200))
    assert len(set(pids) - {os.getpid()}) == workers
    assert all(map(ended, set(pids) - {os.getpid()}))


@pytest.mark.parametrize(("sent", "survives"), [("SIGINT", True), ("SIGTERM", True), ("SIGKILL", False)])
def test_a_signal_to_a_worker_loses_nothing(sent, survives):
    ahead = results(with_pid, range(200), 1)
    _, worker = next(ahead)
    os.kill(worker, getattr(signal, sent))
    jobs, pids = zip(*ahead, strict=True)
    assert jobs == tuple(range(1, 200))
    assert (worker in pids[50:]) == survives


def test_an_error_in_a_worker_is_raised_in_the_caller():
    with pytest.raises(ValueError, match="'x'"):
        list(results(int, ["1", "x", "3"], 1))


def test_a_worker_ends_with_a_killed_caller():
    code = """if True:
        from monitor.sources.pool import run_ahead
        from tests.support.processes import with_pid
        ahead = filter(None, run_ahead(with_pid, range(200), 1))
        print(next(ahead)[1], flush=True)
        input()
    """
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as caller:
        worker = int(caller.stdout.readline())
        assert not ended(worker)
        caller.kill()
    eventually(lambda: ended(worker))
