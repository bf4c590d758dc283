"""Gets `behind` to people and into the history, when the database itself may be the trouble.

What the database has yet to take is kept in a spool file, so that a restart neither pages again nor
forgets the resolve.
"""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from monitor.alerts.alert import Alert, Transition
from monitor.alerts.diagnosis import describe
from monitor.alerts.incidents import body
from monitor.alerts.lifecycle import new_alert
from monitor.config import Config
from monitor.core.catalog import Catalog
from monitor.core.errors import MonitorError
from monitor.core.notification import Notification, new_key
from monitor.core.profile import Profiles, Subject
from monitor.core.times import MINUTE, floor
from monitor.notify.sender import Sender
from monitor.rules.behind import Behind, LagReading
from monitor.rules.signal import Cleared, Raised, Reason
from monitor.store import alerts, outbox
from monitor.store.database import Connection, Database
from monitor.store.outbox import Entry

log = logging.getLogger(__name__)

# Another worker may since have resolved a stored alert that an older spool still calls open.
_SPOOL_TRUSTED_FOR = 15 * MINUTE


@dataclass
class _Spool:
    written_at: int = 0
    open: Alert | None = None
    unrecorded: list[tuple[Alert, list[Notification]]] = field(default_factory=list)
    carried: list[Entry] = field(default_factory=list)


class Watchdog:
    def __init__(
        self, database: Database, config: Config, senders: Mapping[str, Sender], spool: Path, now: float
    ) -> None:
        self._database, self._config, self._senders, self._spool = database, config, senders, spool
        self._context = config.rule_context(Profiles(config.model, Catalog()))
        self._rule = Behind(self._context)
        self._spooled = left = self._read_spool()
        self._unrecorded = list(left.unrecorded)
        is_trusted = left.unrecorded or now - left.written_at <= _SPOOL_TRUSTED_FOR
        self._open = left.open if is_trusted else None
        for entry in left.carried:
            if entry.notification.channel in senders:
                senders[entry.notification.channel].carry(entry)

    @property
    def limit(self) -> int:
        """How many seconds the counts may fall behind."""
        return self._rule.limit

    @property
    def has_unrecorded(self) -> bool:
        """Whether it has told people something that the database has yet to take."""
        return bool(self._unrecorded)

    def check(self, reading: LagReading) -> bool:
        """Takes a reading, every few seconds. Returns whether the monitor is keeping up, or gaining."""
        self._recall(reading.now)
        signal, fresh = self._rule.observe(reading), []
        if isinstance(signal, Raised) and not self._open and Behind.watches(self._context, Subject()):
            self._open = replace(
                new_alert(signal, describe(signal), self._context), url=self._config.alerts_url
            )
            fresh = self._note(self._open)
        elif isinstance(signal, Cleared) and self._open:
            summary = Behind.recovery(signal.at - self._open.began_at)
            fresh = self._note(_ended(self._open, signal.at, Reason.RECOVERED, summary))
            self._open = None
        if not self._record(reading.now):
            for notification in fresh:
                self._senders[notification.channel].carry(Entry(notification, int(reading.now)))
        self.save_spool(reading.now)
        return not (self._open or isinstance(signal, Raised))

    def stand_down(self, now: float) -> None:
        """Takes the place of `check` on a standby. Once its page is stored, the leader resolves that."""
        self._rule.reset()
        if self._open or self._unrecorded:
            self._recall(now)
            self._record(now)
        self.save_spool(now)

    def save_spool(self, now: float) -> None:
        carried = [entry for sender in self._senders.values() for entry in sender.carried()]
        spool = _Spool()
        if self._open or self._unrecorded or carried:
            spool = _Spool(floor(now, MINUTE), self._open, list(self._unrecorded), carried)
        if spool == self._spooled:
            return
        self._spooled = spool
        draft = self._spool.with_suffix(f".{new_key()}")
        try:
            self._spool.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(msgspec.json.encode(spool))
            draft.replace(self._spool)
        except OSError as error:
            # A full disk may be the very trouble, and must not stop the page.
            with suppress(OSError):
                draft.unlink()
            log.debug("Cannot write %s: %s", self._spool, error.strerror, extra={"action": "spool_failed"})

    def _read_spool(self) -> _Spool:
        try:
            return msgspec.json.decode(self._spool.read_bytes(), type=_Spool)
        except (OSError, msgspec.DecodeError):
            return _Spool()

    def _note(self, alert: Alert) -> list[Notification]:
        """Keeps a change until it is recorded, and returns its notifications."""
        channels = self._config.route(None, alert.severity, alert.rule)
        notifications = [Notification(name, alert.incident, body(alert)) for name in channels]
        self._unrecorded.append((alert, notifications))
        return notifications

    def _recall(self, now: float) -> None:
        """Takes over what an earlier run, or another worker, left open."""
        with suppress(MonitorError), self._database.read() as db:
            stored = next(iter(alerts.find(db, open_only=True, rule=Behind.name)), None)
            if not self._unrecorded:
                self._open = stored
            elif stored and all(stored.incident != alert.incident for alert, _ in self._unrecorded):
                # This worker paged without being able to learn of it, and only one may be open.
                said = "A newer alert that the monitor is behind has replaced this one"
                self._note(_ended(stored, int(now), Reason.REPLACED, said))
                self._unrecorded.insert(0, self._unrecorded.pop())

    def _record(self, now: float) -> bool:
        """Returns whether the database now has everything."""
        if not self._unrecorded:
            return True
        try:
            with self._database.write_briefly() as db:
                for alert, notifications in self._unrecorded:
                    self._store(db, alert, notifications, now)
        except MonitorError:
            return False
        self._unrecorded.clear()
        return True

    def _store(self, db: Connection, alert: Alert, notifications: list[Notification], now: float) -> None:
        """Stores a change. That is harmless to repeat, since a commit can succeed and seem to fail."""
        near = alerts.find(db, rule=Behind.name, start=alert.fired_at)
        stored = next((each for each in near if each.incident == alert.incident), None)
        number = stored.id if stored else next(alerts.new_ids(db))
        alert = replace(alert, id=number, url=f"{self._config.alerts_url}/{number}")
        if stored and (stored.state == alert.state or stored.resolved_at):
            return
        if stored:
            alerts.save(db, [alert])
        else:
            alerts.add(db, [alert])
        alerts.add_history(
            db, [Transition(number, alert.resolved_at or alert.fired_at, alert.reason, alert.summary)]
        )
        # A channel that holds the page gets the resolve, even if the routing has changed meanwhile.
        unrouted = outbox.channels_holding(db, alert.incident) - {each.channel for each in notifications}
        if alert.resolved_at:
            notifications = [*notifications, *(Notification(name, alert.incident, {}) for name in unrouted)]
        # They keep their keys, so a channel that has had one already does not get it again.
        outbox.add(db, [replace(each, alert=body(alert)) for each in notifications], now)


def _ended(alert: Alert, now: int, reason: Reason, summary: str) -> Alert:
    return replace(alert, resolved_at=now, reason=reason, summary=summary, details=[alert.summary])
