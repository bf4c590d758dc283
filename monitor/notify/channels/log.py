"""The log, which hears of every alert."""

import logging

from monitor.notify.channels import text
from monitor.notify.channels.base import Channel, Message

log = logging.getLogger(__name__)


class Log(Channel):
    def send(self, message: Message) -> None:
        notification = message.notification
        change = "updated" if message.is_update else "fired" if notification.firing else "resolved"
        about = {name: notification.alert[name] for name in ("model", "segment", "rule", "severity")}
        log.log(
            logging.WARNING if change == "fired" else logging.INFO,
            "%s",
            text.headline(notification),
            extra={"action": f"alert_{change}", "alert": notification.alert["id"], **about},
        )
