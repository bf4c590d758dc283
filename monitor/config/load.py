"""Reading the configuration file, and reporting all its mistakes at once."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import permutations
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from monitor.config.document import Document, Place
from monitor.config.mistakes import explain, hint, without_blanks
from monitor.config.models import Model, is_pattern, matching, overlay
from monitor.config.root import Config
from monitor.core.errors import UsageError
from monitor.core.notification import LOG
from monitor.rules import RULES

_MAX_SHOWN = 30


def load(path: Path | None, *, database: str | None = None) -> Config:
    """Returns the configuration in a file, or the defaults. `database` replaces the file's."""
    try:
        document = Document(path.read_bytes() if path else b"", os.environ)
    except OSError as error:
        raise UsageError(f"Cannot read the configuration {path}: {error.strerror}.") from None
    document.data = without_blanks(document.data or {}, [Config])
    if database and isinstance(document.data, dict):
        document.data["database"] = database
        document.mistakes = [each for each in document.mistakes if each.place != ("database",)]
    config = _validate(document)
    _check_models(document)
    if LOG in _section(document, "channels"):
        document.note(
            ("channels", LOG), "every alert goes to the log already; give this channel another name"
        )
    if config is None or document.mistakes:
        raise UsageError(_report(document, path))
    return config


def _report(document: Document, path: Path | None) -> str:
    mistakes = sorted(dict.fromkeys(document.mistakes), key=lambda mistake: mistake.line)
    if len(mistakes) == 1:
        return f"{path}: {mistakes[0]}"
    rest = ["…"] if len(mistakes) > _MAX_SHOWN else []
    return "\n  ".join([f"{path} has {len(mistakes)} mistakes:", *map(str, mistakes[:_MAX_SHOWN]), *rest])


def _validate(document: Document) -> Config | None:
    try:
        return Config.model_validate(document.data)
    except ValidationError as refusal:
        for error in refusal.errors():
            explain(error, error["loc"], document)
        return None


def _section(document: Document, name: str) -> dict[str, Any]:
    section = document.data.get(name) if isinstance(document.data, dict) else None
    return section if isinstance(section, dict) else {}


def _check_models(document: Document) -> None:
    entries = {name: each for name, each in _section(document, "models").items() if isinstance(each, dict)}
    for name, entry in entries.items():
        _check_channel_names(document, ("models", name, "channels"), entry.get("channels"))
        for rule in RULES.values():
            if rule.feed_wide and rule.name in entry and name != "*":
                document.note(
                    ("models", name, rule.name), 'this rule concerns no one model; move it under "*"'
                )
    for names in dict.fromkeys(_combinations(list(entries))):
        _check_merged(document, {name: entries[name] for name in names})


def _combinations(entries: list[str]) -> Iterator[tuple[str, ...]]:
    """Yields the entries that would apply together: to each entry's models, and where patterns overlap."""
    patterns = [entry for entry in entries if is_pattern(entry)]
    for entry in entries:
        yield matching(dict.fromkeys([*patterns, entry]), entry)
    for one, other in permutations(patterns, 2):
        both = one.replace("*", other)
        if fnmatchcase(both, one) and fnmatchcase(both, other):
            yield matching(patterns, both)


def _check_channel_names(document: Document, place: Place, names: object) -> None:
    known = [*_section(document, "channels"), LOG]
    for index, name in enumerate(names if isinstance(names, list) else [names]):
        if isinstance(name, str) and name not in known:
            called = f"is called {name}" if name.replace("-", "_").isidentifier() else "has this name"
            here = (*place, index) if isinstance(names, list) else place
            document.note(here, f"no entry under `channels` {called}; {hint(name, known)}")


def _check_merged(document: Document, entries: dict[str, dict[str, Any]]) -> None:
    def origin(place: Place) -> Place:
        """Returns the same place within the most specific entry that holds most of its path."""
        depths = range(len(place), -1, -1)
        holders = (
            name for n in depths for name in reversed(entries) if ("models", name, *place[:n]) in document
        )
        return ("models", next(holders, list(entries)[-1]), *place)

    windows = document.data.get("windows", Config.model_fields["windows"].default)
    try:
        model = Model.model_validate(overlay([{"windows": windows}, *entries.values()]))
    except ValidationError as refusal:
        own_windows = any("windows" in entry for entry in entries.values())
        for error in refusal.errors():
            if own_windows or error["loc"][:1] != ("windows",):  # shared ones are reported above
                explain(error, origin(error["loc"]), document)
        return
    for rule in RULES.values():
        if rule.has_window and getattr(model, rule.name) and not rule.window(model):
            document.note(origin((rule.name, "window")), "this is required, since the model has no `windows`")
