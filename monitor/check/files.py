"""Samples the first rows of files."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.check.sample import RawSample, RecordSample, SampledSource, Values
from monitor.check.setup import CheckResult, Level, Setup
from monitor.config import Config
from monitor.config.models import is_pattern
from monitor.config.sources import Source
from monitor.core.events import Events
from monitor.decode import Decoder
from monitor.decode.scalars import listed
from monitor.sources.files.content import BLOCK, BadFile, Content, Origin, name_of
from monitor.sources.files.listing import matching
from monitor.sources.files.read import Kind, explained, json_records, kind_of, open_grid

if TYPE_CHECKING:
    from monitor.sources.files.grid import Grid

NEWEST_FILES = 5
PIECES = 2  # of each file


@dataclass(frozen=True)
class TableSample:
    grid: "Grid"
    origin: Origin

    def decode(self, source: Source, config: Config, now: float) -> list[Events]:
        from monitor.sources.files.table import read_table

        with explained(self.origin.name):
            pieces = read_table(self.grid, self.origin, source, config, now)
            return [piece.events for piece in islice(pieces, PIECES)]

    def values(self, source: Source, config: Config) -> Values:
        from monitor.sources.files.table import first_values

        with explained(self.origin.name):
            return first_values(self.grid, Decoder(source, config).paths, PIECES)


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


def with_file(stream: SampledSource, path: Path, origin: Origin, opened: ExitStack) -> SampledSource:
    content = Content(path, stream.source.encoding)
    sample: RawSample
    with explained(origin.name):
        if kind_of(content) is Kind.JSON:
            sample = RecordSample([records for records, _ in islice(json_records(content, origin), PIECES)])
        else:
            sample = TableSample(
                opened.enter_context(open_grid(content, stream.source, stream.config)), origin
            )
        whole = stream.whole and path.stat().st_size < BLOCK // 10
    return replace(stream, samples=[*stream.samples, sample], whole=whole)


def _no_file(pattern: str) -> CheckResult:
    parts = Path(pattern).expanduser().absolute().parents
    folder = next(parent for parent in parts if not is_pattern(str(parent)))
    if not folder.is_dir():
        return CheckResult(
            Level.PROBLEM, "missing_file", pattern, f"there is no folder {folder}; mend `file`"
        )
    there = listed(sorted(path.name for path, _ in matching(str(folder)))) or "no file"
    return CheckResult(Level.WARNING, "missing_file", pattern, f"no file matches yet; {folder} holds {there}")
