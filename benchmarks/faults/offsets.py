"""Stored offsets that no longer fit their topics, and restarts between predictions and their outcomes."""

import signal
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from kafka import TopicPartition

from benchmarks.faults.promise import Promise
from benchmarks.faults.trial import Result
from tests.support.daemon import Monitor, command_in_subprocess
from tests.support.kafka import Kafka
from tests.support.rig import B_COUNTS, b_outcomes, b_predictions


def broken_offsets(broker, how):
    """Two copies of ten pairs are read. Then the topics are made anew with `how` copies, or lose one."""
    with ExitStack() as cleanup:
        kafka = cleanup.enter_context(Kafka(broker))
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="mcc-monitor-faults-")))
        topics = [kafka.topic(), kafka.topic()]
        monitor = Monitor(
            folder, command_in_subprocess, kafka=kafka.options, sources=[{"topic": topic} for topic in topics]
        )

        def send(copies):
            for topic, events in zip(topics, (b_predictions, b_outcomes), strict=True):
                kafka.send(topic, [event for copy in copies for event in events(f"{copy}-")])

        send(range(2))
        monitor.catch_up()
        if how == "retention":
            send(range(2, 4))
            kafka.admin.delete_records({TopicPartition(topic, 0): 30 for topic in topics})
        else:
            for topic in topics:
                kafka.delete(topic)
                kafka.topic(name=topic)
            send(range(2, 2 + how))
        report, copies = monitor.catch_up(), 3 if how == "retention" else 2 + how
        gaps = [alert["facts"]["lost"] for alert in report["alerts"] if alert["rule"] == "gap"]
        found = monitor.counts(), gaps
        lost = {f"{topic}/0": 10 if how == "retention" else None for topic in topics}
        expected = [copies * n for n in B_COUNTS], [lost]
        mistakes = [] if found == expected else [f"{found}, not {expected}"]
        return Result(report["events"]["read"], len(gaps), 0, f"{found[0]}, and a `gap`", mistakes)


def late_outcomes(broker, database):
    """1,000 copies of ten pairs, predictions first, while two partitioned workers are killed and stopped."""
    with ExitStack() as cleanup:
        kafka = cleanup.enter_context(Kafka(broker))
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="mcc-monitor-faults-")))
        topics = [kafka.topic(4), kafka.topic(4)]
        sources = [{"topic": topic} for topic in topics]
        settings = {"database": database, "cache_dir": str(folder), "partitioned": True}
        monitor = Monitor(folder, command_in_subprocess, kafka=kafka.options, sources=sources, **settings)
        endings, mistakes = (signal.SIGKILL, signal.SIGTERM), []
        cleanup.enter_context(Promise(monitor, broker.address, mistakes))
        for topic, events in zip(topics, (b_predictions, b_outcomes), strict=True):
            with monitor.running(log="a.log") as first, monitor.running(log="b.log") as second:
                for worker in first, second:
                    worker.wait_to_say("Reading the shards", 120)
                for worker, ending, start in zip((first, second), endings, (0, 500), strict=True):
                    copies = [event for copy in range(start, start + 500) for event in events(f"{copy}-")]
                    kafka.send(topic, copies, key=lambda event: event["id"])
                    time.sleep(0.7)
                    worker.send_signal(ending)
                    worker.wait(60)
        read, found = monitor.catch_up()["events"]["read"], monitor.counts()
        if (read, found) != (20_000, [1000 * n for n in B_COUNTS]):
            mistakes.append(f"{read} were read, giving {found}")
        return Result(read, 0, 0, str(found), mistakes)
