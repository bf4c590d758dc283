"""Seeded traffic, and its way into Kafka."""

import io
import json
import time
from dataclasses import dataclass
from functools import cached_property

import fastavro
import numpy as np
from confluent_kafka import Producer

from monitor.core.times import DAY, HOUR, MINUTE

PARTITIONS = 4
AVRO = {
    "type": "record",
    "name": "Event",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "model", "type": ["null", "string"]},
        {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "prediction", "type": ["null", "int"]},
        {"name": "score", "type": ["null", "double"]},
        {"name": "actual", "type": ["null", "int"]},
    ],
}
KSERVE_ROWS = 100


@dataclass
class Workload:
    """Pairs with 32-character ids. An hour's predictions are labelled within ten minutes, unless `late`."""

    pairs: int
    models: int = 10
    segment_values: int = 0
    late: bool = False  # the predictions of 30 days, each labelled at some time since
    seed: int = 1

    def __post_init__(self):
        chance, n, now = np.random.default_rng(self.seed), self.pairs, time.time()
        self.hexadecimal = chance.bytes(16 * n).hex()
        self.model = chance.integers(self.models, size=n)
        self.segment = chance.integers(max(self.segment_values, 1), size=n)
        self.actual = (chance.random(n) < 0.3).astype(int)
        self.score = (1 / (1 + np.exp(-chance.normal(3 * self.actual - 1.8, 1.4)))).round(4)
        self.predicted = (self.score >= 0.5).astype(int)
        span, wait = (30 * DAY, 0) if self.late else (HOUR, 10 * MINUTE)
        self.predicted_at = now - wait - span + span * np.arange(n) / n
        self.labelled_at = self.predicted_at + chance.random(n) * (wait or now - self.predicted_at)

    @cached_property
    def totals(self):
        """The pairs, and the true positives among them."""
        return self.pairs, int((self.actual & self.predicted).sum())

    def id(self, number):
        return self.hexadecimal[32 * number : 32 * number + 32]

    def predictions(self):
        columns = (
            self.model.tolist(),
            _stamps(self.predicted_at),
            self.predicted.tolist(),
            self.score.tolist(),
        )
        for i, (model, ts, predicted, score) in enumerate(zip(*columns, strict=True)):
            more = f',"segments":{{"shop":"s{self.segment[i]}"}}' if self.segment_values else ""
            fields = f'"model":"model-{model}","ts":"{ts}","prediction":{predicted},"score":{score}{more}'
            yield self.id(i), f'{{"id":"{self.id(i)}",{fields}}}', None

    def outcomes(self, place=None):
        order = np.argsort(self.labelled_at)
        for i, ts, actual in zip(
            order.tolist(), _stamps(self.labelled_at[order]), self.actual[order].tolist(), strict=True
        ):
            id = place(i) if place else self.id(i)
            yield id, f'{{"id":"{id}","ts":"{ts}","actual":{actual}}}', None

    def as_avro(self, records, schema_id):
        schema, prefix = fastavro.parse_schema(AVRO), b"\0" + schema_id.to_bytes(4)
        for key, value, _ in records:
            event, out = json.loads(value), io.BytesIO()
            event["ts"] = int(np.datetime64(event["ts"][:-1], "ms").astype(int))
            fastavro.schemaless_writer(out, schema, event)
            yield key, prefix + out.getvalue(), None

    def kserve_responses(self):
        for first in range(0, self.pairs, KSERVE_ROWS):
            scores = self.score[first : first + KSERVE_ROWS]
            data = np.stack([1 - scores, scores], axis=1).round(4)
            output = {
                "name": "output-0",
                "datatype": "FP32",
                "shape": data.shape,
                "data": data.ravel().tolist(),
            }
            headers = {
                "ce_specversion": "1.0",
                "ce_type": "org.kubeflow.serving.inference.response",
                "ce_source": "bench",
                "ce_id": self.id(first),
                "ce_time": _stamps(self.predicted_at[first : first + 1])[0],
                "ce_inferenceservicename": f"model-{self.model[first]}",
                "ce_component": "predictor",
            }
            yield self.id(first), json.dumps({"outputs": [output]}), headers

    def kserve_place(self, number):
        row = number % KSERVE_ROWS
        return self.id(number - row) + (f"#{row}" if row else "")


def _stamps(seconds):
    return np.datetime_as_string((seconds * 1000).astype("datetime64[ms]"), timezone="UTC").tolist()


def produce(address, topic, records, **options):
    """Keyed by id with Java's partitioner, so that the topics are co-partitioned, as Kafka Streams needs."""
    producer = Producer(
        {"bootstrap.servers": address, "partitioner": "murmur2_random", "linger.ms": 50, **options}
    )
    for key, value, headers in records:
        while True:
            try:
                producer.produce(topic, value, key, headers=headers)
                break
            except BufferError:
                producer.poll(0.05)
    if producer.flush(120):
        raise RuntimeError(f"The broker did not take all of {topic}")
