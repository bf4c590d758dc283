"""Large runs as memory-mapped files, so that the heap does not grow with the ids remembered.

The database has every row, so a file that is missing or damaged is simply made again.
"""

import fcntl
import hashlib
import mmap
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BufferedRandom, BufferedReader
from itertools import accumulate
from pathlib import Path

import numpy as np
import xxhash

from monitor.core.columns import Column
from monitor.core.errors import Unavailable
from monitor.join.rows import Rows, side_by_side

_File = BufferedRandom | BufferedReader
_Stamp = tuple[int, int, int]
_UNFINISHED = ".part"


class Cache:
    """A file is called `NAME.WIDTH.CHECKSUM.run`, and holds its columns one after another.

    Several workers may share the folder, since a name always stands for the same rows.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._mapped: dict[str, tuple[Path, _Stamp]] = {}

    def names(self) -> set[str]:
        return {path.name.partition(".")[0] for path in self.folder.glob("*.run")}

    def has_mapped(self, name: str) -> bool:
        return name in self._mapped

    def is_stale(self, name: str) -> bool:
        """Returns whether a file has been deleted or written to since it was mapped."""
        if name not in self._mapped:
            return False
        path, stamp = self._mapped[name]
        with suppress(OSError):
            return _stamp(path.stat()) != stamp
        return True

    def read(self, name: str) -> Rows | None:
        for path in self.folder.glob(f"{name}.*.*.run"):
            with suppress(OSError, ValueError), path.open("rb") as file:
                _, width, checksum, _ = path.name.split(".")
                if _checksum(file) == checksum:
                    return self._map(name, path, file, int(width))
            with suppress(OSError):
                path.unlink()
        return None

    def write(self, name: str, runs: Sequence[Rows]) -> Rows:
        """Merges runs, oldest first, into one file."""
        width = max(run.width for run in runs)
        pieces = (Rows.concat(parts).sorted() for parts in side_by_side(runs, 60_000))
        try:
            with self._new_file() as (unfinished, file):
                _fill(file, runs if len(runs) == 1 else pieces, sum(map(len, runs)), width)
                path = self.folder / f"{name}.{width}.{_checksum(file)}.run"
                if written_meanwhile := self.read(name):
                    return written_meanwhile
                with suppress(FileNotFoundError):  # the folder was deleted, which `is_stale` will show
                    unfinished.replace(path)
                return self._map(name, path, file, width)
        except OSError as error:
            raise Unavailable(
                f"The cache folder {self.folder} cannot be written: {error.strerror}. "
                "Make room there, or name another as `cache_dir`"
            ) from error

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            for path in self.folder.glob(f"{name}.*run"):
                with suppress(OSError):
                    path.unlink()

    def unmap_all_but(self, names: Collection[str]) -> None:
        self._mapped = {name: mapped for name, mapped in self._mapped.items() if name in names}

    def remove_unfinished(self) -> None:
        """Removes the files of writers that were killed. A live writer holds a lock on its file."""
        for path in self.folder.glob(f"*{_UNFINISHED}"):
            with suppress(OSError), path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                path.unlink()

    @contextmanager
    def _new_file(self) -> Iterator[tuple[Path, _File]]:
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        handle, name = tempfile.mkstemp(_UNFINISHED, dir=self.folder)
        try:
            with os.fdopen(handle, "r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                yield Path(name), file
        finally:
            Path(name).unlink(missing_ok=True)

    def _map(self, name: str, path: Path, file: _File, width: int) -> Rows:
        rows = _mapped(file, width)
        self._mapped[name] = path, _stamp(os.fstat(file.fileno()))
        return rows


def _stamp(status: os.stat_result) -> _Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _row_sizes(width: int) -> list[int]:
    return [column.itemsize * int(np.prod(column.shape[1:])) for column in Rows.empty(width).columns()]


def _fill(file: _File, pieces: Iterable[Rows], length: int, width: int) -> None:
    # With plain writes a full disk is an error. Through a memory map it would be a fatal signal.
    positions = list(accumulate((size * length for size in _row_sizes(width)), initial=0))
    for piece in pieces:
        for number, column in enumerate(piece.widened(width).columns()):
            file.seek(positions[number])
            positions[number] += file.write(np.ascontiguousarray(column).ravel().data)
    file.flush()


def _mapped(file: _File, width: int) -> Rows:
    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    sizes = _row_sizes(width)
    length = len(data) // sum(sizes)
    positions = accumulate((size * length for size in sizes), initial=0)
    columns: list[Column] = []
    for empty, position in zip(Rows.empty(width).columns(), positions, strict=False):
        columns.append(np.ndarray((length, *empty.shape[1:]), empty.dtype, data, position))
    return Rows(*columns)


def _checksum(file: _File) -> str:
    file.seek(0)
    return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()
