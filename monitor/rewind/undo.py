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
from monitor.store import counts, erase, leases, ledgers, log, names, progress, scores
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
        leases.release(db, lease)
        shard, history = progress.shard(db, WHOLE), progress.history(db, WHOLE)
        kept, held_by = boundary(history, shard, to, serves)
        models = []
        if kept is not history[0]:
            catalog = names.load(db)
            judge = Judge(db, config, catalog)
            if kept.batch:
                affected = _return_to(db, database, config, catalog, kept, now)
            else:
                affected = np.arange(len(catalog.series))
            judge.relearn(db, affected.tolist(), kept.at)
            judge.announce(db)
            if not kept.batch:
                erase.everything_read(db)
            models = sorted({catalog.series[number].model for number in affected})
    return Rewound(history[0].tally.read - kept.tally.read, kept.at or None, held_by, models)


def _return_to(
    db: Connection, database: Database, config: Config, catalog: Catalog, kept: Checkpoint, now: int
) -> Ints:
    """Returns the series whose rules have seen something that is now taken back."""
    evaluated_to = progress.evaluated_to(db)
    for portion in log.waiting_deltas(db):
        fold(db, log.take_deltas(db, portion), evaluated_to)
    index = intake.open_index(config, intake.cache_folder(config, database))
    intake.follow(db, index)
    runs = index.runs
    _cut_runs(db, kept.batch)
    intake.follow(db, index)

    batch, changed = kept.batch, Cells.empty()
    for deltas, carried in taken_back(runs, kept.batch, Meanings(catalog), config.step) if runs else ():
        fold_counts(db, deltas, evaluated_to)
        changed = Cells.concat([changed, _earliest(deltas.by_prediction_time)])
        if len(carried):
            batch += 1
            log.save_run(db, WHOLE, index.add(carried, batch, now))
            index.settle()
    progress.keep_checkpoints(db, WHOLE, 0, kept.batch)
    if batch > kept.batch:
        progress.save_checkpoint(db, replace(kept, batch=batch))
    shard = progress.shard(db, WHOLE)
    shard.first_offsets = {name: at for name, at in shard.first_offsets.items() if name in kept.positions}
    progress.save_shard(db, replace(shard, complete_to=None))
    log.remove_samples(db, kept.at + 1)

    scores.file(db)
    roster = Roster(config, catalog)
    unnamed = np.arange(kept.catalog_sizes["series"], len(catalog.series))
    affected = np.union1d(_judged_among(changed, roster, evaluated_to or 0), unnamed)
    erase.judgement(db, affected, kept.at, unnamed)
    names.truncate(db, kept.catalog_sizes)
    _show_the_rules_again(db, affected[~roster.settles[affected]], config.horizon)
    return affected


def _cut_runs(db: Connection, batch: int) -> None:
    for span in log.spans(db, WHOLE):
        if span.last > batch:
            rows = log.rows(db, WHOLE, span) if span.first <= batch else None
            log.remove_runs(db, WHOLE, span.first, span.last)
            if rows and (left := rows[rows.batch <= batch]):
                shorter = span._replace(last=batch, token=secrets.token_hex(8), newest=int(left.at.max()))
                log.save_run(db, WHOLE, Run(shorter, left))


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
