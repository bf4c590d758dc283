"""PagerDuty's Events API v2."""

from typing import Any

from msgspec import json

from monitor.config.channels import PagerDutySettings
from monitor.core.notification import Notification
from monitor.notify.channels import http, text
from monitor.notify.channels.base import Channel, Message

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
        new, held = message.notification, message.held
        if new.firing:
            self._enqueue("trigger", _key(new.incident, new.page), message.at, _event(new))
        for page in _pages_to_close(new, held):
            self._enqueue("resolve", _key(new.incident, page), message.at, {})

    def _enqueue(self, action: str, key: str, now: float, event: dict[str, Any]) -> None:
        routing_key = self._settings.routing_key.get_secret_value()
        body = {"routing_key": routing_key, "event_action": action, "dedup_key": key, **event}
        http.call(self._settings.url, json.encode(body), now, self.timeout)


def _pages_to_close(new: Notification, held: Notification | None) -> list[int]:
    """Returns each page since the one that is held, since one that failed may have opened all the same."""
    held_page = held.page if held else 1
    # After a rewind, an incident counts its pages from 1 again.
    pages = range(held_page, new.page + 1) if held_page <= new.page else range(1, held_page + 1)
    return [page for page in pages if not (new.firing and page == new.page)]


def _key(incident: str, page: int) -> str:
    return incident if page == 1 else f"{incident}-{page}"


def _event(notification: Notification) -> dict[str, Any]:
    alert = notification.alert
    fits = len(json.encode(alert)) <= _MAX_DETAILS
    return {
        "client": "mcc-monitor",
        "links": [{"text": name, "href": link} for name, link in text.links(notification).items()],
        "payload": {
            "summary": text.line(alert["summary"], 1024),
            "source": text.line(alert["model"] or "mcc-monitor", 255),
            "severity": "critical" if notification.urgent else "warning",
            "timestamp": alert["fired_at"],
            "class": alert["rule"],
            "custom_details": alert if fits else {"details": text.details(notification)[:50]},
        },
    }
