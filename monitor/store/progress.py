"""How far reading and evaluation have come."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field

from sqlalchemy import Connection, Row, Select, delete, func, insert, select, update

from monitor.core.events import IngestCounters, Position
from monitor.core.times import HOUR, MINUTE, floor
from monitor.join.id_samples import IdSample
from monitor.store import bulk
from monitor.store.schema import checkpoints, evaluation, shards

# The one shard of a worker that reads every partition. Numbered shards inherit what it read before them.
WHOLE = -1
_CHECKPOINT_EVERY = 10 * MINUTE


@dataclass
class Shard:
    shard: int
    watermark: int | None = None
    lag: int = 0
    newest_forgotten: int | None = None  # the time of an event, in microseconds
    forgotten_batch: int = 0  # a rewind can go back to this batch's end, and no further
    first_offsets: dict[str, int] = field(default_factory=dict)  # where the reading of each source began
    inherits_after: int = 0  # it has forgotten the runs of WHOLE up to this batch
    leapt_at: int | None = None  # where the watermark landed when it last leapt ahead


@dataclass
class Checkpoint:
    """How things stood after a batch."""

    shard: int
    batch: int = 0
    at: int = 0
    positions: dict[str, Position] = field(default_factory=dict)
    counters: IngestCounters = field(default_factory=IngestCounters)
    catalog_sizes: dict[str, int] = field(default_factory=dict)
    id_samples: list[IdSample] = field(default_factory=list)


def all_shards(db: Connection) -> list[Shard]:
    return [Shard(*row) for row in db.execute(select(shards).order_by(shards.c.shard))]


def numbered(db: Connection) -> list[Shard]:
    """Returns the shards of partitioned work, or an empty list."""
    return [each for each in all_shards(db) if each.shard != WHOLE]


def shard(db: Connection, number: int) -> Shard:
    row = db.execute(select(shards).where(shards.c.shard == number)).first()
    return Shard(*row) if row else Shard(number)


def save_shard(db: Connection, state: Shard) -> None:
    if not db.execute(update(shards).where(shards.c.shard == state.shard), vars(state)).rowcount:
        db.execute(insert(shards), vars(state))


def watermark(db: Connection) -> int | None:
    """Returns the time up to which everything that the sources held has been counted."""
    rows = db.execute(select(shards.c.shard, shards.c.watermark)).all()
    # Once the work is partitioned, the watermark of WHOLE no longer moves.
    current = [row for row in rows if row.shard != WHOLE] or rows
    times: list[int] = [row.watermark for row in current if row.watermark is not None]
    if not current or len(times) < len(current):
        return None
    return min(times)


def lag(db: Connection) -> int:
    return int(db.scalar(select(func.sum(shards.c.lag))) or 0)


def latest(db: Connection, number: int) -> Checkpoint:
    row = db.execute(_newest_first(number).limit(1)).first()
    return _checkpoint(row) if row else Checkpoint(number)


def latest_batch(db: Connection, number: int) -> int:
    return db.scalar(select(func.max(checkpoints.c.batch)).where(checkpoints.c.shard == number)) or 0


def latest_batches(db: Connection) -> dict[int, int]:
    return {number: latest_batch(db, number) for number in db.scalars(select(shards.c.shard)).all()}


def history(db: Connection, number: int) -> list[Checkpoint]:
    """Returns a shard's checkpoints, newest first, and then an empty one for its start."""
    return [*map(_checkpoint, db.execute(_newest_first(number))), Checkpoint(number)]


def catalog_sizes(of: Iterable[Checkpoint]) -> dict[str, int]:
    """Returns the largest size that each table of the catalog has in these checkpoints."""
    sizes: Counter[str] = Counter()
    for checkpoint in of:
        sizes |= Counter(checkpoint.catalog_sizes)
    return dict(sizes)


def save_checkpoint(db: Connection, checkpoint: Checkpoint) -> None:
    db.execute(insert(checkpoints), vars(checkpoint) | {"counters": asdict(checkpoint.counters)})


def downsample_checkpoints(db: Connection, now: int, spared: Collection[int]) -> None:
    """After an hour, keeps only the last of each ten minutes, and the `spared` batches."""
    for each in all_shards(db):
        old = (
            checkpoints.c.shard == each.shard,
            checkpoints.c.batch > each.forgotten_batch,
            checkpoints.c.batch.not_in(spared),
            checkpoints.c.at < floor(now - HOUR, _CHECKPOINT_EVERY),
        )
        last = (
            select(func.max(checkpoints.c.batch)).where(*old).group_by(checkpoints.c.at // _CHECKPOINT_EVERY)
        )
        db.execute(delete(checkpoints).where(*old, checkpoints.c.batch.not_in(last.correlate(None))))


def keep_checkpoints(db: Connection, number: int, first: int, last: int) -> None:
    outside = ~checkpoints.c.batch.between(first, last)
    db.execute(delete(checkpoints).where(checkpoints.c.shard == number, outside))


def counters(db: Connection) -> IngestCounters:
    total = IngestCounters()
    for number in db.scalars(select(shards.c.shard)).all():
        total.add(latest(db, number).counters)
    return total


def id_samples(db: Connection) -> list[IdSample]:
    numbers = [each.shard for each in numbered(db)] or [WHOLE]
    return [sample for number in numbers for sample in latest(db, number).id_samples]


def evaluated_to(db: Connection) -> int | None:
    at: int | None = db.scalar(select(evaluation.c.evaluated_to))
    return at


def save_evaluated_to(db: Connection, at: int | None) -> None:
    row = bulk.insert(db, evaluation).values(id=1, evaluated_to=at, downsampled_to=0)
    db.execute(row.on_conflict_do_update(index_elements=["id"], set_={"evaluated_to": at}))


def expired_to(db: Connection) -> int:
    """Returns the time before which `retention` has removed the history."""
    return db.scalar(select(evaluation.c.expired_to)) or 0


def save_expired_to(db: Connection, at: int) -> None:
    db.execute(update(evaluation).values(expired_to=at))


def _newest_first(number: int) -> Select:  # type: ignore[type-arg]
    return select(checkpoints).where(checkpoints.c.shard == number).order_by(checkpoints.c.batch.desc())


def _checkpoint(row: Row) -> Checkpoint:  # type: ignore[type-arg]
    positions = {source: Position(*position) for source, position in row.positions.items()}
    id_samples = [IdSample(*sample) for sample in row.id_samples or ()]
    return Checkpoint(
        row.shard, row.batch, row.at, positions, IngestCounters(**row.counters), row.catalog_sizes, id_samples
    )
