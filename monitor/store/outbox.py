"""The notifications that wait for each channel, and the last that it accepted of each incident.

A notification is queued in the transaction that changes its alert. Rows that no longer wait are only a log.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, TypedDict

from sqlalchemy import Connection, Row, bindparam, case, delete, exists, func, select, update

from monitor.core.notification import LOG, Notification
from monitor.core.times import DAY, rfc3339
from monitor.store import bulk, schema
from monitor.store.schema import outbox

LOG_KEPT = 7 * DAY
RESOLVES_KEPT = 30 * DAY


class EntryState(StrEnum):
    WAITING = "waiting"
    SENT = "sent"
    SUPERSEDED = "superseded"  # A later notification of its incident took its place.
    SKIPPED = "skipped"  # It is an update, and its channel takes none.
    PARKED = "parked"  # It was given up on.


@dataclass(frozen=True)
class Entry:
    """A notification, and how far it has come."""

    notification: Notification
    queued_at: int
    state: EntryState = EntryState.WAITING
    tries: int = 0
    tried_at: float | None = None
    retry_at: float = 0
    error: str | None = None
    refused: bool = False  # The receiver answered, and would not take it.


class Delivery(NamedTuple):
    """What a channel holds of an incident."""

    notification: Notification
    sent_at: float


class ChannelHealth(TypedDict):
    waiting: int
    parked: int
    waiting_since: str | None
    last_sent_at: str | None
    last_error: str | None  # None unless the channel's latest try failed


_IS_WAITING = outbox.c.state == EntryState.WAITING
_IS_UPDATE = outbox.c.firing & exists().where(
    schema.deliveries.c.channel == outbox.c.channel,
    schema.deliveries.c.incident == outbox.c.incident,
    schema.deliveries.c.page == outbox.c.page,
    schema.deliveries.c.firing,
)
_PRIORITY = case((_IS_UPDATE, 3), (outbox.c.firing & outbox.c.urgent, 1), else_=2)
_DUE = (
    select(outbox.c.incident)
    .where(outbox.c.channel == bindparam("channel"), _IS_WAITING, outbox.c.retry_at <= bindparam("now"))
    .group_by(outbox.c.incident)
    .order_by(func.min(_PRIORITY), func.min(outbox.c.retry_at), func.min(outbox.c.id))
    .limit(bindparam("limit"))
)


def add(db: Connection, notifications: Sequence[Notification], now: float) -> None:
    if notifications:
        rows = [_row(Entry(notification, int(now))) for notification in notifications]
        db.execute(bulk.insert(db, outbox).on_conflict_do_nothing(), rows)


def due_incidents(db: Connection, channel: str, now: float, limit: int) -> list[str]:
    """Returns the incidents that have something to try: pages, then tickets and resolves, then updates.

    Among each of these retries go last, so that a message which hangs the receiver delays no fresh one.
    """
    return list(db.scalars(_DUE, {"channel": channel, "now": now, "limit": limit}))


def waiting(db: Connection, channel: str, incidents: Collection[str]) -> list[Entry]:
    """Returns what waits of these incidents, oldest first."""
    query = select(outbox).where(outbox.c.channel == channel, _IS_WAITING, outbox.c.incident.in_(incidents))
    return [
        Entry(
            _notification(row),
            row.queued_at,
            EntryState.WAITING,
            row.tries,
            row.tried_at,
            row.retry_at,
            row.error,
            row.refused,
        )
        for row in db.execute(query.order_by(outbox.c.id))
    ]


def record(db: Connection, entry: Entry) -> None:
    """Stores how far an entry has come, unless another worker has finished with it."""
    progress = {name: value for name, value in vars(entry).items() if name != "notification"}
    upsert = bulk.insert(db, outbox).values(_row(entry))
    upsert = upsert.on_conflict_do_update(index_elements=["channel", "key"], set_=progress, where=_IS_WAITING)
    if db.execute(upsert.returning(outbox.c.id)).first() and entry.state is EntryState.SENT:
        held = vars(entry.notification) | {"firing": entry.notification.firing, "sent_at": entry.tried_at}
        upsert = bulk.insert(db, schema.deliveries).values(held)
        db.execute(upsert.on_conflict_do_update(index_elements=["channel", "incident"], set_=held))


def deliveries(
    db: Connection, channel: str, incidents: Collection[str] | None = None, *, resolved_since: float = 0
) -> dict[str, Delivery]:
    """Returns what a channel holds of these incidents, or of all, by incident."""
    held = schema.deliveries.c
    query = select(schema.deliveries).where(
        held.channel == channel, held.firing | (held.sent_at >= resolved_since)
    )
    if incidents is not None:
        query = query.where(held.incident.in_(incidents))
    return {row.incident: Delivery(_notification(row), row.sent_at) for row in db.execute(query)}


def channels_holding(db: Connection, incident: str) -> set[str]:
    """Returns the channels that hold an incident as firing, or have something of it waiting."""
    held = schema.deliveries.c
    told = select(held.channel).where(held.incident == incident, held.firing)
    return set(
        db.scalars(told.union(select(outbox.c.channel).where(outbox.c.incident == incident, _IS_WAITING)))
    )


def health(db: Connection, channels: Iterable[str] = ()) -> dict[str, ChannelHealth]:
    """Returns the health of these channels, and of any other that has notifications."""
    quiet = ChannelHealth(waiting=0, parked=0, waiting_since=None, last_sent_at=None, last_error=None)
    report = {channel: quiet.copy() for channel in channels}
    has_failed = outbox.c.error.is_not(None)
    totals = select(
        outbox.c.channel,
        func.count().filter(_IS_WAITING).label("waiting"),
        func.count().filter(outbox.c.state == EntryState.PARKED).label("parked"),
        func.min(outbox.c.queued_at).filter(_IS_WAITING).label("waiting_since"),
        func.max(outbox.c.tried_at).filter(outbox.c.state == EntryState.SENT).label("sent_at"),
        func.max(outbox.c.tried_at).filter(has_failed).label("failed_at"),
    )
    for row in db.execute(totals.group_by(outbox.c.channel)).all():
        error = None
        if row.failed_at and row.failed_at > (row.sent_at or 0):
            failures = select(outbox.c.error).where(outbox.c.channel == row.channel, has_failed)
            error = db.scalar(failures.order_by(outbox.c.tried_at.desc()).limit(1))
        report[row.channel] = ChannelHealth(
            waiting=row.waiting,
            parked=row.parked,
            waiting_since=rfc3339(row.waiting_since) if row.waiting_since else None,
            last_sent_at=rfc3339(row.sent_at) if row.sent_at else None,
            last_error=error,
        )
    return report


def prune(db: Connection, channels: Collection[str], now: float) -> None:
    """Parks what has long waited for a channel that is gone, and deletes what is long over."""
    orphaned = outbox.c.channel.not_in([LOG, *channels]), _IS_WAITING, outbox.c.queued_at < now - DAY
    parked = {"state": EntryState.PARKED, "tried_at": now, "error": "the channel is no longer configured"}
    db.execute(update(outbox).where(*orphaned).values(parked))
    last_touched = func.coalesce(outbox.c.tried_at, outbox.c.queued_at)
    db.execute(delete(outbox).where(~_IS_WAITING, last_touched < now - LOG_KEPT))

    # What a channel holds is kept for as long as anything more may be sent about the incident.
    held, alerts = schema.deliveries.c, schema.alerts.c
    is_open = held.incident.in_(select(alerts.incident).where(alerts.resolved_at.is_(None)))
    is_told = held.incident.in_(select(schema.incidents.c.key))
    has_waiting = exists().where(
        outbox.c.incident == held.incident, outbox.c.channel == held.channel, _IS_WAITING
    )
    is_old = (held.sent_at < now - RESOLVES_KEPT) | (held.firing & (held.sent_at < now - DAY))
    db.execute(delete(schema.deliveries).where(is_old, ~is_open, ~is_told, ~has_waiting))


def _row(entry: Entry) -> dict[str, Any]:
    progress = {name: value for name, value in vars(entry).items() if name != "notification"}
    notification = entry.notification
    return vars(notification) | progress | {"firing": notification.firing, "urgent": notification.urgent}


def _notification(row: Row[Any]) -> Notification:
    return Notification(row.channel, row.incident, row.alert, row.page, row.earlier, row.key)
