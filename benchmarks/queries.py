"""How long queries and pages take with 1,000 models, and a year of history for the one that is asked about.

The database is filled by the real pipeline. Requests go over loopback HTTP.
"""

import time
from contextlib import closing, contextmanager
from functools import partial
from statistics import median
from timeit import repeat

import httpx
import numpy as np
import polars as pl

from benchmarks.table import Row, within
from monitor.backtest import replayed
from monitor.config import Config
from monitor.config.sources import Source
from monitor.core.times import DAY, HOUR, YEAR, floor
from monitor.daemon.http import HttpServer
from monitor.sources.files import read_frame
from monitor.store.database import Database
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
    ("The same, over a year by prediction time", "/model?name=fraud&range=1y&clock=prediction", 300),
    ("The page of all alerts", "/alerts", 300),
    ("The page of one alert", "/alerts/1", 300),
    ("The page of the feed", "/feed", 300),
]


def queries(bench):
    settings = {"step": "15m", "http": {"listen": "127.0.0.1:0"}}  # a longer step fills it sooner
    config = Config.model_validate({"database": f"sqlite:///{bench.folder()}/monitor.db", **settings})
    with replayed(_events(config), config, keep=True):
        pass
    with _client(config) as client:
        for work, path, target in _REQUESTS:
            ms = 1000 * median(repeat(partial(_get, client, path), number=1, repeat=_RUNS))
            yield Row(work, f"{ms:,.0f} ms", f"{target} ms" if target else "", target and ms <= target)
    yield within(f"`status` of {MODELS:,} models", bench.seconds("status", "--db", config.database), 1)


@contextmanager
def _client(config):
    with (
        closing(Database(config.database)) as database,
        closing(HttpServer(config.http, lambda: create_app(Site(lambda: config, database)))) as server,
    ):
        server.listening.wait(60)
        with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client:
            yield client


def _get(client, path):
    client.get(path).raise_for_status()


def _events(config):
    """`fraud` makes 200 predictions an hour and ends in a drop. The others have a week, at 10 an hour."""
    random, now = np.random.default_rng(5), floor(time.time(), HOUR)

    def frame(names, seconds, hourly, drop):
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
