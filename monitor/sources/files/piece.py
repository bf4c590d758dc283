"""What the reader of each kind of file is told, and what it gives back."""

from collections.abc import Callable
from typing import NamedTuple

from monitor.core.events import NO_TIME, Events


class Origin(NamedTuple):
    name: str
    identity: str  # with its row, it names a ready-joined event that has no id; "" where ids are needed
    at: int = NO_TIME  # the time of an event that states none
    after: int = 0  # the rows up to this one have been read before
    placing: Callable[[], None] = lambda: None  # called before rows are named by their place


class Piece(NamedTuple):
    events: Events
    row: int  # the last one read
    done: float  # the share of the file that is now read
