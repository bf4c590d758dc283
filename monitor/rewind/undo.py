"""A rewind, in one transaction that shuts out any running worker."""

import secrets
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor import intake
from monitor.catalog import Catalog
from monitor.columns import Ints
from monitor.config import Config
from monitor.counts import Cells, Clock
from monitor.errors import MonitorError
from monitor.evaluate.fold import fold, fold_counts
from monitor.evaluate.judge import Judge
from monitor.evaluate.past import settled_to
from monitor.evaluate.roster import Roster
from monitor.join.index import Run
from monitor.join.meanings import Meanings
from monitor.rewind.boundary import Serves, boundary
from monitor.rewind.rows import taken_back
from monitor.store import counts, erase, leases, ledgers, log, names, progress, scores, sharding, sightings
from monitor.store.database import Connection, Database
from monitor.store.progress import WHOLE, Checkpoint


class Rewound(NamedTuple):
    events: int  # how many will be read again
    to: int | None  # when the newest batch that stays was read; None if none does
    held_by: str | None  # why that is later than was asked
    models: list[str]  # whose baselines will be learnt again


def rewind(database: Database, config: Config, to: float, now: int, serves: Serves) -> Rewound:
    with database.write() as db:
        # Until this commits, workers wait at their fence; then they find the lease free, and start afresh.
        if not (lease := leases.take(db, leases.look(db, leases.LEADER), leases.this_worker())):
            raise MonitorError("A worker took over the database just now; try again")
        for taken in (lease, *sharding.shut_out(db, leases.this_worker())):
            leases.release(db, taken)
        sightings.clear(db)
        shards = progress.numbered(db) or [progress.shard(db, WHOLE)]
        histories = [progress.history(db, shard.shard) for shard in shards]
        ends = [
            boundary(history, shard, to, serves) for history, shard in zip(histories, shards, strict=True)
        ]
        kept = [end.checkpoint for end in ends]
        moved = [each for each, history in zip(kept, histories, strict=True) if each.batch < history[0].batch]
        models = _undo(db, database, config, kept, moved, now) if moved else []
    events = sum(history[0].tally.read for history in histories) - sum(each.tally.read for each in kept)
    held_by = next((end.held_by for end in ends if end.held_by), None)
    return Rewound(events, max(each.at for each in kept) or None, held_by, models)


def _undo(
    db: Connection,
    database: Database,
    config: Config,
    kept: list[Checkpoint],
    moved: list[Checkpoint],
    now: int,
) -> list[str]:
    """`kept` has a checkpoint of every shard, and `moved` those that go back. Returns the models affected."""
    catalog, since = names.load(db), min(each.at for each in moved)
    judge = Judge(db, config, catalog)
    if something_stays := any(each.batch for each in kept):
        for portion in log.waiting_deltas(db):
            fold(db, log.take_deltas(db, portion), progress.evaluated_to(db))
        changed = Cells.concat([_return_to(db, database, config, catalog, each, now) for each in moved])
        affected = _unjudge(db, config, catalog, changed, progress.catalog_sizes(kept), since)
    else:
        affected = np.arange(len(catalog.series))
    judge.relearn(db, affected.tolist(), since)
    judge.announce(db)
    if not something_stays:
        erase.everything_read(db)
    return sorted({catalog.series[number].model for number in affected})


def _return_to(
    db: Connection, database: Database, config: Config, catalog: Catalog, kept: Checkpoint, now: int
) -> Cells:
    """Takes one shard back. Returns the earliest changes of each series."""
    evaluated_to, shard = progress.evaluated_to(db), progress.shard(db, kept.shard)
    folder = intake.cache_folder(config, database)
    index = intake.open_index(config, folder, kept.shard)
    if kept.shard != WHOLE:
        intake.follow(db, whole := intake.open_index(config, folder))
        index.inherit(whole, shard.inherits_after)
    intake.follow(db, index, kept.shard)
    runs = index.inherited + index.runs
    _cut_runs(db, kept.shard, kept.batch)
    intake.follow(db, index, kept.shard)

    batch, changed = kept.batch, Cells.empty()
    for deltas, carried in taken_back(runs, kept.batch, Meanings(catalog), config.step) if runs else ():
        fold_counts(db, deltas, evaluated_to)
        changed = Cells.concat([changed, _earliest(deltas.by_prediction_time)])
        if len(carried):
            batch += 1
            log.save_run(db, kept.shard, index.add(carried, batch, now))
            index.settle()
    progress.keep_checkpoints(db, kept.shard, 0, kept.batch)
    if batch > kept.batch:
        progress.save_checkpoint(db, replace(kept, batch=batch))
    shard.first_offsets = {name: at for name, at in shard.first_offsets.items() if name in kept.positions}
    progress.save_shard(db, replace(shard, complete_to=None))
    return changed


def _unjudge(
    db: Connection, config: Config, catalog: Catalog, changed: Cells, sizes: dict[str, int], since: int
) -> Ints:
    """Returns the series whose rules have seen something that is now taken back."""
    log.remove_samples(db, since + 1)
    scores.file(db)
    roster = Roster(config, catalog)
    unnamed = np.arange(sizes.get("series", 0), len(catalog.series))
    affected = np.union1d(_judged_among(changed, roster, progress.evaluated_to(db) or 0), unnamed)
    erase.judgement(db, affected, since, unnamed)
    names.truncate(db, sizes)
    _show_the_rules_again(db, affected[~roster.settles[affected]], config.horizon)
    return affected


def _cut_runs(db: Connection, shard: int, batch: int) -> None:
    for span in log.spans(db, shard):
        if span.last > batch:
            rows = log.rows(db, shard, span) if span.first <= batch else None
            log.remove_runs(db, shard, span.first, span.last)
            if rows and (left := rows[rows.batch <= batch]):
                shorter = span._replace(last=batch, token=secrets.token_hex(8), newest=int(left.at.max()))
                log.save_run(db, shard, Run(shorter, left))


def _earliest(cells: Cells) -> Cells:
    """The first row of each series."""
    return cells[np.unique(cells.series, return_index=True)[1]]


def _judged_among(changed: Cells, roster: Roster, evaluated_to: int) -> Ints:
    """Under `settle`, a change to young predictions has not reached the rules."""
    judged = ~roster.settles[changed.series]
    for age, series in roster.settling.items():
        judged |= np.isin(changed.series, series) & (changed.at < settled_to(evaluated_to, age))
    return np.unique(changed.series[judged])


def _show_the_rules_again(db: Connection, series: Ints, horizon: int) -> None:
    """So that a new baseline starts from the pairs that stay: the last horizon's worth of them."""
    for number in series.tolist():
        if (newest := counts.newest_hour(db, Clock.LABEL, number)) is not None:
            ledgers.WAITING_PAIRS.add(db, counts.hours(db, Clock.LABEL, [number], newest - horizon))
