"""PagerDuty's Events API v2."""

from typing import Any

from msgspec import json

from monitor.alerts.message import Message, Notice
from monitor.config.channels import PagerDutySettings
from monitor.notify.channels import http, text
from monitor.notify.channels.base import Channel

_MAX_DETAILS = 400_000  # bytes, of the 512 KB that an event may have


class PagerDuty(Channel):
    interval = 0.6  # with the burst, under the 120 calls a minute that a key is allowed
    burst = 10

    def __init__(self, settings: PagerDutySettings) -> None:
        self._settings = settings

    def send(self, message: Message) -> None:
        """PagerDuty tells nobody of a trigger whose key is open, so each further page has a key of its own.

        The new one opens before the old one closes, and either step can be repeated without harm.
        """
        incident = message.notice.incident
        keys = [incident, *(f"{incident}-{page}" for page in range(2, len(message.pages) + 1))]
        if message.notice.firing:
            self._enqueue("trigger", keys.pop(), message.at, _event(message.notice))
        if not message.is_update:
            for key in keys:
                self._enqueue("resolve", key, message.at, {})

    def _enqueue(self, action: str, key: str, now: float, event: dict[str, Any]) -> None:
        routing_key = self._settings.routing_key.get_secret_value()
        body = {"routing_key": routing_key, "event_action": action, "dedup_key": key, **event}
        http.call(self._settings.url, json.encode(body), now)


def _event(notice: Notice) -> dict[str, Any]:
    alert = notice.alert
    fits = len(json.encode(alert)) <= _MAX_DETAILS
    return {
        "client": "mcc-monitor",
        "links": [{"text": name, "href": link} for name, link in text.links(notice).items()],
        "payload": {
            "summary": text.line(alert["summary"], 1024),
            "source": text.line(alert["model"] or "mcc-monitor", 255),
            "severity": "critical" if notice.urgent else "warning",
            "timestamp": alert["fired_at"],
            "class": alert["rule"],
            "custom_details": alert if fits else {"details": text.details(notice)[:50]},
        },
    }
