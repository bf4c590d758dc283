"""A test alert and its resolve, straight through each channel."""

from dataclasses import replace
from typing import NamedTuple

from monitor.alerts.alert import Alert
from monitor.alerts.incidents import body
from monitor.config import Config
from monitor.core.notification import Notification, new_key
from monitor.notify.channels import build
from monitor.notify.channels.base import Channel, Message, NotSent
from monitor.rules.behind import Behind
from monitor.rules.signal import Reason, Severity


class Trial(NamedTuple):
    channel: str
    error: str | None  # With None, it took the alert and the resolve.


def try_channels(config: Config, now: float) -> list[Trial]:
    """Sends each channel the most urgent severity that it takes. No database is needed."""
    channels = build(config)
    return [
        Trial(name, _try(name, channels[name], "page" if "page" in stated.severity else "ticket", now))
        for name, stated in config.channels.items()
    ]


def _try(name: str, channel: Channel, severity: Severity, now: float) -> str | None:
    at = int(now)
    alert = Alert(
        incident=new_key(),
        model=None,
        rule=Behind.name,
        severity=severity,
        began_at=at,
        fired_at=at,
        paged_at=at if severity == "page" else None,
        summary="This is a test from `mcc-monitor check --notify`; nothing is wrong",
    )
    held = None
    for what, state in (
        ("alert", alert),
        ("resolve", replace(alert, resolved_at=at, reason=Reason.RECOVERED)),
    ):
        notification = Notification(name, alert.incident, body(state) | {"rule": "test"})
        try:
            channel.send(Message(notification, held, now))
        except NotSent as failure:
            return f"the test {what} was not delivered: {failure}"
        held = notification
    return channel.warning
