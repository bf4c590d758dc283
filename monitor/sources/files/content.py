"""A file's bytes or text, unpacked as they are read, the limits on them, and what its readers share."""

import gzip
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from monitor.core.errors import MonitorError
from monitor.core.events import NO_TIME, Events

MB = 1_000_000
MAX_SIZE = 100_000 * MB
MAX_LINE = 16 * MB
MAX_RATIO = 500  # real exports unpack 5 to 50 times
BLOCK = MB
_OPENING = 2**14


class BadFile(MonitorError):
    """A file cannot be read. The message says why, and how to fix it."""


class CutShort(BadFile):
    """The file ends too soon, perhaps only because it is still being written."""


class MissingColumn(BadFile):
    """A table lacks a column that is needed, which it may have under another name."""


def name_of(path: Path) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def setting(key: str, value: str) -> str:
    """Formats a source's setting for a message, both as configuration and as an option of `replay`."""
    return f"`{key}: \"{value}\"` (for replay, --{key.replace('_', '-')} '{value}')"


def utf8(text: str, rows_before: int = 0) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        row = rows_before + 1 + text.count("\n", 0, error.start)
        raise BadFile(
            f"row {row} is not UTF-8 text; save it as UTF-8, or state how it was saved, "
            f"such as utf-16 or {setting('encoding', 'cp1252')}"
        ) from None


def check_size(packed: int, unpacked: int, limit: int = MAX_SIZE) -> None:
    if unpacked > limit:
        raise BadFile(f"it holds more than the limit of {limit // (1000 * MB)} GB; split it")
    if unpacked > max(MAX_LINE, MAX_RATIO * packed):
        raise BadFile(f"it unpacks to over {MAX_RATIO} times its size; if that is right, unpack it first")


class ByteStream(io.RawIOBase):
    """The first `size` bytes of a file or, if it is gzipped, the bytes that it unpacks to."""

    def __init__(self, stored: io.BufferedReader, size: int) -> None:
        self._stored, self._size, self._unpacked = stored, size, 0
        self.gzipped = stored.peek(2).startswith(b"\x1f\x8b")
        self._inner = gzip.GzipFile(fileobj=stored) if self.gzipped else stored
        check_size(size, size)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        room = len(buffer) if self.gzipped else min(len(buffer), self._size - self._unpacked)
        count = self._inner.readinto(memoryview(buffer)[:room])
        if room and not count and not self.gzipped:
            raise CutShort("it became shorter while it was read; try again once it is written")
        self._unpacked += count
        check_size(self._stored.tell(), self._unpacked)
        return count

    @property
    def done(self) -> float:
        return min(1, self._stored.tell() / max(1, self._size))


class Text:
    """Text whose lines all end in `\\n`. A byte that is not text is kept, so it spoils only its own line."""

    def __init__(self, stream: ByteStream, encoding: str) -> None:
        self.stream = stream
        self._text = io.TextIOWrapper(io.BufferedReader(stream, _OPENING), encoding, "surrogateescape")

    def read(self, size: int = 0) -> str:
        return self._text.read(size or BLOCK)

    def line(self) -> str:
        line = self._text.readline(MAX_LINE)
        if len(line) == MAX_LINE:
            raise BadFile(f"a line is over the limit of {MAX_LINE // MB} MB; give each event its own line")
        return line

    def block(self) -> str:
        """Returns some whole lines, or "" at the end."""
        return self.read() + self.line()


@dataclass(frozen=True)
class Content:
    """A file's content. It can be opened many times, since some cells are judged by their whole column."""

    path: Path
    encoding: str
    size: int | None = None  # how much of a growing file to read

    @contextmanager
    def stream(self) -> Iterator[ByteStream]:
        with self.path.open("rb") as stored:
            yield ByteStream(stored, self.path.stat().st_size if self.size is None else self.size)

    @contextmanager
    def text(self) -> Iterator[Text]:
        with self.stream() as stream:
            yield Text(stream, self.encoding)

    def opening(self) -> str:
        with self.text() as text:
            return text.read(_OPENING)

    @contextmanager
    def unpacked(self) -> Iterator[Path]:
        """Yields the path of the unpacked file, for the formats that are read from their end."""
        with self.stream() as stream:
            if not stream.gzipped:
                yield self.path
                return
            with copied(stream) as copy:
                yield copy


@contextmanager
def copied(stream: IO[bytes] | ByteStream) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "copy")
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy, BLOCK)
        yield path


class Origin(NamedTuple):
    """What the reader of a file is told about it."""

    name: str
    # With a row's number, this names a joined row that has no id. It is "" where ids are required.
    identity: str
    at: int = NO_TIME  # the time of an event that states none
    after: int = 0  # the rows up to this one have been read before


class FilePiece(NamedTuple):
    events: Events
    row: int  # the last one read
    done: float  # the share of the file that is now read
