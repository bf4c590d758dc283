"""What the pages, the API and `status` say while the daemon is in trouble."""

import socket
import time
from threading import Thread

import httpx
import pytest

from monitor.cli.report import print_daemon
from monitor.config import Config
from monitor.core.errors import Unavailable
from monitor.daemon.health import Health
from monitor.daemon.worker import Worker
from monitor.store import leases
from tests.support.kafka import eventually
from tests.support.pages import live, text
from tests.support.rig import Rig
from tests.support.web import client

BROKER_AWAY = "The broker does not answer"


def errors_of(job, error):
    health = Health()
    health.failed(job, error)
    return health.errors


def hold(rig, name, holder, errors=()):
    with rig.database.write() as db:
        leases.renew(db, [leases.take(db, leases.look(db, name), holder)], rig.now, list(errors))


@pytest.mark.parametrize(
    ("job", "error"),
    [
        ("read", Unavailable(BROKER_AWAY)),
        ("count", Unavailable("The disk is full")),
        ("evaluate", KeyError()),
    ],
)
def test_a_daemon_that_knows_it_is_blocked_vouches_for_nothing_at_once(dropped, job, error, capsys):
    (said,) = errors_of(job, error)
    web = client(live(dropped, [said]))
    page = text(web.get("/"))
    assert "Feed Stale" in page and f"no model is being judged. {said}" in page
    assert "churn Unknown" in page and "Healthy" not in page
    assert "Lag unknown" in text(web.get("/feed"))
    assert "\nmcc_monitor_lag_events NaN" in web.get("/metrics").text
    report = web.get("/api/v1/status").json()
    assert (report["lag"], report["daemon"]["stale"]) == (None, True)
    print_daemon(report)
    assert "the lag is unknown.\nIt cannot see the present" in capsys.readouterr().out

    live(dropped)
    assert "Feed Live" in text(web.get("/")) and "Lag 0" in text(web.get("/feed"))


@pytest.mark.parametrize("job", ["send to team", "send to Ada's phone", "heartbeat", "tidy"])
@pytest.mark.parametrize("error", [KeyError(), Unavailable("It cannot be reached")])
def test_a_failing_channel_or_chore_leaves_the_view_live(dropped, job, error):
    errors = errors_of(job, error)
    web = client(live(dropped, errors), errors=lambda: errors)
    assert web.get("/healthz").json()["troubles"] == web.get("/api/v1/status").json()["daemon"]["troubles"]
    page = text(web.get("/"))
    assert "Feed Live" in page and "in trouble" in page and "churn Healthy" in page


def test_a_worker_that_cannot_store_its_errors_still_shows_them_but_a_standby_does_not(dropped):
    web = client(dropped, errors=lambda: ["The disk is full"])
    assert "Feed Live" in text(web.get("/"))
    hold(dropped, leases.LEADER, leases.this_worker())
    assert "Feed Stale" in text(web.get("/"))
    assert web.get("/api/v1/status").json()["daemon"]["troubles"] == ["The disk is full"]


def test_one_shard_that_cannot_read_makes_the_view_stale(dropped):
    hold(dropped, leases.of_shard(1), "elsewhere:1", [BROKER_AWAY])
    page = text(client(dropped).get("/"))
    assert "Feed Stale" in page and BROKER_AWAY in page
    ready = client(dropped).get("/readyz")
    assert (ready.status_code, ready.json()["troubles"]) == (503, [BROKER_AWAY])


@pytest.mark.parametrize(("parked", "error"), [(0, "HTTP 400"), (1, None)])
def test_the_banner_about_a_channel_goes_by_its_last_error(dropped, monkeypatch, parked, error):
    health = {"team": {"waiting": 0, "parked": parked, "last_error": error}}
    monkeypatch.setattr("monitor.query.alerts.channel_health", lambda _: health)
    page = text(client(dropped).get("/"))
    assert ("Alerts are not reaching team" in page) == bool(error) and "Feed Live" in page


def test_a_real_daemon_whose_broker_refuses_is_stale_within_the_minute(url):
    Rig(url, now=(began := int(time.time()))).advance()
    # The port is held and never listens, so every connection is refused.
    with socket.socket() as broker:
        broker.bind(("127.0.0.1", 0))
        kafka = {"bootstrap_servers": f"127.0.0.1:{broker.getsockname()[1]}"}
        settings = {"database": url, "kafka": kafka, "http": {"listen": "127.0.0.1:0"}}
        worker = Worker(Config.model_validate(settings))
        thread = Thread(target=worker.run)
        thread.start()
        try:
            eventually(lambda: worker.http and worker.http.url and worker.health.errors)
            page = text(httpx.get(f"{worker.http.url}/feed", trust_env=False))
        finally:
            worker.stop()
            thread.join()
    assert "Feed Stale" in page and "Lag unknown" in page and time.time() < began + 60
