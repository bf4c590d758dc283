"""A test alert and its resolve, straight through each channel."""

from dataclasses import replace
from typing import NamedTuple

from monitor.alerts.alert import Alert, Rule, Severity
from monitor.alerts.message import Message, Notice, new_key
from monitor.config import Config
from monitor.notify.channels import Channel, build
from monitor.notify.channels.base import NotSent


class Trial(NamedTuple):
    channel: str
    error: str | None  # None: it took the alert and the resolve


def try_channels(config: Config, now: float) -> list[Trial]:
    """Each gets the most urgent severity that it takes. No database is needed."""
    channels = build(config.channels)
    return [
        Trial(name, _try(channels[name], "page" if "page" in stated.severity else "ticket", now))
        for name, stated in config.channels.items()
    ]


def _try(channel: Channel, severity: Severity, now: float) -> str | None:
    summary = "This is a test from `mcc-monitor check --notify`; nothing is wrong"
    incident, at = new_key(), int(now)
    alert = Alert(
        incident=incident,
        model=None,
        rule=Rule.BEHIND,
        severity=severity,
        began_at=at,
        fired_at=at,
        summary=summary,
    )
    fired, resolved = (
        Notice.of(each.to_json() | {"rule": "test"}, incident)
        for each in (alert, replace(alert, resolved_at=at))
    )
    for what, message in (("alert", Message(fired, (), now)), ("resolve", Message(resolved, (fired,), now))):
        try:
            channel.send(message)
        except NotSent as failure:
            return f"the test {what} was not delivered: {failure}"
    return channel.warning
