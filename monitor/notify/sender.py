"""Draining one channel's part of the outbox, in order.

1. Read the oldest notice that waits.
2. Send it, with no transaction open.
3. Record what happened. A crash before this repeats the notice, under the same key.
"""

import logging
import random
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from time import monotonic

from monitor.alerts.message import Message, Notice
from monitor.core.errors import MonitorError, Unavailable
from monitor.core.times import HOUR, MINUTE
from monitor.notify.channels.base import HOLD, Channel, Fault, NotSent
from monitor.store import outbox
from monitor.store.database import Connection, Database
from monitor.store.outbox import Progress, State

log = logging.getLogger(__name__)

Write = Callable[[], AbstractContextManager[Connection]]  # opens a write transaction

_TURN = 5  # seconds after which a call starts no further send, so that the daemon can stop
_LONGEST_WAIT = 5 * MINUTE
_MOST_TRIES = {Fault.AWAY: float("inf"), Fault.DENIED: 8, Fault.REFUSED: 1}


class Sender:
    """`deliver` is for one thread at a time; `carry` may be called from another."""

    def __init__(self, database: Database, name: str, channel: Channel, write: Write | None = None) -> None:
        self._database, self._name, self._channel = database, name, channel
        self._write = write or database.write
        self._carried: dict[str, Notice] = {}
        self._unrecorded: dict[str, tuple[Message, Progress]] = {}
        self._last_sent: dict[str, Message] = {}
        self._not_before = self._paced_to = self._reminded_at = float("-inf")

    def carry(self, notice: Notice) -> None:
        """Take a notice that the outbox cannot take yet. If it is queued later, it is not sent again."""
        self._carried[notice.key] = notice

    @property
    def owes(self) -> bool:
        """Whether it knows something that the outbox does not."""
        return bool(self._carried or self._unrecorded)

    def deliver(self, now: float, *, from_outbox: bool = True) -> None:
        """Send what is due. It waits for nothing but the receiver and the database."""
        started, at = monotonic(), now
        while self._not_before <= at < now + _TURN and (first := self._first(from_outbox)):
            message, progress = first
            if progress.retry_at > at:
                self._not_before = progress.retry_at
                break
            self._send(replace(message, at=at), progress.tries + 1)
            self._record()
            at = now + monotonic() - started
        if from_outbox and self._channel.forgets and abs(at - self._reminded_at) >= MINUTE:
            self._remind(at)
        self._record()

    def _first(self, from_outbox: bool) -> tuple[Message, Progress] | None:
        done = {key for key, (_, progress) in self._unrecorded.items() if progress.state != State.WAITING}
        carried = [notice for notice in list(self._carried.values()) if notice.key not in done]
        first = (Message(carried[0]), Progress()) if carried else None
        # Whatever ails the database, a carried notice goes out: it may be the news of just that.
        if from_outbox:
            with suppress(MonitorError if carried else Unavailable), self._database.read() as db:
                first = outbox.first(db, self._name, done) or first
        return first and self._unrecorded.get(first[0].notice.key, first)

    def _send(self, message: Message, tries: int) -> None:
        channel = self._channel
        self._paced_to = max(self._paced_to, message.at - (channel.burst - 1) * channel.interval)
        self._paced_to += channel.interval
        try:
            channel.send(message)
        except Exception as error:
            progress = self._failed(message, tries, error)
        else:
            progress = Progress(State.SENT, tries, message.at)
            if channel.forgets:
                self._last_sent[message.notice.incident] = message
            if tries > 1:
                self._log(logging.INFO, "channel_recovered", f"works again, after {tries} tries")
        self._unrecorded[message.notice.key] = message, progress
        self._not_before = max(progress.retry_at, self._paced_to if channel.interval else float("-inf"))

    def _failed(self, message: Message, tries: int, error: Exception) -> Progress:
        # A fault of our own must not block the notices behind this one, and its text may hold a secret.
        failure = error if isinstance(error, NotSent) else NotSent(type(error).__name__, Fault.DENIED)
        if tries >= _MOST_TRIES[failure.fault]:
            about = f"alert {message.notice.alert['id']}"
            self._log(
                logging.ERROR, "notice_parked", f"refused the notice of {about}, which is parked: {failure}"
            )
            return Progress(State.PARKED, tries, message.at, error=str(failure))
        if tries == 1:
            self._log(logging.WARNING, "channel_failing", f"failed, and will be tried again: {failure}")
        back_off = min(2 ** min(tries, 16), _LONGEST_WAIT) * random.uniform(0.5, 1)
        wait = max(back_off, min(failure.retry_after, HOUR))
        return Progress(State.WAITING, tries, message.at, message.at + wait, str(failure))

    def _record(self) -> None:
        """What cannot be written yet is remembered, so a full disk does not repeat a page."""
        if not self._unrecorded:
            return
        with suppress(Unavailable):
            with self._write() as db:
                tried = self._unrecorded.items()
                missing = {key for key, (_, each) in tried if not outbox.record(db, self._name, key, each)}
            # A carried notice has yet to be queued. Any other has been deleted, as by a restore.
            for key in self._unrecorded.keys() - (missing & self._carried.keys()):
                del self._unrecorded[key]
                self._carried.pop(key, None)

    def _remind(self, now: float) -> None:
        """From memory while the database is away, or its outage would look like a recovery."""
        self._reminded_at = now
        with suppress(Unavailable), self._database.read() as db:
            self._last_sent = outbox.last_sent(db, self._name, now - HOLD) | {
                message.notice.incident: message
                for message, progress in self._unrecorded.values()
                if progress.state == State.SENT
            }
        try:
            self._channel.remind(self._last_sent.values(), now)
        except NotSent as failure:
            self._log(logging.WARNING, "reminder_failed", f"was not reminded of the open alerts: {failure}")

    def _log(self, level: int, action: str, said: str) -> None:
        log.log(level, "Channel %s %s", self._name, said, extra={"action": action, "channel": self._name})
