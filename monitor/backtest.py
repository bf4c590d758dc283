"""A replay: files through the daemon's own pipeline, with nothing sent.

This module is not named `replay`, because importing it would then hide the function `monitor.replay`.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from pydantic import ValidationError

from monitor.check.replay import Adviser, Input
from monitor.config import Config
from monitor.config.load import load
from monitor.config.sources import Source
from monitor.core.errors import MonitorError, UsageError
from monitor.core.events import NO_TIME, Batch, Events, Position
from monitor.core.times import MICROSECONDS, floor
from monitor.pipeline import Pipeline
from monitor.query.caveats import caveats, one_sided
from monitor.query.database import stored_config_at
from monitor.query.status import status
from monitor.sources.files import read_file, read_frame
from monitor.sources.files.content import MissingColumn
from monitor.sources.files.listing import files_in
from monitor.store import leases, names
from monitor.store.database import Connection, Database

_ROWS_IN_A_BATCH = 400_000

# Reads the events, given the database and its positions. Any that it adds are committed with the next batch.
_Read = Callable[[Database, dict[str, Position]], Iterable[Events]]


def replay(
    *data: Any,
    fields: Mapping[str, Any] | None = None,
    config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    db: str | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """Returns the report of `mcc-monitor replay --json`, for files or for pandas or Polars frames.

    `fields` says where each field is, as in `{"score": "prob"}`. `config` is a file, or its content.
    Counts and alerts are kept only in a `db`. Any other setting of a source may follow, such as `timezone`.
    """
    if isinstance(config, Mapping):
        settings = Config.model_validate({**config, "database": db} if db else config)
    else:
        settings = load(Path(config) if config else None, database=db)
    if config is None and db:
        settings = stored_config_at(settings)
    items = [item for given in data for item in (given if isinstance(given, list | tuple) else [given])]
    inputs = inputs_of(items, settings, fields or {}, reading)
    with reported(inputs, settings, time.time(), keep=db is not None, infer=config is None) as (report, _):
        return report


def inputs_of(
    items: Iterable[Any], config: Config, fields: Mapping[str, Any], reading: Mapping[str, Any]
) -> list[Input]:
    """Returns each frame and file, with how to read it. A folder stands for the files in it."""
    inputs: list[Input] = []
    for item in items:
        if isinstance(item, str | os.PathLike):
            paths = files_in(Path(item)) if Path(item).is_dir() else [Path(item)]
            inputs += [(path, _source_for(path, config, fields, reading)) for path in paths]
        else:
            inputs.append((item, _source_for(None, config, fields, reading)))
    return inputs


def _source_for(
    path: Path | None, config: Config, fields: Mapping[str, Any], reading: Mapping[str, Any]
) -> Source:
    """Returns how to read a file: as the source whose `file` or topic matches it, with these changes."""
    source = next((each for each in config.sources if path and _matches(path, each)), Source())
    stated = {key: getattr(source, key) for key in source.model_fields_set}
    try:
        return Source.model_validate({**stated, **reading, "fields": {**stated.get("fields", {}), **fields}})
    except ValidationError as refusal:
        mistakes = (
            f"{'.'.join(map(str, error['loc']))}: {error['msg'].removeprefix('Value error, ')}"
            for error in refusal.errors()
        )
        raise UsageError("\n".join(mistakes)) from None


def _matches(path: Path, source: Source) -> bool:
    return path.resolve().match(source.file) if source.file else path.name.startswith(f"{source.topic}.")


@contextmanager
def reported(
    inputs: Sequence[Input],
    config: Config,
    now: float,
    *,
    keep: bool,
    infer: bool,
    advance: Callable[[int], None] = lambda _: None,
) -> Iterator[tuple[dict[str, Any], Connection]]:
    """Replays these paths or frames. Yields the report, and the database that it was drawn from.

    With `infer`, fields that have only one reading are mapped, unless the database already holds counts.
    """
    adviser, said = Adviser(inputs, config, now), list[str]()

    def read(database: Database, positions: dict[str, Position]) -> Iterator[Events]:
        with database.read() as db:  # What it has counted may have been read with other fields.
            is_new = not (positions or names.load(db).series)
        said.extend(adviser.apply_certain(infer and is_new))
        known = positions if keep or len(inputs) > 1 else None
        try:
            for item, source in adviser.inputs:
                if isinstance(item, Path):
                    yield from read_file(item, source, config, now, advance, known, said.append)
                else:
                    yield from read_frame(item, source, config, now, known, said.append)
        except MissingColumn as error:
            advice = adviser.remaining(paired=False, labels_differ=False)
            raise MissingColumn("\n".join([str(error), *said, *advice])) from None

    with _replayed(read, config, keep) as database, database.read() as view:
        report = status(view, config, now, all_alerts=True)
        totals = {model["model"]: model["total"] for model in report["models"]}
        said += [f"{name}: {caveat}" for name, total in totals.items() for caveat in caveats(total)]
        said += adviser.remaining(
            paired=any(total["undefined"] not in ("no_data", "label_mismatch") for total in totals.values()),
            labels_differ=any(map(one_sided, totals.values())),
        )
        yield report | {"help": [*report["warnings"], *said]}, view


def replayed(
    pieces: Iterable[Events], config: Config, *, keep: bool = False
) -> AbstractContextManager[Database]:
    """Replays the events, and gives their database: the configured one if `keep`, or a temporary one."""
    return _replayed(lambda *_: pieces, config, keep)


@contextmanager
def _replayed(read: _Read, config: Config, keep: bool) -> Iterator[Database]:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="mcc-monitor-")))
        database = cleanup.enter_context(
            closing(Database(config.database if keep else f"sqlite:///{folder}/db"))
        )
        database.prepare()
        with _leader_lease(database) as lease:
            pipeline = Pipeline(database, config, lease, cache_dir=folder, lasting=keep, replay=True)
            now, positions = int(time.time()), dict(pipeline.positions())
            _run(pipeline, read(database, positions), positions, config.step, now)
            if keep:
                pipeline.apply_retention(now)
        yield database


@contextmanager
def _leader_lease(database: Database) -> Iterator[leases.Lease]:
    """Holds the lease for the length of a replay. Refuses if a daemon holds it."""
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


def _run(
    pipeline: Pipeline, pieces: Iterable[Events], positions: dict[str, Position], step: int, now: int
) -> None:
    """Counts every piece before it evaluates, since files need not be in the order of time."""
    newest = NO_TIME
    for batch in _batches(pieces):
        # No source can serve this position again, so a rewind leaves these counts alone.
        pipeline.count(Batch(batch, positions | {"a replay": Position(uuid4().hex, 0)}), now)
        newest = max(newest, *(int(piece.at.max(initial=NO_TIME)) for piece in batch))
    if newest == NO_TIME:
        pipeline.apply_deltas(now)  # Events with no time count in the totals only.
        return
    end = floor(newest // MICROSECONDS, step) + step
    pipeline.set_watermark(end)
    pipeline.step(now=now, until=end, final=True)


def _batches(pieces: Iterable[Events]) -> Iterator[list[Events]]:
    batch, rows = [], 0
    for piece in pieces:
        batch.append(piece)
        rows += len(piece.at) + 1  # A piece of rejects alone has no rows, and must count too.
        if rows >= _ROWS_IN_A_BATCH:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch
