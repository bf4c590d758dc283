"""What stops a partitioned worker, and how a run of them ends."""

import pytest

from monitor.demo.server import free_ports
from tests.support.daemon import Monitor, command
from tests.support.kafka import eventually
from tests.support.rig import B_COUNTS, b_outcomes, b_predictions


def refusal(monitor):
    done = command("run", "-c", monitor.path, cwd=monitor.folder)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    return " ".join(done.stderr.split())


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "needs PostgreSQL"),
        (
            {"database": f"postgresql://127.0.0.1:{free_ports(1)[0]}/none", "sources": [{"file": "*.csv"}]},
            "cannot read the files",
        ),
        (
            {
                "database": f"postgresql://127.0.0.1:{free_ports(1)[0]}/none",
                "kafka": {"bootstrap_servers": f"127.0.0.1:{free_ports(1)[0]}", "group_id": None},
            },
            "set kafka.group_id",
        ),
    ],
)
def test_what_cannot_be_shared_is_refused(tmp_path, settings, said):
    assert said in refusal(Monitor(tmp_path, partitioned=True, **settings))


def test_a_lone_worker_reads_every_shard_and_can_go_back_to_one(tmp_path, kafka, postgres):
    topic = kafka.topic(2)
    settings = {"database": postgres, "kafka": kafka.options, "sources": [{"topic": topic}]}
    monitor = Monitor(tmp_path, partitioned=True, **settings)
    kafka.send(topic, b_predictions(), key=lambda event: event["id"])
    with monitor.working():
        eventually(lambda: monitor.status()["events"]["read"] == 10)
    kafka.send(topic, b_outcomes(), key=lambda event: event["id"])
    monitor.configure(partitioned=False)
    assert "no longer partitioned" in monitor.call("run", "--until-caught-up").stderr
    assert monitor.counts() == B_COUNTS


@pytest.mark.slow
def test_partition_counts_must_match_and_stay(monitor, kafka, topics, postgres):
    monitor.configure(database=postgres, partitioned=True)
    assert "has 3" in (said := refusal(monitor)) and "has 4" in said

    kafka.grow(topics[0], 4)
    kafka.send(topics[0], b_predictions(), key=lambda event: event["id"])
    with (
        monitor.running("--until-caught-up", log="a.log") as first,
        monitor.running("--until-caught-up", log="b.log") as second,
    ):
        assert (first.wait(60), second.wait(60)) == (0, 0), first.log + second.log
    assert monitor.status()["models"][0]["unlabelled"] == 10
    offsets = kafka.admin.list_group_offsets(kafka.options["group_id"])[kafka.options["group_id"]]
    assert sum(at.offset for at in offsets.values()) == 10

    for topic in topics:
        kafka.grow(topic, 5)
    kafka.send(topics[1], b_outcomes(), key=lambda event: event["id"])
    assert "shared out in 4 shards" in refusal(monitor)
    monitor.configure(partitioned=False)
    monitor.catch_up()
    assert monitor.counts() == B_COUNTS


@pytest.mark.slow
def test_a_worker_cut_off_from_the_database_leaves_its_shards_to_the_other(tmp_path, kafka, postgres):
    """It has the same group and topics, and a database address at which nothing listens."""
    sources = [{"topic": kafka.topic(2)}]
    settings = {"kafka": kafka.options, "sources": sources, "partitioned": True}
    (tmp_path / "cut").mkdir()
    cut_off = Monitor(
        tmp_path / "cut", database=f"postgresql://127.0.0.1:{free_ports(1)[0]}/none", **settings
    )
    with cut_off.running() as lost, Monitor(tmp_path, database=postgres, **settings).running() as sound:
        lost.wait_to_say("cannot be used")
        sound.wait_to_say("Reading the shards 0, 1, of 2", 60)
        assert (lost.stop(), sound.stop()) == (0, 0)
