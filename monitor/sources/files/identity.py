"""How a file that was read before is recognised."""

from pathlib import Path
from typing import NamedTuple, Self
from uuid import uuid4

import xxhash

from monitor.core.events import Position
from monitor.sources.files.content import BLOCK, BadFile, Content, Origin, digest, name_of

MARK = "file"  # starts the identity of a file's position

_MARK = "a replay of "
_WAY_OUT = "and its rows have no id to tell which are new. Give them ids, or use a new database"


class Version(NamedTuple):
    """The content that a position is about."""

    digest: str
    size: int
    changed: int  # with the size, it spares hashing every file at each start
    finished: bool

    @classmethod
    def of(cls, position: Position) -> Self:
        _, hashed, size, changed, finished = position.identity.split(":")
        return cls(hashed, int(size), int(changed), finished == "True")

    def at(self, row: int) -> Position:
        return Position(":".join(map(str, (MARK, *self))), row)

    def begins(self, path: Path) -> bool:
        return digest(path, self.size) == self.digest


class Counted:
    """One file, among the `positions` that say how much of each such file has been counted."""

    def __init__(self, path: Path, content: Content, sheet: str | None, positions: dict[str, Position]):
        self._content, self._positions, self._is_noted = content, positions, False
        self._sheet = f"[{sheet.casefold()}]" if sheet else ""
        place = path.resolve() if path.is_file() else Path(uuid4().hex, path.name)  # a pipe has none
        self._here = f"{_MARK}{name_of(place)}{self._sheet}"
        namesakes = (key for key in positions if key.startswith(_MARK) and _name(key) == _name(self._here))
        earlier = next(filter(self._begins_with, sorted(namesakes, key=self._here.__ne__)), None)
        self._key = earlier or self._here
        self._name = positions[earlier].identity.partition(" ")[2] if earlier else name_of(path)
        self._has_changed = not earlier and self._here in positions

    @property
    def origin(self) -> Origin:
        """As when it was first read, since its rows' names are made of this."""
        return Origin(self._name, self._key, placing=self._note)

    def _note(self) -> None:
        if self._is_noted:
            return
        if self._has_changed:
            raise BadFile(
                f"it was counted in this database before, has changed other than by lines added at its end, "
                f"{_WAY_OUT}; if it holds only other events, give it another name"
            )
        first = self._key.removeprefix(_MARK).removesuffix(self._sheet)
        if self._key != self._here and Path(first).exists():
            raise BadFile(
                f"it begins with all that this database has counted of {first}, "
                f"{_WAY_OUT}; if it is a later copy, move it there"
            )
        hashed, size = _digest(self._content)
        self._positions[self._key], self._is_noted = Position(f"{hashed} {self._name}", size), True

    def _begins_with(self, key: str) -> bool:
        identity, size = self._positions[key]
        return identity.startswith(_digest(self._content, size)[0])


def _name(key: str) -> str:
    return key.rpartition("/")[2]


def _digest(content: Content, most: float = float("inf")) -> tuple[str, int]:
    """Of the first so many bytes, and how many there were. Unpacked, since a gzip is written anew."""
    hashed, size = xxhash.xxh3_128(), 0
    with content.stream() as stream:
        while size < most and (block := stream.read(int(min(BLOCK, most - size)))):
            hashed.update(block)
            size += len(block)
    return hashed.hexdigest(), size
