"""Getting `behind` to people and into the history, when the database itself may be the trouble."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from monitor.alerts.alert import Alert, Reason, Rule, Transition
from monitor.alerts.behind import Behind, Reading
from monitor.alerts.message import Notice
from monitor.config import Config
from monitor.config.channels import LOG, route
from monitor.core.errors import MonitorError
from monitor.notify.sender import Sender, Write
from monitor.store import alerts, outbox
from monitor.store.database import Connection, Database


class Watchdog:
    def __init__(
        self,
        database: Database,
        config: Config,
        senders: Mapping[str, Sender],
        write: Write | None = None,
    ) -> None:
        self._database, self._config, self._senders = database, config, senders
        self._write = write or database.write
        settings = config.model("*").behind
        severity = settings.severity or "page"
        self._rule = Behind(None if severity == "off" else severity, settings.after)
        self._unrecorded: list[tuple[Alert, Notice]] = []

    def check(self, now: float, watermark: float | None, lag: int, trouble: str | None) -> bool:
        """Call every few seconds. True while the monitor is keeping up, or gaining."""
        self._recall(now)
        if alert := self._rule.observe(Reading(now, watermark, lag, trouble)):
            self._unrecorded.append(_with_notice(alert))
        if self._unrecorded and not self._record(now) and alert:
            for name in (LOG, *self._channels(alert)):
                self._senders[name].carry(self._unrecorded[-1][1])
        return not (self._rule.open or self._rule.is_stuck())

    @property
    def owes(self) -> bool:
        """Whether it has told people something that the database has yet to take."""
        return bool(self._unrecorded)

    def stand_down(self, now: float) -> None:
        """For a standby, or a worker that has just woken. Once its page is stored, the leader resolves it."""
        self._rule.rest()
        if self._unrecorded:
            self._recall(now)
            self._record(now)

    def _recall(self, now: float) -> None:
        """What an earlier run, or another worker, left open is ours to resolve."""
        with suppress(MonitorError), self._database.read() as db:
            stored = next(iter(alerts.find(db, open_only=True, rule=Rule.BEHIND)), None)
            if not self._unrecorded:
                self._rule.open = stored
            elif stored and all(stored.incident != alert.incident for alert, _ in self._unrecorded):
                # We paged without being able to learn of it, and only one may be open.
                said = "A newer alert that the monitor is behind has replaced this one"
                ended = replace(stored, resolved_at=int(now), reason=Reason.REPLACED, summary=said)
                self._unrecorded.insert(0, _with_notice(ended))

    def _record(self, now: float) -> bool:
        try:
            with self._write() as db:
                for alert, notice in self._unrecorded:
                    # The notice keeps its key, so a channel that was carried it does not send it again.
                    numbered = replace(notice, alert={**notice.alert, "id": _store(db, alert)})
                    outbox.add(db, numbered, self._channels(alert), now)
        except MonitorError:
            return False
        self._unrecorded.clear()
        return True

    def _channels(self, alert: Alert) -> list[str]:
        return route(self._config.channels, self._config.model("*").channels, None, alert.severity)


def _with_notice(alert: Alert) -> tuple[Alert, Notice]:
    return alert, Notice.of(alert.to_json(), alert.incident)


def _store(db: Connection, alert: Alert) -> int:
    """Harmless to repeat, since a commit can succeed and still be reported as failed."""
    near = alerts.find(db, rule=Rule.BEHIND, start=alert.fired_at)
    stored = next((each for each in near if each.incident == alert.incident), None)
    number = stored.id if stored else alerts.add(db, alert)
    if stored and (stored.state == alert.state or stored.resolved_at):
        return number
    alerts.save(db, [replace(alert, id=number)])
    alerts.note(db, [Transition(number, alert.resolved_at or alert.fired_at, alert.reason, alert.summary)])
    return number
