"""Watched files: each is read when it is new or has changed, once it has been written."""

import logging
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import replace

from monitor.config import Config
from monitor.config.sources import Source
from monitor.core.errors import Unavailable
from monitor.core.events import Batch, Events, IngestCounters, Position, Reject
from monitor.core.times import HOUR, MINUTE
from monitor.decode import Decoder
from monitor.decode.records import Records
from monitor.decode.scalars import storable
from monitor.sources.files.content import MAX_LINE, BadFile, Content, CutShort
from monitor.sources.files.identity import WATCHED, Fingerprint, WatchedFile
from monitor.sources.files.listing import QUIET, File, Listing, stamp
from monitor.sources.files.read import Kind, explained, kind_of, read_pieces

log = logging.getLogger(__name__)

BATCH_ROWS = 200_000
BATCH_FILES = 500
QUIET_IF_CUT_SHORT = 30  # seconds; a file that is not still by then is read as far as it goes
DROP_AFTER = HOUR  # a folder may be unmounted for a while
STARTUP_GRACE = MINUTE  # At the start, the watermark waits this long for files that are still being written.


class FileSource:
    """Every `file:` source of a configuration."""

    def __init__(
        self,
        config: Config,
        positions: Mapping[str, Position],
        clock: Callable[[], float] = time.time,
        batch_rows: int = BATCH_ROWS,
    ) -> None:
        self._batch_rows = batch_rows
        self._config, self._clock, self._started = config, clock, clock()
        self._positions = {name: at for name, at in positions.items() if at.identity.startswith(WATCHED)}
        self._listing = Listing(config.sources)
        self._missing_since: dict[str, float] = {}
        self._maybe_renamed: dict[Fingerprint, Position] = {}  # of the files that are gone
        self._awaited: set[str] | None = None
        self._round: Generator[Batch, None, None] | None = None

    def read(self) -> Batch:
        self._round = self._round or self._scan(self._clock())
        parts: list[Batch] = []
        rows = 0
        while self._round and rows < self._batch_rows and len(parts) < BATCH_FILES:
            parts.append(next(self._round))
            rows += sum(piece.counters.read for piece in parts[-1].pieces)
            if not parts[-1].lag:
                self._round = None
        pieces = [piece for part in parts for piece in part.pieces]
        moved = {name: at for part in parts for name, at in part.positions.items()}
        return replace(parts[-1], pieces=pieces, positions=moved)

    def committed(self, batch: Batch) -> None:
        """Does nothing, since only the database keeps a file's position."""

    def close(self) -> None:
        if self._round:
            self._round.close()

    def _scan(self, now: float) -> Generator[Batch, None, None]:
        """Makes one round of the files. Only its last batch has no lag."""
        listing = self._listing
        listing.refresh(now)
        gone = self._positions.keys() - listing.files.keys()
        self._missing_since = {name: self._missing_since.get(name, now) for name in gone}
        self._maybe_renamed = {
            WatchedFile.from_position(self._positions[name]).fingerprint: self._positions[name]
            for name in gone
        }
        for file in listing.pending():
            waited_long = listing.waiting_for(file) >= QUIET_IF_CUT_SHORT
            growing = waited_long and listing.unchanged_for(file) < QUIET_IF_CUT_SHORT
            if growing or listing.unchanged_for(file) >= QUIET:
                yield from self._try(file, now, growing)
        dropped = [name for name, since in self._missing_since.items() if now - since >= DROP_AFTER]
        for name in dropped:
            del self._positions[name]
        if self._awaited is None:
            self._awaited = set(listing.files)
        if now < self._started + STARTUP_GRACE:
            self._awaited &= {file.name for file in listing.pending()}
        else:
            self._awaited.clear()
        yield Batch([], {}, None if self._awaited else listing.at, dropped=dropped)

    def _try(self, file: File, now: float, growing: bool) -> Iterator[Batch]:
        young = self._listing.unchanged_for(file) < QUIET_IF_CUT_SHORT
        try:
            with explained(file.name):
                if growing:
                    yield from self._read_so_far(file, now)
                    return
                if not self._is_known(file):
                    if young and _ends_in_mid_line(file):
                        return
                    yield from self._read(file, file.stamp.size, now)
        except Unavailable as error:
            log.warning("Waiting to read %s: %s", file.name, error, extra={"action": "file_postponed"})
            return
        except BadFile as error:
            changed = not growing and stamp(file.path) != file.stamp
            if changed or (young and isinstance(error, CutShort)):
                return
            log.warning("%s", error, extra={"action": "file_refused"})
            yield Batch([self._refusal(file, error, now)], {}, lag=1)
        self._listing.done(file)

    def _is_known(self, file: File) -> bool:
        """Returns whether the file has been read to its end, and has not changed since."""
        if file.name not in self._positions:
            return False
        known = WatchedFile.from_position(self._positions[file.name])
        return known.finished and (known.fingerprint.size, known.changed) == (
            file.stamp.size,
            file.stamp.changed,
        )

    def _read_so_far(self, file: File, now: float) -> Iterator[Batch]:
        """Reads the whole lines of a file that never stops changing, such as a log."""
        self._listing.restart_wait(file)
        try:
            yield from self._read(file, _whole_lines(file), now, growing=True)
        except (CutShort, EOFError):
            said = "%s keeps changing, and waits to be read; write it under another name, and then rename it"
            log.warning(said, file.name, extra={"action": "file_restless"})
        if self._awaited:
            self._awaited.discard(file.name)

    def _read(self, file: File, size: int, now: float, growing: bool = False) -> Iterator[Batch]:
        def move(position: Position, *pieces: Events) -> Batch:
            found = stamp(file.path)
            if found != file.stamp and not (growing and found and found.size > file.stamp.size):
                raise CutShort  # it changed while it was read
            self._positions[file.name] = position
            return Batch(list(pieces), {file.name: position}, lag=1)

        again = file.name in self._positions
        watched = WatchedFile.read(file.path, size, file.stamp.changed)
        row, finished = self._resume(file, watched.fingerprint)
        if not finished:
            content = Content(file.path, file.source.encoding, size)
            origin = file.stamp.origin(file.name, now, row)
            with closing(read_pieces(content, origin, file.source, self._config, now)) as pieces:
                for events, row, _ in pieces:
                    piece = replace(events, read_before=again, default_at=origin.at)
                    yield move(watched.position(row), piece)
        yield move(watched._replace(finished=True).position(row))

    def _resume(self, file: File, fingerprint: Fingerprint) -> tuple[int, bool]:
        """Returns how many of its rows have been read already, and whether that is all of them."""
        position = self._positions.get(file.name)
        for candidate in filter(None, (position, self._maybe_renamed.get(fingerprint))):
            known = WatchedFile.from_position(candidate)
            if known.fingerprint == fingerprint:
                return candidate.offset, known.finished
        if position:
            known = WatchedFile.from_position(position)
            if _bytes_before(file, known.fingerprint.size, 1) == b"\n" and known.is_prefix_of(file.path):
                return position.offset, False  # it has only grown
        return 0, False

    def _refusal(self, file: File, error: BadFile, now: float) -> Events:
        """Reports the file as one rejected event, so that it shows wherever rejects do."""
        nothing = Decoder(Source(), self._config).decode(Records.of([], file.name), now)
        reject = Reject("bad_file", storable(str(error), 1000), file.name, 0)
        return replace(
            nothing, counters=IngestCounters(read=1, rejected={reject.reason: 1}), rejects=[reject]
        )


def _bytes_before(file: File, place: int, most: int) -> bytes:
    with file.path.open("rb") as stored:
        return stored.read(place - stored.seek(max(0, place - most)))


def _is_text(file: File) -> bool:
    content = Content(file.path, file.source.encoding)
    with content.stream() as stream:
        return not stream.gzipped and kind_of(content) in (Kind.CSV, Kind.JSON)


def _ends_in_mid_line(file: File) -> bool:
    """Returns whether a text file stops within a line. Other kinds fail to parse if they are cut short."""
    return _is_text(file) and _bytes_before(file, file.stamp.size, 1) not in b"\n\r\0}]"


def _whole_lines(file: File) -> int:
    """Returns the size of the file up to its last line end."""
    tail = _bytes_before(file, file.stamp.size, MAX_LINE)
    if not (_is_text(file) and b"\n" in tail and "\n".encode(file.source.encoding).endswith(b"\n")):
        raise CutShort
    return file.stamp.size - len(tail.rpartition(b"\n")[2])


def still_holds(config: Config, now: float) -> Callable[[str, Position], bool]:
    """Returns a test of whether a watched file still begins with the bytes that a position is about."""
    listing = Listing(config.sources)
    listing.refresh(now)

    def holds(name: str, position: Position) -> bool:
        file = listing.files.get(name)
        return file is not None and WatchedFile.from_position(position).is_prefix_of(file.path)

    return holds
