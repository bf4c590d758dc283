"""How a watched file is known again: by its content, of which it may since have more."""

from pathlib import Path
from typing import NamedTuple, Self

from monitor.core.events import Position
from monitor.sources.files.content import digest

MARK = "file"  # starts the identity of a file's position


class Version(NamedTuple):
    """The content that a position is about."""

    digest: str
    size: int
    touched: int  # with the size, it spares hashing every file at each start
    finished: bool

    @classmethod
    def of(cls, position: Position) -> Self:
        _, hashed, size, touched, finished = position.identity.split(":")
        return cls(hashed, int(size), int(touched), finished == "True")

    def at(self, row: int) -> Position:
        return Position(":".join(map(str, (MARK, *self))), row)

    def begins(self, path: Path) -> bool:
        return digest(path, self.size) == self.digest
