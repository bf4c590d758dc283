"""Notices are queued in the transaction that changes their alert, and sent from here afterwards."""

from collections.abc import Collection, Iterable
from enum import StrEnum
from typing import Any, NamedTuple, TypedDict

from sqlalchemy import Connection, Row, bindparam, delete, func, select, update

from monitor.alerts.message import Message, Notice
from monitor.config.channels import LOG
from monitor.core.times import DAY, rfc3339
from monitor.store import bulk
from monitor.store.schema import outbox

KEPT = 7 * DAY
_row = outbox.c


class State(StrEnum):
    WAITING = "waiting"
    SENT = "sent"
    PARKED = "parked"  # given up on


class Progress(NamedTuple):
    """How far one notice has come on one channel."""

    state: State = State.WAITING
    tries: int = 0
    tried_at: float | None = None
    retry_at: float = 0
    error: str | None = None


class Health(TypedDict):
    waiting: int
    parked: int
    waiting_since: str | None
    last_sent_at: str | None
    last_error: str | None  # of a notice that is waiting or parked


def add(db: Connection, notice: Notice, channels: Iterable[str], now: float) -> None:
    """Queue a notice for these channels, and for the log."""
    row = vars(notice) | Progress()._asdict() | {"firing": notice.firing, "queued_at": int(now)}
    rows = [row | {"channel": channel} for channel in dict.fromkeys([LOG, *channels])]
    db.execute(bulk.insert(db, outbox).on_conflict_do_nothing(), rows)


_WAITING = (
    select(outbox)
    .where(_row.channel == bindparam("channel"), _row.state == State.WAITING)
    .order_by(_row.id)
    .limit(1)
)


def first(db: Connection, channel: str, skipped: Collection[str] = ()) -> tuple[Message, Progress] | None:
    """The oldest notice that waits for a channel, other than those with the skipped keys."""
    query = _WAITING.where(_row.key.not_in(skipped)) if skipped else _WAITING
    row = db.execute(query, {"channel": channel}).first()
    if row is None:
        return None
    told = select(outbox).where(
        _row.incident == row.incident, _row.channel == channel, _row.id < row.id, _row.state != State.PARKED
    )
    earlier = tuple(map(_notice, db.execute(told.order_by(_row.id))))
    return Message(_notice(row), earlier), Progress(tries=row.tries, retry_at=row.retry_at)


def record(db: Connection, channel: str, key: str, progress: Progress) -> bool:
    """False if no such notice has been queued."""
    change = update(outbox).where(_row.channel == channel, _row.key == key).values(progress._asdict())
    return db.execute(change).rowcount > 0


def last_sent(db: Connection, channel: str, since: float) -> dict[str, Message]:
    """By incident, the last that a channel was sent about each that had not ended before `since`."""
    ended = select(_row.incident).where(~_row.firing, _row.state != State.WAITING, _row.tried_at < since)
    sent = select(outbox).where(
        _row.channel == channel, _row.state == State.SENT, _row.incident.not_in(ended)
    )
    last: dict[str, Message] = {}
    for row in db.execute(sent.order_by(_row.id)):
        before = last.get(row.incident)
        earlier = (*before.earlier, before.notice) if before else ()
        last[row.incident] = Message(_notice(row), earlier, row.tried_at)
    return last


def health(db: Connection, channels: Iterable[str] = ()) -> dict[str, Health]:
    """Of these channels, and of any other that has notices."""
    quiet = Health(waiting=0, parked=0, waiting_since=None, last_sent_at=None, last_error=None)
    report = {channel: quiet.copy() for channel in channels}
    waiting, sent, parked = (_row.state == state for state in State)
    totals = select(
        _row.channel,
        func.count().filter(waiting),
        func.count().filter(parked),
        func.min(_row.queued_at).filter(waiting),
        func.max(_row.tried_at).filter(sent),
        func.max(_row.id).filter(_row.error.is_not(None)),
    )
    for channel, n_waiting, n_parked, since, sent_at, failed in db.execute(
        totals.group_by(_row.channel)
    ).all():
        report[channel] = Health(
            waiting=n_waiting,
            parked=n_parked,
            waiting_since=rfc3339(since) if since else None,
            last_sent_at=rfc3339(sent_at) if sent_at else None,
            last_error=db.scalar(select(_row.error).where(_row.id == failed)) if failed else None,
        )
    return report


def prune(db: Connection, channels: Collection[str], now: float) -> None:
    """Delete the incidents that are long over, and park what has long waited for a channel that is gone."""
    orphans = update(outbox).where(
        _row.channel.not_in([LOG, *channels]), _row.state == State.WAITING, _row.queued_at < now - DAY
    )
    db.execute(orphans.values(state=State.PARKED, tried_at=now, error="the channel is no longer configured"))
    over = (
        select(_row.incident)
        .group_by(_row.incident)
        .having(
            func.count().filter(~_row.firing) > 0,
            func.count().filter(_row.state == State.WAITING) == 0,
            func.max(_row.tried_at) < now - KEPT,
        )
    )
    db.execute(delete(outbox).where(_row.incident.in_(over)))


def _notice(row: Row[Any]) -> Notice:
    return Notice(row.alert, row.incident, row.page, row.key)
