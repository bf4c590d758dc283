"""A sign of life, for an outside service that pages when it stops."""

import logging

from pydantic import SecretStr

from monitor.notify.channels import http
from monitor.notify.channels.base import Channel, NotSent

log = logging.getLogger(__name__)


class Heartbeat:
    def __init__(self, url: SecretStr) -> None:
        self._url = url
        self.error: str | None = None

    def beat(self, now: float) -> None:
        """Calls the address. A failure is logged once, and the next beat is its retry."""
        try:
            http.call(self._url, None, now, Channel.timeout)
            self.error = None
        except NotSent as failure:
            if str(failure) != self.error:
                log.warning(
                    "heartbeat_url was not reached: %s", failure, extra={"action": "heartbeat_failed"}
                )
            self.error = str(failure)
