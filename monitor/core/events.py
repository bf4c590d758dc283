"""What decoding hands to the join: decoded events, as columns."""

from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

# The time of a replayed event that has none. Such an outcome takes its prediction's.
NO_TIME = 0
NO_EPOCH = -1


class Variant(NamedTuple):
    """What made a prediction."""

    model: str
    version: str = ""
    shadow: bool = False


class Scope(NamedTuple):
    """The models that an outcome labels: the one it names, or else all that match the pattern."""

    model: str = ""
    pattern: str = "*"


@dataclass(frozen=True)
class DictionaryColumn(Generic[T]):
    """A column of few distinct values: row i holds `values[codes[i]]`. Each value is used."""

    codes: NDArray[np.int32]
    values: list[T]


class Reject(NamedTuple):
    """A sample of an event that was rejected. It is stored, so it quotes only the value at fault."""

    reason: str  # a stable word, such as `bad_json`
    detail: str  # the cause, and how to fix it
    source: str  # `topic/partition`, or a file's name
    offset: int  # or the row's number
    excerpt: str = ""  # the names of its fields, and never their values


@dataclass
class IngestCounters:
    """What became of the events that were read."""

    read: int = 0
    tombstones: int = 0
    skipped: int = 0  # filtered out by `where`, or of a kind that carries nothing to count
    duplicates: int = 0  # they say only what was read before
    conflicts: int = 0  # they disagree with an earlier event of their id
    conflicting_labels: int = 0  # those of the conflicts that differ only in their `actual`
    unmatched_outcomes: int = 0  # ids with an outcome that no prediction has met
    segment_overflow: int = 0  # segments past a limit, whose pairs count for their model only
    rejected: dict[str, int] = field(default_factory=dict)

    def add(self, other: "IngestCounters") -> None:
        self.read += other.read
        self.tombstones += other.tombstones
        self.skipped += other.skipped
        self.duplicates += other.duplicates
        self.conflicts += other.conflicts
        self.conflicting_labels += other.conflicting_labels
        self.unmatched_outcomes += other.unmatched_outcomes
        self.segment_overflow += other.segment_overflow
        for reason, n in other.rejected.items():
            self.rejected[reason] = self.rejected.get(reason, 0) + n


@dataclass(frozen=True)
class Events:
    """A piece of one partition or file, a row for each prediction and each outcome.

    An event that is both gives two rows. Predictions are in the order read, and so are outcomes.
    """

    source: str
    offset: NDArray[np.int64]
    high: NDArray[np.uint64]  # the two halves of the id's 128-bit hash
    low: NDArray[np.uint64]
    at: NDArray[np.int64]  # microseconds
    origin: DictionaryColumn[Variant | Scope]
    # A prediction's label has been through its model's `labels` and `classes`. An outcome's is only
    # canonical, since its model is not known before the join. None withdraws a label.
    label: DictionaryColumn[str | None]
    score: NDArray[np.float32]  # NaN where there is none
    # Row `segment_row[i]` is in the segment `segment[i]`, a name and a value. `version` is not among them.
    segment_row: NDArray[np.int32]
    segment: DictionaryColumn[tuple[str, str]]
    counters: IngestCounters
    rejects: list[Reject]  # a few for each reason
    read_before: bool = False  # from a file read again, whose old rows are expected to be too late
    default_at: int | None = None  # the time that a watched file gave to the rows which state none
    named_by_place: bool = False  # some rows have no id, and are known by their source and offset
    shared: bool = False  # the records of the piece before it, as another source reads them
    sampled_ids: dict[int, str] = field(default_factory=dict)  # by row; only their shapes are stored


class Position(NamedTuple):
    """How far a partition or file has been read."""

    identity: str  # a topic's id or a file's digest: the offset means nothing under another
    offset: int
    # Only of a partition:
    epoch: int = NO_EPOCH  # of the leader whose log was read
    first: int | None = None  # the offset at which reading began
    skipped: int = 0  # offsets since then that had no record; if more have none later, records are gone


class Gap(NamedTuple):
    """Events that can no longer be read."""

    source: str
    lost: int | None  # offsets; None when the topic was made anew
    cut_back: int = 0  # offsets that were read, and that a new leader does not have


@dataclass(frozen=True)
class Batch:
    """What one transaction commits."""

    pieces: list[Events]
    positions: dict[str, Position]  # by source, once these pieces are counted
    watermark: float | None = None  # all that the sources held at this wall time has now been read
    lag: int = 0  # events known to be still unread
    gaps: list[Gap] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)  # sources that are gone, and need no position
    stalls: list[str] = field(default_factory=list)  # what cannot be read and why; the watermark waits for it
    held: int = 0  # the part of the lag that cannot be read yet
