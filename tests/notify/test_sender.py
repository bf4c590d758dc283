import logging
import threading
from email.utils import formatdate
from itertools import pairwise

import pytest
from sqlalchemy import text

from monitor.core.times import DAY, HOUR, rfc3339
from monitor.demo.server import free_ports
from monitor.notify.channels import build, http
from monitor.notify.sender import Sender
from monitor.store import outbox
from tests.support.notices import T, channel, health, notice, queue, resolve, segments, sender
from tests.support.receiver import Receiver

KINDS = {
    "webhook": {"headers": {"Authorization": "Bearer hunter2"}},
    "slack": {},
    "pagerduty": {"routing_key": "hunter2".ljust(32, "0")},
    "alertmanager": {},
}


def summaries(hook):
    return [body["summary"] for body in hook.bodies]


def test_a_storm_is_one_bounded_notice_that_survives_throttling_and_restarts(each_store, hook):
    queue(each_store, notice(members=segments(200)))
    hook.answer((429, {"Retry-After": 30}), (429, {"Retry-After": 30}))
    tries = []
    for second in (0, 29, 31, 60, 62, 100):
        sender(each_store, type="webhook", url=hook.url).deliver(T + second)
        tries.append(len(hook.requests))
    assert tries == [1, 1, 2, 2, 3, 3]
    [body] = hook.bodies
    assert (len(body["members"]), body["member_count"]) == (20, 200) and len(hook.accepted[0].body) < 5000
    assert len({request.headers["webhook-id"] for request in hook.requests}) == 1
    assert [int(request.headers["webhook-timestamp"]) - T for request in hook.requests] == [0, 31, 62]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("status", [429, 500])
def test_a_receiver_that_is_away_is_tried_again(store, hook, kind, status):
    queue(store, notice())
    hook.judge = lambda request: status
    each = sender(store, type=kind, url=hook.url, **KINDS[kind])
    each.deliver(T)
    assert health(store)["waiting"] == 1 and str(status) in health(store)["last_error"]
    hook.judge = lambda request: 200
    each.deliver(T + 3)
    assert (len(hook.accepted), health(store)["waiting"], health(store)["last_error"]) == (1, 0, None)


@pytest.mark.parametrize("kind", KINDS)
def test_a_refused_notice_is_parked_and_reported_and_the_next_goes(store, hook, kind, caplog):
    queue(store, notice(summary="first"), notice(summary="second"))
    hook.answer(400)
    sender(store, type=kind, url=hook.url, **KINDS[kind]).deliver(T)
    assert {b"second" in each.body and b"first" not in each.body for each in hook.accepted} == {True}
    assert health(store) == {
        "waiting": 0,
        "parked": 1,
        "waiting_since": None,
        "last_sent_at": rfc3339(T),
        "last_error": "HTTP 400 Bad Request",
    }
    assert [record.action for record in caplog.records] == ["notice_parked"]


@pytest.mark.parametrize("answer", [404, (302, {"Location": "/elsewhere"})])
def test_a_wrong_address_is_given_some_minutes_before_its_notice_is_parked(store, hook, answer):
    queue(store, notice())
    hook.judge = lambda request: answer
    each = sender(store, type="webhook", url=hook.url)
    for second in range(300):
        each.deliver(T + second)
        if second == 120:
            assert health(store)["waiting"] == 1
    assert health(store)["parked"] == 1 and [request.path for request in hook.requests] == ["/"] * 8


def test_a_channel_that_is_dead_for_hours_backs_off_and_loses_nothing(store, hook, caplog):
    queue(store, *(notice(summary=str(n)) for n in range(5)))
    hook.judge = lambda request: 503
    each = sender(store, type="webhook", url=hook.url)
    for second in range(2 * HOUR):
        each.deliver(T + second)
    times = [int(request.headers["webhook-timestamp"]) for request in hook.requests]
    waits = [later - earlier for earlier, later in pairwise(times)]
    assert waits[0] <= 3 and all(150 <= wait <= 301 for wait in waits[9:]) and len(set(waits[9:])) > 5
    assert len(caplog.records) == 1
    hook.judge = lambda request: 200
    each.deliver(T + 3 * HOUR)
    assert summaries(hook) == list("01234")


@pytest.mark.parametrize(
    ("header", "wait"), [(formatdate(T + 90, usegmt=True), 90), ("1e99", HOUR), ("soon", 0), ("nan", 0)]
)
def test_retry_after_may_be_a_date_or_nonsense(store, hook, header, wait):
    queue(store, notice())
    hook.answer((503, {"Retry-After": header}))
    each = sender(store, type="webhook", url=hook.url)
    each.deliver(T)
    each.deliver(T + max(wait - 1, 0))
    assert not hook.accepted
    each.deliver(T + wait + 3)
    assert hook.accepted


@pytest.mark.parametrize(("kind", "a_minute"), [("slack", 63), ("pagerduty", 120)])
def test_a_services_rate_limit_is_kept(store, hook, kind, a_minute):
    queue(store, *(notice() for _ in range(130)))
    each = sender(store, type=kind, url=hook.url, **KINDS[kind])
    for second in range(0, 60, 2):
        each.deliver(T + second)
    assert 0.8 * a_minute < len(hook.requests) <= a_minute


def test_a_slow_channel_holds_no_transaction_and_delays_nothing_else(store, hook):
    asked, released = threading.Event(), threading.Event()
    queue(store, notice(), to=["oncall", "quick"])
    with Receiver(lambda request: (asked.set(), released.wait(10), 200)[-1]) as slow:
        job = threading.Thread(target=sender(store, type="webhook", url=slow.url).deliver, args=(T,))
        job.start()
        assert asked.wait(10) and store.open_transactions == 0
        queue(store, notice(), to=["quick"])
        Sender(store, "quick", channel(type="webhook", url=hook.url)).deliver(T)
        assert (len(hook.accepted), len(slow.accepted)) == (2, 0)
        released.set()
        job.join()
    assert health(store)["waiting"] == 0


def test_a_database_that_cannot_be_written_neither_stops_nor_repeats_a_page(store, hook):
    queue(store, notice(summary="a"), notice(summary="b"))
    each = sender(store, type="webhook", url=hook.url)
    store.writable = False
    each.deliver(T)
    store.readable = False
    each.deliver(T + 5)
    store.readable = store.writable = True
    each.deliver(T + 10)
    assert summaries(hook) == ["a", "b"] and health(store)["waiting"] == 0


def test_the_daemons_own_transactions_are_used_for_writing(store, hook):
    used = []
    queue(store, notice())
    each = sender(store, lambda: used.append(1) or store.write(), type="webhook", url=hook.url)
    each.deliver(T)
    each.deliver(T + 5)
    assert used == [1]


@pytest.mark.parametrize("kind", [*KINDS, "apprise"])
@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        (200, None),
        (404, "HTTP 404"),
        ("closed", "Connection refused"),
        ("silent", "no answer"),
        ("tls", "TLS"),
    ],
)
def test_no_secret_reaches_the_log_or_the_database(store, hook, caplog, monkeypatch, kind, trouble, said):
    caplog.set_level(logging.DEBUG)
    released = threading.Event()
    port = free_ports(1)[0] if trouble == "closed" else hook.url.rpartition(":")[2]
    scheme = ("json" if kind == "apprise" else "http") + "s" * (trouble == "tls")
    hook.judge = lambda request: (trouble, {"Location": request.path})
    if trouble == "silent":
        hook.judge = lambda request: released.wait(10) and 500
        monkeypatch.setattr(http, "TIMEOUT", 0.05)
        monkeypatch.setattr("monitor.notify.channels.alertmanager._TIMEOUT", 0.05)
    url = f"{scheme}://me:hunter2@127.0.0.1:{port}/hunter2?rto=0.05"
    queue(store, notice())
    sender(store, type=kind, url=url, **KINDS.get(kind, {})).deliver(T)
    released.set()
    with store.read() as db:
        assert "hunter2" not in f"{db.execute(text('SELECT * FROM outbox')).all()} {caplog.text}"
    if said:
        assert ("Apprise" if kind == "apprise" else said) in health(store)["last_error"]


def test_the_log_hears_of_an_alert_that_no_channel_takes(store, caplog):
    queue(store, notice(summary="quiet"), to=[])
    Sender(store, "log", build({})["log"]).deliver(T)
    assert caplog.messages == ["[PAGE] quiet"]


def test_only_incidents_that_are_long_over_are_pruned(each_store, hook):
    over, still_open, undelivered = notice(), notice(), notice()
    queue(each_store, over, resolve(over), still_open, undelivered, resolve(undelivered))
    queue(each_store, over, to=["oncall"])  # queued twice, sent once
    hook.answer(200, 200, 200, 200, 500)
    sender(each_store, type="webhook", url=hook.url).deliver(T)
    Sender(each_store, "log", build({})["log"]).deliver(T)

    def left(channels, day):
        with each_store.write() as db:
            outbox.prune(db, channels, T + day * DAY)
            return set(db.scalars(text("SELECT incident FROM outbox")))

    assert left(["oncall"], 6) == {over.incident, still_open.incident, undelivered.incident}
    assert left(["oncall"], 8) == left([], 9) == {still_open.incident, undelivered.incident}
    assert health(each_store)["last_error"] == "the channel is no longer configured"
    assert left([], 17) == {still_open.incident}
