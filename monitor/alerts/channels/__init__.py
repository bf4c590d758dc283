"""The ways in which a notice leaves the monitor."""

from collections.abc import Mapping

from monitor.alerts.channels.alertmanager import Alertmanager
from monitor.alerts.channels.apprise import Apprise
from monitor.alerts.channels.base import Channel
from monitor.alerts.channels.log import Log
from monitor.alerts.channels.pagerduty import PagerDuty
from monitor.alerts.channels.slack import Slack
from monitor.alerts.channels.webhook import Webhook
from monitor.config import channels as settings

__all__ = ["Channel", "build"]


def build(configured: Mapping[str, settings.Channel]) -> dict[str, Channel]:
    """The log and the configured channels, by name. Nothing is contacted yet."""
    return {settings.LOG: Log()} | {name: _build(name, stated) for name, stated in configured.items()}


def _build(name: str, stated: settings.Channel) -> Channel:
    match stated.type:
        case "webhook":
            return Webhook(stated)
        case "pagerduty":
            return PagerDuty(stated)
        case "slack":
            return Slack(stated)
        case "alertmanager":
            return Alertmanager(name, stated)
        case "apprise":
            return Apprise(name, stated)
