"""Runs jobs ahead on the other cores, and gives their results in order.

Workers are fresh interpreters, each on a socket of its own. So the caller needs no thread and no fork, a
worker ends when its socket closes, and one that is killed only leaves its jobs to the caller.
"""

import os
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pickle import HIGHEST_PROTOCOL, dumps
from typing import Generic, TypeVar

from monitor.core import runtime

Job = TypeVar("Job")
Result = TypeVar("Result")

AHEAD = 12  # jobs for each process: enough to last while the caller stores a batch
MOST_WORKERS = 3  # more would only wait for the caller


def spare_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores - 1, MOST_WORKERS)


def run_ahead(
    work: Callable[[Job], Result], jobs: Iterable[Job], workers: int
) -> Generator[Result | None, None, None]:
    """Yields as `map(work, jobs)` does, but yields None rather than block for long.

    While a worker's result is not ready, the caller does a later job itself.
    """
    unstarted = deque(jobs)
    # In the jobs' order: the worker that has the job or, in a list, the result that the caller got itself.
    started: deque[_Worker[Job, Result] | list[Result]] = deque()
    pool = [_Worker(work) for _ in range(workers)]
    try:
        while unstarted or started:
            for worker in pool:
                while unstarted and worker.has_room():
                    worker.submit(unstarted.popleft())
                    started.append(worker)
            room = unstarted and len(started) < AHEAD * (workers + 1)
            if started and isinstance(first := started[0], list):
                started.popleft()
                yield first[0]
            elif started and isinstance(first, _Worker) and first.ready(0 if room else 0.1):
                started.popleft()
                yield first.take()
            else:
                if room:
                    started.append([work(unstarted.popleft())])
                yield None
    finally:
        for worker in pool:
            worker.close()


class _Worker(Generic[Job, Result]):
    def __init__(self, work: Callable[[Job], Result]):
        self._work, self._alive = work, True
        self._jobs: deque[Job] = deque()
        self._socket, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # a signal to the group is for the caller, which finishes its batch
            )
        self._send(work)

    def has_room(self) -> bool:
        return self._alive and len(self._jobs) < AHEAD

    def submit(self, job: Job) -> None:
        self._jobs.append(job)
        self._send(job)

    def ready(self, seconds: float) -> bool:
        return self._socket.poll(seconds)

    def take(self) -> Result:
        job = self._jobs.popleft()
        try:
            result: Result = self._socket.recv()
        except (EOFError, OSError):
            self._alive = False
            return self._work(job)
        return result

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.close()

    def _send(self, message: object) -> None:
        with suppress(OSError):  # `take` finds that it is dead
            self._socket.send(message)


def _serve(caller: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # The caller takes results only between batches, and the work must go on meanwhile.
    with suppress(EOFError, ConnectionError), ThreadPoolExecutor(1) as sender:
        work, parent = caller.recv(), os.getppid()
        while os.getppid() == parent:
            sender.submit(caller.send_bytes, dumps(work(caller.recv()), HIGHEST_PROTOCOL))


if __name__ == "__main__":
    runtime.tune()
    _serve(Connection(sys.stdin.fileno()))
