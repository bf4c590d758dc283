"""How long queries and pages take with 1,000 models, and a year of history for the one that is asked about.

python -m benchmarks.queries [DATABASE]

The database is filled by the real pipeline, unless it has been before. Requests go over loopback HTTP.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx
import numpy as np
import polars as pl

from monitor.backtest import replayed
from monitor.cli.output import table
from monitor.config import Config
from monitor.config.sources import Source
from monitor.daemon.http import HttpServer
from monitor.events import Events
from monitor.ingest.files import read_frame
from monitor.store.database import Database
from monitor.store.migrate import State
from monitor.times import DAY, HOUR, YEAR, floor
from monitor.web.app import create_app
from monitor.web.site import Site

MODELS = 1_000
_RUNS = 7
_HISTORY = "/api/v1/models/fraud/history"
# What is asked, its path, and its target in milliseconds.
_REQUESTS = [
    ("A year by day", _HISTORY, 100),
    ("A year by day, without score metrics", f"{_HISTORY}?scores=false", 100),
    ("A year by day, of a segment", f"{_HISTORY}?segment=country=c1", 100),
    ("A year by day, in New York time", f"{_HISTORY}?tz=America/New_York", None),
    ("A year by month", f"{_HISTORY}?every=month", None),
    ("A year by the hour", f"{_HISTORY}?every=1h", None),
    ("Two versions compared", "/api/v1/compare?a=fraud@1&b=fraud@2", None),
    ("One model's status", "/api/v1/models/fraud", None),
    ("/metrics", "/metrics", None),
    ("The page of all models", "/", 300),
    ("The page of one model", "/model?name=fraud", 300),
    ("The page of all alerts", "/alerts", 300),
    ("The page of one alert", "/alerts/1", 300),
    ("The page of the feed", "/feed", 300),
]


class Row(NamedTuple):
    work: str
    milliseconds: float  # the median
    cpu_milliseconds: float  # of client and server together, which other work on the machine disturbs less
    target: int | None


def rows(url: str | None = None) -> list[Row]:
    with TemporaryDirectory() as folder:
        settings = {"step": "15m", "http": {"listen": "127.0.0.1:0"}}  # a longer step fills it sooner
        config = Config.model_validate({"database": url or f"sqlite:///{folder}/monitor.db", **settings})
        with closing(Database(config.database)) as database:
            if database.state() == State.EMPTY:
                with replayed(_events(config), config, keep=True):
                    pass
            command = [sys.executable, "-m", "monitor", "status", "--db", config.database]
            status = _timed(partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL))
            return [*_requests(config, database), Row("`status`, the whole command", *status, 1_000)]


def _requests(config: Config, database: Database) -> Iterator[Row]:
    with closing(HttpServer(config.http, lambda: create_app(Site(lambda: config, database)))) as server:
        server.listening.wait(60)
        with httpx.Client(base_url=server.url or "", timeout=60, trust_env=False) as client:
            for work, path, target in _REQUESTS:
                yield Row(work, *_timed(lambda path=path: client.get(path).raise_for_status()), target)


def _timed(work: Callable[[], object]) -> list[float]:
    def clocks() -> np.ndarray:
        return np.array([time.perf_counter(), time.process_time() + sum(os.times()[2:4])])

    def once() -> np.ndarray:
        started = clocks()
        work()
        return 1000 * (clocks() - started)

    return np.median([once() for _ in range(_RUNS)], axis=0).tolist()


def _events(config: Config) -> Iterator[Events]:
    """`fraud` makes 200 predictions an hour and ends in a drop. The others have a week, at 10 an hour."""
    random, now = np.random.default_rng(5), floor(time.time(), HOUR)

    def frame(names: list[str], seconds: int, hourly: int, drop: int) -> pl.DataFrame:
        n = len(names) * seconds // HOUR * hourly
        at, score = np.sort(random.integers(now - seconds, now, n)), random.beta(0.4, 0.9, n)
        positive = random.random(n) < np.where(at < now - drop, score, 0.3)
        waiting = random.random(n) < np.exp((at - now) / (6 * HOUR)) / 2
        columns = {"ts": at, "score": score, "actual": np.where(waiting, np.nan, positive)}
        return pl.DataFrame(columns | {"model": pl.Series(names).gather(random.integers(len(names), size=n))})

    fraud = frame(["fraud"], YEAR, 200, DAY).with_columns(
        version=(pl.col("ts") > now - 100 * DAY) + 1, country=pl.format("c{}", pl.row_index() % 10)
    )
    others = frame([f"model-{i}" for i in range(1, MODELS)], 7 * DAY, 10, 0)
    for number, rows in enumerate((fraud, others)):
        source = Source.model_validate({"fields": {"segments": ["country"]}} if "country" in rows else {})
        yield from read_frame(rows.with_row_index("id", number * 10**8), source, config, now)


if __name__ == "__main__":
    table(
        ["work", "ms", "CPU ms", "target"],
        [[work, f"{ms:,.0f}", f"{cpu:,.0f}", str(aim or "")] for work, ms, cpu, aim in rows(*sys.argv[1:])],
    )
