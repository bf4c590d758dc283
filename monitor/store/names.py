"""The catalog's names."""

from typing import Any

from sqlalchemy import Connection, Table, delete, exc, func, insert, select, update

from monitor.core.catalog import DELETED, Catalog, Class, Labeller, Names, Predictor, Series
from monitor.core.columns import Ints
from monitor.store import bulk, requests, schema


class StaleCatalog(Exception):
    """Another worker has given out the same numbers."""


def load(db: Connection) -> Catalog:
    last_days: dict[str, list[int]] = {}

    def rows(table: Table) -> Any:
        found = db.execute(select(*list(table.c)[1:]).order_by(table.c.id)).all()
        if "last_day" not in table.c:
            return found
        last_days[table.name] = [row[-1] for row in found]
        return (row[:-1] for row in found)

    # Each table refers only to those read after it, so a concurrent insert leaves no dangling number.
    return Catalog(
        labellers=map(Labeller._make, rows(schema.labellers)),
        predictors=map(Predictor._make, rows(schema.predictors)),
        classes=map(Class._make, rows(schema.classes)),
        labels=(label for (label,) in rows(schema.labels)),
        series=map(Series._make, rows(schema.series)),
        last_days=last_days,
        deletions=requests.deleted(db),
    )


def refresh(db: Connection, catalog: Catalog) -> Catalog:
    """Returns the same catalog, or a new one if names have been added since."""
    parts = _parts(catalog)
    newest = db.execute(select(*(select(func.max(table.c.id)).scalar_subquery() for table in parts))).one()
    stored = [0 if number is None else number + 1 for number in newest]
    return catalog if stored == [names.stored for names in parts.values()] else load(db)


def save(db: Connection, catalog: Catalog) -> None:
    for table, names in _parts(catalog).items():
        # Every worker takes the rows in the same order, or two could deadlock.
        if touched := [_row(table, names, n).values() for n in sorted(names.touched) if n < names.stored]:
            bulk.upsert(db, table, [list(column) for column in zip(*touched, strict=True)])
        names.touched.clear()
        rows = [_row(table, names, number) for number in range(names.stored, len(names))]
        if rows:
            try:
                db.execute(insert(table), rows)
            except exc.IntegrityError as error:
                raise StaleCatalog from error
            names.stored = len(names)


def sizes(catalog: Catalog) -> dict[str, int]:
    return {table.name: len(names) for table, names in _parts(catalog).items()}


def truncate(db: Connection, kept: dict[str, int]) -> None:
    """Takes back the names given out since the catalog had these sizes."""
    for table in _parts(Catalog()):
        db.execute(delete(table).where(table.c.id >= kept.get(table.name, 0)))


def delete_series(db: Connection, numbers: Ints) -> None:
    """Takes the names from these series. Workers must load the catalog afresh."""
    own = bulk.among(db, schema.series.c.id, numbers)
    db.execute(update(schema.series).where(own).values(DELETED._asdict()))


def _row(table: Table, names: Names[Any], number: int) -> dict[str, Any]:
    name = names[number]
    values = name if isinstance(name, tuple) else (name,)
    # Only some tables have a column for the last day.
    return dict(zip(table.c.keys(), (number, *values, names.last_days[number]), strict=False))


def _parts(catalog: Catalog) -> dict[Table, Names[Any]]:
    return {
        schema.series: catalog.series,
        schema.labels: catalog.labels,
        schema.classes: catalog.classes,
        schema.predictors: catalog.predictors,
        schema.labellers: catalog.labellers,
    }
