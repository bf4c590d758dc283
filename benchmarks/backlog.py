"""A backlog on real Kafka, read to exact stored counts: beside the peers, and in other shapes."""

import json
from functools import partial

from benchmarks import peers as others
from benchmarks.table import Row
from benchmarks.workload import AVRO, Workload
from tests.support.postgres import Postgres
from tests.support.registry import Registry


def _figures(run, events):
    return f"{run.seconds:.1f} s, {events / run.seconds:,.0f} events/s, {run.memory:,.0f} MB"


def peers(bench):
    work, _ = bench.plain

    def trial(name):
        run = others.PEERS[name](bench.kafka.address, bench.folder(), work.pairs)
        if others.totals(run) != work.totals:
            raise AssertionError(f"{name} counted {others.totals(run)}, not {work.totals}")
        return run

    theirs = {name: trial(name) for name in others.PEERS}
    # A peer that is far off the lead is not worth minutes more.
    close = [name for name, run in theirs.items() if run.seconds < 2 * min(theirs.values()).seconds]
    ours, *again = bench.medians(bench.headline, *(partial(trial, name) for name in close))
    theirs |= zip(close, again, strict=True)

    events = 2 * work.pairs
    yield Row(f"A backlog of {events:,} JSON events, 10 models, into SQLite", _figures(ours, events))
    yield from (Row(f"The same on {name}", _figures(run, events)) for name, run in theirs.items())
    name = min(theirs, key=theirs.get)
    speed, memory = theirs[name].seconds / ours.seconds, ours.memory / theirs[name].memory
    yield Row(f"Rate, against the fastest peer ({name})", f"{speed:.1f} times", "3 times", speed >= 3)
    yield Row("Memory, against that peer", f"{memory:.0%}", "50%", memory <= 0.5)


def shapes(bench):
    def row(name, trial):
        plain, run = bench.medians(bench.headline, trial)
        share = plain.seconds / run.seconds
        figures = f"{run.seconds:.1f} s, {share:.0%} of the rate, {run.memory:,.0f} MB"
        return Row(name, figures, "50%", share >= 0.5)

    def produced(name, work, **producer):
        sources = [bench.source(records, **producer) for records in (work.predictions(), work.outcomes())]
        measured = row(name, lambda: bench.backlog(work, sources))
        for source in sources:
            bench.kafka.delete(source["topic"])
        return measured

    with Postgres(durable=True) as server:
        yield row(
            "The backlog into PostgreSQL",
            lambda: bench.backlog(*bench.plain, database=server.create_database()),
        )
    yield produced("With 10,000 series", Workload(bench.pairs, segment_values=999))
    yield produced("With labels up to 30 days late", Workload(bench.pairs, late=True))
    yield produced("In producer batches of 10", bench.plain[0], **{"batch.num.messages": 10})
    for codec in ("gzip", "zstd"):
        yield produced(f"Compressed with {codec}", bench.plain[0], **{"compression.type": codec})


def formats(bench):
    def row(name, sources):
        (run,) = bench.medians(lambda: bench.backlog(work, sources))
        rate = 2 * work.pairs / run.seconds
        return Row(name, f"{rate:,.0f} rows/s", "100,000", rate >= 100_000)

    work = Workload(bench.pairs // 4)
    with Registry() as registry:
        schema_id = registry.register("events-value", {"schema": json.dumps(AVRO)})["id"]
        framed = {"format": "avro", "registry": registry.url}
        topics = [
            bench.source(work.as_avro(records, schema_id))
            for records in (work.predictions(), work.outcomes())
        ]
        yield row(f"Avro, {2 * work.pairs:,} events", [topic | framed for topic in topics])
    sources = [
        bench.source(work.kserve_responses()) | {"format": "kserve"},
        bench.source(work.outcomes(work.kserve_place)),
    ]
    yield row("KServe, 100 rows a message, with JSON outcomes", sources)
