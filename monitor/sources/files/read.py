"""Tells a file's kind by its content, and reads it."""

import gzip
import os
import re
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from enum import Enum, auto
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np

from monitor.config import Config
from monitor.config.sources import Source
from monitor.core.events import Events, Position
from monitor.decode import Decoder
from monitor.decode.records import Records
from monitor.sources.files.content import (
    BadFile,
    Content,
    CutShort,
    FilePiece,
    Origin,
    copied,
    name_of,
    utf8,
)
from monitor.sources.files.identity import ReplayedFile
from monitor.sources.files.json_text import find_events
from monitor.sources.files.listing import with_folders

if TYPE_CHECKING:
    from monitor.sources.files.grid import Grid


class Kind(Enum):
    JSON = auto()
    CSV = auto()
    WORKBOOK = auto()
    PARQUET = auto()


_COPY = "{} has the same rows as {}, and they have no ids, so they count once."
_SIGNATURES = {b"PAR1": Kind.PARQUET, b"PK\x03\x04": Kind.WORKBOOK}
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old xls workbook, or has a password; save it as xlsx with none",
    b"\x28\xb5\x2f\xfd": "packed with zstd; unpack it, or use gzip",
    b"\xfd7zX": "packed with xz; unpack it, or use gzip",
    b"BZh9": "packed with bzip2; unpack it, or use gzip",
    b"Obj\x01": "an Avro file; export it as Parquet, CSV or JSON Lines",
}


def read_file(
    path: str | os.PathLike[str],
    source: Source,
    config: Config,
    now: float,
    progress: Callable[[int], object] = lambda _: None,
    positions: dict[str, Position] | None = None,
    warn: Callable[[str], object] = lambda _: None,
) -> Iterator[Events]:
    """Yields a file's events, for a replay. `progress` is told how many more stored bytes have been read.

    A caller that keeps the counts must give the database's `positions`, and commit them with each piece.
    A file whose rows have no ids is recorded there, so that a later replay recognises it.
    """
    name, stored = name_of(Path(path)), Path(path)
    with explained(name), ExitStack() as stack:
        if not stored.is_file():  # a pipe can be read only once
            stored = stack.enter_context(copied(stack.enter_context(stored.open("rb"))))
        size, reported = stored.stat().st_size, 0
        content = Content(stored, source.encoding, size)
        file = ReplayedFile(Path(path), content, source.sheet, {} if positions is None else positions)
        must_record = positions is not None
        for piece in read_pieces(content, file.origin, source, config, now):
            if must_record and piece.events.named_by_place:
                if first := file.record():
                    warn(_COPY.format(name, first))
                must_record = False
            yield piece.events
            progress(int(piece.done * size) - reported)
            reported = int(piece.done * size)
        progress(size - reported)


def read_frame(
    frame: Any,
    source: Source,
    config: Config,
    now: float,
    positions: dict[str, Position] | None = None,
    warn: Callable[[str], object] = lambda _: None,
) -> Iterator[Events]:
    """Yields the events in a pandas or Polars frame. Its rows are numbered from 1.

    With `positions`, a frame whose rows have no ids is recognised as a file is, by its content as CSV.
    """
    from monitor.sources.files.frames import open_frame, write_csv
    from monitor.sources.files.table import has_ids, read_table

    with explained("the frame"), TemporaryDirectory() as folder:
        grid, origin = open_frame(frame), Origin("frame", uuid4().hex)
        if positions is not None and not has_ids(grid, source):
            write_csv(grid, path := Path(folder, uuid4().hex))
            file = ReplayedFile(path, Content(path, "utf-8"), None, positions)
            if file.record():
                warn(_COPY.format("The frame", "one that was replayed before"))
            origin = Origin("frame", file.origin.identity)
        for piece in read_table(grid, origin, source, config, now):
            yield piece.events


def read_pieces(
    content: Content, origin: Origin, source: Source, config: Config, now: float
) -> Generator[FilePiece, None, None]:
    source = with_folders(source, content.path)
    if kind_of(content) is Kind.JSON:
        decoder = Decoder(source, config)
        for records, done in json_records(content, origin):
            yield FilePiece(decoder.decode(records, now), int(records.offset[-1]), done)
        return
    # Polars takes a quarter of a second to import, which JSON need not wait for.
    from monitor.sources.files.table import read_table

    with open_grid(content, source, config) as grid:
        yield from read_table(grid, origin, source, config, now)


def json_records(content: Content, origin: Origin) -> Iterator[tuple[Records, float]]:
    """Yields some records at a time, each with the share of the file that is then read."""
    with content.text() as text:
        for buffer, number, start, length in find_events(text, content.opening()):
            if (new := number > origin.after).any():
                places = number[new], np.full(new.sum(), origin.at), start[new], length[new]
                yield Records(origin.name, origin.identity, buffer, *places), text.stream.done


@contextmanager
def open_grid(content: Content, source: Source, config: Config) -> Iterator["Grid"]:
    from monitor.sources.files import delimited, frames, workbook

    wanted, kind = Decoder(source, config).paths, kind_of(content)
    if kind is Kind.CSV:
        yield delimited.open_csv(content, wanted)
        return
    with content.unpacked() as path:
        if kind is Kind.PARQUET:
            yield frames.open_parquet(path)
        else:
            yield workbook.open_workbook(path, wanted, source.sheet)


def kind_of(content: Content) -> Kind:
    with content.stream() as stream:
        signature = stream.read(4) or b""
    if signature in _UNREAD:
        raise BadFile(f"it is {_UNREAD[signature]}")
    if signature in _SIGNATURES:
        return _SIGNATURES[signature]
    opening = content.opening()
    utf8(opening[:1])  # after that, a stray byte in JSON Lines spoils only its line
    suffix = Path(content.path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r"\s*(\[\s*)?(\{|\]|$)", opening):
        return Kind.JSON
    return Kind.CSV


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turns any failure to read the file into a BadFile that names it."""
    try:
        yield
    except BadFile as error:
        raise type(error)(f"Cannot read {name}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CutShort(f"Cannot read {name}: it is cut short or damaged ({error}); copy it again") from None
    except UnicodeError as error:
        raise BadFile(f"Cannot read {name}: {error}; check the source's `encoding`") from None
    except OSError as error:
        raise BadFile(f"Cannot read {name}: {(error.strerror or str(error)).lower()}") from None
