"""A real daemon's peak memory under the largest questions, and how its probes answer meanwhile."""

import re
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from benchmarks.process import timed
from benchmarks.table import Row
from monitor.backtest import replayed
from monitor.config.load import load
from monitor.config.sources import Source
from monitor.core.times import HOUR, YEAR, floor
from monitor.demo.server import free_ports
from monitor.sources.files import read_frame
from tests.support.daemon import COMMAND, Monitor

_CAP = 700  # MB
_PROBE_TIMEOUT = 5  # seconds, as in config/kubernetes
_AT_ONCE = 20


def crowds(bench):
    monitor = _filled(bench, _many_classes())
    for path in ("/api/v1/status", "/api/v1/models/model-0", "/metrics", "/", "/model?name=model-0"):
        yield _crowded(monitor, f"30 models of 1,000 classes: `{path}`", path)
    run = timed([*COMMAND, "status", "--json", "-c", monitor.path])
    measured = f"{run.memory:.0f} MB; an answer of {len(run.output) / 1e6:.2f} MB"
    yield Row("The same models: `status --json`", measured, f"{_CAP} MB", run.memory <= _CAP)
    yield _crowded(_filled(bench, _a_year()), "A year by the hour", "/api/v1/models/fraud/history?every=1h")


def _filled(bench, rows):
    folder = bench.folder()
    (folder / "events.jsonl").touch()
    listen = f"127.0.0.1:{free_ports(1)[0]}"
    monitor = Monitor(folder, sources=[{"file": "events.jsonl"}], step="1h", http={"listen": listen})
    config = load(monitor.path)
    with replayed(read_frame(rows.with_row_index("id"), Source(), config, time.time()), config, keep=True):
        return monitor


def _crowded(monitor, work, path):
    """Asks a new daemon one question many times at once, and probes it until all are answered."""
    site = f"http://{monitor.settings['http']['listen']}"
    with (
        monitor.running() as daemon,
        httpx.Client(base_url=site, timeout=600, trust_env=False) as client,
        ThreadPoolExecutor(_AT_ONCE) as crowd,
    ):

        def size(path):
            return len(client.get(path).raise_for_status().content)

        daemon.wait_to_say("The dashboard is at", 120)
        size("/healthz")
        began, slowest = time.monotonic(), 0
        answers = [crowd.submit(size, path) for _ in range(_AT_ONCE)]
        while wait(answers, 0.1).not_done:
            for probe in ("/healthz", "/readyz"):
                slowest = max(slowest, client.get(probe).raise_for_status().elapsed.total_seconds())
        seconds, largest = time.monotonic() - began, max(answer.result() for answer in answers)
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[1]) / 1024
        daemon.stop()
    return Row(
        f"{work}, {_AT_ONCE} at once",
        f"{peak:.0f} MB; answers of {largest / 1e6:.2f} MB in {seconds:.1f} s; probes within {slowest:.2f} s",
        f"{_CAP} MB; {_PROBE_TIMEOUT} s",
        peak <= _CAP and slowest <= _PROBE_TIMEOUT,
    )


def _many_classes():
    """Each model has 20,000 pairs in the last hour, of which a fifth are wrong."""
    random, n = np.random.default_rng(6), 600_000
    actual = random.integers(1_000, size=n)
    predicted = np.where(random.random(n) < 0.8, actual, random.integers(1_000, size=n))
    rows = pl.DataFrame({"actual": actual, "prediction": predicted})
    return rows.with_columns(model=pl.format("model-{}", pl.row_index() % 30), ts=int(time.time()) - 60)


def _a_year():
    random, now, n = np.random.default_rng(7), floor(time.time(), HOUR), 50 * YEAR // HOUR
    at, score = np.sort(random.integers(now - YEAR, now, n)), random.beta(0.4, 0.9, n)
    return pl.DataFrame({"ts": at, "score": score, "actual": random.random(n) < score, "model": "fraud"})
