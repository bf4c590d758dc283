"""A replay: files through the daemon's own join, windows and rules, with nothing sent."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from pydantic import ValidationError

from monitor.config import Config
from monitor.config.load import load
from monitor.config.sources import Source
from monitor.core.errors import MonitorError, UsageError
from monitor.core.events import NO_TIME, Batch, Events, Position
from monitor.core.times import MICROSECONDS, floor
from monitor.evaluate.evaluator import Evaluator
from monitor.evaluate.retention import apply_retention
from monitor.query.status import status
from monitor.sources.files import read_file, read_frame
from monitor.store import intake, leases
from monitor.store.database import Connection, Database

_ROWS_IN_A_BATCH = 400_000


def replay(
    *data: Any,
    fields: Mapping[str, Any] | None = None,
    config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    db: str | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """The report of `mcc-monitor replay --json`, for files or for pandas or Polars frames.

    `fields` says where each field is, as in `{"score": "prob"}`. `config` is a file, or its content.
    Counts and alerts are kept only in a `db`. Any other setting of a source may follow, such as `timezone`.
    """
    if isinstance(config, Mapping):
        settings = Config.model_validate({**config, "database": db} if db else config)
    else:
        settings = load(Path(config) if config else None, database=db)
    items = [item for given in data for item in (given if isinstance(given, list | tuple) else [given])]
    paths = [Path(item) if isinstance(item, str | os.PathLike) else None for item in items]
    inputs = [
        (path or item, source_for(path, settings, fields or {}, reading))
        for item, path in zip(items, paths, strict=True)
    ]
    with reported(inputs, settings, time.time(), keep=db is not None) as (report, _):
        return report


def source_for(
    path: Path | None, config: Config, fields: Mapping[str, Any], reading: Mapping[str, Any]
) -> Source:
    """How to read a file: as a source whose `file` covers it or whose topic names it, with changes."""
    source = next((each for each in config.sources if path and _is_of(path, each)), Source())
    stated = {key: getattr(source, key) for key in source.model_fields_set}
    try:
        return Source.model_validate({**stated, **reading, "fields": {**stated.get("fields", {}), **fields}})
    except ValidationError as refusal:
        mistakes = (
            f"{'.'.join(map(str, error['loc']))}: {error['msg'].removeprefix('Value error, ')}"
            for error in refusal.errors()
        )
        raise UsageError("\n".join(mistakes)) from None


def _is_of(path: Path, source: Source) -> bool:
    return path.resolve().match(source.file) if source.file else path.name.startswith(f"{source.topic}.")


@contextmanager
def reported(
    inputs: Iterable[tuple[Any, Source]],
    config: Config,
    now: float,
    *,
    keep: bool,
    advance: Callable[[int], None] = lambda _: None,
) -> Iterator[tuple[dict[str, Any], Connection]]:
    """The report on these paths or frames, and the database it was drawn from."""
    positions: dict[str, Position] | None = {} if keep else None

    def read() -> Iterator[Events]:
        for item, source in inputs:
            if isinstance(item, Path):
                yield from read_file(item, source, config, now, advance, positions)
            else:
                yield from read_frame(item, source, config, now)

    with replayed(read(), config, keep=keep, positions=positions) as database, database.read() as view:
        yield status(view, config, now, all_alerts=True), view


@contextmanager
def replayed(
    pieces: Iterable[Events],
    config: Config,
    *,
    keep: bool = False,
    positions: dict[str, Position] | None = None,
) -> Iterator[Database]:
    """The database that the events give. It is temporary, unless the configured one is to `keep` them.

    `positions` is given the database's own before the first piece is read, and is committed with each batch.
    """
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="mcc-monitor-")))
        database = cleanup.enter_context(
            closing(Database(config.database if keep else f"sqlite:///{folder}/db"))
        )
        database.prepare()
        with borrowed(database) as lease:
            _count(
                pieces, config, database, lease, folder, {} if positions is None else positions, lasting=keep
            )
        yield database


@contextmanager
def borrowed(database: Database) -> Iterator[leases.Lease]:
    with database.write() as db:
        seen = leases.look(db, leases.LEADER)
        lease = None if seen.is_alive(time.time()) else leases.take(db, seen, leases.this_worker())
        if not lease:
            raise MonitorError(
                f"A daemon ({seen.holder}) is using {database.name}. Stop it, or name another --db"
            )
        leases.renew(db, [lease], int(time.time()), [])
    try:
        yield lease
    finally:
        with database.write(lease) as db:
            leases.release(db, lease)


def _count(
    pieces: Iterable[Events],
    config: Config,
    database: Database,
    lease: leases.Lease,
    folder: Path,
    positions: dict[str, Position],
    lasting: bool,
) -> None:
    now, newest = int(time.time()), NO_TIME
    counter = intake.Intake(database, lease, config, intake.open_index(config, folder))
    positions.update(counter.positions)
    for batch in _batches(pieces):
        # A position that no source can serve again, so that a rewind leaves these counts alone.
        counter.count(Batch(batch, positions | {"a replay": Position(uuid4().hex, 0)}), now)
        newest = max(newest, *(int(piece.at.max(initial=NO_TIME)) for piece in batch))
    evaluator = Evaluator(database, lease, config, lasting=lasting)
    evaluator.apply_deltas(now)
    if newest != NO_TIME:
        end = floor(newest // MICROSECONDS, config.step) + config.step
        counter.declare_complete(end)
        evaluator.finish(end, replay=True)
    if lasting:
        with database.write(lease) as db:
            apply_retention(db, config, now)


def _batches(pieces: Iterable[Events]) -> Iterator[list[Events]]:
    batch, rows = [], 0
    for piece in pieces:
        batch.append(piece)
        if (rows := rows + len(piece.at) + 1) >= _ROWS_IN_A_BATCH:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch
