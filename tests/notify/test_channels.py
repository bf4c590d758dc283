"""Each channel against a local server that holds it to its service's contract."""

import logging
import re
import time

import pytest
from pydantic import SecretStr
from standardwebhooks import Webhook, WebhookVerificationError

from monitor.check.trial_alert import try_channels
from monitor.config import Config
from monitor.core.errors import UsageError
from monitor.notify.channels import build
from monitor.notify.channels.base import Message
from monitor.notify.channels.heartbeat import Heartbeat
from monitor.stats.measure import measure
from tests.support.notifications import DROP, T, channel, notification, resolve, segments, tell

SECRET = "whsec_ZXhhbXBsZS1rZXktZm9yLXRlc3RzLTI0"
ROUTING_KEY = "k" * 32
LONG = "<&日本" * 5000


def test_a_webhook_gets_the_alerts_json_when_it_fires_and_when_it_resolves(hook):
    fired = notification(since=measure(tp=5, fp=0, fn=0, tn=0))
    tell(channel(type="webhook", url=hook.url, headers={"X-Team": "risk"}), fired, resolve(fired))
    assert [body["state"] for body in hook.bodies] == ["firing", "resolved"]
    assert hook.bodies[0].items() >= fired.alert.items() and hook.bodies[0].keys() >= DROP.to_json().keys()
    first, second = (request.headers for request in hook.requests)
    assert first["webhook-id"] != second["webhook-id"]
    assert (first["x-team"], first["content-type"]) == ("risk", "application/json")
    assert "webhook-signature" not in first


@pytest.mark.parametrize("secret", [SECRET, "whsec_" + "A" * 43 + "=", "A" * 43])
def test_the_reference_library_accepts_the_signature(hook, secret):
    tell(channel(type="webhook", url=hook.url, secret=secret), notification(model="日本"), at=time.time())
    [request] = hook.requests
    assert Webhook(secret).verify(request.body, request.headers)["model"] == "日本"
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(request.body.replace(b"firing", b"FIRING"), request.headers)


def test_an_update_is_a_page_to_a_channel_that_does_not_hold_that_page(hook):
    ticket = notification(severity="ticket")
    missed_page = notification(ticket)
    tell(
        channel(type="webhook", url=hook.url),
        notification(ticket, page=False, severity="ticket"),
        notification(missed_page, page=False),
    )
    assert [(body["severity"], body["update"]) for body in hook.bodies] == [
        ("ticket", False),
        ("page", False),
    ]


def test_a_notification_leaves_out_the_matrix_of_very_many_classes(hook):
    wide = measure([[int(row == column) for column in range(300)] for row in range(300)])
    tell(channel(type="webhook", url=hook.url), notification(before=wide, since=wide))
    assert len(hook.requests[0].body) < 5000 and hook.bodies[0]["since"]["mcc"] == 1


class PagerDuty:
    def __init__(self):
        self.open, self.opened, self.fewest_open = {}, 0, []

    def __call__(self, request):
        event = request.json
        key, payload = event["dedup_key"], event.get("payload")
        if event["routing_key"] != ROUTING_KEY or len(key) > 255 or len(request.body) > 512_000:
            return 400
        if event["event_action"] == "resolve":
            self.open.pop(key, None)
        elif 0 < len(payload["summary"]) <= 1024 and payload["source"]:
            self.opened += key not in self.open
            self.open.setdefault(key, payload["severity"])
        else:
            return 400
        self.fewest_open.append(len(self.open))
        return 202


@pytest.fixture
def pagerduty(hook):
    hook.judge = PagerDuty()
    return channel(type="pagerduty", url=hook.url, routing_key=ROUTING_KEY)


def test_pagerduty_opens_one_alert_and_resolves_it(hook, pagerduty):
    fired = notification(model=None, summary=LONG, details=[LONG] * 30, members=segments(200))
    tell(pagerduty, fired, notification(fired, page=False), resolve(fired))
    assert (hook.judge.opened, hook.judge.fewest_open) == (1, [1, 1, 0])


def test_pagerduty_pages_again_for_a_worse_alert_with_no_gap_and_nothing_left_open(hook, pagerduty):
    ticket = notification(severity="ticket")
    worse = Message(notification(ticket), ticket, T)
    tell(pagerduty, ticket)
    assert list(hook.judge.open.values()) == ["warning"]
    pagerduty.send(worse)
    pagerduty.send(worse)  # as after a crash
    assert (hook.judge.opened, list(hook.judge.open.values())) == (2, ["critical"])
    assert min(hook.judge.fewest_open) == 1
    pagerduty.send(Message(resolve(worse.notification), worse.notification, T))
    assert hook.judge.open == {}


def test_slack_shows_names_as_text(hook):
    fired = notification(
        summary="<!channel> a&b *x* <https://e.example|y>", url="https://m.example/a?b=1&c=2"
    )
    tell(channel(type="slack", url=hook.url), fired, resolve(fired))
    assert [body["text"] for body in hook.bodies] == [
        "[PAGE] &lt;!channel&gt; a&amp;b *x* &lt;https://e.example|y&gt;\nAlert: https://m.example/a?b=1&amp;c=2",
        f"[RESOLVED] {DROP.summary}",
    ]
    assert hook.bodies[0]["mrkdwn"] is False


@pytest.mark.parametrize("shift", range(11))
def test_a_long_slack_message_is_cut_between_escapes_and_keeps_its_links(hook, shift):
    fired = notification(
        summary="x" * shift + LONG, details=[LONG] * 9, runbook="https://wiki.example.com/fraud"
    )
    tell(channel(type="slack", url=hook.url), fired)
    text = hook.bodies[0]["text"]
    assert len(text) < 4000 and text.endswith("…\nRunbook: https://wiki.example.com/fraud")
    assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)", text)


def test_apprise_gets_the_diagnosis_and_the_group(hook):
    fired = notification(details=["<b>Mostly</b> BR."], members=segments(23))
    tell(channel(type="apprise", url=hook.url.replace("http", "json")), fired, resolve(fired))
    first, last = hook.bodies
    assert (first["title"], first["type"], last["type"]) == (f"[PAGE] {DROP.summary}", "failure", "success")
    lines = first["message"].splitlines()
    assert (lines[1], lines[2], lines[-1]) == (
        "<b>Mostly</b> BR.",
        "• fraud shop=0: MCC 0.20",
        "• and 3 more",
    )


def test_apprise_escapes_names_for_a_service_that_reads_html(hook):
    tell(
        channel(type="apprise", url=hook.url.replace("http", "json") + "?format=html"),
        notification(summary="<script>"),
    )
    assert hook.bodies[0]["message"] == "&lt;script&gt;"


def test_an_address_that_apprise_does_not_know_is_refused_without_being_shown(caplog):
    with pytest.raises(UsageError, match=r"channels\.oncall\.url") as raised:
        channel(type="apprise", url="nosuch://hunter2")
    assert "hunter2" not in str(raised.value) + caplog.text


def test_a_name_cannot_forge_a_log_line_or_steer_a_terminal(caplog):
    caplog.set_level(logging.INFO)
    fired = notification(summary="a\nERROR\x1b[2J %s")
    tell(build(Config())["log"], fired, notification(fired, page=False), resolve(fired))
    assert caplog.messages[0] == "[PAGE] a ERROR [2J %s"
    assert [record.action for record in caplog.records] == ["alert_fired", "alert_updated", "alert_resolved"]


def test_a_channel_takes_only_its_models_and_severities():
    stated = {"type": "slack", "url": "http://127.0.0.1", "severity": "page", "models": ["fraud*", "a[1]"]}
    route = Config(channels={"c": stated}).channels["c"]
    assert [route.covers(model, {}) for model in ("fraud-eu", "a[1]", None, "churn")] == [1, 1, 1, 0]
    assert not route.accepts("ticket", "drop", None)


def test_a_trial_fires_and_resolves_through_each_channel_and_says_what_happened(hook):
    hook.judge = lambda request: 403 if request.path == "/denied" else 200
    channels = {
        "good": {"type": "webhook", "url": hook.url, "severity": "ticket"},
        "bad": {"type": "slack", "url": f"{hook.url}/denied"},
    }
    assert try_channels(Config(channels=channels), T) == [
        ("good", None),
        (
            "bad",
            "the test alert was not delivered: HTTP 403 Forbidden; check the address and its credentials",
        ),
    ]
    assert [(body["rule"], body["severity"], body["state"]) for body in hook.bodies] == [
        ("test", "ticket", "firing"),
        ("test", "ticket", "resolved"),
    ]


def test_a_failing_heartbeat_is_logged_once_and_goes_on(hook, caplog):
    heartbeat = Heartbeat(SecretStr(f"{hook.url}/hunter2"))
    hook.answer(500, 500)
    for minute in range(3):
        heartbeat.beat(T + 60 * minute)
    assert caplog.messages == ["heartbeat_url was not reached: HTTP 500 Internal Server Error"]
    assert [(request.method, request.path) for request in hook.accepted] == [("GET", "/hunter2")]
    assert heartbeat.error is None
