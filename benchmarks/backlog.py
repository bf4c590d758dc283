"""A backlog on real Kafka, read to exact stored counts: beside the peers, and in other shapes."""

import json

from benchmarks import peers as others
from benchmarks.table import Row
from benchmarks.workload import AVRO, Workload
from tests.support.postgres import Postgres
from tests.support.registry import Registry


def _figures(run, events):
    return f"{run.seconds:.1f} s, {events / run.seconds:,.0f} events/s, {run.memory:,.0f} MB"


def peers(bench):
    work, _ = bench.plain
    ours, events, theirs = bench.headline, 2 * work.pairs, {}
    yield Row(f"A backlog of {events:,} JSON events, 10 models, into SQLite", _figures(ours, events))
    for name, peer in others.PEERS.items():
        runs = [peer(bench.kafka.address, bench.folder(), work.pairs)]
        # A peer that is far off the lead is not worth minutes more.
        while len(runs) < bench.repeats and all(runs[0].seconds < 2 * run.seconds for run in theirs.values()):
            runs.append(peer(bench.kafka.address, bench.folder(), work.pairs))
        if wrong := [totals for run in runs if (totals := others.totals(run)) != work.totals]:
            raise AssertionError(f"{name} counted {wrong}, not {work.totals}")
        theirs[name] = sorted(runs)[len(runs) // 2]
        yield Row(f"The same on {name}", _figures(theirs[name], events))
    name = min(theirs, key=theirs.get)
    speed, memory = theirs[name].seconds / ours.seconds, ours.memory / theirs[name].memory
    yield Row(f"Rate, against the fastest peer ({name})", f"{speed:.1f} times", "3 times", speed >= 3)
    yield Row("Memory, against that peer", f"{memory:.0%}", "50%", memory <= 0.5)


def shapes(bench):
    def row(name, run):
        share = bench.headline.seconds / run.seconds
        return Row(
            name, f"{run.seconds:.1f} s, {share:.0%} of the rate, {run.memory:,.0f} MB", "50%", share >= 0.5
        )

    def produced(work, **producer):
        sources = [bench.source(records, **producer) for records in (work.predictions(), work.outcomes())]
        run = bench.backlog(work, sources)
        for source in sources:
            bench.kafka.delete(source["topic"])
        return run

    with Postgres(durable=True) as server:
        yield row("The backlog into PostgreSQL", bench.backlog(*bench.plain, server.create_database))
    yield row("With 10,000 series", produced(Workload(bench.pairs, segment_values=999)))
    yield row("With labels up to 30 days late", produced(Workload(bench.pairs, late=True)))
    yield row("In producer batches of 10", produced(bench.plain[0], **{"batch.num.messages": 10}))
    for codec in ("gzip", "zstd"):
        yield row(f"Compressed with {codec}", produced(bench.plain[0], **{"compression.type": codec}))


def formats(bench):
    def row(name, run):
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
        yield row(
            f"Avro, {2 * work.pairs:,} events", bench.backlog(work, [topic | framed for topic in topics])
        )
    sources = [
        bench.source(work.kserve_responses()) | {"format": "kserve"},
        bench.source(work.outcomes(work.kserve_place)),
    ]
    yield row("KServe, 100 rows a message, with JSON outcomes", bench.backlog(work, sources))
