"""What a batch appends: the join's runs, the deltas that wait to be applied, and samples of rejects."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select

from monitor.core.counts import Counts, Deltas, Scores
from monitor.core.events import Gap, Reject
from monitor.join.index import Run, Span
from monitor.join.rows import Rows
from monitor.store import bulk, chunks, splitting
from monitor.store.schema import deltas, rejects, runs

SAMPLES_KEPT = 20
_MANY_SCORES = 100_000
_FEW_COUNTS = 5_000
_PORTION_BYTES = 16 * 2**20  # bytes


class RejectSample(NamedTuple):
    at: int
    reject: Reject


def spans(db: Connection, shard: int) -> list[Span]:
    query = select(*(runs.c[name] for name in Span._fields)).where(runs.c.shard == shard)
    return [Span(*row) for row in db.execute(query.order_by(runs.c.first))]


def rows(db: Connection, shard: int, span: Span) -> Rows:
    query = select(runs.c.rows).where(runs.c.shard == shard, runs.c.first == span.first)
    return Rows.unpack(db.execute(query).scalar_one())


def save_run(db: Connection, shard: int, run: Run) -> None:
    remove_runs(db, shard, run.span.first, run.span.last)
    db.execute(insert(runs), {"shard": shard, **run.span._asdict(), "rows": run.rows.pack()})


def remove_runs(db: Connection, shard: int, first: int, last: int) -> None:
    wanted = runs.c.shard == shard, runs.c.first.between(first, last)
    if splitting.parts(db) == 1:
        db.execute(delete(runs).where(*wanted))
        return
    for number in db.scalars(select(runs.c.first).where(*wanted)).all():
        db.execute(delete(runs).where(*wanted, runs.c.first == number))


def add_deltas(db: Connection, counts: Deltas) -> None:
    # Applying the deltas would only copy the scores to this table, so many are written there at once.
    if len(counts.scores) > _MANY_SCORES:
        chunks.UNFILED_SCORES.append(db, counts.scores)
        counts = replace(counts, scores=Scores.empty())
    # Counts add up in any order, so a part can be stored, and later applied, without the others.
    tables = {name: table for name, table in vars(counts).items() if isinstance(table, Counts)}
    rows = max(*map(len, tables.values()), 1)
    for first, end in splitting.ranges(db, 0, rows, least=_FEW_COUNTS):
        own: dict[str, Any] = {
            name: table[first * len(table) // rows : end * len(table) // rows]
            for name, table in tables.items()
        }
        part = replace(counts, **own, gaps=() if first else counts.gaps)
        db.execute(insert(deltas), {"counts": part.pack()})


def add_gaps(db: Connection, gaps: Sequence[Gap]) -> None:
    add_deltas(db, replace(Deltas.unpack([]), gaps=gaps))


def waiting_deltas(db: Connection) -> list[list[int]]:
    """Returns the ids of the waiting deltas, in order, in portions that are safe to hold in memory."""
    portions: dict[int, list[int]] = {}
    total, most = 0, splitting.size(db, _PORTION_BYTES)
    for number, size in db.execute(select(deltas.c.id, func.length(deltas.c.counts)).order_by(deltas.c.id)):
        portions.setdefault(total // most, []).append(number)
        total += size
    return list(portions.values())


def take_deltas(db: Connection, ids: Sequence[int]) -> Deltas:
    taken = delete(deltas).where(bulk.among(db, deltas.c.id, ids)).returning(deltas.c.id, deltas.c.counts)
    return Deltas.unpack([counts for _, counts in sorted(map(tuple, db.execute(taken)))])


def add_samples(db: Connection, samples: Sequence[Reject], at: int) -> None:
    """Keeps the newest few of each reason."""
    # Every shard takes the reasons in the same order, or two could deadlock.
    for reason in sorted({sample.reason for sample in samples}):
        own = [sample for sample in samples if sample.reason == reason][-SAMPLES_KEPT:]
        db.execute(insert(rejects), [{"at": at, **sample._asdict()} for sample in own])
        newest = select(rejects.c.id).where(rejects.c.reason == reason).order_by(rejects.c.id.desc())
        older = rejects.c.id.not_in(newest.limit(SAMPLES_KEPT).correlate(None))
        db.execute(delete(rejects).where(rejects.c.reason == reason, older))


def samples(db: Connection) -> list[RejectSample]:
    """Returns the samples of rejects, newest first."""
    query = select(rejects.c.at, *(rejects.c[name] for name in Reject._fields)).order_by(rejects.c.id.desc())
    return [RejectSample(at, Reject(*reject)) for at, *reject in db.execute(query)]


def remove_samples(db: Connection, since: int) -> None:
    db.execute(delete(rejects).where(rejects.c.at >= since))
