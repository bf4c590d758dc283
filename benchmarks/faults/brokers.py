"""Faults of a cluster of three brokers, of the link to it, and of single partitions."""

import time
from contextlib import contextmanager
from functools import partial

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient

from benchmarks.faults.outages import outage
from benchmarks.faults.traffic import CLIENT
from benchmarks.faults.trial import Trial


def cut_off(cluster, seed, **sizes):
    """The monitor begins at a broker that then loses its controller, and goes on answering."""
    with Trial(cluster, None, seed, **sizes) as trial:

        def fault():
            trial.catch_up()
            cluster.cut_off(2)
            trial.wait(lambda: 2 not in _metadata(cluster).brokers)
            _send_and_read(trial, trial.topics[0], 1000)
            trial.expect(trial.workers[-1].stop() == 0, "a worker did not stop cleanly")
            trial.start()
            _send_and_read(trial, trial.topics[0], 1000)

        trial.callback(_mend, trial, cluster)
        _begin_at(trial, cluster.brokers[2].address)
        trial.start()
        trial.suffer([fault, trial.catch_up])
        return trial.judge("with a restart; no `gap`, and no page")


def lost_brokers(cluster, seed, **sizes):
    """The only bootstrap broker stops. So does the other replica of one partition, and the first then leads.

    Meanwhile, a compacted partition is left with a tail of offsets that hold no records.
    """
    with Trial(cluster, None, seed, **sizes) as trial:
        unclean = {"unclean.leader.election.enable": "true"}
        cut_back = trial.also_read(trial.kafka.topic(on=[2, 3], configs=unclean))
        compacted = trial.also_read(trial.kafka.topic(on=[2], configs={"cleanup.policy": "compact"}))

        def lose_the_bootstrap():
            _send_and_read(trial, cut_back, 1000)
            cluster.brokers[3].stop()
            _send_and_read(trial, cut_back, 500)
            time.sleep(2)  # for the promise to see that these were read

        @contextmanager
        def no_leader():
            cluster.brokers[2].stop()
            # As a cleaner leaves a partition whose last records were all removed.
            (cluster.brokers[2].folder / "data" / f"{compacted}-0" / f"{100:020}.log").touch()
            _send_and_read(trial, beside, 100)
            yield
            cluster.brokers[3].start()
            trial.traffic.aside(cut_back, 800)
            cluster.brokers[2].start()

        beside = trial.also_read(trial.kafka.topic(on=[1]))
        trial.traffic.aside(compacted, 10)
        trial.callback(_mend, trial, cluster)
        _begin_at(trial, cluster.brokers[3].address)
        trial.start()
        trial.suffer([lose_the_bootstrap, partial(outage, trial, no_leader, lines=3)])
        trial.gaps = 1
        _expect_page_to_say(trial, "/0: every broker that holds it is away")
        return trial.judge("500 offsets cut back, and none read twice; one `gap`, one `behind`")


def stuck_partitions(cluster, seed, **sizes):
    """A transaction stays open on one partition, and later a topic is missing."""
    with Trial(cluster, None, seed, **sizes) as trial:
        beside, empty = (trial.also_read(trial.kafka.topic()) for _ in range(2))
        options = {"transactional.id": trial.kafka.name(), "transaction.timeout.ms": 600_000}
        producer = Producer({"bootstrap.servers": cluster.address, **CLIENT, **options})
        producer.init_transactions()

        @contextmanager
        def open_transaction():
            producer.begin_transaction()
            producer.produce(trial.topics[1], b"never counted", partition=2)
            producer.flush()
            trial.traffic.aside(trial.topics[1], 100)
            _send_and_read(trial, beside, 100)
            yield
            trial.expect(trial.monitor.status()["lag"], "there was no lag behind an open transaction")
            _expect_page_to_say(trial, f"{trial.topics[1]}/2: a transaction")
            producer.abort_transaction()

        @contextmanager
        def missing_topic():
            trial.kafka.delete(empty)
            _send_and_read(trial, beside, 100)
            yield
            _expect_page_to_say(trial, f"the topic {empty}")
            trial.kafka.topic(name=empty)

        trial.start()
        trial.suffer(
            [partial(outage, trial, open_transaction), partial(outage, trial, missing_topic, lines=2)]
        )
        trial.gaps = 1
        return trial.judge("the others are counted meanwhile, and `behind` names each")


def throttled(cluster, seed, *, events, behind):
    """A backlog of 1 kB events, of which one fetch takes longer than `request_timeout_ms`."""
    with Trial(cluster, None, seed, events=min(events, 50_000), behind="60s") as trial:
        trial.traffic.aside(trial.topics[0], 12_000, size=1000)
        _begin_at(trial, cluster.slow_address)
        trial.start()
        seconds = trial.catch_up()
        trial.suffer([trial.catch_up])
        return trial.judge(f"12 MB in {seconds:.0f} s")


SCENARIOS = {
    "one cut off from its controller": cut_off,
    "the bootstrap lost, no leader, an unclean election, a compacted tail": lost_brokers,
    "an open transaction, a missing topic": stuck_partitions,
    "a link of 10 Mbit/s": throttled,
}


def _begin_at(trial, address):
    trial.monitor.configure(kafka=trial.kafka.options | {"bootstrap_servers": address})


def _send_and_read(trial, topic, count):
    """Sends pairs, and waits until the monitor has read the topic that far."""
    trial.traffic.aside(topic, count)
    trial.wait(partial(trial.promise.has_read, trial.promise.ends([topic])))


def _expect_page_to_say(trial, words):
    pages = [body["summary"] for body in trial.pager.bodies if body["rule"] == "behind"]
    trial.expect(any(words in page for page in pages), f"no page said {words!r}: {pages}")


def _metadata(cluster):
    """As the controller's own broker has it."""
    return AdminClient({"bootstrap.servers": cluster.address, **CLIENT}).list_topics(timeout=30)


def _mend(trial, cluster):
    cluster.cut_off(None)
    for broker in cluster.brokers.values():
        broker.start()
    trial.wait(lambda: len(_metadata(cluster).brokers) == 3)
