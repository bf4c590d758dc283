"""The server inside a real daemon, which reads a watched file."""

import json
import socket
from contextlib import contextmanager
from threading import Thread

import httpx
import pytest

from monitor.config import Config
from monitor.daemon.worker import Intervals, Worker
from tests.support.kafka import eventually
from tests.support.rig import base_set


@pytest.fixture
def worker_on(tmp_path):
    (tmp_path / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in base_set()))
    url = f"sqlite:///{tmp_path}/monitor.db"
    settings = {"database": url, "sources": [{"file": str(tmp_path / "events.jsonl")}], "step": "1s"}

    def make(port):
        config = Config.model_validate({**settings, "http": {"listen": f"127.0.0.1:{port}"}})
        return Worker(config, intervals=Intervals(listen_retry=0.02))

    return make


@contextmanager
def running(worker):
    thread = Thread(target=worker.run)
    thread.start()
    try:
        eventually(lambda: worker.http)
        yield worker.http
    finally:
        worker.stop()
        thread.join()


def actions(caplog):
    return [getattr(record, "action", None) for record in caplog.records]


@pytest.mark.slow
def test_a_busy_port_is_said_once_and_waited_for(worker_on, caplog):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        worker = worker_on(port := holder.getsockname()[1])
        with running(worker) as server:
            eventually(lambda: "http_waiting" in actions(caplog))
            holder.close()
            assert server.listening.wait(30)
            eventually(lambda: httpx.get(f"{server.url}/api/v1/models/m").is_success)
            assert httpx.get(f"{server.url}/api/v1/models/m").json()["total"]["n"] == 10
            worker.health.failed("mending", RuntimeError())
            assert httpx.get(f"{server.url}/readyz").json()["troubles"] == [
                "The job 'mending' failed with RuntimeError"
            ]
    assert actions(caplog).count("http_waiting") == 1
    socket.create_server(("127.0.0.1", port)).close()


@pytest.mark.slow
def test_a_standby_serves_too(worker_on):
    worker = worker_on(0)
    worker.run(until_caught_up=True)
    assert worker.http is None
    with worker.database.write() as db:
        db.exec_driver_sql("UPDATE leases SET holder = 'elsewhere:1'")
    with running(worker_on(0)) as server:
        assert server.listening.wait(30)
        metrics = httpx.get(f"{server.url}/metrics").text
    assert "mcc_monitor_leader 0.0" in metrics and "mcc_monitor_events_total 20.0" in metrics
