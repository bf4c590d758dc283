"""Each format from its producer, through a real broker and the daemon, to the stored matrix."""

import time
from threading import Thread

from monitor.config import Config
from monitor.daemon.worker import Worker
from monitor.query.status import status
from tests.support import formats
from tests.support.events import BASE_MATRIX
from tests.support.kafka import encode, eventually
from tests.support.rig import cells


def produce(kafka, registry, sample):
    """Sends a sample to topics of its own, and gives sources that read them as a model named after it."""
    sources = []
    for settings, sent in sample(registry):
        topic = kafka.topic()
        for value, headers, key in sent:
            kafka.producer().send(topic, encode(value), key=encode(key), headers=headers)
        fields = settings.get("fields", {}) | {"model": {"value": sample.__name__}}
        sources.append(settings | {"topic": topic, "fields": fields})
    kafka.producer().flush()
    return sources


def worker_for(kafka, tmp_path, sources):
    database = f"sqlite:///{tmp_path / 'monitor.db'}"
    config = Config(database=database, kafka=kafka.options, sources=sources, http={"listen": "127.0.0.1:0"})
    return Worker(config), config


def report(worker, config):
    with worker.database.read() as db:
        found = status(db, config, time.time())
    return {model["model"]: dict(cells(model["total"])) for model in found["models"]}, found["events"][
        "rejected"
    ]


def test_every_format_gives_the_base_matrix(kafka, registry, tmp_path):
    sources = [source for sample in formats.SAMPLES for source in produce(kafka, registry, sample)]
    worker, config = worker_for(kafka, tmp_path, sources)
    worker.run(until_caught_up=True)
    assert report(worker, config) == ({sample.__name__: BASE_MATRIX for sample in formats.SAMPLES}, {})


def test_the_daemon_waits_for_a_registry_that_is_unavailable(kafka, registry, tmp_path):
    worker, config = worker_for(kafka, tmp_path, produce(kafka, registry, formats.avro))
    registry.status, registry.asked = 503, []
    running = Thread(target=worker.run, kwargs={"until_caught_up": True})
    running.start()
    try:
        eventually(lambda: len(registry.asked) >= 2)
        registry.status = None
        eventually(lambda: not running.is_alive())
    finally:
        worker.stop()
        running.join()
    assert report(worker, config) == ({"avro": BASE_MATRIX}, {})
