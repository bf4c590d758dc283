"""How far back a rewind can go and lose nothing."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from monitor.config import Config
from monitor.events import Position
from monitor.store.progress import Checkpoint, Shard

# Whether a source can again give what lay from an offset up to a position.
Serves = Callable[[str, int, Position], bool]

_FORGOTTEN = "what was read before then is past the `horizon`, or from before `partitioned` was changed"


class Boundary(NamedTuple):
    checkpoint: Checkpoint
    held_by: str | None  # why it is later than was asked


def boundary(history: Sequence[Checkpoint], shard: Shard, to: float, serves: Serves) -> Boundary:
    """The newest checkpoint from before `to`, or else the oldest whose sequel can be read again."""
    for later, earlier in pairwise(history):
        if later.at + 1 <= to:
            return Boundary(later, None)
        if earlier.batch < shard.forgotten_batch:
            return Boundary(later, _FORGOTTEN)
        for source, reached in later.positions.items():
            left = earlier.positions.get(source)
            same = left and left.identity == reached.identity
            began = (
                left.offset
                if left and same
                else 0
                if left
                else shard.first_offsets.get(source, reached.offset)
            )
            if reached != left and not serves(source, began, reached):
                return Boundary(later, f"{source} no longer holds what was read from it before then")
    return Boundary(history[-1], None)


def sources_now(config: Config, now: float) -> Serves:
    """Asks the configured sources what they still hold."""
    oldest: Mapping[str, Position] = {}
    if not config.sources or not all(source.file for source in config.sources):
        from monitor.ingest.kafka.peek import oldest_positions

        oldest = oldest_positions(config)
    from monitor.ingest.files.watch import still_holds

    files_hold = still_holds(config, now)

    def serves(source: str, began: int, reached: Position) -> bool:
        if source not in oldest:
            return files_hold(source, reached)
        kept = oldest[source]
        return kept.identity == reached.identity and (kept.offset <= began or began == reached.offset)

    return serves
