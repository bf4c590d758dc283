import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager

import httpx
import pytest

from monitor.core.errors import MonitorError
from monitor.core.events import Batch
from monitor.demo import stage, transport
from monitor.demo.story import Story
from monitor.pipeline import Pipeline
from monitor.store import alerts
from monitor.store.database import Database
from tests.support.kafka import eventually
from tests.support.rig import T


@contextmanager
def running(folder, *options, **environment):
    """Gives a way to wait for a line. It ends with Ctrl-C, which must leave the folder empty."""
    command = [sys.executable, "-m", "monitor", "demo", *options]
    environment = os.environ | {"TMPDIR": str(folder)} | environment
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as demo:
        try:
            yield lambda pattern: next(found for line in demo.stdout if (found := re.search(pattern, line)))
        finally:
            demo.send_signal(signal.SIGINT)
            errors = demo.communicate(timeout=60)[1]
    assert (demo.returncode, errors) == (0, "")
    assert not list(folder.iterdir())


def processes_in(folder):
    listed = subprocess.run(["ps", "-ww", "-eo", "args"], capture_output=True, text=True).stdout
    return [line for line in listed.splitlines() if str(folder) in line]


def test_the_story_gives_a_drop_a_collapse_and_their_recoveries_in_a_minute(tmp_path):
    config, story = stage.configure(tmp_path), Story(T)
    stage.replay_past(story, config)
    with closing(Database(config.database)) as database:
        pipeline = Pipeline(database, config)
        for now in range(T, T + 61, 5):
            pieces = [transport.decoded(moment.sent, config) for moment in story.until(now)]
            pipeline.step(Batch(pieces, {}, watermark=now), now=now)
        with database.read() as db:
            live = alerts.find(db, start=T)
    pages = {(alert.model, alert.rule): alert for alert in live if alert.severity == "page"}
    assert {alert.model for alert in live} == {"fraud", "spam"}
    assert pages["fraud", "drop"].summary.endswith("after version 8 came in, mostly country=BR")
    assert "only class ham" in pages["spam", "undefined"].summary
    assert all(alert.resolved_at for alert in pages.values())


@pytest.mark.slow
def test_on_a_given_broker_it_pages_through_topics_of_its_own_and_deletes_them(kafka, tmp_path):
    def topics():
        return {name for name in kafka.admin.list_topics() if name.startswith("mcc-monitor-demo-")}

    with running(tmp_path, "--kafka", kafka.address, "--port", "0") as wait_for:
        wait_for("fraud releases")
        assert len(topics()) == 2
        wait_for(r"ALERT .* fraud")
        assert "Acknowledge" in httpx.get(wait_for(r"http://\S+/alerts/\d+")[0], trust_env=False).text
    eventually(lambda: not topics())


def test_a_broker_that_is_not_there_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(MonitorError, match=f"No Kafka broker answers at {address}"):
            transport.DemoTopics(address, timeout_ms=300)


@pytest.mark.slow
def test_without_java_and_with_its_port_taken_it_runs_all_the_same(tmp_path):
    taken = socket.create_server(("127.0.0.1", 0))
    with taken, running(tmp_path, "--port", str(taken.getsockname()[1]), PATH="") as wait_for:
        wait_for("Kafka needs Java.* fed in process")
        site = wait_for(r"(http://\S+)/ ")[1]
        with httpx.Client(base_url=site, trust_env=False) as web:
            read = web.get("/api/v1/status").json()["events"]["read"]
            eventually(lambda: web.get("/api/v1/status").json()["events"]["read"] > read)
            days = web.get("/api/v1/models/fraud/history").json()
    assert len(days) >= 10


def test_ctrl_c_while_its_broker_starts_leaves_nothing(java, tmp_path):
    with running(tmp_path, "--port", "0") as wait_for:
        wait_for("Starting a Kafka broker")
        eventually(lambda: any("kafka.Kafka" in line for line in processes_in(tmp_path)), 90)
    eventually(lambda: not processes_in(tmp_path))
