"""Finds each source's topics, and samples them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from itertools import pairwise

from monitor.check.sample import RecordSample, SampledSource
from monitor.check.setup import CheckResult, Level, Setup, lines
from monitor.config.sources import Source
from monitor.core.errors import MonitorError
from monitor.core.times import DAY, MICROSECONDS, MINUTE
from monitor.decode.guess import side_of
from monitor.decode.scalars import listed
from monitor.sources.kafka.cluster import Cluster, OffsetRange, Partition
from monitor.sources.kafka.peek import read_spans
from monitor.sources.kafka.topics import DEFAULT_TOPICS

# Of each source: the newest records, and as many again from all through its past, where late labels'
# predictions are.
RECENT = 15_000
SLICES = 10

_KAFKA_LINES = {
    "bootstrap_servers": "HOST:9092",
    "security_protocol": "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL",
    "sasl_mechanism": "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512",
    "sasl_plain_username": "USER",
    "sasl_plain_password": "${KAFKA_PASSWORD}",
    "ssl_cafile": "/path/to/ca.pem",
    "ssl_certfile": "/path/to/client.pem",
}


def sample_topics(setup: Setup) -> Iterator[CheckResult]:
    if all(stream.source.file for stream in setup.streams):
        return
    try:
        with Cluster(setup.config.kafka) as cluster:
            topics = cluster.topics()
            address = ",".join(cluster.options.bootstrap_servers)
            yield CheckResult(Level.OK, "broker", "Kafka", f"{address} answers")
            if not setup.config.sources:
                yield from _choose_defaults(setup, topics)
            for index, stream in enumerate(setup.streams):
                if not stream.source.file:
                    yield from _sample(setup, index, cluster, topics)
    except MonitorError as error:
        keys = {key: example for key, example in _KAFKA_LINES.items() if key in str(error)}
        yield CheckResult(
            Level.PROBLEM, "broker", "Kafka", str(error), lines({"kafka": keys}) if keys else ""
        )


def _choose_defaults(setup: Setup, topics: list[str]) -> Iterator[CheckResult]:
    """Keeps only the default topics that exist, if any does, since one is enough."""
    if present := [stream for stream in setup.streams if stream.name in topics]:
        for name in set(DEFAULT_TOPICS).difference(topics):
            if nearest := _nearest(name, topics, setup):
                text = f"there is no such topic; if {nearest} is the one, name both under `sources`"
                fix = lines({"sources": [{"topic": present[0].name}, {"topic": nearest}]})
                yield CheckResult(Level.WARNING, "missing_topic", name, text, fix)
        setup.streams[:] = present


def _sample(setup: Setup, index: int, cluster: Cluster, topics: list[str]) -> Iterator[CheckResult]:
    source = setup.streams[index].source
    partitions, missing = cluster.partitions(_named(source, topics))
    if not partitions:
        why = missing.get(source.name, "no topic's whole name matches this regular expression")
        fix = None if source.name in topics else _other_name(source, topics, setup)
        if not fix:
            there = f"the topics are {listed(topics)}" if topics else "the monitor sees no topic at all"
            yield CheckResult(Level.PROBLEM, "missing_topic", source.name, f"{why}; {there}")
            return
        text = f"{why}; the nearest is {listed(fix.values())}"
        yield CheckResult(Level.PROBLEM, "missing_topic", source.name, text, setup.fix_source(index, **fix))
        partitions, _ = cluster.partitions(_named(setup.streams[index].source, topics))
    setup.streams[index] = _read(setup.streams[index], cluster, partitions)


def _named(source: Source, topics: list[str]) -> list[str]:
    return [source.topic] if source.topic else [name for name in topics if re.fullmatch(source.name, name)]


def _other_name(source: Source, topics: list[str], setup: Setup) -> dict[str, str] | None:
    if source.topic:
        nearest = _nearest(source.topic, topics, setup)
        return {"topic": nearest} if nearest else None
    for pattern in (re.sub(r"(?<![.\])])\*", ".*", source.name), f"{source.name}.*", f".*{source.name}.*"):
        with suppress(re.error):
            if any(re.fullmatch(pattern, name) for name in topics):
                return {"topic_pattern": pattern}
    return None


def _nearest(name: str, topics: list[str], setup: Setup) -> str | None:
    free = {topic.lower(): topic for topic in topics if all(topic != stream.name for stream in setup.streams)}
    like = get_close_matches(name.lower(), free, n=1, cutoff=0.8)
    same_side = [topic for topic in free if side_of(name) and side_of(topic) == side_of(name)]
    like = like or get_close_matches(name.lower(), same_side, n=1, cutoff=0)
    return free[like[0]] if like else None


def _read(stream: SampledSource, cluster: Cluster, partitions: list[Partition]) -> SampledSource:
    oldest, ends = cluster.oldest(partitions), cluster.ends(partitions)
    held = [OffsetRange(each, oldest[each], ends[each]) for each in partitions if ends[each] > oldest[each]]
    total = sum(span.size for span in held)
    whole = total <= 2 * RECENT
    rounds = [held] if whole else zip(*(_slices(span, RECENT / total) for span in held), strict=True)
    pieces = [piece for spans in rounds for piece in read_spans(cluster, list(spans))]
    times = [at / MICROSECONDS for piece in pieces if len(piece) for at in (piece.at.min(), piece.at.max())]
    lasted = max(times, default=0) - min(times, default=0)
    return replace(
        stream,
        samples=[RecordSample(pieces)],
        whole=whole,
        per_day=total / sum(map(len, pieces)) * DAY / lasted if lasted >= MINUTE else None,
    )


def _slices(span: OffsetRange, share: float) -> list[OffsetRange]:
    """Returns evenly spaced ranges from the past, and then the range of the newest records."""
    recent = max(span.start, span.stop - max(2, round(span.size * share)))
    edges = [span.start + (recent - span.start) * n // SLICES for n in range(SLICES + 1)]
    size = max(1, round(span.size * share / SLICES))
    past = [span._replace(start=start, stop=min(start + size, end)) for start, end in pairwise(edges)]
    return [*past, span._replace(start=recent)]
