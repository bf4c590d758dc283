"""Alerts, and the history of each."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Text, bindparam, delete, insert, select, update

from monitor.alerts.alert import Alert, Json, Reason, Rule, Transition
from monitor.store import bulk
from monitor.store.schema import alerts, transitions

# People set these from other processes, so the daemon's copy of an alert is never written over them.
_ACKNOWLEDGEMENT = ("acknowledged_at", "acknowledged_by")
# Built once, since a storm runs them thousands of times.
_NUMBERED = alerts.c.id == bindparam("number")
_ONE, _SAVE = select(alerts).where(_NUMBERED), update(alerts).where(_NUMBERED)
_ADD, _NOTE = insert(alerts).returning(alerts.c.id, sort_by_parameter_order=True), insert(transitions)


def find(
    db: Connection,
    *,
    open_only: bool = False,
    model: str | None = None,
    rule: Rule | None = None,
    ids: Iterable[int] | None = None,
    start: int | None = None,
    end: int | None = None,
    limit: int | None = None,
) -> list[Alert]:
    """Alerts in the order that they fired: those open at some time from `start` to `end`, or the newest."""
    query = select(alerts).order_by(alerts.c.fired_at.desc(), alerts.c.id.desc()).limit(limit)
    if open_only:
        query = query.where(alerts.c.resolved_at.is_(None))
    if model is not None:
        query = query.where(alerts.c.model == model)
    if rule is not None:
        query = query.where(alerts.c.rule == rule.value)
    if ids is not None:
        query = query.where(bulk.among(db, alerts.c.id, ids))
    if start is not None:
        query = query.where(alerts.c.resolved_at.is_(None) | (alerts.c.resolved_at >= start))
    if end is not None:
        query = query.where(alerts.c.fired_at < end)
    return [from_row(row) for row in reversed(db.execute(query).all())]


def get(db: Connection, number: int) -> Alert | None:
    row = db.execute(_ONE, {"number": number}).first() if 0 < number < 2**63 else None
    return from_row(row) if row else None


def add(db: Connection, alert: Alert) -> int:
    """Stores a new alert, and returns its id."""
    return int(db.execute(_ADD, _row(alert)).scalar_one())


def add_all(db: Connection, new: Sequence[Alert], links: str) -> list[int]:
    """Stores new alerts, each with `links` and its id as its url, and returns the ids."""
    if not new:
        return []
    ids = list(db.scalars(_ADD, list(map(_row, new))))
    added = update(alerts).where(bulk.among(db, alerts.c.id, ids))
    db.execute(added.values(url=links + alerts.c.id.cast(Text)))
    return ids


def save(db: Connection, changed: Sequence[Alert]) -> None:
    if changed:
        rows = [_row(alert) | {"number": alert.id} for alert in changed]
        db.execute(_SAVE, rows)


def remove(db: Connection, ids: Sequence[int]) -> None:
    db.execute(delete(transitions).where(bulk.among(db, transitions.c.alert, ids)))
    db.execute(delete(alerts).where(bulk.among(db, alerts.c.id, ids)))


def acknowledge(db: Connection, incident: str, at: int | None, by: str | None) -> None:
    """Marks an incident's open alerts as seen, or with None, as not seen."""
    members = update(alerts).where(alerts.c.resolved_at.is_(None), alerts.c.incident == incident)
    db.execute(members.values(acknowledged_at=at, acknowledged_by=by))


def acknowledged_incidents(db: Connection) -> set[str]:
    seen = alerts.c.resolved_at.is_(None), alerts.c.acknowledged_at.is_not(None)
    return set(db.scalars(select(alerts.c.incident).where(*seen).distinct()))


def note(db: Connection, changes: Sequence[Transition]) -> None:
    if changes:
        db.execute(_NOTE, [change._asdict() for change in changes])


def history(db: Connection, number: int) -> list[Transition]:
    rows = db.execute(select(transitions).where(transitions.c.alert == number).order_by(transitions.c.id))
    return list(map(_transition, rows))


def take_history(db: Connection, ids: Sequence[int], after: int) -> list[Transition]:
    """Removes the later transitions of these alerts, and returns them."""
    later = delete(transitions).where(bulk.among(db, transitions.c.alert, ids), transitions.c.at > after)
    return list(map(_transition, db.execute(later.returning(transitions))))


def _transition(row: Row[Any]) -> Transition:
    return Transition(row.alert, row.at, Reason(row.reason), row.summary)


def _row(alert: Alert) -> Json:
    own = {name: value for name, value in vars(alert).items() if name not in ("id", *_ACKNOWLEDGEMENT)}
    return own | {"model": alert.model or "", "segment": alert.segment or ""}


def from_row(row: Row[Any]) -> Alert:
    names = {"model": row.model or None, "segment": row.segment or None}
    fields: Json = row._asdict() | names | {"rule": Rule(row.rule), "reason": Reason(row.reason)}
    return Alert(**fields)
