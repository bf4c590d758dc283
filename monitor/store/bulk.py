"""Many rows in and out as columns, which is several times quicker than a dictionary for each."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import ColumnElement, Connection, Table, func, select, text
from sqlalchemy.dialects import sqlite

from monitor.core.columns import Ints
from monitor.store import splitting

Condition = ColumnElement[bool]
_Statements = Iterator[tuple[str, tuple[Any, ...]]]
_ROWS_A_STATEMENT = 500
_FEW_ROWS = 100


def insert(db: Connection, table: Table) -> sqlite.Insert:
    """Returns an INSERT that takes ON CONFLICT, which the two databases spell alike."""
    if db.dialect.name == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)  # type: ignore[return-value]


def upsert(db: Connection, table: Table, columns: Sequence[list[Any]], *, add: bool = False) -> None:
    """Writes rows, given as a list for each column. An existing row is replaced, or added to."""
    if not columns[0]:
        return
    keys = ", ".join(f'"{column.name}"' for column in table.primary_key)
    changes = ", ".join(
        f'"{c.name}" = excluded."{c.name}"' + (f' + {table.name}."{c.name}"' if add else "")
        for c in table.c
        if not c.primary_key
    )
    conflict = f"ON CONFLICT ({keys}) DO UPDATE SET {changes}"
    names = ", ".join(f'"{column.name}"' for column in table.c)
    statements = _as_values(columns) if db.dialect.name == "sqlite" else _as_arrays(db, table, columns)
    for rows, values in statements:
        db.exec_driver_sql(f"INSERT INTO {table.name} ({names}) {rows} {conflict}", values)


def _as_values(columns: Sequence[list[Any]]) -> _Statements:
    """Yields many rows a statement, which takes half the time of a statement for each row."""
    row, size = f"({','.join('?' * len(columns))})", _ROWS_A_STATEMENT * len(columns)
    values = tuple(chain.from_iterable(zip(*columns, strict=True)))
    for first in range(0, len(values), size):
        some = values[first : first + size]
        yield f"VALUES {','.join([row] * (len(some) // len(columns)))}", some


def _as_arrays(db: Connection, table: Table, columns: Sequence[list[Any]]) -> _Statements:
    arrays = ", ".join(f"%s::{column.type.compile(db.dialect)}[]" for column in table.c)
    for first, end in splitting.ranges(db, 0, len(columns[0]), least=_FEW_ROWS):
        yield f"SELECT * FROM unnest({arrays})", tuple(_array(column[first:end]) for column in columns)


def _array(column: list[Any]) -> list[Any] | str:
    """Returns numbers as an array's text, which a JSON encoder writes far quicker than the driver."""
    if isinstance(next((value for value in column if value is not None), None), str | bytes):
        return column
    return "{" + msgspec.json.encode(column).decode()[1:-1] + "}"


def among(db: Connection, column: ColumnElement[Any], numbers: Iterable[int] | Ints) -> Condition:
    """Returns `column IN (…)` with one parameter, since drivers limit how many a statement may have."""
    listed = np.fromiter(numbers, np.int64).tolist()
    if db.dialect.name == "sqlite":
        values = func.json_each(msgspec.json.encode(listed).decode()).table_valued("value")
        return column.in_(select(values.c.value))
    return column == func.any(text(f"'{_array(listed)}'::bigint[]"))
