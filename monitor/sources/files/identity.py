"""How a file that was read before is recognised: it still begins with the bytes that were read.

A stored position holds the `Fingerprint` of those bytes. Databases outlive releases, so the two forms in
which it is written, for watched and for replayed files, must not change.
"""

import re
from pathlib import Path
from typing import IO, NamedTuple, Self
from uuid import uuid4

import xxhash

from monitor.core.events import Position
from monitor.sources.files.content import (
    BLOCK,
    MAX_SIZE,
    BadFile,
    ByteStream,
    Content,
    Origin,
    check_size,
    name_of,
)

WATCHED = "file:"  # starts the identity in a watched file's position
_REPLAYED = "a replay of "  # starts the name under which a replayed file's position is stored
_TELLING_SIZE = 50  # bytes; two files of different names may begin with fewer by chance
_NO_IDS = "and its rows have no id to tell which are new. Give them ids, or use a new database"


class Fingerprint(NamedTuple):
    """The hash of a file's first `size` bytes."""

    digest: str
    size: int

    @classmethod
    def of(cls, stream: IO[bytes] | ByteStream, limit: float = float("inf")) -> Self:
        hashed, size = xxhash.xxh3_128(), 0
        while size < limit and (block := stream.read(int(min(BLOCK, limit - size)))):
            hashed.update(block)
            size += len(block)
        return cls(hashed.hexdigest(), size)

    def is_prefix_of(self, stream: IO[bytes] | ByteStream) -> bool:
        return self.of(stream, self.size).digest == self.digest


class WatchedFile(NamedTuple):
    """What a watched file held when it was read. The fingerprint is of its bytes as they are stored."""

    fingerprint: Fingerprint
    changed: int  # its ctime, which with the size spares hashing every file at each start
    finished: bool = False

    @classmethod
    def read(cls, path: Path, size: int, changed: int) -> Self:
        check_size(size, size)
        with path.open("rb") as stored:
            return cls(Fingerprint.of(stored, size), changed)

    @classmethod
    def from_position(cls, position: Position) -> Self:
        digest, size, changed, finished = position.identity.removeprefix(WATCHED).split(":")
        return cls(Fingerprint(digest, int(size)), int(changed), finished == "True")

    def position(self, row: int) -> Position:
        digest, size = self.fingerprint
        return Position(f"{WATCHED}{digest}:{size}:{self.changed}:{self.finished}", row)

    def is_prefix_of(self, path: Path) -> bool:
        with path.open("rb") as stored:
            return self.fingerprint.is_prefix_of(stored)


class ReplayedFile:
    """A replayed file, among the `positions` of those that a database has counted.

    A row with no id is named by its file and its number. So a file that has grown, moved or been copied
    must get the `origin` that it had at first, or its rows would count twice. The fingerprint is of its
    unpacked bytes, since adding a line changes all of a gzip.
    """

    def __init__(self, path: Path, content: Content, sheet: str | None, positions: dict[str, Position]):
        self._content, self._positions = content, positions
        self._whole: Fingerprint | None = None
        self._sheet = f"[{sheet.casefold()}]" if sheet else ""
        place = path.resolve() if path.is_file() else Path(uuid4().hex, path.name)  # a pipe has no path
        self._own_key = f"{_REPLAYED}{name_of(place)}{self._sheet}"
        self._earlier_key = self._find_earlier()
        if self._earlier_key:
            _, first_name = self._stored(self._earlier_key)
            self.origin = Origin(first_name, self._earlier_key)
        else:
            self.origin = Origin(name_of(path), self._own_key)

    def record(self) -> str | None:
        """Stores its position. Returns the name of another file or frame that it is a copy of, if any.

        Raises BadFile if its rows cannot be told from those counted before.
        """
        name, key = self.origin.name, self.origin.identity
        if not self._earlier_key and key in self._positions:
            raise BadFile(
                f"it was counted in this database before, has changed other than by lines added at its end, "
                f"{_NO_IDS}; if it holds only other events, give it another name"
            )
        whole = self._whole or self._fingerprints([])[-1]
        if key != self._own_key and whole == self._stored(key)[0]:
            return name
        first_path = key.removeprefix(_REPLAYED).removesuffix(self._sheet)
        if key != self._own_key and Path(first_path).exists():
            raise BadFile(
                f"it begins with all that has been counted of {first_path}, "
                f"{_NO_IDS}; if it is a later copy, replay it alone or move it there"
            )
        self._positions[key] = Position(f"{whole.digest} {name}", whole.size)
        return None

    def _find_earlier(self) -> str | None:
        """Returns the key of a counted file that this one begins with: its own, or else the longest."""
        counted = {
            key: self._stored(key)[0]
            for key in self._positions
            if key.startswith(_REPLAYED) and _sheet_of(key) == self._sheet
        }
        if not counted:
            return None
        beginnings = self._fingerprints(sorted({size for _, size in counted.values()}))
        self._whole = beginnings[-1]
        keys = [
            key
            for key, fingerprint in counted.items()
            if fingerprint == self._whole
            or (
                fingerprint in beginnings
                and (fingerprint.size >= _TELLING_SIZE or _file_name(key) == _file_name(self._own_key))
            )
        ]
        return max(keys, key=lambda key: (key == self._own_key, counted[key].size), default=None)

    def _fingerprints(self, sizes: list[int]) -> list[Fingerprint]:
        """Returns the fingerprint at each of these rising sizes, and last that of the whole."""
        hashed, size, found = xxhash.xxh3_128(), 0, []
        with self._content.stream() as stream:
            for limit in (*sizes, MAX_SIZE):
                while size < limit and (block := stream.read(min(BLOCK, limit - size))):
                    hashed.update(block)
                    size += len(block)
                found.append(Fingerprint(hashed.hexdigest(), size))
        return found

    def _stored(self, key: str) -> tuple[Fingerprint, str]:
        """Returns a counted file's fingerprint, and the name under which it was first read."""
        identity, size, *_ = self._positions[key]
        digest, _, name = identity.partition(" ")
        return Fingerprint(digest, size), name


def _file_name(key: str) -> str:
    return key.rpartition("/")[2]


def _sheet_of(key: str) -> str:
    found = re.search(r"\[[^\[\]]*\]$", key)
    return found[0] if found else ""
