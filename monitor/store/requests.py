"""Requests for silences, retirements, deletions and baselines: how other processes speak to the daemon."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import Connection, Table, bindparam, delete, insert, select, text, update

from monitor.alerts.requests import BaselineRequest, Silence
from monitor.store import bulk
from monitor.store.schema import baseline_requests, deletions, retirements, silences


def add_silence(db: Connection, silence: Silence, now: int) -> Silence:
    """Stores a silence. The same person asking for the same again, as by a double tap, only extends it."""
    if db.dialect.name == "postgresql":
        db.execute(text("LOCK TABLE silences IN SHARE ROW EXCLUSIVE MODE"))
    for same in silences_at(db, now):
        if replace(same, id=silence.id, until=silence.until) == silence:
            same = replace(same, until=max(same.until, silence.until))
            db.execute(update(silences).where(silences.c.id == same.id).values(until=same.until))
            return same
    return replace(silence, id=_add(db, silences, silence))


def silences_at(db: Connection, now: int) -> list[Silence]:
    rows = db.execute(select(silences).where(silences.c.until > now).order_by(silences.c.id))
    return [Silence(**row._asdict()) for row in rows]


def remove_silence(db: Connection, number: int) -> None:
    db.execute(delete(silences).where(silences.c.id == number))


def retire(db: Connection, model: str, at: int) -> None:
    db.execute(bulk.insert(db, retirements).values(model=model, at=at).on_conflict_do_nothing())


def reinstate(db: Connection, model: str) -> None:
    db.execute(delete(retirements).where(retirements.c.model == model))


def retired(db: Connection) -> set[str]:
    return set(db.scalars(select(retirements.c.model)))


def add_deletions(db: Connection, models: Collection[str], at: int) -> None:
    """Records that these models were deleted, and withdraws the requests about them."""
    bulk.upsert(db, deletions, [list(models), [at] * len(models)])
    for table in (retirements, baseline_requests):
        _remove_models(db, table, models)


def remove_deletions(db: Connection, models: Collection[str]) -> None:
    _remove_models(db, deletions, models)


def deleted(db: Connection) -> dict[str, int]:
    """Returns when each model that was deleted last was."""
    return {row.model: row.at for row in db.execute(select(deletions))}


def add_baseline(db: Connection, request: BaselineRequest) -> None:
    """Stores a request, in place of one for the same series that still waits."""
    same = (
        baseline_requests.c.model == request.model,
        baseline_requests.c.segment.is_not_distinct_from(request.segment),
    )
    db.execute(delete(baseline_requests).where(*same))
    _add(db, baseline_requests, request)


def waiting_baselines(db: Connection) -> list[BaselineRequest]:
    return [
        BaselineRequest(**row._asdict())
        for row in db.execute(select(baseline_requests).order_by(baseline_requests.c.id))
    ]


def remove_baseline(db: Connection, request: BaselineRequest) -> None:
    db.execute(delete(baseline_requests).where(baseline_requests.c.id == request.id))


def _remove_models(db: Connection, table: Table, models: Collection[str]) -> None:
    db.execute(delete(table).where(table.c.model == bindparam("name")), [{"name": name} for name in models])


def _add(db: Connection, table: Table, request: Silence | BaselineRequest) -> int:
    row = {name: value for name, value in vars(request).items() if name != "id"}
    return int(db.execute(insert(table).returning(table.c.id), row).scalar_one())
