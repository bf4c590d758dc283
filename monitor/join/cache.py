"""Large runs as memory-mapped files, so that the heap does not grow with the ids remembered.

The database has every row, so a file that is missing or damaged is simply made again.
"""

import hashlib
import mmap
import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from io import BufferedRandom, BufferedReader
from itertools import accumulate
from pathlib import Path

import numpy as np
import xxhash

from monitor.errors import Unavailable
from monitor.join.rows import Rows, side_by_side


class Cache:
    """A file is called `NAME.WIDTH.CHECKSUM.run`, and holds its columns one after another."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def names(self) -> set[str]:
        return {path.name.partition(".")[0] for path in self._folder.glob("*.run")}

    def holds(self, name: str) -> bool:
        return any(self._folder.glob(f"{name}.*.*.run"))

    def read(self, name: str) -> Rows | None:
        for path in self._folder.glob(f"{name}.*.*.run"):
            _, width, checksum, _ = path.name.split(".")
            with suppress(OSError), path.open("rb") as file:
                if _checksum(file) == checksum:
                    return _mapped(file, int(width))
        self.remove([name])
        return None

    def write(self, name: str, runs: Sequence[Rows]) -> Rows:
        """Merges runs, oldest first, into one file."""
        width = max(run.width for run in runs)
        pieces = (Rows.concat(parts).sorted() for parts in side_by_side(runs, 60_000))
        try:
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            handle, unfinished = tempfile.mkstemp(".run", f"{name}.", self._folder)
            try:
                with os.fdopen(handle, "r+b") as file:
                    _fill(file, runs if len(runs) == 1 else pieces, sum(map(len, runs)), width)
                    # The rows are mapped either way, should the folder be deleted meanwhile.
                    with suppress(FileNotFoundError):
                        Path(unfinished).replace(self._folder / f"{name}.{width}.{_checksum(file)}.run")
                    return _mapped(file, width)
            finally:
                Path(unfinished).unlink(missing_ok=True)
        except OSError as error:
            raise Unavailable(
                f"The cache folder {self._folder} cannot be written: {error.strerror}. "
                "Make room there, or name another as `cache_dir`"
            ) from error

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            for path in self._folder.glob(f"{name}.*.run"):
                with suppress(OSError):
                    path.unlink()


def _row_sizes(width: int) -> list[int]:
    return [column.itemsize * int(np.prod(column.shape[1:])) for column in Rows.empty(width).columns()]


def _fill(file: BufferedRandom | BufferedReader, pieces: Iterable[Rows], length: int, width: int) -> None:
    # Plain writes: a full disk is then an error, where through a map it would be a fatal signal.
    positions = list(accumulate((size * length for size in _row_sizes(width)), initial=0))
    for piece in pieces:
        for number, column in enumerate(piece.widened(width).columns()):
            file.seek(positions[number])
            positions[number] += file.write(np.ascontiguousarray(column).ravel().data)
    file.flush()


def _mapped(file: BufferedRandom | BufferedReader, width: int) -> Rows:
    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    sizes = _row_sizes(width)
    length = len(data) // sum(sizes)
    positions = accumulate((size * length for size in sizes), initial=0)
    blanks = Rows.empty(width).columns()
    return Rows(
        *(
            np.ndarray((length, *b.shape[1:]), b.dtype, data, at)
            for b, at in zip(blanks, positions, strict=False)
        )
    )


def _checksum(file: BufferedRandom | BufferedReader) -> str:
    file.seek(0)
    return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()
