"""Turning `partitioned` on and off. Either is one transaction of the leader's, and moves no row of a run."""

from dataclasses import replace

from sqlalchemy import Connection, bindparam, delete, select, update

from monitor.core.errors import UsageError
from monitor.core.times import rfc3339
from monitor.store import leases, log, progress, sightings
from monitor.store.progress import WHOLE, Checkpoint, Shard
from monitor.store.schema import checkpoints, runs, shards


def number_of(source: str) -> int | None:
    """The shard of `topic/partition`."""
    number = source.rpartition("/")[2]
    return int(number) if number.isdecimal() else None


def split(db: Connection, count: int, now: int) -> None:
    """Each shard goes on from where the whole stood, with the whole's runs as its oldest."""
    whole, last = progress.shard(db, WHOLE), progress.latest(db, WHOLE)
    progress.save_shard(db, replace(whole, lag=0))
    for number in range(count):
        positions = {source: at for source, at in last.positions.items() if number_of(source) == number}
        first_offsets = {source: at for source, at in whole.first_offsets.items() if source in positions}
        state = Shard(number, whole.watermark, 0, whole.newest_forgotten, last.batch, first_offsets)
        progress.save_shard(db, state)
        progress.save_checkpoint(
            db, Checkpoint(number, last.batch, now, positions, catalog_sizes=last.catalog_sizes)
        )


def shut_out(db: Connection, holder: str) -> list[leases.Lease]:
    """Takes every shard's lease by force."""
    taken = []
    for each in progress.numbered(db):
        while not (lease := leases.take(db, leases.look(db, leases.of_shard(each.shard)), holder)):
            pass
        taken.append(lease)
    return taken


def unite(db: Connection, now: int) -> None:
    """The shards' runs become the whole's. No id is in two shards, so their order does not matter."""
    for lease in shut_out(db, leases.this_worker()):
        leases.release(db, lease)
    parts, past = progress.numbered(db), progress.latest(db, WHOLE)
    ends = [progress.latest(db, each.shard) for each in parts]
    if (stray := sightings.first_stray(db)) and any(end.counters.read for end in ends):
        raise UsageError(
            "Some ids were read by two shards, so their pairs have been missed. To count them, run "
            f"`mcc-monitor rewind --to {rfc3339(stray.first_seen - 1)}`, or to an earlier time if the "
            "producers changed before that, and start again"
        )
    # What one shard has forgotten must not come back from their common past.
    log.remove_runs(db, WHOLE, 0, max(each.inherits_after for each in parts))
    batch = _renumber_runs(db, max(end.batch for end in ends)) + 1
    whole = progress.shard(db, WHOLE)
    whole.watermark, whole.lag = progress.watermark(db), progress.lag(db)
    whole.newest_forgotten = max(each.newest_forgotten or 0 for each in parts) or None
    whole.forgotten_batch = batch  # the rows' own batch numbers mean nothing to a rewind any more
    united = Checkpoint(
        WHOLE, batch, now, dict(past.positions), progress.counters(db), progress.catalog_sizes(ends)
    )
    for each, end in zip(parts, ends, strict=True):
        whole.first_offsets |= each.first_offsets
        united.positions |= end.positions
    db.execute(delete(shards))
    db.execute(delete(checkpoints))
    sightings.clear(db)
    progress.save_shard(db, whole)
    progress.save_checkpoint(db, united)


def drop_forgotten_past(db: Connection) -> None:
    if parts := progress.numbered(db):
        log.remove_runs(db, WHOLE, 0, min(each.inherits_after for each in parts))


def _renumber_runs(db: Connection, after: int) -> int:
    """Gives the shards' runs to the whole, a batch number each. Returns the last."""
    query = select(runs.c.shard, runs.c.first, runs.c.written_at).where(runs.c.shard != WHOLE)
    moves, written_at = [], 0
    for number, run in enumerate(db.execute(query.order_by(runs.c.generation, runs.c.first)), after + 1):
        written_at = max(written_at, run.written_at)  # a merged run takes the time of its last
        moves.append(
            {"of": run.shard, "was": run.first, "first": number, "last": number, "written_at": written_at}
        )
    if moves:
        own = runs.c.shard == bindparam("of"), runs.c.first == bindparam("was")
        db.execute(update(runs).where(*own).values(shard=WHOLE), moves)
    return after + len(moves)
