"""Alertmanager's API v2. It knows an alert by its labels, and drops one that is not repeated."""

import logging
import re
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from msgspec import json
from pydantic import SecretStr

from monitor.alerts.message import Message, Notice
from monitor.config.channels import AlertmanagerSettings
from monitor.core.times import rfc3339
from monitor.notify.channels import http, text
from monitor.notify.channels.base import HOLD, Channel, Fault, NotSent

log = logging.getLogger(__name__)

_PATH = "/api/v2/alerts"
_TIMEOUT = 5.0
_BATCH = 64  # alerts a request, which keeps it under the size that proxies take


class Alertmanager(Channel):
    forgets = True

    def __init__(self, name: str, settings: AlertmanagerSettings) -> None:
        self._name = name
        self._headers = http.revealed(settings.headers)
        self._members = [
            SecretStr(url.get_secret_value().rstrip("/").removesuffix(_PATH) + _PATH) for url in settings.url
        ]
        self._failing: dict[int, NotSent] = {}

    def send(self, message: Message) -> None:
        # A member that is away would hold up every message. The next reminder brings it up to date.
        everyone = range(len(self._members))
        answering = [member for member in everyone if member not in self._failing]
        self._post(answering or everyone, list(_alerts(message, message.at)), message.at)

    def remind(self, sent: Collection[Message], now: float) -> None:
        if alerts := [alert for message in sent for alert in _alerts(message, now)]:
            self._post(range(len(self._members)), alerts, now)

    def _post(self, members: Collection[int], alerts: list[dict[str, Any]], now: float) -> None:
        """Members do not pass alerts on, so each is told. One that has them is enough to notify."""
        bodies = [json.encode(alerts[start : start + _BATCH]) for start in range(0, len(alerts), _BATCH)]
        for member in members:
            try:
                for body in bodies:
                    http.call(self._members[member], body, now, self._headers, _TIMEOUT)
                self._failing.pop(member, None)
            except NotSent as failure:
                self._failing[member] = failure
        if len(self._failing) == len(self._members):
            failures = list(self._failing.values())
            raise next((each for each in failures if each.fault is Fault.AWAY), failures[0])
        warning = "; ".join(f"url[{member}]: {failure}" for member, failure in sorted(self._failing.items()))
        if warning and warning != self.warning:
            log.warning(
                "Channel %s misses a member: %s", self._name, warning, extra={"action": "member_away"}
            )
        self.warning = warning or None


def _alerts(message: Message, now: float) -> Iterator[dict[str, Any]]:
    """The incident as it stands, and the end of the twin that a change of its labels would leave behind."""
    notice = message.notice
    yield _alert(notice, message.at, now + HOLD if notice.firing else message.at)
    if message.earlier and _labels(message.earlier[-1]) != _labels(notice) and now < message.at + HOLD:
        yield _alert(message.earlier[-1], message.at, message.at)


def _alert(notice: Notice, sent_at: float, ends_at: float) -> dict[str, Any]:
    alert, links = notice.alert, text.links(notice)
    fired_at = datetime.fromisoformat(alert["fired_at"]).timestamp()
    annotations = {
        "summary": text.line(alert["summary"]),
        "description": text.clip("\n".join(text.details(notice)), 8000),
        "runbook_url": links.get("Runbook"),
        "alert_url": links.get("Alert"),
    }
    return {
        "labels": _labels(notice),
        "annotations": {name: value for name, value in annotations.items() if value},
        "startsAt": rfc3339(min(fired_at, sent_at)),  # an end before the start is refused
        "endsAt": rfc3339(ends_at),
        "generatorURL": links.get("Alert", ""),
    }


def _labels(notice: Notice) -> dict[str, str]:
    alert = notice.alert
    labels = {
        **{_label_name(name): value for name, value in alert["tags"].items()},
        **{name: alert[name] for name in ("model", "segment", "rule", "kind", "severity")},
        "alertname": "Mcc" + alert["rule"].title().replace("_", ""),
        "incident": notice.incident,
    }
    return {name: value for name, value in labels.items() if value}


def _label_name(tag: str) -> str:
    """Older releases take only ASCII letters, digits and underscores, and no digit first."""
    return re.sub(r"\W|^(?=\d|$)", "_", tag, flags=re.ASCII)
