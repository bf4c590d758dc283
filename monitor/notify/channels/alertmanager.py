"""Alertmanager's API v2. It knows an alert by its labels, and drops one that is not repeated."""

import logging
import re
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from msgspec import json
from pydantic import SecretStr

from monitor.config.channels import AlertmanagerSettings
from monitor.core.times import DAY, MINUTE, rfc3339
from monitor.notify.channels import http, text
from monitor.notify.channels.base import Channel, Message, NotSent

log = logging.getLogger(__name__)

_PATH = "/api/v2/alerts"
# It ends an alert by itself after this long, so a monitor that is down must be back sooner.
HOLD = 30 * DAY
# It may restart, or its clock may be slow, so each resolve is repeated for so long.
_RESOLVES_REPEATED_FOR = 15 * MINUTE
_BATCH = 64  # alerts a request, which keeps it under the size that proxies take


class Alertmanager(Channel):
    forgets = True
    timeout = 5.0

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
        self._post(answering or everyone, list(_alerts(message, message.at, with_ends=True)), message.at)

    def remind(self, sent: Collection[Message], now: float) -> None:
        alerts = [
            alert
            for message in sent
            for alert in _alerts(message, now, with_ends=message.at >= self.resolves_since)
        ]
        if alerts:
            self._post(range(len(self._members)), alerts, now)
        # A member that has missed a resolve would hold its alert for weeks, so it is owed all of them.
        if not self._failing:
            self.resolves_since = now - _RESOLVES_REPEATED_FOR

    def _post(self, members: Collection[int], alerts: list[dict[str, Any]], now: float) -> None:
        """Tells each member, since they do not pass alerts on. One that has them is enough to notify."""
        bodies = [json.encode(alerts[start : start + _BATCH]) for start in range(0, len(alerts), _BATCH)]
        for member in members:
            try:
                for body in bodies:
                    http.call(self._members[member], body, now, self.timeout, self._headers)
                self._failing.pop(member, None)
            except NotSent as failure:
                self._failing[member] = failure
        if len(self._failing) == len(self._members):
            failures = list(self._failing.values())
            raise next((each for each in failures if not each.refused), failures[0])
        warning = "; ".join(f"url[{member}]: {failure}" for member, failure in sorted(self._failing.items()))
        if warning and warning != self.warning:
            log.warning(
                "Channel %s misses a member: %s", self._name, warning, extra={"action": "member_away"}
            )
        self.warning = warning or None


def _alerts(message: Message, now: float, *, with_ends: bool) -> Iterator[dict[str, Any]]:
    """Yields the incident as it stands, and the ends of the alerts that it was under other labels."""
    notification = message.notification
    labels = _labels(notification.alert, notification.incident)
    if notification.firing or with_ends:
        links = text.links(notification)
        annotations = {
            "description": text.clip("\n".join(text.details(notification)), 8000),
            "runbook_url": links.get("Runbook"),
            "alert_url": links.get("Alert"),
        }
        ends_at = now + HOLD if notification.firing else message.at
        yield _alert(notification.alert, labels, message.at, ends_at, annotations)
    for earlier in notification.earlier if with_ends else ():
        if (own := _labels(earlier, notification.incident)) != labels:
            yield _alert(earlier, own, message.at, message.at, {})


def _alert(
    alert: dict[str, Any], labels: dict[str, str], sent_at: float, ends_at: float, more: dict[str, str | None]
) -> dict[str, Any]:
    fired_at = datetime.fromisoformat(alert["fired_at"]).timestamp()
    annotations = {"summary": text.line(alert["summary"]), **more}
    return {
        "labels": labels,
        "annotations": {name: value for name, value in annotations.items() if value},
        "startsAt": rfc3339(min(fired_at, sent_at)),  # It refuses an end before the start.
        "endsAt": rfc3339(ends_at),
        "generatorURL": more.get("alert_url") or "",
    }


def _labels(alert: dict[str, Any], incident: str) -> dict[str, str]:
    labels = {
        **{_label_name(name): value for name, value in alert["tags"].items()},
        **{name: alert[name] for name in ("model", "segment", "rule", "kind", "severity")},
        "alertname": "Mcc" + alert["rule"].title().replace("_", ""),
        "incident": incident,
    }
    return {name: value for name, value in labels.items() if value}


def _label_name(tag: str) -> str:
    """Returns a name that older releases take: ASCII letters, digits and underscores, and no digit first."""
    return re.sub(r"\W|^(?=\d|$)", "_", tag, flags=re.ASCII)
