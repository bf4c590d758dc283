"""Turning `partitioned` on and off. Each is one transaction of the leader, and rewrites no run."""

from dataclasses import replace

from sqlalchemy import Connection, bindparam, delete, select, update

from monitor.core.errors import MonitorError, UsageError
from monitor.core.times import rfc3339
from monitor.store import leases, log, progress, sightings
from monitor.store.progress import WHOLE, Checkpoint, Shard
from monitor.store.schema import checkpoints, runs, shards


def number_of(source: str) -> int | None:
    """Returns the shard of the source `topic/partition`, or None for another kind of source."""
    number = source.rpartition("/")[2]
    return int(number) if number.isdecimal() else None


def split(db: Connection, count: int, now: int) -> None:
    """Makes the numbered shards. Each reads on from the positions of WHOLE, and inherits its runs."""
    whole, last = progress.shard(db, WHOLE), progress.latest(db, WHOLE)
    progress.save_shard(db, replace(whole, lag=0))
    for number in range(count):
        positions = {source: at for source, at in last.positions.items() if number_of(source) == number}
        first_offsets = {source: at for source, at in whole.first_offsets.items() if source in positions}
        state = Shard(number, whole.watermark, 0, whole.newest_forgotten, last.batch, first_offsets)
        progress.save_shard(db, replace(state, leapt_at=whole.leapt_at))
        progress.save_checkpoint(
            db, Checkpoint(number, last.batch, now, positions, catalog_sizes=last.catalog_sizes)
        )


def shut_out(db: Connection, holder: str) -> list[leases.Lease]:
    """Takes every shard's lease by force."""
    taken = []
    for each in progress.numbered(db):
        lease = None
        while not lease:  # A worker may take the lease between the look and the take.
            lease = leases.take(db, leases.look(db, leases.of_shard(each.shard)), holder)
        taken.append(lease)
    return taken


def shut_out_all(db: Connection) -> None:
    """Takes and releases every lease. Workers wait until this commits, and then start afresh."""
    lease = leases.take(db, leases.look(db, leases.LEADER), leases.this_worker())
    if not lease:
        raise MonitorError("A worker took over the database just now; try again")
    for taken in (lease, *shut_out(db, leases.this_worker())):
        leases.release(db, taken)


def unite(db: Connection, now: int) -> None:
    """Merges the numbered shards into WHOLE. No id is in two shards, so their order does not matter."""
    for lease in shut_out(db, leases.this_worker()):
        leases.release(db, lease)
    parts, past = progress.numbered(db), progress.latest(db, WHOLE)
    ends = [progress.latest(db, each.shard) for each in parts]
    stray = sightings.first_stray(db)
    if stray and any(end.counters.read for end in ends):
        raise UsageError(
            "Some ids were read by two shards, so their pairs have been missed. To count them, run "
            f"`mcc-monitor rewind --to {rfc3339(stray.first_seen - 1)}`, or to an earlier time if the "
            "producers changed before that, and start again"
        )
    # An id that one shard has expired must not come back from the runs that they all inherited.
    log.remove_runs(db, WHOLE, 0, max(each.inherits_after for each in parts))
    batch = _renumber_runs(db, max(end.batch for end in ends)) + 1
    whole = progress.shard(db, WHOLE)
    whole.watermark, whole.lag = progress.watermark(db), progress.lag(db)
    whole.leapt_at = max(each.leapt_at or 0 for each in parts) or None
    whole.newest_forgotten = max(each.newest_forgotten or 0 for each in parts) or None
    # The rows keep their shards' batch numbers, which no longer fit, so no rewind may go back past here.
    whole.forgotten_batch = batch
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
    """Removes the inherited runs that every shard has expired."""
    if parts := progress.numbered(db):
        log.remove_runs(db, WHOLE, 0, min(each.inherits_after for each in parts))


def _renumber_runs(db: Connection, after: int) -> int:
    """Moves the shards' runs to WHOLE, each under a new batch number. Returns the last number."""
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
