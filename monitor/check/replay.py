"""Gives the check's advice for a replay that finds no pair."""

import glob
import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from monitor.check import decoding, fields, formats, ids, labels
from monitor.check.files import with_file
from monitor.check.sample import SampledSource, stated
from monitor.check.setup import Level, Setup, pairs
from monitor.config import Config
from monitor.config.models import overlay
from monitor.config.sources import Source
from monitor.sources.files.content import Origin, name_of

_MOST_FILES = 10
_EXAMINATIONS = (formats.examine, fields.examine, ids.examine, labels.examine, decoding.examine)


def advise(files: Sequence[tuple[Path, Source]], config: Config, now: float) -> list[str]:
    """Returns why these files give no pair, each read as its source says, and what would fix that."""
    regular = [(path, source) for path, source in files if path.is_file()]  # a pipe cannot be read again
    with ExitStack() as opened:
        streams = [
            with_file(
                SampledSource(_named(source, path), config, now),
                path,
                Origin(name_of(path), "sample"),
                opened,
            )
            for path, source in regular[:: len(regular) // _MOST_FILES + 1]
        ]
        setup = Setup(config, list(streams))
        findings = [finding for examination in _EXAMINATIONS for finding in examination(setup)]
        faults = [f"{each.subject}: {each.text}" for each in findings if each.level is not Level.OK]
        return faults + _advice(setup, streams)


def _named(source: Source, path: Path) -> Source:
    return Source.model_validate({**stated(source), "file": glob.escape(name_of(path.resolve()))})


def _advice(setup: Setup, before: list[SampledSource]) -> list[str]:
    """Words the fixes as options, which apply to every file alike, or else as a configuration."""
    if not setup.fixes():
        return []
    changes = overlay(stream.changes for stream in setup.streams)
    alike = [stream.replace(**changes) for stream in before]
    options = _options(changes)
    as_good = len(pairs(alike)) >= len(pairs(setup.streams)) and not any(stream.refusals for stream in alike)
    if options and as_good and not setup.changes:
        return [f"Try again with {shlex.join(options)}"]
    return [f"Try again with -c FILE in place of any --field, and these lines in that file:\n{setup.fixes()}"]


def _options(changes: dict[str, Any]) -> list[str] | None:
    named = changes.get("fields", {})
    if (
        changes.keys() - {"fields", "format"}
        or None in named.values()
        or isinstance(changes.get("format"), list)
    ):
        return None
    options = [part for name, path in named.items() for part in ("--field", f"{name}={path}")]
    return options + (["--format", changes["format"]] if "format" in changes else [])
