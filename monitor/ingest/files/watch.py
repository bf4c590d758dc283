"""Watched files: each is read when it is new or has changed, once it has been written."""

import logging
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple, Self

from monitor.config import Config
from monitor.config.sources import Source
from monitor.errors import Unavailable
from monitor.events import Batch, Events, Position, Reject, Tally
from monitor.ingest.decode import Decoder
from monitor.ingest.decode.values import storable
from monitor.ingest.files.content import BadFile, Content, CutShort, digest
from monitor.ingest.files.listing import QUIET, File, Listing, stamp
from monitor.ingest.files.piece import Origin
from monitor.ingest.files.read import Kind, explained, kind_of, read_pieces
from monitor.ingest.records import Records
from monitor.times import HOUR, MICROSECONDS, MINUTE

log = logging.getLogger(__name__)

BATCH_ROWS = 200_000
BATCH_FILES = 500
QUIET_IF_CUT_SHORT = 30  # seconds
FORGET_AFTER = HOUR  # a folder may be away for a while
PATIENCE = MINUTE  # for files that are being written at the start, before the counts are called complete
_MARK = "file"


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
        return Position(":".join(map(str, (_MARK, *self))), row)


class FileSource:
    """Every `file:` source of a configuration."""

    def __init__(
        self, config: Config, positions: Mapping[str, Position], clock: Callable[[], float] = time.time
    ) -> None:
        self._config, self._clock, self._started = config, clock, clock()
        self._positions = {name: at for name, at in positions.items() if at.identity.startswith(f"{_MARK}:")}
        self._listing = Listing(config.sources)
        self._missing_since: dict[str, float] = {}
        self._maybe_renamed: dict[str, Position] = {}  # of the files that are gone, by digest
        self._awaited: set[str] | None = None
        self._round: Generator[Batch, None, None] | None = None

    def read(self) -> Batch:
        self._round = self._round or self._look(self._clock())
        parts: list[Batch] = []
        rows = 0
        while self._round and rows < BATCH_ROWS and len(parts) < BATCH_FILES:
            parts.append(next(self._round))
            rows += sum(piece.tally.read for piece in parts[-1].pieces)
            if not parts[-1].lag:
                self._round = None
        pieces = [piece for part in parts for piece in part.pieces]
        moved = {name: at for part in parts for name, at in part.positions.items()}
        return replace(parts[-1], pieces=pieces, positions=moved)

    def committed(self, batch: Batch) -> None:
        """The database alone keeps a file's position."""

    def close(self) -> None:
        if self._round:
            self._round.close()

    def _look(self, now: float) -> Generator[Batch, None, None]:
        """One round of the files. Only its last batch has no lag."""
        listing = self._listing
        listing.refresh(now)
        gone = self._positions.keys() - listing.files.keys()
        self._missing_since = {name: self._missing_since.get(name, now) for name in gone}
        self._maybe_renamed = {Version.of(at).digest: at for at in map(self._positions.__getitem__, gone)}
        for file in listing.pending():
            if listing.still_for(file) >= QUIET:
                yield from self._try(file, now)
        dropped = [name for name, since in self._missing_since.items() if now - since >= FORGET_AFTER]
        for name in dropped:
            del self._positions[name]
        if self._awaited is None:
            self._awaited = set(listing.files)
        self._awaited &= (
            {file.name for file in listing.pending()} if now < self._started + PATIENCE else set()
        )
        yield Batch([], {}, None if self._awaited else listing.at, dropped=dropped)

    def _try(self, file: File, now: float) -> Iterator[Batch]:
        try:
            with explained(file.name):
                yield from self._read(file, now)
        except Unavailable as error:
            log.warning("Waiting to read %s: %s", file.name, error, extra={"action": "file_postponed"})
            return
        except BadFile as error:
            young = self._listing.still_for(file) < QUIET_IF_CUT_SHORT
            if stamp(file.path) != file.stamp or (young and isinstance(error, CutShort)):
                return
            log.warning("%s", error, extra={"action": "file_refused"})
            yield Batch([self._refusal(file, error, now)], {}, lag=1)
        self._listing.done(file)

    def _read(self, file: File, now: float) -> Iterator[Batch]:
        known = self._positions.get(file.name)
        if known and Version.of(known)[1:] == (file.stamp.size, file.stamp.touched, True):
            return
        if self._listing.still_for(file) < QUIET_IF_CUT_SHORT and _ends_in_mid_line(file):
            raise CutShort
        version = Version(digest(file.path, file.stamp.size), file.stamp.size, file.stamp.touched, False)
        row, finished = self._resume(file, version)
        if not finished:
            origin = Origin(file.name, "", min(file.stamp.saved // 1000, int(now * MICROSECONDS)), row)
            with closing(read_pieces(file.path, origin, file.source, self._config, now)) as pieces:
                for events, row, _ in pieces:
                    yield self._move(file, version.at(row), replace(events, read_before=known is not None))
        yield self._move(file, version._replace(finished=True).at(row))

    def _resume(self, file: File, version: Version) -> tuple[int, bool]:
        """How many of its rows have been read already, and whether that is all of them."""
        position = self._positions.get(file.name)
        for same in (position, self._maybe_renamed.get(version.digest)):
            if same and Version.of(same).digest == version.digest:
                return same.offset, Version.of(same).finished
        if position:
            old = Version.of(position)
            if _byte_before(file, old.size) == b"\n" and digest(file.path, old.size) == old.digest:
                return position.offset, False  # it has only grown
        return 0, False

    def _move(self, file: File, position: Position, *pieces: Events) -> Batch:
        if stamp(file.path) != file.stamp:
            raise CutShort  # it changed while it was read
        self._positions[file.name] = position
        return Batch(list(pieces), {file.name: position}, lag=1)

    def _refusal(self, file: File, error: BadFile, now: float) -> Events:
        """The file as one rejected event, so that it shows wherever rejects do."""
        nothing = Decoder(Source(), self._config).decode(Records.of([], file.name), now)
        reject = Reject("bad_file", storable(str(error), 1000), file.name, 0)
        return replace(nothing, tally=Tally(read=1, rejected={reject.reason: 1}), rejects=[reject])


def _byte_before(file: File, place: int) -> bytes:
    with file.path.open("rb") as stored:
        stored.seek(max(0, place - 1))
        return stored.read(1)


def _ends_in_mid_line(file: File) -> bool:
    """The other kinds of file show by themselves that they are cut short."""
    content = Content(file.path, file.source.encoding)
    with content.stream() as stream:
        is_text = not stream.gzipped and kind_of(content) in (Kind.CSV, Kind.JSON)
    return is_text and _byte_before(file, file.stamp.size) not in b"\n\r\0}]"


def still_holds(config: Config, now: float) -> Callable[[str, Position], bool]:
    """Whether a watched file still begins with the content that a position was about."""
    listing = Listing(config.sources)
    listing.refresh(now)

    def holds(name: str, position: Position) -> bool:
        file = listing.files.get(name)
        return (
            file is not None and digest(file.path, Version.of(position).size) == Version.of(position).digest
        )

    return holds
