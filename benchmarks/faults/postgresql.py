"""PostgreSQL as people run it: behind PgBouncer, shared with other programs, and under a timeout."""

import subprocess
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psycopg

from benchmarks.faults import workers
from benchmarks.faults.trial import TIMEOUT, Result, Trial
from benchmarks.process import timed
from monitor.core.times import HOUR, floor
from tests.support.daemon import COMMAND, Monitor
from tests.support.kafka import Kafka

_CAP = 700  # MB
_PAIR = b'{"id":"%d","ts":%d,"model":"m%d","prediction":%d,"actual":%d}'


def scenarios(broker, postgres, seed, events):
    def pooled(scenario, **sizes):
        with _shared_and_pooled(postgres) as url:
            return scenario(broker, f"{url}?schema=mcc_monitor", seed, events=events, **sizes)

    return {
        "PgBouncer and a schema: 20 kills": lambda: pooled(workers.kills, times=20),
        "PgBouncer and a schema: 3 freezes past the lease": lambda: pooled(workers.freezes, times=3),
        "A LATIN1 database, a user's `labels`, then a schema": lambda: refusals(
            broker, postgres, seed, events
        ),
        "A wide backlog, `statement_timeout` 500 ms": lambda: timeouts(broker, postgres, seed, 500),
        "A wide backlog, `statement_timeout` 100 ms": lambda: timeouts(broker, postgres, seed, 100),
    }


@contextmanager
def _shared_and_pooled(postgres):
    url = postgres.create_database()
    _sql(url, "CREATE TABLE labels AS SELECT 'mine' AS label")
    with postgres.pooled(url) as pooled:
        yield pooled
    assert _sql(url, "SELECT * FROM labels") == [("mine",)], "the user's table has changed"


def refusals(broker, postgres, seed, events):
    """`check` and `run` must give the same advice, and the monitor must work once that is followed."""
    with _shared_and_pooled(postgres) as shared, Trial(broker, shared, seed, events=events) as trial:
        for url, advice in [(postgres.create_database("LATIN1"), "UTF8"), (shared, "mcc_monitor")]:
            trial.monitor.configure(database=url)
            for name in ("check", "run"):
                command = [*COMMAND, name, "-c", trial.monitor.path]
                done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
                said = done.stdout + done.stderr
                trial.expect(done.returncode == 1 and advice in said, f"`{name}` said: {said}")
        trial.monitor.configure(database=f"{shared}?schema=mcc_monitor")
        trial.start()
        trial.suffer([trial.catch_up])
        return trial.judge("`check` and `run` refuse the first two, with advice")


def timeouts(broker, postgres, seed, milliseconds, pairs=1_000_000):
    """The pairs spread over 50 models and 2,000 hours, so applying them changes 750,000 hourly counts."""
    random, url = np.random.default_rng(seed), postgres.create_database()
    hours = floor(time.time(), HOUR) - HOUR * random.integers(1, 2_000, pairs)
    cells = np.stack([hours, random.integers(50, size=pairs), *random.integers(2, size=(2, pairs))], axis=1)
    _sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET statement_timeout = {milliseconds}")
    with TemporaryDirectory(prefix="mcc-monitor-faults-") as folder, Kafka(broker) as kafka:
        topic, log = kafka.topic(3), Path(folder, "log")
        for first in range(0, pairs, 50_000):
            some = cells[first : first + 50_000].tolist()
            kafka.send(topic, [_PAIR % (first + i, *cell) for i, cell in enumerate(some)])
        settings = {"kafka": kafka.options, "sources": [{"topic": topic}], "cache_dir": folder}
        monitor = Monitor(Path(folder), database=url, **settings)
        run = ["timeout", "-s", "KILL", 4 * TIMEOUT, *COMMAND, "run", "--until-caught-up", "-c", monitor.path]
        try:
            peak = timed(["sh", "-c", '"$@" 2>"$0"', log, *run]).memory
        except RuntimeError:
            raise AssertionError(f"It never caught up:\n{log.read_text()[-3000:]}") from None
        splits, read = log.read_text().count("timed out"), monitor.status()["events"]["read"]
    query = """
        SELECT clock, extract(epoch FROM hour)::bigint, substr(model, 2)::int, predicted::int, actual::int, n
        FROM mcc_counts
    """
    stored = {tuple(key): n for *key, n in _sql(url, query)}
    sent = Counter(map(tuple, cells.tolist()))
    checks = {
        "the counts are wrong": stored
        == {(c, *k): n for c in ("label", "prediction") for k, n in sent.items()},
        f"{read} events were read": read == pairs,
        # A quick server may need no retry at the longer timeout.
        "no statement timed out, so nothing was shown": splits or milliseconds > 100,
        f"it took {peak:.0f} MB": peak <= _CAP,
    }
    note = f"{splits} timeouts, each retried smaller; {peak:.0f} MB at the peak"
    return Result(pairs, 0, 0, note, [mistake for mistake, holds in checks.items() if not holds])


def _sql(url, statement):
    with closing(psycopg.connect(url, autocommit=True, options="-c statement_timeout=0")) as db:
        done = db.execute(statement)
        return done.description and done.fetchall()
