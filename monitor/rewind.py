"""Takes back what was read since some time, so that the daemon reads it again under corrected settings.

A rewind is one transaction, which shuts out any running worker. It finds the boundary to go back to, runs
the join backwards to there, and restores what the rules had learnt by then.
"""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monitor.config import Config
from monitor.core.catalog import Catalog
from monitor.core.counts import Deltas
from monitor.core.events import Position
from monitor.core.profile import Profiles
from monitor.evaluate.alerting import Alerting
from monitor.evaluate.apply_deltas import add_to_counts
from monitor.join.deltas import difference
from monitor.join.index import Run
from monitor.join.joiner import number_ids
from monitor.join.label_resolver import LabelResolver
from monitor.join.pairing import resolve
from monitor.join.rows import Rows, side_by_side
from monitor.store import erase, intake, log, names, progress, savepoints, scores, sharding, sightings
from monitor.store.database import Connection, Database
from monitor.store.progress import WHOLE, Checkpoint, Shard
from monitor.store.savepoints import Savepoint

# Whether a source can again give what lay between two positions.
Serves = Callable[[str, Position, Position], bool]

_FORGOTTEN = "what was read before then is past the `horizon`, or from before `partitioned` was changed"
_TOO_LATE = "some of what was read before then is as old as forgotten events, and would now be `too_late`"


class Rewound(NamedTuple):
    events: int  # how many will be read again
    to: int | None  # when the newest batch that stays was read; None if none does
    held_by: str | None  # why that is later than was asked


def rewind(database: Database, config: Config, to: float, now: int, serves: Serves) -> Rewound:
    """Takes back what was read since `to`, or as much of that as the sources can serve again."""
    with database.write() as db:
        sharding.shut_out_all(db)
        sightings.clear(db)
        read = progress.counters(db).read
        # Asking a source may mean reading it, so none is asked about more than is to be taken back.
        asked = {each.shard: each.batch for each in _find_boundary(db, to, lambda *_: True, {}).kept}
        kept, savepoint, held_by = _find_boundary(db, to, serves, asked)
        if moved := [each for each in kept if each.batch < progress.latest_batch(db, each.shard)]:
            catalog = names.load(db)
            if any(each.batch for each in kept):
                _take_back(db, config, catalog, moved, intake.cache_folder(config, database), now)
                _restore_rules(db, config, catalog, savepoint, progress.catalog_sizes(kept))
            else:
                Alerting(db, config, Profiles(config.model, catalog)).rewind(db, 0)
                _erase(db, config)
        return Rewound(read - progress.counters(db).read, max(each.at for each in kept) or None, held_by)


def _erase(db: Connection, config: Config) -> None:
    """Erases all that was read, but for the offsets that `start` chose, since it would choose others now."""
    firsts = {
        source: Position(at.identity, at.first, first=at.first)
        for shard in progress.all_shards(db)
        for source, at in progress.latest(db, shard.shard).positions.items()
        if at.first is not None
    }
    erase.everything_read(db)
    if firsts and config.kafka.start != "earliest":
        progress.save_shard(db, Shard(WHOLE))
        progress.save_checkpoint(db, Checkpoint(WHOLE, batch=1, positions=firsts))


def _take_back(
    db: Connection, config: Config, catalog: Catalog, moved: list[Checkpoint], cache: Path, now: int
) -> None:
    for portion in log.waiting_deltas(db):
        add_to_counts(db, log.take_deltas(db, portion), progress.evaluated_to(db))
    for kept in moved:
        _take_back_shard(db, config, catalog, kept, cache, now)
    log.remove_samples(db, min(each.at for each in moved) + 1)
    scores.file(db)


def _take_back_shard(
    db: Connection, config: Config, catalog: Catalog, kept: Checkpoint, cache: Path, now: int
) -> None:
    shard, indexes = progress.shard(db, kept.shard), intake.Indexes(config, cache)
    index = indexes[kept.shard]
    indexes.sync(db, [kept.shard])
    runs = index.inherited + index.runs
    _cut_runs(db, kept.shard, kept.batch)
    indexes.sync(db, [kept.shard])

    batch = kept.batch
    for deltas, carried in _reverse_join(runs, kept.batch, LabelResolver(catalog, config), config.step):
        add_to_counts(db, deltas, progress.evaluated_to(db))
        if len(carried):
            batch += 1
            log.save_run(db, kept.shard, index.add(carried, batch, now))
            index.compact()
    progress.keep_checkpoints(db, kept.shard, 0, kept.batch)
    if batch > kept.batch:
        progress.save_checkpoint(db, replace(kept, batch=batch))
    shard.first_offsets = {name: at for name, at in shard.first_offsets.items() if name in kept.positions}
    progress.save_shard(db, replace(shard, watermark=None))


def _cut_runs(db: Connection, shard: int, batch: int) -> None:
    """Removes the rows of later batches from the stored runs."""
    for span in log.spans(db, shard):
        if span.last > batch:
            rows = log.rows(db, shard, span) if span.first <= batch else None
            log.remove_runs(db, shard, span.first, span.last)
            left = rows[rows.batch <= batch] if rows else None
            if left:
                shorter = span._replace(last=batch, token=secrets.token_hex(8), newest=int(left.at.max()))
                log.save_run(db, shard, Run(shorter, left))


def _restore_rules(
    db: Connection, config: Config, catalog: Catalog, savepoint: Savepoint, sizes: dict[str, int]
) -> None:
    """Moves evaluation back too, so that what is read again is evaluated at its own time."""
    Alerting(db, config, Profiles(config.model, catalog)).rewind(db, savepoint.evaluated_to)
    erase.evaluation_since(db, savepoint.evaluated_to, sizes.get("series", 0))
    savepoints.restore(db, savepoint)
    erase.series(db, catalog.deleted)  # The savepoint may be from before they were deleted.
    names.truncate(db, sizes)


class Boundary(NamedTuple):
    """How far back a rewind goes."""

    kept: list[Checkpoint]  # the last that stays, of every shard
    savepoint: Savepoint  # if this is earlier than those, the rules miss what came between
    held_by: str | None  # why it is later than was asked


def _find_boundary(db: Connection, to: float, serves: Serves, furthest: Mapping[int, int]) -> Boundary:
    """Goes back to a savepoint before the time asked for, but not so far as to lose counts."""
    histories, kept, held_by = [], [], None
    for shard in progress.numbered(db) or [progress.shard(db, WHOLE)]:
        history, limit = _reachable(db, shard, serves, furthest.get(shard.shard, 0))
        # A checkpoint's time is rounded down, so its batch may have been read up to a second later.
        early_enough = [checkpoint for checkpoint in history if checkpoint.at + 1 <= to]
        histories.append(history)
        kept.append(early_enough[0] if early_enough else history[-1])
        if not early_enough:
            held_by = held_by or limit

    savepoint = _last_savepoint_within(db, kept)
    takes_anything_back = any(last is not history[0] for last, history in zip(kept, histories, strict=True))
    if takes_anything_back:
        # If every shard can go back to the savepoint itself, the rules miss nothing.
        at_savepoint = [
            checkpoint
            for history in histories
            for checkpoint in history
            if checkpoint.batch == savepoint.batch_of(checkpoint.shard)
        ]
        if len(at_savepoint) == len(kept):
            kept = at_savepoint
    return Boundary(kept, savepoint, held_by)


def _last_savepoint_within(db: Connection, kept: list[Checkpoint]) -> Savepoint:
    """Returns the newest savepoint that has seen only batches that stay, or else an empty one."""
    for savepoint in savepoints.newest_first(db):
        if all(savepoint.batch_of(checkpoint.shard) <= checkpoint.batch for checkpoint in kept):
            return savepoint
    return Savepoint(None, max(checkpoint.at for checkpoint in kept), {})


def _reachable(
    db: Connection, shard: Shard, serves: Serves, furthest: int
) -> tuple[list[Checkpoint], str | None]:
    """Returns the checkpoints from which all can be read again, newest first, and why there are no more."""
    history, too_late = progress.history(db, shard.shard), _last_batch_too_late(db, shard)
    for count, (later, earlier) in enumerate(pairwise(history), 1):
        if earlier.batch < max(shard.forgotten_batch, too_late):
            return history[:count], _FORGOTTEN if earlier.batch < shard.forgotten_batch else _TOO_LATE
        if earlier.batch < furthest:
            return history[:count], None
        for source, reached in later.positions.items() - earlier.positions.items():
            if not serves(source, _began(earlier, shard, source, reached), reached):
                return history[:count], f"{source} no longer holds what was read from it before then"
    return history, None


def _began(earlier: Checkpoint, shard: Shard, source: str, reached: Position) -> Position:
    """Returns the position from which the source was read after the earlier checkpoint."""
    left = earlier.positions.get(source)
    if left and left.identity == reached.identity:
        return left
    if reached.first is not None:
        return Position(reached.identity, reached.first)
    return Position(reached.identity, 0 if left else shard.first_offsets.get(source, reached.offset))


def _last_batch_too_late(db: Connection, shard: Shard) -> int:
    """Returns the last batch with an event that would now be rejected as `too_late`, or 0."""
    newest = shard.newest_forgotten
    if newest is None:
        return 0
    runs = (log.rows(db, shard.shard, span) for span in log.spans(db, shard.shard))
    return max((int(rows.batch[rows.at <= newest].max(initial=0)) for rows in runs), default=0)


@contextmanager
def sources_now(config: Config, now: float) -> Iterator[Serves]:
    """Asks the configured sources what they still hold."""
    from monitor.sources.files.watch import still_holds

    files_hold = still_holds(config, now)
    if config.sources and all(source.file for source in config.sources):
        yield lambda source, _, reached: files_hold(source, reached)
        return
    from monitor.sources.kafka.cluster import Cluster
    from monitor.sources.kafka.peek import Holdings

    def serves(source: str, began: Position, reached: Position) -> bool:
        is_kafka = source in topics.partitions
        return topics.has_all(source, began, reached) if is_kafka else files_hold(source, reached)

    with Cluster(config.kafka) as cluster:
        topics = Holdings(config, cluster)
        yield serves


def _reverse_join(
    runs: Sequence[Run], batch: int, resolver: LabelResolver, step: int
) -> Iterator[tuple[Deltas, Rows]]:
    """Runs the join backwards: the counts change by `resolve(kept) − resolve(all)`.

    Yields that change for a range of ids at a time, with the rows that must be stored again. Those are rows
    that a later batch carried into a newer generation, and whose first copy may have expired.
    """
    if not runs:
        return
    for parts in side_by_side([run.rows for run in runs], 1_000_000):
        undone = np.repeat([run.span.first > batch for run in runs], [*map(len, parts)])
        rows = Rows.concat(parts)
        order = rows.order()
        rows, undone = rows[order], undone[order]
        ids, kept = number_ids(rows), rows.batch <= batch
        touched = np.isin(ids, ids[~kept | undone])
        counted = resolve(rows, ids, np.flatnonzero(touched), resolver)
        left = resolve(rows, ids, np.flatnonzero(touched & kept), resolver)
        carried = np.sort(left.essential[np.isin(ids[left.essential], ids[undone & kept])])
        yield difference(rows, counted, left, resolver, step), rows[carried]
