"""The database, the disk that it will take, and the channels."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from monitor.check.setup import CheckResult, Level, Setup, lines
from monitor.check.trial_alert import try_channels
from monitor.config import Config
from monitor.core.errors import MonitorError
from monitor.core.times import DAY, format_duration
from monitor.decode.scalars import listed
from monitor.notify.channels import build
from monitor.store.database import Database
from monitor.store.migrate import State

# Bytes for each remembered prediction or outcome, and for each of its segments.
IN_DATABASE, IN_DATABASE_A_SEGMENT = 31, 2
IN_CACHE, IN_CACHE_A_SEGMENT = 40, 4
_STATES = {
    State.EMPTY: "will be set up at the first start",
    State.OLDER: "will be migrated at the next start",
    State.CURRENT: "is ready",
}


def examine_database(config: Config, offline: bool) -> Iterator[CheckResult]:
    try:
        with closing(Database(config.database)) as database:
            if offline:
                return
            if database.file and not os.access(place := _existing(database.file), os.W_OK):
                raise MonitorError(f"{place} may not be written; allow it, or name another `database`")
            yield CheckResult(
                Level.OK, "database", "Database", f"{database.name} {_STATES[database.examine()]}"
            )
    except MonitorError as error:
        yield CheckResult(Level.PROBLEM, "database", "Database", str(error))


def examine_disk(setup: Setup) -> Iterator[CheckResult]:
    rows = segments = 0.0
    for stream in setup.streams:
        if stream.per_day:
            rows += stream.per_day * sum(len(piece.at) for piece in stream.pieces)
            segments += stream.per_day * sum(len(piece.segment_row) for piece in stream.pieces)
    if not rows:
        return
    days = setup.config.horizon / DAY
    stored = days * (rows * IN_DATABASE + segments * IN_DATABASE_A_SEGMENT)
    cached = days * (rows * IN_CACHE + segments * IN_CACHE_A_SEGMENT)
    text = (
        f"about {rows:,.0f} events a day, remembered for {format_duration(setup.config.horizon)}, "
        f"take {_size(stored)} in the database and {_size(cached)} in the cache folder"
    )
    free = shutil.disk_usage(_existing(setup.config.cache_dir or Path())).free
    local = cached + stored if setup.config.database.startswith("sqlite") else cached
    if local < free:
        yield CheckResult(Level.OK, "disk", "Disk", text)
    else:
        yield CheckResult(
            Level.WARNING, "disk", "Disk", f"{text}, but {_size(free)} is free; shorten `horizon`"
        )


def examine_channels(config: Config, notify: bool, now: float) -> Iterator[CheckResult]:
    try:
        build(config)
    except MonitorError as error:
        yield CheckResult(Level.PROBLEM, "channel", "Channels", str(error))
        return
    if not config.channels:
        fix = lines({"channels": {"oncall": {"type": "webhook", "url": "${HOOK_URL}"}}})
        yield CheckResult(
            Level.WARNING, "channel", "Channels", "there is none, so alerts go only to the log", fix
        )
    elif not notify:
        yield CheckResult(
            Level.OK, "channel", "Channels", f"{listed(config.channels)}; --notify sends a test alert"
        )
    else:
        for name, fault in try_channels(config, now):
            level = Level.PROBLEM if fault else Level.OK
            yield CheckResult(level, "channel", name, fault or "it took a test alert and its resolve")


def _existing(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if os.path.exists(place))  # noqa: PTH110


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(1, size / 1e6):.0f} MB"
