"""The alert's JSON, posted and signed as Standard Webhooks describes."""

import hmac
from base64 import b64encode

from msgspec import json

from monitor.config.channels import WebhookSettings, signing_key
from monitor.notify.channels import http
from monitor.notify.channels.base import Channel, Message


class Webhook(Channel):
    def __init__(self, settings: WebhookSettings) -> None:
        self._settings = settings
        self.takes_updates = settings.updates

    def send(self, message: Message) -> None:
        settings = self._settings
        body = json.encode(message.body)
        key, timestamp = f"msg_{message.notification.key}", str(int(message.at))
        headers = http.revealed(settings.headers) | {"webhook-id": key, "webhook-timestamp": timestamp}
        if settings.secret:
            digest = hmac.digest(
                signing_key(settings.secret), f"{key}.{timestamp}.".encode() + body, "sha256"
            )
            headers["webhook-signature"] = f"v1,{b64encode(digest).decode()}"
        http.call(settings.url, body, message.at, self.timeout, headers)
