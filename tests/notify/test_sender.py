import logging
import threading
from email.utils import formatdate
from itertools import groupby, pairwise

import pytest
from sqlalchemy import text

from monitor.alerts.requests import Silence
from monitor.config import Config
from monitor.core.times import DAY, HOUR, rfc3339
from monitor.demo.server import free_ports
from monitor.notify.channels import build
from monitor.notify.sender import Sender
from monitor.store import outbox, requests
from tests.support.notifications import T, channel, health, notification, queue, resolve, segments, sender
from tests.support.pagers import PagerDuty
from tests.support.receiver import Receiver

KINDS = {
    "webhook": {"headers": {"Authorization": "Bearer hunter2"}},
    "slack": {},
    "pagerduty": {"routing_key": "hunter2".ljust(32, "0")},
    "alertmanager": {},
}


def summaries(hook):
    return [body["summary"] for body in hook.bodies]


def test_a_storm_is_one_bounded_notification_that_survives_throttling_and_restarts(each_store, hook):
    queue(each_store, notification(members=segments(200)))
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
    queue(store, notification())
    hook.judge = lambda request: status
    each = sender(store, type=kind, url=hook.url, **KINDS[kind])
    each.deliver(T)
    assert health(store)["waiting"] == 1 and str(status) in health(store)["last_error"]
    hook.judge = lambda request: 200
    each.deliver(T + 3)
    assert (len(hook.accepted), health(store)["waiting"], health(store)["last_error"]) == (1, 0, None)


@pytest.mark.parametrize("kind", KINDS)
def test_a_refused_page_is_retried_and_holds_up_no_other(store, hook, kind):
    queue(store, notification(summary="first"), notification(summary="second"))
    hook.answer(400)
    each = sender(store, type=kind, url=hook.url, **KINDS[kind])
    each.deliver(T)
    assert {b"second" in sent.body and b"first" not in sent.body for sent in hook.accepted} == {True}
    each.deliver(T + 3)
    assert b"first" in hook.accepted[-1].body
    assert health(store) == {
        "waiting": 0,
        "parked": 0,
        "waiting_since": None,
        "last_sent_at": rfc3339(T + 3),
        "last_error": None,
    }


@pytest.mark.parametrize("answer", [400, 401, 404, (302, {"Location": "/elsewhere"})])
def test_a_page_that_is_refused_for_an_hour_still_arrives(store, hook, answer):
    queue(store, notification())
    hook.judge = lambda request: answer
    each = sender(store, type="webhook", url=hook.url)
    for second in range(0, HOUR, 20):
        each.deliver(T + second)
    assert health(store)["waiting"] == 1 and health(store)["last_error"].startswith("HTTP")
    assert {request.path for request in hook.requests} == {"/"} and len(hook.requests) < 25
    hook.judge = lambda request: 200
    each.deliver(T + HOUR + 300)
    assert len(hook.accepted) == 1


@pytest.mark.parametrize("status", [400, 503])
def test_only_an_incidents_latest_notification_is_retried_and_it_pages(store, hook, status):
    each, hook.judge = sender(store, type="webhook", url=hook.url), lambda request: status
    latest = notification(summary="0")
    for second in range(4):
        queue(store, latest)
        each.deliver(T + second)
        latest = notification(latest, page=False, summary=str(second + 1))
    hook.judge = lambda request: 200
    each.deliver(T + 300)
    assert [(body["summary"], body["update"]) for body in hook.bodies] == [("3", False)]
    assert health(store)["waiting"] == 0


def test_a_page_that_is_refused_to_the_end_is_parked_and_the_channel_is_well_once_another_arrives(
    store, hook, caplog
):
    each, fired = sender(store, type="webhook", url=hook.url), notification()
    hook.judge = lambda request: 400 if request.json["state"] == "firing" else 200
    queue(store, fired)
    each.deliver(T)
    assert health(store)["last_error"] == "HTTP 400 Bad Request"
    queue(store, resolve(fired))
    each.deliver(T + 60)
    assert [body["state"] for body in hook.bodies] == ["resolved"]
    assert (health(store)["parked"], health(store)["last_error"]) == (1, None)
    assert "notice_parked" in [record.action for record in caplog.records]


def test_a_refused_resolve_is_never_given_up_on(store, hook):
    each, fired = sender(store, type="pagerduty", url=hook.url, **KINDS["pagerduty"]), notification()
    queue(store, fired)
    each.deliver(T)
    hook.judge = lambda request: 400
    queue(store, resolve(fired))
    for day in range(1, 40):
        each.deliver(T + day * DAY)
    hook.judge = lambda request: 202
    each.deliver(T + 40 * DAY)
    assert (PagerDuty(hook).open(), health(store)["waiting"]) == ({}, 0)


@pytest.mark.parametrize(("resolves", "heard"), [(False, ["firing"]), (True, ["resolved"])])
def test_a_silence_holds_a_notification_that_waits_for_a_retry(store, hook, resolves, heard):
    each, fired = sender(store, type="webhook", url=hook.url), notification()
    queue(store, fired)
    hook.answer(503)
    each.deliver(T)
    with store.write() as db:
        requests.add_silence(db, Silence(model="fraud", until=T + HOUR), T)
    each.deliver(T + 60)
    assert hook.bodies == []
    if resolves:
        queue(store, resolve(fired))
    each.deliver(T + 120)
    each.deliver(T + HOUR + 10)
    assert [body["state"] for body in hook.bodies] == heard


def test_a_channel_that_is_dead_for_hours_backs_off_and_loses_nothing(store, hook, caplog):
    queue(store, *(notification(summary=str(n)) for n in range(5)))
    hook.judge = lambda request: 503
    each = sender(store, type="webhook", url=hook.url)
    for second in [*range(20), *range(20, 2 * HOUR, 10)]:
        each.deliver(T + second)
    first = [request for request in hook.requests if request.json["summary"] == "0"]
    waits = [b - a for a, b in pairwise(int(request.headers["webhook-timestamp"]) for request in first)]
    assert 1 <= waits[0] <= 3 and 3 <= waits[1] <= 5 and 6 <= waits[2] <= 9
    assert all(240 <= wait <= 310 for wait in waits[9:]) and len(set(waits[9:])) > 2
    assert len(caplog.records) == 1
    hook.judge = lambda request: 200
    each.deliver(T + 3 * HOUR)
    assert sorted(summaries(hook)) == list("01234")


@pytest.mark.parametrize(
    ("header", "wait"), [(formatdate(T + 90, usegmt=True), 90), ("1e99", HOUR), ("soon", 0), ("nan", 0)]
)
def test_retry_after_may_be_a_date_or_nonsense(store, hook, header, wait):
    queue(store, notification())
    hook.answer((503, {"Retry-After": header}))
    each = sender(store, type="webhook", url=hook.url)
    each.deliver(T)
    each.deliver(T + max(wait - 1, 0))
    assert not hook.accepted
    each.deliver(T + wait + 3)
    assert hook.accepted


@pytest.mark.parametrize(("kind", "a_minute"), [("slack", 63), ("pagerduty", 120)])
def test_a_services_rate_limit_is_kept(store, hook, kind, a_minute):
    queue(store, *(notification() for _ in range(130)))
    each = sender(store, type=kind, url=hook.url, **KINDS[kind])
    for second in range(0, 60, 2):
        each.deliver(T + second)
    assert 0.8 * a_minute < len(hook.requests) <= a_minute


def test_a_page_goes_before_a_storm_of_tickets_and_those_before_updates(each_store, hook):
    each = sender(each_store, type="pagerduty", url=hook.url, **KINDS["pagerduty"])
    told = notification(summary="told")
    queue(each_store, told)
    each.deliver(T)
    queue(each_store, notification(told, page=False, summary="update"))
    queue(each_store, *(notification(severity="ticket", summary="ticket") for _ in range(200)))
    queue(each_store, notification(summary="page"))
    hook.answer(503)
    each.deliver(T + 60)
    each.deliver(T + 120)
    tried = [request.json["payload"]["summary"] for request in hook.requests]
    assert [summary for summary, _ in groupby(tried)] == ["told", "page", "ticket", "page", "ticket"]


def test_updates_that_a_channel_does_not_take_use_none_of_its_rate_limit(store, hook):
    each, latest = sender(store, type="slack", url=hook.url), notification()
    queue(store, latest)
    each.deliver(T)
    queue(store, *(notification(latest, page=False) for _ in range(30)), resolve(latest))
    each.deliver(T + 60)
    assert (len(hook.requests), health(store)["waiting"]) == (2, 0)


@pytest.mark.parametrize("kind", ["webhook", "slack", "apprise"])
def test_an_update_that_is_not_sent_does_not_make_a_dead_channel_look_well(store, hook, kind, caplog):
    caplog.set_level(logging.INFO, "monitor")
    url = hook.url.replace("http", "json") if kind == "apprise" else hook.url
    each, told = sender(store, type=kind, url=url), notification()
    queue(store, told)
    each.deliver(T)
    hook.judge = lambda request: 503
    queue(store, notification())
    each.deliver(T + 60)
    queue(store, notification(told, page=False))
    each.deliver(T + 61)
    assert health(store)["last_error"] and health(store)["last_sent_at"] < rfc3339(T + 60)
    assert "works again" not in caplog.text


@pytest.mark.parametrize(("updates", "flags"), [(False, [False]), (True, [False, True])])
def test_a_webhook_gets_updates_only_if_it_asks(store, hook, updates, flags):
    fired = notification()
    queue(store, fired, notification(fired, page=False))
    sender(store, type="webhook", url=hook.url, updates=updates).deliver(T)
    assert [body["update"] for body in hook.bodies] == flags


def test_an_incident_that_a_rewind_reopens_leaves_no_pagerduty_key_open(store, hook):
    each, first = sender(store, type="pagerduty", url=hook.url, **KINDS["pagerduty"]), notification()
    second, again = notification(first), notification(first, page=False)
    queue(store, first, second)
    each.deliver(T)
    hook.answer(401)
    queue(store, resolve(second))
    each.deliver(T + 60)
    queue(store, again, resolve(again))
    each.deliver(T + 120)
    assert PagerDuty(hook).open() == {}


def test_a_slow_channel_holds_no_transaction_and_delays_nothing_else(store, hook):
    asked, released = threading.Event(), threading.Event()
    queue(store, notification(), to=["oncall", "quick"])
    with Receiver(lambda request: (asked.set(), released.wait(10), 200)[-1]) as slow:
        job = threading.Thread(target=sender(store, type="webhook", url=slow.url).deliver, args=(T,))
        job.start()
        assert asked.wait(10) and store.open_transactions == 0
        queue(store, notification(), to=["quick"])
        Sender(store, "quick", channel(type="webhook", url=hook.url)).deliver(T)
        assert (len(hook.accepted), len(slow.accepted)) == (2, 0)
        released.set()
        job.join()
    assert health(store)["waiting"] == 0


def test_a_database_that_cannot_be_written_neither_stops_nor_repeats_a_page(store, hook):
    queue(store, notification(summary="a"), notification(summary="b"))
    each = sender(store, type="webhook", url=hook.url)
    store.writable = False
    each.deliver(T)
    store.readable = False
    each.deliver(T + 5)
    store.readable = store.writable = True
    each.deliver(T + 10)
    assert summaries(hook) == ["a", "b"] and health(store)["waiting"] == 0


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
def test_no_secret_reaches_the_log_or_the_database(store, hook, caplog, kind, trouble, said):
    caplog.set_level(logging.DEBUG)
    released = threading.Event()
    port = free_ports(1)[0] if trouble == "closed" else hook.url.rpartition(":")[2]
    scheme = ("json" if kind == "apprise" else "http") + "s" * (trouble == "tls")
    hook.judge = lambda request: (trouble, {"Location": request.path})
    if trouble == "silent":
        hook.judge = lambda request: released.wait(10) and 500
    url = f"{scheme}://me:hunter2@127.0.0.1:{port}/hunter2?rto=0.05"
    queue(store, notification())
    impatient = channel(type=kind, url=url, **KINDS.get(kind, {}))
    impatient.timeout = 0.05 if trouble == "silent" else 5
    Sender(store, "oncall", impatient).deliver(T)
    released.set()
    with store.read() as db:
        assert "hunter2" not in f"{db.execute(text('SELECT * FROM outbox')).all()} {caplog.text}"
    if said:
        assert ("Apprise" if kind == "apprise" else said) in health(store)["last_error"]


def test_the_log_is_a_channel(store, caplog):
    queue(store, notification(summary="quiet"), to=["log"])
    Sender(store, "log", build(Config())["log"]).deliver(T)
    assert caplog.messages == ["[PAGE] quiet"]


def test_only_what_is_long_over_is_pruned(each_store, hook):
    over, undelivered = notification(), notification()
    queue(each_store, over, resolve(over), undelivered, resolve(undelivered))
    queue(each_store, over)  # It is queued twice, and sent once.
    hook.answer(200, 200, 200, 500)
    sender(each_store, type="webhook", url=hook.url).deliver(T)
    assert len(hook.requests) == 4

    def left(channels, day):
        with each_store.write() as db:
            outbox.prune(db, channels, T + day * DAY)
            return [
                set(db.scalars(text(f"SELECT incident FROM {table}"))) for table in ("outbox", "deliveries")
            ]

    both = {over.incident, undelivered.incident}
    assert left(["oncall"], 6) == [both, both]
    assert left(["oncall"], 31) == [{undelivered.incident}, {undelivered.incident}]
    assert left([], 32) == [{undelivered.incident}, set()]
    assert health(each_store)["last_error"] == "the channel is no longer configured"
    assert left([], 40) == [set(), set()]
