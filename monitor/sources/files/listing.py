"""Lists the files that the sources name, and tracks which have changed and for how long they are quiet."""

import glob
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from monitor.config.sources import FOLDER, Source
from monitor.core.times import MICROSECONDS
from monitor.sources.files.content import BadFile, Origin, name_of

QUIET = 2  # seconds without a change, after which a file counts as written
# Listing may take this share of the time, so a folder of many files is listed less often.
_SHARE_OF_TIME = 0.02
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Lock files of spreadsheets, and what editors and downloads write before the real name.
_TEMPORARY = re.compile(
    r"(?i)^[~.#]|^_success$|(~|\.(tmp|temp|part|partial|filepart|crdownload|download|swp|lock|bak))$"
)


class Stamp(NamedTuple):
    """Changes whenever the file does."""

    size: int
    modified: int  # nanoseconds
    changed: int  # the ctime, which unlike the mtime a copy cannot keep

    def origin(self, name: str, now: float, after: int = 0) -> Origin:
        """Returns the file's origin. Rows that state no time take the time when it was modified."""
        return Origin(name, "", min(self.modified // 1000, int(now * MICROSECONDS)), after)


class File(NamedTuple):
    name: str
    path: Path
    source: Source
    stamp: Stamp
    unchanged_since: float


def stamp(path: Path) -> Stamp | None:
    with suppress(OSError):
        status = path.stat()
        if stat.S_ISREG(status.st_mode):
            return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return None


def matching(pattern: str) -> Iterator[tuple[Path, Stamp]]:
    """Yields the files that a glob, a folder or a plain name stands for."""
    whole = Path(pattern).expanduser()
    if stamp(whole):
        pattern = glob.escape(str(whole))
    else:
        pattern = f"{glob.escape(str(whole))}/*" if whole.is_dir() else str(whole)
    for path in map(Path, glob.iglob(pattern, recursive=True)):  # noqa: PTH207
        if not _TEMPORARY.search(path.name) and (found := stamp(path)):
            yield path, found


def files_in(folder: Path) -> list[Path]:
    """Returns the files of a folder and of those within it, less what Spark and Hive keep beside them."""
    if any((folder / log).is_dir() for log in ("_delta_log", ".hoodie")):
        raise BadFile(f"Cannot read {name_of(folder)}: a Delta or Hudi table keeps old rows too; export it")
    found = (path for path, _ in matching(f"{glob.escape(str(folder))}/**/*"))
    files = sorted(
        path for path in found if not any(p.startswith("_") for p in path.relative_to(folder).parts)
    )
    if not files:
        raise BadFile(f"Cannot read {name_of(folder)}: the folder holds no file")
    return files


def folder_values(path: Path) -> dict[str, str]:
    """Returns the values in the names of a file's folders, such as `model=fraud`, each by its place."""
    pairs = (unquote(part).partition("=") for part in path.absolute().parent.parts if "=" in part)
    return {FOLDER + key: "" if value == _HIVE_NULL else value for key, _, value in pairs}


def with_folders(source: Source, path: Path) -> Source:
    """Returns the source with each place in this file's folders made a constant."""
    values = folder_values(path)

    def filled(place: Any) -> Any:
        if isinstance(place, dict):
            return {name: filled(inner) for name, inner in place.items()}
        return {"value": values[place]} if place in values else place

    return source.model_copy(update={"fields": filled(source.fields)}) if values else source


class Listing:
    def __init__(self, sources: Iterable[Source]) -> None:
        self._sources = [source for source in sources if source.file]
        self.files: dict[str, File] = {}
        self.at = 0.0  # when they were listed
        self._pause = 0.0
        self._done: set[str] = set()
        self._waiting_since: dict[str, float] = {}

    def refresh(self, now: float) -> None:
        if self.at <= now < self.at + self._pause:
            return
        began, before, self.files = time.monotonic(), self.files, {}
        for source in self._sources:
            for path, found in matching(source.name):
                name = name_of(path)
                while name in self.files:  # several sources read it, and each has its own position
                    name += "+"
                if (known := before.get(name)) and known.stamp == found:
                    self.files[name] = known
                else:
                    self.files[name] = File(name, path, source, found, min(now, found.changed / 1e9))
        self._done = {name for name in self._done if self.files.get(name) is before[name]}
        self._waiting_since = {
            name: self._waiting_since.get(name, now) for name in self.files.keys() - self._done
        }
        self.at, self._pause = now, int((time.monotonic() - began) / _SHARE_OF_TIME)

    def pending(self) -> list[File]:
        """Returns the files to read, the oldest first so that a later export corrects an earlier one."""
        files = (file for name, file in self.files.items() if name not in self._done)
        return sorted(files, key=lambda file: (file.stamp.modified, file.name))

    def unchanged_for(self, file: File) -> float:
        return self.at - file.unchanged_since

    def waiting_for(self, file: File) -> float:
        return self.at - self._waiting_since[file.name]

    def restart_wait(self, file: File) -> None:
        self._waiting_since[file.name] = self.at

    def done(self, file: File) -> None:
        self._done.add(file.name)
        del self._waiting_since[file.name]
