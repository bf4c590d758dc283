"""How far back a rewind goes: to a savepoint before the time asked for, but not so far as to lose counts."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import NamedTuple

from monitor.config import Config
from monitor.core.events import Position
from monitor.store import log, progress, savepoints
from monitor.store.database import Connection
from monitor.store.progress import WHOLE, Checkpoint, Shard
from monitor.store.savepoints import Savepoint

# Whether a source can again give what lay from an offset up to a position.
Serves = Callable[[str, int, Position], bool]

_FORGOTTEN = "what was read before then is past the `horizon`, or from before `partitioned` was changed"
_TOO_LATE = "some of what was read before then is as old as forgotten events, and would now be `too_late`"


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
