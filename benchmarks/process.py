"""Times a whole process, and watches its memory."""

import os
import subprocess
import time
from contextlib import suppress
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

MB = 2**20


class Run(NamedTuple):
    seconds: float
    memory: float  # MB at the peak, resident, over the process and its children
    heap: float  # the same without mapped files, which the system can reclaim
    output: str


def memory(pid):
    """The resident memory of a process with its children, and how much of that is heap."""
    resident = mapped = 0
    with suppress(psutil.Error):
        for process in [root := psutil.Process(pid), *root.children(recursive=True)]:
            with suppress(psutil.Error):
                used = process.memory_info()
                resident, mapped = resident + used.rss, mapped + getattr(used, "shared", 0)
    return resident / MB, (resident - mapped) / MB


def timed(command, **options):
    os.sync()  # or it would pay for what was written before it
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        started, peaks = time.perf_counter(), (0, 0)
        with subprocess.Popen([*map(str, command)], stdout=output, stderr=errors, **options) as process:
            while process.poll() is None:
                peaks = tuple(map(max, peaks, memory(process.pid)))
                for _ in range(20):
                    if process.poll() is None:
                        time.sleep(0.005)
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{errors.read()[-3000:]}")
        return Run(seconds, *peaks, output.read())
