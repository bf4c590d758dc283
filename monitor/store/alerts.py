"""Alerts, and the history of each."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, text, update

from monitor.alerts.alert import Alert, Transition
from monitor.rules.signal import Json, Reason
from monitor.store import bulk
from monitor.store.schema import alerts, transitions

# People set these from other processes, so the daemon's copy of an alert is never written over them.
_ACKNOWLEDGEMENT = ("acknowledged_at", "acknowledged_by")
# An outline is an alert without these, which are large.
_DIAGNOSIS = ("details", "facts", "before", "since", "tags", "runbook", "url")
_IS_OPEN = alerts.c.resolved_at.is_(None)
# These are built once, since every step or a storm runs them.
_SAVE = update(alerts).where(alerts.c.id == bindparam("number"))
_ACKNOWLEDGED = select(alerts.c.id, alerts.c.acknowledged_at, alerts.c.acknowledged_by).where(
    _IS_OPEN, alerts.c.acknowledged_at.is_not(None)
)
_NEXT_IDS = text("SELECT nextval(pg_get_serial_sequence('alerts', 'id')) FROM generate_series(1, :count)")


def find(
    db: Connection,
    *,
    open_only: bool = False,
    model: str | None = None,
    rule: str | None = None,
    ids: Iterable[int] | None = None,
    start: int | None = None,
    end: int | None = None,
    limit: int | None = None,
) -> list[Alert]:
    """Returns, in the order that they fired, those open at some time from `start` to `end`, or the newest."""
    query = select(alerts).order_by(alerts.c.fired_at.desc(), alerts.c.id.desc()).limit(limit)
    if open_only:
        query = query.where(_IS_OPEN)
    if model is not None:
        query = query.where(alerts.c.model == model)
    if rule is not None:
        query = query.where(alerts.c.rule == rule)
    if ids is not None:
        query = query.where(bulk.among(db, alerts.c.id, ids))
    if start is not None:
        query = query.where(_IS_OPEN | (alerts.c.resolved_at >= start))
    if end is not None:
        query = query.where(alerts.c.fired_at < end)
    return [_alert(row) for row in reversed(db.execute(query).all())]


def get(db: Connection, number: int) -> Alert | None:
    row = db.execute(select(alerts).where(alerts.c.id == number)).first() if 0 < number < 2**63 else None
    return _alert(row) if row else None


def new_ids(db: Connection) -> Iterator[int]:
    """Yields ids that no alert has ever had, for alerts that are added in this transaction."""
    if db.dialect.name == "sqlite":
        yield from count((db.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = 'alerts'")) or 0) + 1)
    taken = 0
    while True:
        # A storm takes them in growing batches, at the price of a few that go unused.
        ids = db.scalars(_NEXT_IDS, {"count": max(taken // 8, 1)}).all()
        taken += len(ids)
        yield from ids


def add(db: Connection, new: Sequence[Alert]) -> None:
    if new:
        db.execute(insert(alerts), [_row(alert) | {"id": alert.id} for alert in new])


def save(db: Connection, changed: Sequence[Alert]) -> None:
    if changed:
        db.execute(_SAVE, [_row(alert) | {"number": alert.id} for alert in changed])


def remove(db: Connection, ids: Sequence[int]) -> None:
    db.execute(delete(transitions).where(bulk.among(db, transitions.c.alert, ids)))
    db.execute(delete(alerts).where(bulk.among(db, alerts.c.id, ids)))


# --- Acknowledgements


def acknowledge(db: Connection, incident: str, at: int, by: str | None) -> None:
    """Marks an incident's open alerts as seen. Whoever said so first keeps the credit."""
    members = _IS_OPEN, alerts.c.incident == incident
    seen = select(alerts.c.acknowledged_at, alerts.c.acknowledged_by).where(*members)
    first = db.execute(seen.where(alerts.c.acknowledged_at.is_not(None)).limit(1)).first()
    unseen = update(alerts).where(*members, alerts.c.acknowledged_at.is_(None))
    db.execute(unseen.values(dict(zip(_ACKNOWLEDGEMENT, first or (at, by), strict=True))))


def clear_acknowledgements(db: Connection, incidents: Iterable[str]) -> None:
    for incident in incidents:
        members = update(alerts).where(_IS_OPEN, alerts.c.incident == incident)
        db.execute(members.values(dict.fromkeys(_ACKNOWLEDGEMENT)))


def acknowledgements(db: Connection) -> dict[int, tuple[int, str | None]]:
    """Returns when and by whom open alerts were acknowledged, by id."""
    return {number: (at, by) for number, at, by in db.execute(_ACKNOWLEDGED)}


# --- History


def add_history(db: Connection, changes: Sequence[Transition]) -> None:
    if changes:
        db.execute(insert(transitions), [change._asdict() for change in changes])


def history(db: Connection, number: int) -> list[Transition]:
    rows = db.execute(select(transitions).where(transitions.c.alert == number).order_by(transitions.c.id))
    return list(map(_transition, rows))


def take_history(db: Connection, ids: Sequence[int], after: int) -> list[Transition]:
    """Removes the later transitions of these alerts, and returns them."""
    later = delete(transitions).where(bulk.among(db, transitions.c.alert, ids), transitions.c.at > after)
    return list(map(_transition, db.execute(later.returning(transitions))))


# --- Outlines, for lists


def open_outlines(db: Connection) -> list[Alert]:
    return _outlines(db, _IS_OPEN)


def count_open_incidents(db: Connection) -> int:
    return db.scalar(select(func.count(alerts.c.incident.distinct())).where(_IS_OPEN)) or 0


def incident_outlines(db: Connection, incident: str) -> list[Alert]:
    return _outlines(db, alerts.c.incident == incident)


def newest_outlines(
    db: Connection,
    model: str | None,
    span: tuple[int, int] | None,
    limit: int,
    skip: int = 0,
    segment: str | None = None,
) -> list[Alert]:
    """Returns the alerts of the newest incidents, of which those still open come first."""
    wanted = [] if model is None else [alerts.c.model == model]
    if segment:
        wanted.append(alerts.c.segment == segment)
    if span:
        wanted += [alerts.c.began_at < span[1], func.coalesce(alerts.c.resolved_at, span[1]) > span[0]]
    is_over = func.count(alerts.c.resolved_at) == func.count()
    keys = select(alerts.c.incident).where(*wanted).group_by(alerts.c.incident)
    keys = keys.order_by(is_over, func.min(alerts.c.fired_at).desc(), alerts.c.incident)
    return _outlines(db, *wanted, alerts.c.incident.in_(db.scalars(keys.limit(limit).offset(skip)).all()))


def _outlines(db: Connection, *conditions: bulk.Condition) -> list[Alert]:
    columns = [column for column in alerts.c if column.name not in _DIAGNOSIS]
    return [_alert(row) for row in db.execute(select(*columns).where(*conditions))]


def _transition(row: Row[Any]) -> Transition:
    return Transition(row.alert, row.at, Reason(row.reason), row.summary)


def _row(alert: Alert) -> Json:
    own = {name: value for name, value in vars(alert).items() if name not in ("id", *_ACKNOWLEDGEMENT)}
    return own | {"model": alert.model or "", "segment": alert.segment or ""}


def _alert(row: Row[Any]) -> Alert:
    names = {"model": row.model or None, "segment": row.segment or None}
    fields: Json = row._asdict() | names | {"reason": Reason(row.reason)}
    return Alert(**fields)
