"""What each `partitioned` worker spends on one backlog, as workers are added.

It is measured in CPU time, since the workers share this machine's cores.
"""

from collections import Counter
from contextlib import ExitStack, closing
from statistics import mean
from time import sleep, time

import psutil

from benchmarks.table import Row
from benchmarks.workload import PARTITIONS, Workload, produce
from monitor.core.times import MINUTE
from monitor.store import leases, progress
from monitor.store.database import Database
from tests.support.kafka import eventually
from tests.support.postgres import Postgres
from tests.support.rig import four

_WORKERS = 1, 2, PARTITIONS
_TIMEOUT = 600


def partitioned(bench):
    work = Workload(bench.pairs)
    with Postgres(durable=True) as server:
        runs = {workers: _backlog(bench, work, server.create_database(), workers) for workers in _WORKERS}
    (alone,), before = runs[1], float("inf")
    for workers, (leader, *others) in runs.items():
        name = f"{2 * work.pairs:,} events, `partitioned` over {workers}: CPU time of each worker"
        figures = f"the leader {leader:.1f} s" + (f", each other {mean(others):.1f} s" if others else "")
        busiest = max(leader, *others, 0)
        yield Row(name, figures, *(("less than with fewer", busiest < before) if others else ()))
        before = busiest
    leader, *others = runs[PARTITIONS]
    own = leader - mean(others)
    limit = f"{own:.1f} s, or {own / alone:.0%} of one worker's, so {alone / own:.0f} times its rate at most"
    yield Row("The share that only the leader can do", limit if own > 0 else "too small to measure")


def _backlog(bench, work, url, count):
    """Returns the seconds of CPU time that each worker took, the leader's first."""
    kafka = bench.kafka
    topics = [kafka.topic(PARTITIONS) for _ in range(2)]
    # An open transaction holds the backlog back until every worker has its shards.
    gate = kafka.producer(transactional_id=kafka.name(), transaction_timeout_ms=1000 * _TIMEOUT)
    gate.init_transactions()
    gate.begin_transaction()
    for topic, records in zip(topics, (work.predictions(), work.outcomes()), strict=True):
        for partition in range(PARTITIONS):
            gate.send(topic, b"", partition=partition).get()
        produce(kafka.address, topic, records)
    monitor = bench.monitor(database=url, partitioned=True, sources=[{"topic": topic} for topic in topics])
    with ExitStack() as running, closing(Database(url)) as database:

        def wait(condition):
            def holds():
                sleep(0.2)
                with database.read() as db:
                    return condition(db)

            return eventually(holds, _TIMEOUT)

        def leader_once_shared(db):
            holders = {name: lease.holder for name, lease in leases.look_at_all(db).items() if lease.holder}
            leader = holders.pop(leases.LEADER, None)
            return [*Counter(holders.values()).values()] == [PARTITIONS // count] * count and leader

        workers = [running.enter_context(monitor.running(log=f"{number}.log")) for number in range(count)]
        for worker in workers:
            worker.wait_to_say("Reading the shards", _TIMEOUT)
            worker.wait_to_say("The dashboard is at", _TIMEOUT)
        leader = wait(leader_once_shared)
        workers.sort(key=lambda worker: not leader.endswith(f":{worker.pid}"))
        before, released = [*map(_cpu, workers)], time()
        gate.abort_transaction()
        wait(lambda db: (progress.watermark(db) or 0) > released)
        wait(lambda db: (progress.evaluated_to(db) or 0) > released - MINUTE)
        seconds = [_cpu(worker) - spent for worker, spent in zip(workers, before, strict=True)]
        for worker in reversed(workers):
            worker.stop()
    counted = [four(model["total"]) for model in monitor.status()["models"]]
    if (totals := (sum(map(sum, counted)), sum(tp for tp, *_ in counted))) != work.totals:
        raise AssertionError(f"The workers counted {totals}, not {work.totals}")
    for topic in topics:
        kafka.delete(topic)
    return seconds


def _cpu(worker):
    """Includes the processes that it started for the backlog, which have ended by now."""
    return sum(psutil.Process(worker.pid).cpu_times()[:4])
