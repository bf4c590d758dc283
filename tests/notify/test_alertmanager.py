"""Against a real Alertmanager."""

import shutil
import time

import httpx
import pytest

from monitor.check.trial_alert import try_channels
from monitor.config import Config
from monitor.core.times import DAY, HOUR, floor
from monitor.demo.server import Server, free_ports
from monitor.notify.channels.alertmanager import HOLD
from tests.support.alerting import GOOD, Monitor, fall_twice
from tests.support.notifications import health, notification, queue, resolve, segments, sender
from tests.support.receiver import Receiver

SETTINGS = """
global: {resolve_timeout: 1s}
route: {receiver: people, group_by: ["..."], group_wait: 10ms, group_interval: 100ms}
receivers: [{name: people, webhook_configs: [{url: "%s"}]}]
"""


class Alertmanager:
    def __init__(self, program, folder, people):
        [port] = free_ports(1)
        folder.mkdir()
        (folder / "settings.yaml").write_text(SETTINGS % people.url)
        self.url, self._log = f"http://127.0.0.1:{port}", folder / "log"
        self._command = [
            program,
            f"--config.file={folder}/settings.yaml",
            f"--storage.path={folder}",
            f"--web.listen-address=127.0.0.1:{port}",
            "--cluster.listen-address=",
        ]

    def start(self):
        self._server = Server(self._command, self._log)
        self._server.wait_for("Listening on", 20)

    def stop(self):
        if self._server.process.poll() is None:
            self._server.kill()

    def firing(self):
        return httpx.get(f"{self.url}/api/v2/alerts").json()


@pytest.fixture
def people():
    with Receiver() as people:
        yield people


@pytest.fixture
def start(tmp_path, people):
    program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
    if not program:
        pytest.skip("Alertmanager is not installed (on Debian, prometheus-alertmanager)")
    started = []

    def start():
        started.append(Alertmanager(program, tmp_path / f"member{len(started)}", people))
        started[-1].start()
        return started[-1]

    yield start
    for member in started:
        member.stop()


def test_an_alert_fires_past_the_resolve_timeout_and_a_restart_and_then_resolves(each_store, start, people):
    manager = start()
    fired = notification(tags={"team": "risk", "2nd line": "é", "model": "x"}, members=segments(200))
    queue(each_store, fired)
    # Sent so long ago that it would lapse within two seconds, if it were not repeated.
    sender(each_store, type="alertmanager", url=manager.url).deliver(time.time() - HOLD + 2)
    restarted = sender(each_store, type="alertmanager", url=f"{manager.url}/api/v2/alerts")
    restarted.deliver(time.time())
    time.sleep(2.2)
    [alert] = manager.firing()
    assert alert["labels"] == {
        "alertname": "MccDrop",
        "model": "fraud",
        "rule": "drop",
        "kind": "model",
        "severity": "page",
        "incident": fired.incident,
        "team": "risk",
        "_2nd_line": "é",
    }
    assert alert["annotations"]["description"].endswith("and 180 more")
    queue(each_store, resolve(fired))
    restarted.deliver(time.time())
    people.wait_for(lambda body: body["status"] == "resolved")
    assert manager.firing() == [] and [body["status"] for body in people.bodies] == ["firing", "resolved"]


def test_a_change_of_severity_or_rule_leaves_no_twin(store, start):
    manager = start()
    ticket = notification(severity="ticket", rule="class_mix")
    page = notification(ticket)
    for each, firing in ((ticket, ["ticket"]), (page, ["page"])):
        queue(store, each)
        sender(store, type="alertmanager", url=manager.url).deliver(time.time())
        assert [alert["labels"]["severity"] for alert in manager.firing()] == firing
    queue(store, resolve(page, rule="floor"))
    sender(store, type="alertmanager", url=manager.url).deliver(time.time())
    assert manager.firing() == []


def test_a_member_that_was_away_catches_up_even_while_the_database_is_away(store, start, caplog):
    members = start(), start()
    stated = {"type": "alertmanager", "url": [member.url for member in members]}
    each, ended = sender(store, **stated), notification(model="ended")
    members[0].stop()
    queue(store, notification(), ended, resolve(ended, model="ended"))
    each.deliver(time.time() - 61)
    assert health(store)["waiting"] == 0
    assert caplog.messages == ["Channel oncall misses a member: url[0]: Connection refused"]
    assert try_channels(Config(channels={"c": stated}), time.time()) == [("c", "url[0]: Connection refused")]
    members[0].start()
    store.readable = False
    each.deliver(time.time())
    assert [[alert["labels"]["model"] for alert in member.firing()] for member in members] == [["fraud"]] * 2


def test_a_second_page_of_one_incident_is_repeated_and_resolved(tmp_path, start):
    manager = start()
    monitor = Monitor(
        f"sqlite:///{tmp_path}/db", channels={"am": {"type": "alertmanager", "url": manager.url}}
    )
    monitor.now = floor(time.time(), HOUR) - 5 * DAY
    fall_twice(monitor)
    manager.stop()
    manager.start()  # It has forgotten every alert, so only a repeat can bring the page back.
    monitor.deliver(later=time.time() - monitor.now)
    assert [(alert["labels"]["severity"], alert["labels"]["rule"]) for alert in manager.firing()] == [
        ("page", "drop")
    ]
    monitor.run(DAY, GOOD, segments={"c=NL": GOOD})
    monitor.deliver(later=time.time() - monitor.now)
    assert manager.firing() == []


def test_a_monitor_that_is_down_for_days_does_not_look_like_a_recovery(store, start):
    manager = start()
    queue(store, notification())
    sender(store, type="alertmanager", url=manager.url).deliver(time.time() - 3 * DAY)
    assert len(manager.firing()) == 1


def test_a_member_that_missed_a_resolve_gets_it_however_late(store, hook):
    with Receiver() as other:
        fired, now = notification(), time.time()
        each = sender(store, type="alertmanager", url=[hook.url, other.url])
        queue(store, fired)
        each.deliver(now)
        other.judge = lambda request: 503
        queue(store, resolve(fired))
        for hour in range(1, 4):
            each.deliver(now + hour * HOUR)
        other.judge = lambda request: 200
        each.deliver(now + 4 * HOUR)
        assert other.bodies[-1][0]["endsAt"] == hook.bodies[2][0]["endsAt"] < other.bodies[0][0]["endsAt"]


def test_a_resolve_is_repeated_for_a_while_and_then_no_more(store, hook):
    fired, now = notification(), time.time()
    queue(store, fired, resolve(fired))
    each = sender(store, type="alertmanager", url=hook.url)
    for minute in range(30):
        each.deliver(now + 61 * minute)
    assert len(hook.bodies) == 2 + 16 and len({body[0]["endsAt"] for body in hook.bodies[1:]}) == 1
