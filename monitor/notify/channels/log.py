"""The log, which hears of every alert."""

import logging

from monitor.alerts.message import Message
from monitor.notify.channels import text
from monitor.notify.channels.base import Channel

log = logging.getLogger(__name__)


class Log(Channel):
    def send(self, message: Message) -> None:
        notice = message.notice
        change = "updated" if message.is_update else "fired" if notice.firing else "resolved"
        about = {name: notice.alert[name] for name in ("model", "segment", "rule", "severity")}
        log.log(
            logging.WARNING if change == "fired" else logging.INFO,
            "%s",
            text.headline(notice),
            extra={"action": f"alert_{change}", "alert": notice.alert["id"], **about},
        )
