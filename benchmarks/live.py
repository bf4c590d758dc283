"""The daemon at work and at rest: a step's cost, the time to a page, and idling."""

import json
import statistics
import time
from contextlib import closing
from datetime import datetime
from itertools import count

import numpy as np
import psutil
from confluent_kafka import Producer

from benchmarks.process import memory
from benchmarks.table import Row, within
from monitor.core.times import MINUTE
from tests.support.kafka import eventually
from tests.support.receiver import Receiver
from tests.support.rig import Rig, T

SERIES = 10_000
RATE = 20_000  # events a second


def step(bench):
    """Each series gets 20 pairs a step. The first steps, before the rules are armed, are left out."""
    shapes = {"10,000 models": (SERIES, 0), "10 models of 999 segments": (10, 999)}
    for name, (models, values) in shapes.items():
        chance, seconds, ids = np.random.default_rng(3), [], count()
        rig = Rig(f"sqlite:///{bench.folder()}/monitor.db", now=T)
        with closing(rig.database):
            for _ in range(40):
                actual, right = chance.random((2, 20 * SERIES)) < [[0.4], [0.85]]
                rig.send(
                    f'{{"id":{next(ids)},"model":"m{i % models}","ts":{rig.now},"prediction":{int(a == r)},'
                    f'"actual":{int(a)}{_segment(i // models, values)}}}'.encode()
                    for i, (a, r) in enumerate(zip(actual.tolist(), right.tolist(), strict=True))
                )
                started = time.perf_counter()
                rig.advance(rig.now + MINUTE)
                seconds.append(time.perf_counter() - started)
        yield within(
            f"One step for {name} and 3 windows: fold, rules, snapshots", statistics.median(seconds[-8:]), 1
        )


def _segment(number, values):
    return f',"segments":{{"shop":{number % values}}}' if values else ""


def paging(bench):
    """Ten models at a steady rate, with one-second steps. One by one, five start to predict one class."""
    topics, first_collapse, every = [bench.kafka.topic(4) for _ in range(2)], 40, 4
    with Receiver() as hook:
        channels = {"oncall": {"type": "webhook", "url": hook.url}}
        monitor = bench.monitor(sources=[{"topic": topic} for topic in topics], step="1s", channels=channels)
        with monitor.running() as daemon:
            daemon.wait_to_say("Started")
            heard, producer = {}, Producer({"bootstrap.servers": bench.kafka.address})
            started = time.time()
            for now in _traffic(producer, topics, lambda now: (now - started - first_collapse) / every):
                for body in hook.bodies:
                    heard.setdefault(
                        body["model"], (time.time(), datetime.fromisoformat(body["fired_at"]).timestamp())
                    )
                if now - started > first_collapse + 5 * every:
                    break
            producer.flush()
    collapsed = {f"m{i}": started + first_collapse + i * every for i in range(5)}
    after_step = max(heard[model][0] - heard[model][1] for model in collapsed)
    yield within(f"From a step's end to the webhook, at {RATE:,} events/s (worst of 5)", after_step, 1)
    yield within("From the collapse itself", max(heard[model][0] - at for model, at in collapsed.items()), 5)


def _traffic(producer, topics, collapsed_below):
    chance, ids = np.random.default_rng(4), count()
    tick, due = 0.02, time.time()
    while True:
        actual, right = chance.random((2, int(RATE * tick / 2))) < [[0.4], [0.85]]
        now = time.time()
        for i, (a, r) in enumerate(zip(actual.tolist(), right.tolist(), strict=True)):
            id, predicted = next(ids), 0 if i % 10 <= collapsed_below(now) else int(a == r)
            producer.produce(
                topics[0], f'{{"id":{id},"model":"m{i % 10}","ts":{now},"prediction":{predicted}}}'
            )
            producer.produce(topics[1], f'{{"id":{id},"ts":{now},"actual":{int(a)}}}')
        producer.poll(0)
        yield now
        due += tick
        if due < time.time() - 1:
            raise RuntimeError(f"This machine cannot produce {RATE:,} events a second")
        time.sleep(max(due - time.time(), 0))


def idle(bench):
    """With the dashboard up, over a whole minute, so that a step is among it."""
    events = [
        (
            None,
            json.dumps({"id": i, "model": f"m{i % 10}", "prediction": i % 3 % 2, "actual": i % 7 % 2}),
            None,
        )
        for i in range(1000)
    ]
    monitor = bench.monitor(sources=[bench.source(events), bench.source([])])
    with monitor.running() as daemon:
        eventually(lambda: monitor.counts("m0"))
        time.sleep(5)
        process = psutil.Process(daemon.pid)
        process.cpu_percent()
        time.sleep(MINUTE)
        share, (resident, _) = process.cpu_percent(), memory(daemon.pid)
    yield Row(
        "Idle daemon",
        f"{share:.1f}% of a core, {resident:.0f} MB",
        "2%, 200 MB",
        share < 2 and resident < 200,
    )
