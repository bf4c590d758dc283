"""Alerts by the incident, without their diagnoses, which are large."""

from sqlalchemy import Connection, func, select

from monitor.alerts.alert import Alert
from monitor.store.alerts import from_row
from monitor.store.bulk import Condition
from monitor.store.schema import alerts

_LEFT_OUT = ("details", "facts", "before", "since", "tags", "runbook", "url")


def open_alerts(db: Connection) -> list[Alert]:
    return _outlines(db, alerts.c.resolved_at.is_(None))


def count_open(db: Connection) -> int:
    query = select(func.count(alerts.c.incident.distinct())).where(alerts.c.resolved_at.is_(None))
    return db.scalar(query) or 0


def members(db: Connection, incident: str) -> list[Alert]:
    return _outlines(db, alerts.c.incident == incident)


def newest(
    db: Connection, model: str | None, span: tuple[int, int] | None, limit: int, skip: int = 0
) -> list[Alert]:
    """The alerts of the newest incidents, of which those still open come first."""
    wanted = [] if model is None else [alerts.c.model == model]
    if span:
        wanted += [alerts.c.began_at < span[1], func.coalesce(alerts.c.resolved_at, span[1]) > span[0]]
    is_over = func.count(alerts.c.resolved_at) == func.count()
    keys = select(alerts.c.incident).where(*wanted).group_by(alerts.c.incident)
    keys = keys.order_by(is_over, func.min(alerts.c.fired_at).desc(), alerts.c.incident)
    return _outlines(db, *wanted, alerts.c.incident.in_(db.scalars(keys.limit(limit).offset(skip)).all()))


def _outlines(db: Connection, *conditions: Condition) -> list[Alert]:
    columns = [column for column in alerts.c if column.name not in _LEFT_OUT]
    return [from_row(row) for row in db.execute(select(*columns).where(*conditions))]
