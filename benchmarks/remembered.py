"""The same backlog on top of few and of many remembered ids."""

import shutil
import time
from contextlib import closing
from operator import add

import numpy as np

from benchmarks.table import Row, within
from monitor.config.load import load
from monitor.core.events import Batch, DictionaryColumn, Events, IngestCounters, Scope, Variant
from monitor.core.times import DAY, MICROSECONDS
from monitor.pipeline import Pipeline
from monitor.store.database import Database

_AT_ONCE = 200_000


def remembered(bench):
    ids = 20 * bench.pairs
    *_, on_few = _trial(bench, ids // 10)
    monitor, expected, on_many = _trial(bench, ids)
    few, many = bench.medians(on_few, on_many)
    share = few.seconds / many.seconds
    size = sum(path.stat().st_size for path in monitor.folder.glob("monitor.db*")) / (2 * expected[0])
    yield Row(
        f"The backlog with {ids:,} ids remembered, against a tenth of them",
        f"{share:.0%} of the rate",
        "70%",
        share >= 0.7,
    )
    yield Row("Its heap", f"{many.heap:,.0f} MB", "500 MB", many.heap < 500)
    yield Row("Its database", f"{size:.0f} bytes an event", "50", size <= 50)
    yield within("A warm restart of it, until caught up", bench.catch_up(monitor, expected).seconds, 5)


def _trial(bench, ids):
    """A monitor with the totals that it must reach, and a run that starts from so many ids each time."""
    work, sources = bench.plain
    monitor = bench.monitor(sources=sources)
    expected = tuple(map(add, _remember(load(monitor.path), ids), work.totals))
    before = shutil.copytree(monitor.folder, bench.folder(), dirs_exist_ok=True)

    def run():
        shutil.rmtree(monitor.folder)
        shutil.copytree(before, monitor.folder)
        return bench.catch_up(monitor, expected)

    return monitor, expected, run


def _remember(config, ids):
    """Joins and stores a week of pairs, as the daemon would but without a broker. Returns their totals."""
    chance, now, true_positives = np.random.default_rng(2), int(time.time()), 0
    with closing(Database(config.database)) as database:
        database.prepare()
        pipeline = Pipeline(database, config)
        for first in range(0, ids, _AT_ONCE):
            n = min(_AT_ONCE, ids - first)
            high, low = chance.integers(2**64, size=(2, n), dtype=np.uint64)
            at = ((now - 8 * DAY + 7 * DAY * np.arange(first, first + n) / ids) * MICROSECONDS).astype(
                np.int64
            )
            actual, score = chance.integers(2, size=n, dtype=np.int32), chance.random(n, np.float32)
            predicted = np.where(score < 0.8, actual, 1 - actual)
            models = DictionaryColumn(
                chance.integers(10, size=n, dtype=np.int32), [Variant(f"older-{i}") for i in range(10)]
            )
            outcomes = DictionaryColumn(np.zeros(n, np.int32), [Scope()])
            pieces = [
                _events(high, low, at, models, predicted, score),
                _events(high, low, at, outcomes, actual, score * np.nan),
            ]
            pipeline.step(Batch(pieces, {}), now=now)
            true_positives += int((actual & predicted).sum())
        pipeline.step(now=now, until=now - DAY // 2)
        pipeline.apply_retention(now)
    return ids, true_positives


def _events(high, low, at, origin, labels, score):
    none = np.empty(0, np.int32)
    columns = np.arange(len(at)), high, low, at, origin, DictionaryColumn(labels, ["0", "1"]), score
    return Events("earlier", *columns, none, DictionaryColumn(none, []), IngestCounters(read=len(at)), [])
