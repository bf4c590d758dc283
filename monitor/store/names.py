"""The catalog's names."""

from typing import Any

from sqlalchemy import Connection, Table, delete, exc, func, insert, select

from monitor.core.catalog import Catalog, Class, Labeller, Names, Predictor, Series
from monitor.store import schema


class StaleCatalog(Exception):
    """Another worker has given out the same numbers."""


def load(db: Connection) -> Catalog:
    def rows(table: Table) -> Any:
        return db.execute(select(*list(table.c)[1:]).order_by(table.c.id)).all()

    # Each table refers only to those read after it, so a concurrent insert leaves no dangling number.
    return Catalog(
        labellers=map(Labeller._make, rows(schema.labellers)),
        predictors=map(Predictor._make, rows(schema.predictors)),
        classes=map(Class._make, rows(schema.classes)),
        labels=(label for (label,) in rows(schema.labels)),
        series=map(Series._make, rows(schema.series)),
    )


def refresh(db: Connection, catalog: Catalog) -> Catalog:
    """Returns the same catalog, or a new one if names have been added since."""
    parts = _parts(catalog)
    newest = db.execute(select(*(select(func.max(table.c.id)).scalar_subquery() for table in parts))).one()
    stored = [0 if number is None else number + 1 for number in newest]
    return catalog if stored == [names.stored for names in parts.values()] else load(db)


def save(db: Connection, catalog: Catalog) -> None:
    for table, names in _parts(catalog).items():
        rows = [_row(table, number, names[number]) for number in range(names.stored, len(names))]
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


def _row(table: Table, number: int, name: str | tuple[Any, ...]) -> dict[str, Any]:
    values = name if isinstance(name, tuple) else (name,)
    return dict(zip(table.c.keys(), (number, *values), strict=True))


def _parts(catalog: Catalog) -> dict[Table, Names[Any]]:
    return {
        schema.series: catalog.series,
        schema.labels: catalog.labels,
        schema.classes: catalog.classes,
        schema.predictors: catalog.predictors,
        schema.labellers: catalog.labellers,
    }
