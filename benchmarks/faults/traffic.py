"""Seeded events with duplicates, corrections and early outcomes, and a record of what was sent."""

import logging
import time
from collections import deque

import numpy as np
import polars as pl
from confluent_kafka import Producer

MODELS = "steady", "early", "late"
# The part of the run in which a model answers at random.
EPISODES = {"early": (0.15, 0.4), "late": (0.5, 0.75)}
EVENTS_AN_ID = 2.07

_PREDICTION = '{"id":"%d","ts":%d,"model":"%s","prediction":%d,"segments":{"region":"%d"}}'
_PAIR = '{"id":"%d","ts":%d,"model":"%s","prediction":%d,"segments":{"region":"%d"},"actual":%d}'
_OUTCOME = '{"id":"%d","ts":%d,"actual":%d}'
_PREDICTED = ["id", "ts", "model", "predicted", "region"]
_LABELLED = ["id", "ts", "actual"]
_FIRST_ID_ASIDE = 10**12
# It must find a new leader soon, even while the old one still answers.
CLIENT = {
    "reconnect.backoff.max.ms": 500,
    "topic.metadata.refresh.interval.ms": 1000,
    "logger": logging.Logger("client", logging.CRITICAL + 1),
}
_PRODUCER = CLIENT | {"enable.idempotence": True, "message.timeout.ms": 0, "request.timeout.ms": 5000}


class Traffic:
    """A cohort takes four ticks: early outcomes, predictions, outcomes, then corrections and repeats."""

    def __init__(self, address, topics, seed, keyed):
        self._options = {"bootstrap.servers": address, **_PRODUCER}
        self._producer = Producer(self._options)
        self._topics, self._keyed = topics, keyed
        self._chance = np.random.default_rng(seed)
        self._cohorts = deque(maxlen=4)
        self._ids = self._stamp = self._aside = 0
        self.predictions, self.outcomes = [], []

    @property
    def sent(self):
        return sum(map(len, self.predictions + self.outcomes)) - self._aside

    def tick(self, ids, progress):
        """Starts a cohort of so many ids, and moves the earlier ones on."""
        self._stamp = max(self._stamp + 1, int(time.time() * 1000))
        self._cohorts.append(self._cohort(ids, progress))
        for cohort in self._cohorts:
            next(cohort, None)
        self._producer.flush()

    def finish(self):
        for _ in range(3):
            self.tick(0, 1)

    def aside(self, topic, count, size=0):
        """Sends so many right pairs of the steady model, each as one event of at least this size."""
        ids = _FIRST_ID_ASIDE + self._aside + np.arange(count)
        columns = {"model": "steady", "predicted": ids % 2, "region": ids % 4, "actual": ids % 2}
        pairs = pl.DataFrame({"id": ids, "ts": int(time.time() * 1000), **columns})
        pairs = pairs.cast({"ts": pl.Int64, "predicted": pl.Int8, "actual": pl.Int8})
        producer = Producer(self._options)
        for row in pairs.iter_rows():
            producer.produce(topic, (_PAIR % row).ljust(size), str(row[0]))
        producer.flush()
        self.predictions.append(pairs.select(_PREDICTED))
        self.outcomes.append(pairs.select(_LABELLED))
        self._aside += count

    def _cohort(self, count, progress):
        def chance(share):
            return self._chance.random(count) < share

        model = np.array(MODELS)[self._chance.integers(len(MODELS), size=count)]
        broken = [name for name, (start, end) in EPISODES.items() if start <= progress < end]
        actual = chance(0.4)
        wrong = np.where(np.isin(model, broken), chance(0.5), chance(0.07))
        early, labelled, mislabelled = chance(0.1), chance(0.95), chance(0.03)
        columns = {"model": model, "predicted": actual ^ wrong, "actual": actual ^ mislabelled}
        ids = np.arange(self._ids, self._ids + count)
        cohort = pl.DataFrame({"id": ids, "region": ids % 4, **columns}).cast({pl.Boolean: pl.Int8})
        self._ids += count

        first = self._label(self._stamped(cohort.filter(labelled & early)))
        yield
        predicted = self._predict(self._stamped(cohort))
        yield
        later = self._label(self._stamped(cohort.filter(labelled & ~early)))
        yield
        corrected = cohort.filter(labelled & mislabelled).with_columns(actual=1 - pl.col("actual"))
        self._label(self._stamped(corrected))
        self._predict(predicted.filter(chance(0.05)))
        outcomes = pl.concat([first, later])
        self._label(outcomes.filter(chance(0.05)[: len(outcomes)]))

    def _stamped(self, events):
        return events.with_columns(ts=pl.lit(self._stamp, pl.Int64))

    def _predict(self, events):
        return self._send(self._topics[0], _PREDICTION, events.select(_PREDICTED), self.predictions)

    def _label(self, events):
        return self._send(self._topics[1], _OUTCOME, events.select(_LABELLED), self.outcomes)

    def _send(self, topic, template, events, record):
        for part in events.iter_slices(40_000):
            for row in part.iter_rows():
                self._producer.produce(topic, template % row, str(row[0]) if self._keyed else None)
            if len(self._producer) > 50_000:
                self._producer.flush()
        record.append(events)
        return events
