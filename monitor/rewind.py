"""Takes back what was read since some time, so that the daemon reads it again under corrected settings.

A rewind is one transaction, which shuts out any running worker. It finds the boundary to go back to, runs
the join backwards to there, and restores what the rules had learnt by then.
"""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monitor.config import Config
from monitor.core.catalog import Catalog
from monitor.core.counts import Deltas
from monitor.core.errors import MonitorError
from monitor.core.events import Position
from monitor.evaluate.apply_deltas import add_to_counts
from monitor.evaluate.judge import Judge
from monitor.join.deltas import difference
from monitor.join.index import Run
from monitor.join.joiner import number_ids
from monitor.join.label_resolver import LabelResolver
from monitor.join.pairing import resolve
from monitor.join.rows import Rows, side_by_side
from monitor.store import erase, intake, leases, log, names, progress, savepoints, scores, sharding, sightings
from monitor.store.database import Connection, Database
from monitor.store.progress import WHOLE, Checkpoint, Shard
from monitor.store.savepoints import Savepoint

# Whether a source can again give what lay from an offset up to a position.
Serves = Callable[[str, int, Position], bool]

_FORGOTTEN = "what was read before then is past the `horizon`, or from before `partitioned` was changed"
_TOO_LATE = "some of what was read before then is as old as forgotten events, and would now be `too_late`"


class Rewound(NamedTuple):
    events: int  # how many will be read again
    to: int | None  # when the newest batch that stays was read; None if none does
    held_by: str | None  # why that is later than was asked


def rewind(database: Database, config: Config, to: float, now: int, serves: Serves) -> Rewound:
    with database.write() as db:
        _shut_out_workers(db)
        read = progress.counters(db).read
        kept, savepoint, held_by = boundary(db, to, serves)
        if moved := [each for each in kept if each.batch < progress.latest_batch(db, each.shard)]:
            catalog = names.load(db)
            if any(each.batch for each in kept):
                _take_back(db, config, catalog, moved, intake.cache_folder(config, database), now)
                _restore_rules(db, config, catalog, savepoint, progress.catalog_sizes(kept))
            else:
                Judge(db, config, catalog).rewind(db, 0)
                erase.everything_read(db)
        return Rewound(read - progress.counters(db).read, max(each.at for each in kept) or None, held_by)


def _shut_out_workers(db: Connection) -> None:
    """Until this commits, they wait at their fences. Then they find the leases free, and start afresh."""
    if not (lease := leases.take(db, leases.look(db, leases.LEADER), leases.this_worker())):
        raise MonitorError("A worker took over the database just now; try again")
    for taken in (lease, *sharding.shut_out(db, leases.this_worker())):
        leases.release(db, taken)
    sightings.clear(db)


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
    for deltas, carried in taken_back(runs, kept.batch, LabelResolver(catalog), config.step) if runs else ():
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
    for span in log.spans(db, shard):
        if span.last > batch:
            rows = log.rows(db, shard, span) if span.first <= batch else None
            log.remove_runs(db, shard, span.first, span.last)
            if rows and (left := rows[rows.batch <= batch]):
                shorter = span._replace(last=batch, token=secrets.token_hex(8), newest=int(left.at.max()))
                log.save_run(db, shard, Run(shorter, left))


def _restore_rules(
    db: Connection, config: Config, catalog: Catalog, savepoint: Savepoint, sizes: dict[str, int]
) -> None:
    """Evaluation goes back too, so that what is read again is judged at its own time."""
    Judge(db, config, catalog).rewind(db, savepoint.evaluated_to)
    erase.evaluation_since(db, savepoint.evaluated_to, sizes.get("series", 0))
    savepoints.restore(db, savepoint)
    names.truncate(db, sizes)


class Boundary(NamedTuple):
    kept: list[Checkpoint]  # of every shard
    savepoint: Savepoint  # if that is earlier still, the rules miss what came between
    held_by: str | None  # why it is later than was asked


def boundary(db: Connection, to: float, serves: Serves) -> Boundary:
    reach = [_reachable(db, shard, serves) for shard in progress.numbered(db) or [progress.shard(db, WHOLE)]]
    kept = [next((each for each in history if each.at + 1 <= to), history[-1]) for history, _ in reach]
    held_by = next(
        (why for (_, why), each in zip(reach, kept, strict=True) if why and each.at + 1 > to), None
    )
    earlier = (s for s in savepoints.newest_first(db) if all(s.batch_of(k.shard) <= k.batch for k in kept))
    savepoint = next(earlier, Savepoint(None, max(each.at for each in kept), {}))
    if any(each is not history[0] for each, (history, _) in zip(kept, reach, strict=True)):
        exact = [
            each for history, _ in reach for each in history if each.batch == savepoint.batch_of(each.shard)
        ]
        kept = exact if len(exact) == len(kept) else kept
    return Boundary(kept, savepoint, held_by)


def _reachable(db: Connection, shard: Shard, serves: Serves) -> tuple[list[Checkpoint], str | None]:
    """The checkpoints whose sequel can be read again, newest first, and why there are no more."""
    history, too_late = progress.history(db, shard.shard), _last_batch_too_late(db, shard)
    for count, (later, earlier) in enumerate(pairwise(history), 1):
        if earlier.batch < max(shard.forgotten_batch, too_late):
            return history[:count], _FORGOTTEN if earlier.batch < shard.forgotten_batch else _TOO_LATE
        for source, reached in later.positions.items() - earlier.positions.items():
            if not serves(source, _began(earlier, shard, source, reached), reached):
                return history[:count], f"{source} no longer holds what was read from it before then"
    return history, None


def _began(earlier: Checkpoint, shard: Shard, source: str, reached: Position) -> int:
    if source not in earlier.positions:
        return shard.first_offsets.get(source, reached.offset)
    left = earlier.positions[source]
    return left.offset if left.identity == reached.identity else 0


def _last_batch_too_late(db: Connection, shard: Shard) -> int:
    if (newest := shard.newest_forgotten) is None:
        return 0
    runs = (log.rows(db, shard.shard, span) for span in log.spans(db, shard.shard))
    return max((int(rows.batch[rows.at <= newest].max(initial=0)) for rows in runs), default=0)


def sources_now(config: Config, now: float) -> Serves:
    """Asks the configured sources what they still hold."""
    oldest: Mapping[str, Position] = {}
    if not config.sources or not all(source.file for source in config.sources):
        from monitor.sources.kafka.peek import oldest_positions

        oldest = oldest_positions(config)
    from monitor.sources.files.watch import still_holds

    files_hold = still_holds(config, now)

    def serves(source: str, began: int, reached: Position) -> bool:
        if source not in oldest:
            return files_hold(source, reached)
        kept = oldest[source]
        return kept.identity == reached.identity and (kept.offset <= began or began == reached.offset)

    return serves


def taken_back(
    runs: Sequence[Run], batch: int, resolver: LabelResolver, step: int
) -> Iterator[tuple[Deltas, Rows]]:
    """A range of ids at a time: the change to the counts, and the rows to remember anew.

    Those are of ids that a later batch carried into a newer generation, and may be nowhere else by now.
    """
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
