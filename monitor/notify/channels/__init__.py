"""The ways in which a notification leaves the monitor."""

from monitor.config import Config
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


def build(config: Config) -> dict[str, Channel]:
    """Returns the log and the configured channels, by name. Nothing is contacted yet."""
    return {LOG: Log()} | {name: _build(name, stated, config) for name, stated in config.channels.items()}


def _build(name: str, stated: settings.Channel, config: Config) -> Channel:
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
        case "kafka":
            from monitor.notify.channels.kafka import Kafka  # kafka-python is slow to import

            return Kafka(stated, config.kafka)
