"""The daemon's pipeline with no threads and no broker, on a clock that the test moves."""

import json
from collections import Counter
from datetime import UTC, datetime
from itertools import count

from monitor.config import Config
from monitor.config.sources import Source
from monitor.core.events import Batch, Position
from monitor.core.times import MICROSECONDS
from monitor.decode import Decoder
from monitor.decode.records import Records
from monitor.pipeline import Pipeline
from monitor.query.status import status
from monitor.store.database import Database
from tests.support.sqlite import migrated_sqlite

T = int(datetime(2026, 1, 15, 12, tzinfo=UTC).timestamp())
# Ten pairs as (prediction, actual), giving [TP, FN, FP, TN] = [4, 1, 2, 3].
B = dict(
    zip(
        [f"b{i}" for i in range(1, 11)],
        zip(map(int, "1111011000"), map(int, "1111100000"), strict=True),
        strict=True,
    )
)
B_COUNTS = [4, 1, 2, 3]

_ids = count()


def prediction(id, label, ts=T, model="m", **more):
    return {"id": id, "model": model, "ts": ts, "prediction": label, **more}


def outcome(id, label, ts=T + 60, **more):
    return {"id": id, "ts": ts, "actual": label, **more}


def b_predictions(prefix="", ts=T, **more):
    return [prediction(prefix + id, predicted, ts, **more) for id, (predicted, _) in B.items()]


def b_outcomes(prefix="", ts=T + 60, **more):
    return [outcome(prefix + id, actual, ts, **more) for id, (_, actual) in B.items()]


def base_set(prefix="", ts=T, **more):
    return b_predictions(prefix, ts, **more) + b_outcomes(prefix, ts + 60)


def pairs(counts, ts=T, model="m", **more):
    """Ready-joined events with new ids, from [TP, FN, FP, TN] or from {(actual, predicted): n}."""
    cells = (
        counts
        if isinstance(counts, dict)
        else dict(zip([(1, 1), (1, 0), (0, 1), (0, 0)], counts, strict=True))
    )
    return [
        prediction(f"pair-{next(_ids)}", predicted, ts, model, actual=actual, **more)
        for (actual, predicted), n in cells.items()
        for _ in range(n)
    ]


def cells(measure):
    """{(actual, predicted): n}, without the zeros."""
    rows = zip(measure["labels"], measure["matrix"], strict=True)
    return +Counter({(a, p): n for a, row in rows for p, n in zip(measure["labels"], row, strict=True)})


def four(measure):
    """[TP, FN, FP, TN]."""
    found = cells(measure)
    assert {label for cell in found for label in cell} <= {"0", "1"}
    return [found["1", "1"], found["1", "0"], found["0", "1"], found["0", "0"]]


def encoded(event):
    return json.dumps(event).encode() if isinstance(event, dict) else event


class Rig:
    def __init__(self, url, now=T + 1800, **settings):
        self.now = now
        self.config = Config.model_validate({"database": url, **settings})
        self.database = Database(url)
        if self.database.file:
            migrated_sqlite(self.database.file)
        self.database.prepare()
        self.restart()

    def restart(self, **settings):
        """Forgets all that was in memory. Any settings replace the former ones."""
        if settings:
            self.config = Config.model_validate({"database": self.config.database, **settings})
        self.pipeline = Pipeline(self.database, self.config)

    def send(self, events, **source):
        """Counts the events (dictionaries, bytes or None) as a batch. Keywords are settings of a source."""
        first = self.pipeline.positions().get("events/0", Position("", 0)).offset
        records = Records.of([*map(encoded, events)], first=first, at=self.now * MICROSECONDS)
        piece = Decoder(Source(**source), self.config).decode(records, self.now)
        self.pipeline.count(Batch([piece], {"events/0": Position("memory", first + len(records))}), self.now)
        return self

    def advance(self, to=None):
        """Moves the clock, finds the counts complete to then, and evaluates the steps that have ended."""
        self.now = self.now if to is None else to
        self.pipeline.step(Batch([], {}, watermark=self.now), now=self.now)
        self.pipeline.save()
        return self

    def wait(self, to):
        """Advances as `advance` does, by a clock that never leaps, so that ids are forgotten on time."""
        for now in range(self.now, to, self.config.horizon // 10):
            self.pipeline.count(Batch([], {}, watermark=now), now)
        return self.advance(to)

    def status(self):
        self.pipeline.apply_deltas(self.now)
        with self.database.read() as db:
            return status(db, self.config, self.now, all_alerts=True)

    def model(self, name="m"):
        return next(model for model in self.status()["models"] if model["model"] == name)

    def counts(self, name="m"):
        return four(self.model(name)["total"])

    def rejected(self):
        return self.status()["events"]["rejected"]

    def sql(self, query):
        with self.database.read() as db:
            return [tuple(row) for row in db.exec_driver_sql(query)]
