import random

import pytest

from monitor.alerts.requests import Silence
from monitor.config import Config
from monitor.core.catalog import Catalog
from monitor.core.profile import Profiles
from monitor.core.times import DAY
from monitor.evaluate.watchdog import Watchdog
from monitor.notify.channels import build
from monitor.notify.sender import Sender
from monitor.rules.behind import Behind, LagReading
from monitor.rules.signal import Cleared, Raised
from monitor.store import alerts, requests
from tests.support.notifications import T, health

AWAY = "The broker localhost:9092 cannot be reached"


def behind():
    config = Config()
    return Behind(config.rule_context(Profiles(config.model, Catalog())))


def noise(second, size):
    return random.Random(second).randrange(size)


# What the daemon sees at each second: how far behind, the lag and the trouble. Then what it should say, when.
STORIES = {
    "healthy": (lambda s: (2, noise(s, 500), None), []),
    "a short outage": (lambda s: (s - 600, 0, AWAY) if 600 < s < 880 else (0, 0, None), []),
    "a long outage": (
        lambda s: (s - 600, 0, AWAY) if 600 < s < 2000 else (0, noise(s, 500), None),
        [("firing", 905), ("resolved", 2000)],
    ),
    "no broker from the start": (lambda s: (None, 0, AWAY), [("firing", 305)]),
    "a day's backlog that shrinks unevenly": (
        lambda s: (DAY + s, 0 if s < 20 else 10**7 - 2000 * s + noise(s, 50_000), None),
        [],
    ),
    "an outage and then its backlog": (
        lambda s: (s, 0, AWAY) if s < 280 else (s, 10**7 - 2000 * s, None),
        [],
    ),
    "a stalled partition, while the others' backlog shrinks": (
        lambda s: (DAY + s, 10**7 - 2000 * s, "Cannot read t/0"),
        [("firing", 305)],
    ),
    "a backlog that stalls": (lambda s: (DAY + s, 10**7 - 2000 * min(s, 1000), None), [("firing", 1300)]),
    "more than it can read, in bursts": (
        lambda s: (s / 2, 10**6 * (s // 120 + 1) - 4000 * s, None),
        [("firing", 720)],
    ),
    "hovering at the limit": (
        lambda s: (290 + s % 2 * 20 if s > 320 else 0, 9, None),
        [("firing", 325)],
    ),
}


@pytest.mark.parametrize(("seen", "said"), STORIES.values(), ids=STORIES)
def test_it_fires_once_when_far_behind_and_not_gaining(seen, said):
    rule, changes, state = behind(), [], "resolved"
    for second in range(0, 3600, 5):
        delay, lag, trouble = seen(second)
        reading = LagReading(T + second, None if delay is None else T + second - delay, lag, trouble)
        after = {Raised: "firing", Cleared: "resolved"}.get(type(rule.observe(reading)), state)
        if after != state:
            changes.append((state := after, second))
    assert changes == said


def test_a_machine_that_wakes_from_sleep_gets_time_to_catch_up():
    rule = behind()
    signals = [rule.observe(LagReading(T + second, T, 0, None)) for second in (0, DAY, DAY + 5)]
    assert [type(signal) for signal in signals] == [Cleared, type(None), type(None)]


class Daemon:
    """The watchdog and the senders of one run of the process. Each machine has a spool of its own."""

    def __init__(self, store, hook, machine="one", started=0, **behind):
        models = {"*": {"behind": {"after": "30s", **behind}}}
        config = Config(channels={"oncall": {"type": "webhook", "url": hook.url}}, models=models)
        self.senders = {name: Sender(store, name, each) for name, each in build(config).items()}
        self.watchdog = Watchdog(
            store, config, self.senders, store.folder / machine / "behind.json", T + started
        )

    def run(self, start, end, stuck_at=None):
        for now in range(T + start, T + end, 5):
            watermark, trouble = (now, None) if stuck_at is None else (T + stuck_at, AWAY)
            healthy = self.watchdog.check(LagReading(now, watermark, 0, trouble))
            for sender in self.senders.values():
                sender.deliver(now)
            self.watchdog.save_spool(now)
        return healthy


def states(hook):
    return [body["state"] for body in hook.bodies]


def history(store):
    with store.read() as db:
        return [[change.reason for change in alerts.history(db, alert.id)] for alert in alerts.find(db)]


def test_a_restart_neither_pages_again_nor_forgets_the_resolve(each_store, hook):
    assert not Daemon(each_store, hook).run(0, 100, stuck_at=0)
    assert not Daemon(each_store, hook).run(100, 200, stuck_at=0)
    assert Daemon(each_store, hook).run(200, 220)
    fired, resolved = hook.bodies
    assert (fired["kind"], fired["summary"]) == ("monitor", f"The monitor is 35s behind: {AWAY}")
    assert (resolved["state"], resolved["id"]) == ("resolved", fired["id"])
    assert history(each_store) == [["fired", "recovered"]]
    assert (fired["url"], fired["paged_at"]) == ("http://127.0.0.1:8080/alerts/1", fired["fired_at"])


@pytest.mark.parametrize("was_recorded", [False, True])
@pytest.mark.parametrize("away_after_restart", [0, 100])
def test_a_restart_without_the_database_neither_pages_again_nor_forgets_the_resolve(
    store, hook, was_recorded, away_after_restart
):
    store.readable = was_recorded
    Daemon(store, hook).run(0, 100, stuck_at=0)
    store.readable = False
    restarted = Daemon(store, hook, started=100)
    restarted.run(100, 105 + away_after_restart, stuck_at=0)
    store.readable = True
    restarted.run(300, 320)
    assert states(hook) == ["firing", "resolved"] and hook.bodies[0]["incident"] == hook.bodies[1]["incident"]
    assert history(store) == [["fired", "recovered"]] and hook.bodies[0]["url"]


def test_an_old_spool_hides_no_new_page(store, hook):
    Daemon(store, hook).run(0, 100, stuck_at=0)
    Daemon(store, hook, "two").run(100, 110)
    store.readable = False
    Daemon(store, hook, started=DAY).run(DAY, DAY + 100, stuck_at=DAY)
    assert states(hook) == ["firing", "resolved", "firing"]


def test_a_spool_that_cannot_be_written_stops_no_page(store, hook):
    (store.folder / "one").write_text("This is a file, so nothing can be written under it.")
    store.readable = False
    Daemon(store, hook).run(0, 100, stuck_at=0)
    assert states(hook) == ["firing"]


def test_a_silence_of_everything_does_not_hold_it(store, hook):
    with store.write() as db:
        requests.add_silence(db, Silence(model="*", until=T + DAY), T)
    Daemon(store, hook).run(0, 100, stuck_at=0)
    assert states(hook) == ["firing"]


@pytest.mark.parametrize("lost", ["readable", "writable"])
@pytest.mark.parametrize("restart", [False, True])
def test_the_page_goes_out_without_the_database_and_is_recorded_later(store, hook, caplog, lost, restart):
    daemon = Daemon(store, hook)
    setattr(store, lost, False)
    hook.answer(500, 429)
    daemon.run(0, 100, stuck_at=0)
    assert states(hook) == ["firing"]
    setattr(store, lost, True)
    daemon.run(100, 110, stuck_at=0)
    (Daemon(store, hook) if restart else daemon).run(110, 130)
    assert states(hook) == ["firing", "resolved"] and hook.bodies[0]["incident"] == hook.bodies[1]["incident"]
    assert history(store) == [["fired", "recovered"]] and health(store)["waiting"] == 0
    assert [record.action for record in caplog.records].count("alert_fired") == 1


def test_a_page_that_no_one_could_take_is_sent_in_order_after_a_restart(store, hook):
    daemon, hook.judge = Daemon(store, hook), lambda request: 500
    store.readable = False
    daemon.run(0, 60, stuck_at=0)
    daemon.run(60, 70)
    store.readable = True
    daemon.run(70, 75)
    hook.judge = lambda request: 200
    Daemon(store, hook).run(500, 510)
    assert states(hook) == ["firing", "resolved"] and history(store) == [["fired", "recovered"]]


def test_another_machine_that_cannot_read_the_open_alert_still_leaves_nothing_open(store, hook):
    Daemon(store, hook).run(0, 60, stuck_at=0)
    store.readable = False
    blind = Daemon(store, hook, "two")
    blind.run(60, 120, stuck_at=0)
    store.readable = True
    blind.run(120, 130)
    assert states(hook) == ["firing", "firing", "resolved", "resolved"]
    assert history(store) == [["fired", "replaced"], ["fired", "recovered"]]


def test_turned_off_it_pages_no_one_but_still_is_not_healthy(store, hook):
    assert not Daemon(store, hook, severity="off").run(0, 100, stuck_at=0)
    assert hook.bodies == [] and history(store) == []


def test_a_page_from_a_worker_that_then_stands_by_is_resolved_by_the_leader(store, hook):
    former, store.readable = Daemon(store, hook), False
    former.run(0, 60, stuck_at=0)
    store.readable = True
    former.watchdog.stand_down(T + 60)
    for sender in former.senders.values():
        sender.deliver(T + 60, from_outbox=False)
    assert not former.watchdog.has_unrecorded
    Daemon(store, hook, "two").run(60, 70)
    assert states(hook) == ["firing", "resolved"] and history(store) == [["fired", "recovered"]]
