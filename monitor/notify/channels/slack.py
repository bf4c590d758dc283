"""A Slack incoming webhook."""

import html
import re

from msgspec import json

from monitor.config.channels import SlackSettings
from monitor.notify.channels import http, text
from monitor.notify.channels.base import Channel, Message

_LIMIT = 3900  # Slack may split a message of over 4,000 characters


class Slack(Channel):
    interval = 1.0
    burst = 3
    takes_updates = False  # A webhook cannot edit what it has posted.

    def __init__(self, settings: SlackSettings) -> None:
        self._url = settings.url

    def send(self, message: Message) -> None:
        notification = message.notification
        footer = _escaped(text.footer(notification), _LIMIT // 2)
        body = _escaped([text.headline(notification), *text.details(notification)], _LIMIT - len(footer))
        payload = {"text": f"{body}\n{footer}".strip(), "mrkdwn": False, "unfurl_links": False}
        http.call(self._url, json.encode(payload), message.at, self.timeout)


def _escaped(lines: list[str], limit: int) -> str:
    """Escapes text, or a model named <!channel> would call everyone. A cut leaves no half of an escape."""
    return re.sub(r"&\w*…$", "…", text.clip(html.escape("\n".join(lines), quote=False), limit))
