"""Silences, retirements and orders for baselines: how other processes speak to the daemon."""

from dataclasses import replace

from sqlalchemy import Connection, Table, delete, insert, select

from monitor.alerts.alert import Rule
from monitor.alerts.wishes import Order, Silence
from monitor.store import bulk
from monitor.store.alert_tables import orders, retirements, silences


def add_silence(db: Connection, silence: Silence) -> int:
    return _add(db, silences, silence)


def silences_at(db: Connection, now: int) -> list[Silence]:
    rows = db.execute(select(silences).where(silences.c.until > now).order_by(silences.c.id))
    return [replace(Silence(**row._asdict()), rule=row.rule and Rule(row.rule)) for row in rows]


def remove_silence(db: Connection, number: int) -> None:
    db.execute(delete(silences).where(silences.c.id == number))


def retire(db: Connection, model: str, at: int) -> None:
    db.execute(bulk.insert(db, retirements).values(model=model, at=at).on_conflict_do_nothing())


def reinstate(db: Connection, model: str) -> None:
    db.execute(delete(retirements).where(retirements.c.model == model))


def retired(db: Connection) -> set[str]:
    return set(db.scalars(select(retirements.c.model)))


def add_order(db: Connection, order: Order) -> None:
    """It takes the place of one for the same series that still waits."""
    same = orders.c.model == order.model, orders.c.segment.is_not_distinct_from(order.segment)
    db.execute(delete(orders).where(*same))
    _add(db, orders, order)


def waiting_orders(db: Connection) -> list[Order]:
    return [Order(**row._asdict()) for row in db.execute(select(orders).order_by(orders.c.id))]


def remove_order(db: Connection, order: Order) -> None:
    db.execute(delete(orders).where(orders.c.id == order.id))


def _add(db: Connection, table: Table, wish: Silence | Order) -> int:
    row = {name: value for name, value in vars(wish).items() if name != "id"}
    return int(db.execute(insert(table).returning(table.c.id), row).scalar_one())
