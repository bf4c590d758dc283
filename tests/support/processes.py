"""For tests that watch other processes."""

import os
import subprocess


def ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


def with_pid(job):
    return job, os.getpid()
