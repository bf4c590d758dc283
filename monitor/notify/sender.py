"""Delivers one channel's part of the outbox. Each incident's notifications go in order, and wait apart.

1. Read the notifications that are due, and what the channel holds of their incidents.
2. Send one, with no transaction open.
3. Record what happened. A crash before this repeats the notification, under the same key.
"""

import logging
import random
from contextlib import suppress
from dataclasses import dataclass, replace
from time import monotonic

from monitor.core.errors import MonitorError, Unavailable
from monitor.core.notification import Notification
from monitor.core.times import HOUR, MINUTE
from monitor.notify.channels.base import Channel, Message, NotSent
from monitor.store import outbox, requests
from monitor.store.database import Database
from monitor.store.outbox import Delivery, Entry, EntryState

log = logging.getLogger(__name__)

_TURN = 5  # After so many seconds a call starts no further send, so that the daemon can stop.
_INCIDENTS_AT_ONCE = 50
_LONGEST_WAIT = 5 * MINUTE
_SILENCE_CHECKED_EVERY = 10


@dataclass
class _Queue:
    """The notifications of one incident that wait for the channel, oldest first."""

    entries: list[Entry]
    held: Notification | None
    silenced: set[str]  # the keys of those that a silence covers


class Sender:
    """`deliver` is for one thread at a time. `carry` and `carried` may be called from another."""

    def __init__(self, database: Database, name: str, channel: Channel) -> None:
        self._database, self._name, self._channel = database, name, channel
        self._unrecorded: dict[str, Entry] = {}  # by key: what this sender knows better than the outbox
        self._carried: set[str] = set()
        self._deliveries: dict[str, Delivery] = {}  # by incident, for a channel that must be reminded
        self._is_failing = False
        self._not_before = self._paced_to = self._reminded_at = float("-inf")

    @property
    def has_unrecorded(self) -> bool:
        return bool(self._unrecorded)

    def carry(self, entry: Entry) -> None:
        """Takes a notification that the outbox cannot take yet. If it is queued later, it is sent once."""
        self._carried.add(entry.notification.key)
        self._unrecorded[entry.notification.key] = entry

    def carried(self) -> list[Entry]:
        """Returns what it was given to carry, as that now stands, until the outbox has it."""
        return [entry for key, entry in self._unrecorded.copy().items() if key in self._carried]

    def deliver(self, now: float, *, from_outbox: bool = True) -> None:
        """Sends what is due. It waits for nothing but the receiver and the database."""
        started, turn_ends = monotonic(), float("inf")

        def time_to_send() -> float | None:
            at = now + monotonic() - started
            return at if self._not_before <= at < turn_ends else None

        while (at := time_to_send()) and (queues := self._due(at, from_outbox)):
            # The turn begins after the first read, which a frozen database makes longer than a whole turn.
            turn_ends = min(turn_ends, now + monotonic() - started + _TURN)
            for queue in queues:
                while queue.entries and (at := time_to_send()):
                    self._advance(queue, at)
            self._record()
        if from_outbox and self._channel.forgets and abs(now - self._reminded_at) >= MINUTE:
            self._remind(now + monotonic() - started)
        self._record()

    # --- 1. Read

    def _due(self, now: float, from_outbox: bool) -> list[_Queue]:
        """Returns the queues that have something to try, in the order to try them."""
        unrecorded, carried = self._unrecorded.copy(), self.carried()
        due = [entry.notification.incident for entry in carried]
        stored, held, silences = [], {}, []
        if from_outbox:
            # Whatever is wrong with the database, what is carried goes out: it may be the news of just that.
            with suppress(MonitorError if carried else Unavailable), self._database.read() as db:
                due += outbox.due_incidents(db, self._name, now, _INCIDENTS_AT_ONCE + len(unrecorded))
                if due:
                    held = outbox.deliveries(db, self._name, due)
                    silences = requests.silences_at(db, int(now))
                    stored = outbox.waiting(db, self._name, due)
        held |= self._unrecorded_deliveries()

        queues = {key: _Queue([], held[key].notification if key in held else None, set()) for key in due}
        entries = {entry.notification.key: entry for entry in [*stored, *carried]}
        for key, entry in entries.items():
            entry = unrecorded.get(key, entry)
            if entry.state is not EntryState.WAITING:
                continue
            incident, alert = entry.notification.incident, entry.notification.alert
            queues[incident].entries.append(entry)
            if entry.notification.firing and any(
                silence.covers(alert["model"], alert["segment"], alert["rule"]) for silence in silences
            ):
                queues[incident].silenced.add(key)
        return [queue for queue in queues.values() if any(entry.retry_at <= now for entry in queue.entries)]

    def _unrecorded_deliveries(self) -> dict[str, Delivery]:
        sent = [entry for entry in self._unrecorded.copy().values() if entry.state is EntryState.SENT]
        return {
            entry.notification.incident: Delivery(entry.notification, entry.tried_at or 0)
            for entry in sorted(sent, key=lambda entry: entry.tried_at or 0)
        }

    # --- 2. Send

    def _advance(self, queue: _Queue, now: float) -> None:
        """Deals with a queue's oldest entry, or empties the queue if that has to wait."""
        entry, *later = queue.entries
        is_silenced = entry.notification.key in queue.silenced
        if not self._channel.takes_updates and Message(entry.notification, queue.held, now).is_update:
            self._note(replace(entry, state=EntryState.SKIPPED))
            queue.entries = later
        elif later and (is_silenced or _is_outdated(entry, later)):
            self._note(replace(entry, state=EntryState.SUPERSEDED, error=None))
            # The next one takes its place in the back-off, and is outdated in turn by what follows it.
            queue.entries = [replace(later[0], tries=entry.tries, refused=entry.refused), *later[1:]]
        elif is_silenced:
            self._postpone(queue, now + _SILENCE_CHECKED_EVERY)
        else:
            self._send(queue, replace(entry, tries=entry.tries + 1, tried_at=now), now)
            self._record()

    def _send(self, queue: _Queue, entry: Entry, now: float) -> None:
        channel = self._channel
        if channel.interval:
            self._paced_to = (
                max(self._paced_to, now - (channel.burst - 1) * channel.interval) + channel.interval
            )
            self._not_before = self._paced_to
        try:
            channel.send(Message(entry.notification, queue.held, now))
        except NotSent as failure:
            self._handle_failure(queue, entry, failure, now)
        except Exception as error:
            # This is a fault of our own, and its text may hold a secret.
            self._handle_failure(queue, entry, NotSent(type(error).__name__, refused=True), now)
        else:
            self._note(replace(entry, state=EntryState.SENT, error=None, refused=False))
            queue.entries, queue.held = queue.entries[1:], entry.notification
            if channel.forgets:
                self._deliveries[entry.notification.incident] = Delivery(entry.notification, now)
            if self._is_failing or entry.tries > 1:
                self._log(logging.INFO, "channel_recovered", "works again")
            self._is_failing = False

    def _handle_failure(self, queue: _Queue, entry: Entry, failure: NotSent, now: float) -> None:
        entry = replace(entry, error=str(failure), refused=failure.refused)
        # A resolve is never given up on, since the receiver would hold its page open for good.
        if failure.refused and entry.notification.firing and len(queue.entries) > 1:
            about = f"alert {entry.notification.alert['id']}, whose incident is over"
            self._log(logging.ERROR, "notice_parked", f"refused the notification of {about}: {failure}")
            self._note(replace(entry, state=EntryState.PARKED))
            queue.entries = queue.entries[1:]
            return
        if entry.tries == 1 and not self._is_failing:
            self._log(logging.WARNING, "channel_failing", f"failed, and will be tried again: {failure}")
        self._is_failing = True
        retry_after = min(failure.retry_after, HOUR)
        self._not_before = max(self._not_before, now + retry_after)  # A rate limit is the whole channel's.
        backoff = min(2 ** min(entry.tries, 16), _LONGEST_WAIT) * random.uniform(0.8, 1)
        queue.entries[0] = entry
        self._postpone(queue, now + max(backoff, retry_after))

    def _postpone(self, queue: _Queue, until: float) -> None:
        for entry in queue.entries:
            self._note(replace(entry, retry_at=until))
        queue.entries = []

    def _remind(self, now: float) -> None:
        """Repeats what the channel should hold, from memory while the database is away."""
        self._reminded_at = now
        with suppress(Unavailable), self._database.read() as db:
            self._deliveries = outbox.deliveries(db, self._name, resolved_since=self._channel.resolves_since)
        self._deliveries |= self._unrecorded_deliveries()
        sent = [Message(each.notification, None, each.sent_at) for each in self._deliveries.values()]
        try:
            self._channel.remind(sent, now)
        except NotSent as failure:
            self._log(logging.WARNING, "reminder_failed", f"was not reminded of the open alerts: {failure}")

    # --- 3. Record

    def _note(self, entry: Entry) -> None:
        self._unrecorded[entry.notification.key] = entry

    def _record(self) -> None:
        """What cannot be written yet is remembered, so a full disk does not repeat a page."""
        entries = self._unrecorded.copy()
        if not entries:
            return
        with suppress(MonitorError if self._carried else Unavailable):
            # No lease is needed: a page that its sender could not record would never be resolved.
            with self._database.write_briefly() as db:
                for entry in entries.values():
                    outbox.record(db, entry)
            for key in entries:
                del self._unrecorded[key]
                self._carried.discard(key)

    def _log(self, level: int, action: str, said: str) -> None:
        log.log(level, "Channel %s %s", self._name, said, extra={"action": action, "channel": self._name})


def _is_outdated(entry: Entry, later: list[Entry]) -> bool:
    """Returns whether a later notification should be retried in place of one that has failed.

    A page and its resolve both wait for a receiver that is away, so that people learn what happened.
    """
    if entry.refused:
        return any(each.notification.firing for each in later)
    return entry.tries > 0 and entry.notification.firing and later[0].notification.firing
