"""Samples the first rows of files."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor.check.sample import RawSample, RecordSample, SampledSource, Values
from monitor.check.setup import CheckResult, Level, Setup
from monitor.config import Config
from monitor.config.models import is_pattern
from monitor.config.sources import Source
from monitor.core.events import Events
from monitor.decode import Decoder
from monitor.decode.guess import has_role, match, words
from monitor.decode.scalars import listed
from monitor.sources.files.content import BLOCK, BadFile, Content, Origin, name_of
from monitor.sources.files.listing import folder_values, matching, with_folders
from monitor.sources.files.read import Kind, explained, json_records, kind_of, open_grid

if TYPE_CHECKING:
    from monitor.sources.files.grid import Grid

NEWEST_FILES = 5
PIECES = 2  # of each file
_QUICK_ROWS = 2000
_FEW_COLUMNS = 12
_MOST_COLUMNS = 50  # from each end of a table


@dataclass(frozen=True)
class TableSample:
    grid: "Grid"
    origin: Origin
    quick: bool  # only one piece, and of a wide table only the columns whose names suggest a field

    def decode(self, source: Source, config: Config, now: float) -> list[Events]:
        from monitor.sources.files.table import read_table

        with explained(self.origin.name):
            pieces = read_table(self.grid, self.origin, source, config, now)
            return [piece.events for piece in islice(pieces, 1 if self.quick else PIECES)]

    def values(self, source: Source, config: Config) -> Values:
        from monitor.sources.files.table import first_values

        header = self.grid.header
        roles = [set(words(name)) for name in header if match("prediction", name) or match("score", name)]
        # The outcome may be named only as a part of the prediction is, as `churn` is of `churn_pred`.
        named = [name for name in header if has_role(name) or any(set(words(name)) < each for each in roles)]
        is_cheap = self.grid.hand_edited and len(header) <= _FEW_COLUMNS
        shown = (
            named
            if self.quick and not is_cheap
            else [*named, *header[:_MOST_COLUMNS], *header[-_MOST_COLUMNS:]]
        )
        with explained(self.origin.name):
            pieces, rows = (1, _QUICK_ROWS) if self.quick else (PIECES, None)
            return first_values(self.grid, Decoder(source, config).paths, shown, pieces, rows)


@dataclass(frozen=True)
class FileSample:
    """A file's sample, with the values that the names of its folders give."""

    rows: RawSample
    path: Path

    def decode(self, source: Source, config: Config, now: float) -> list[Events]:
        return self.rows.decode(with_folders(source, self.path), config, now)

    def values(self, source: Source, config: Config) -> Values:
        values = self.rows.values(source, config)
        height = max(map(len, values.values()), default=0)
        return values | {place: [value] * height for place, value in folder_values(self.path).items()}


def sample_watched(setup: Setup, opened: ExitStack) -> Iterator[CheckResult]:
    for index, stream in enumerate(setup.streams):
        if not stream.source.file:
            continue
        files = sorted(matching(stream.name), key=lambda file: file[1].modified)
        if not files:
            yield _no_file(stream.name)
        stream = replace(stream, whole=len(files) <= NEWEST_FILES)
        for path, stamp in files[-NEWEST_FILES:]:
            try:
                stream = with_file(stream, path, stamp.origin(name_of(path), stream.now), opened)
            except BadFile as error:
                yield CheckResult(Level.PROBLEM, "bad_file", stream.name, str(error))
        setup.streams[index] = stream


def with_file(
    stream: SampledSource, path: Path, origin: Origin, opened: ExitStack, quick: bool = False
) -> SampledSource:
    content = Content(path, stream.source.encoding)
    sample: RawSample
    with explained(origin.name):
        if kind_of(content) is Kind.JSON:
            pieces = [records for records, _ in islice(json_records(content, origin), 1 if quick else PIECES)]
            sample = RecordSample([piece.thinned(_QUICK_ROWS) for piece in pieces] if quick else pieces)
        else:
            grid = opened.enter_context(open_grid(content, stream.source, stream.config))
            sample = TableSample(grid, origin, quick)
        whole = stream.whole and path.stat().st_size < BLOCK // 10
    sample = FileSample(sample, path) if folder_values(path) else sample
    return replace(stream, samples=[*stream.samples, sample], whole=whole)


def with_frame(stream: SampledSource, frame: Any, quick: bool) -> SampledSource:
    from monitor.sources.files.frames import open_frame

    return replace(stream, samples=[TableSample(open_frame(frame), Origin("frame", "sample"), quick)])


def mentions(item: Any, source: Source, names: list[str]) -> set[str]:
    """Returns those of the names that a JSON file has as a key anywhere."""
    found: set[str] = set()
    if names and isinstance(item, Path):
        content = Content(item, source.encoding)
        with suppress(BadFile), explained(item.name), content.text() as text:
            is_json = kind_of(content) is Kind.JSON
            while is_json and (block := text.read()):
                found |= {name for name in names if f'"{name}":' in block}
    return found


def _no_file(pattern: str) -> CheckResult:
    parts = Path(pattern).expanduser().absolute().parents
    folder = next(parent for parent in parts if not is_pattern(str(parent)))
    if not folder.is_dir():
        return CheckResult(
            Level.PROBLEM, "missing_file", pattern, f"there is no folder {folder}; mend `file`"
        )
    there = listed(sorted(path.name for path, _ in matching(str(folder)))) or "no file"
    return CheckResult(Level.WARNING, "missing_file", pattern, f"no file matches yet; {folder} holds {there}")
