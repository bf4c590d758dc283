"""The ways in which a notification leaves the monitor."""

from collections.abc import Mapping

from monitor.config import channels as settings
from monitor.core.notification import LOG
from monitor.notify.channels.alertmanager import Alertmanager
from monitor.notify.channels.apprise import Apprise
from monitor.notify.channels.base import Channel
from monitor.notify.channels.log import Log
from monitor.notify.channels.pagerduty import PagerDuty
from monitor.notify.channels.slack import Slack
from monitor.notify.channels.webhook import Webhook

__all__ = ["Channel", "build"]


def build(configured: Mapping[str, settings.Channel]) -> dict[str, Channel]:
    """Returns the log and the configured channels, by name. Nothing is contacted yet."""
    return {LOG: Log()} | {name: _build(name, stated) for name, stated in configured.items()}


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
