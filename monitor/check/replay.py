"""Gives the check's advice to a replay: the fields that are certain before it, and the rest after it."""

import glob
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from monitor.check import decoding, fields, formats, ids, labels
from monitor.check.advice import Advice, advise
from monitor.check.files import mentions, with_file, with_frame
from monitor.check.sample import SampledSource, stated
from monitor.check.setup import Level, Setup
from monitor.config import Config
from monitor.config.models import overlay
from monitor.config.sources import Source
from monitor.core.errors import MonitorError
from monitor.sources.files.content import Origin, name_of

Input = tuple[Any, Source]  # a path or a frame, and how to read it

_NUMBERING = re.compile(r"[0-9a-f-]*[0-9][0-9a-f-]*")


class Adviser:
    """Advises on a replay's inputs. Files that differ only in their numbers, as parts do, go together."""

    def __init__(self, inputs: Sequence[Input], config: Config, now: float) -> None:
        self.inputs, self._config, self._now = list(inputs), config, now
        self._groups: dict[tuple[str, str], list[int]] = {}
        self._is_settled = False
        for n, (item, source) in enumerate(inputs):
            if not isinstance(item, Path):
                self._groups[f"frame {n + 1}", ""] = [n]
            elif item.is_file():  # A pipe cannot be read twice.
                self._groups.setdefault(
                    (_NUMBERING.sub("*", glob.escape(item.name)), source.name), []
                ).append(n)

    def apply_certain(self, allowed: bool) -> list[str]:
        """Maps the fields that have only one reading in `inputs`, if that is allowed, and says which."""
        with ExitStack() as opened:
            streams = self._sampled(opened, quick=True)
            all_advice = advise(streams)
            certain: list[dict[str, Any]] = [{} for _ in streams]
            if allowed and any(advice.fields for advice in all_advice):
                certain = self._applicable(all_advice, streams)
            self._is_settled = all(
                advice.fields == sure and not (advice.rivals or advice.unreadable)
                for advice, sure in zip(all_advice, certain, strict=True)
            )
            if not any(certain):
                return []
            for members, sure in zip(self._groups.values(), certain, strict=True):
                for n in members:
                    item, source = self.inputs[n]
                    self.inputs[n] = item, Source.model_validate(overlay([stated(source), {"fields": sure}]))
            fixed = [stream.replace(fields=sure) for stream, sure in zip(streams, certain, strict=True)]
            if options := _options(fixed, streams):
                return [f"Read with {options}"]
            return [f"Read {s.name} with {_as_options(s.changes)}" for s in fixed if s.changes["fields"]]

    def _applicable(self, all_advice: list[Advice], streams: list[SampledSource]) -> list[dict[str, Any]]:
        """Returns each stream's certain fields, or none for any: half a reading may give a wrong figure."""
        certain = list(map(self._certain, all_advice, streams, self._groups.values()))
        in_doubt = any(
            advice.needed & (advice.fields.keys() - sure.keys() | advice.rivals.keys())
            for advice, sure in zip(all_advice, certain, strict=True)
        )
        one_sided = len({side for advice in all_advice for side in advice.sides}) < 2
        ids_differ = len({sure["id"] for sure in certain if sure.get("id")}) > 1
        if in_doubt or one_sided or ids_differ or any(formats.examine(Setup(self._config, list(streams)))):
            return [{} for _ in streams]
        return certain

    def _certain(self, advice: Advice, stream: SampledSource, members: list[int]) -> dict[str, Any]:
        sure = {name: place for name, place in advice.fields.items() if name not in advice.unsure}
        # Events beyond the sample may have the field under its own name.
        unseen = [name for name in sure if not any(name in path.split(".") for path in stream.paths)]
        later = {name for n in members for name in mentions(*self.inputs[n], unseen)}
        return {name: place for name, place in sure.items() if name not in later}

    def remaining(self, *, paired: bool, labels_differ: bool) -> list[str]:
        """Returns what is still wrong or unread, and what would fix that."""
        examinations = [formats.examine, fields.examine, ids.examine, labels.examine, decoding.examine]
        if paired:
            examinations = [fields.examine] * (not self._is_settled) + [labels.examine] * labels_differ
        if not examinations:
            return []
        with ExitStack() as opened:
            streams = self._sampled(opened, quick=paired and not labels_differ)
            setup = Setup(self._config, list(streams))
            findings = [finding for examination in examinations for finding in examination(setup)]
            faults = [
                f"{each.subject}: {each.text}"
                + (f"\n{each.fix}" if each.kind == "labels" and not setup.changes else "")
                for each in findings
                if each.level is not Level.OK and each.kind != "unreadable"
            ]
            if not setup.fixes():
                return faults
            if not setup.changes and (options := _options(setup.streams, streams)):
                return [*faults, f"Try again with {options}"]
            advice = "Try again with -c FILE in place of any --field, and these lines in that file:"
            for index, stream in enumerate(setup.streams):  # With -c, nothing is mapped unasked.
                setup.fix_source(index, **{"fields": stream.source.fields} if stream.source.fields else {})
            return [*faults, f"{advice}\n{setup.fixes()}"]

    def _sampled(self, opened: ExitStack, quick: bool) -> list[SampledSource]:
        streams = []
        for (name, _), members in self._groups.items():
            item, source = self.inputs[members[0]]
            if isinstance(item, Path):
                name = name if len(members) > 1 else glob.escape(name_of(item.resolve()))
            stream = SampledSource(
                source.model_copy(update={"file": name, "topic": None, "topic_pattern": None}),
                self._config,
                self._now,
            )
            for n in sorted({members[0], members[len(members) // 2], members[-1]}):
                item = self.inputs[n][0]
                with suppress(MonitorError):  # The replay itself says why it cannot be read.
                    if isinstance(item, Path):
                        stream = with_file(stream, item, Origin(name_of(item), "sample"), opened, quick)
                    else:
                        stream = with_frame(stream, item, quick)
            streams.append(stream)
        return streams


def _options(fixed: Sequence[SampledSource], before: Sequence[SampledSource]) -> str | None:
    """Returns the fixes as options, unless some file would then be read otherwise: they apply to all."""
    changes = overlay(stream.changes for stream in fixed)
    if changes.keys() - {"fields", "format"} or isinstance(changes.get("format"), list):
        return None
    for own, stream in zip(fixed, before, strict=True):
        if changes.get("format") != own.changes.get("format"):
            return None
        for name, place in changes.get("fields", {}).items():
            was = own.fields.get(name)
            if was != place and (isinstance(was, dict) or was in own.paths or str(place) in own.paths):
                return None
        if len(fixed) > 1 and len(stream.replace(**changes).refusals) > len(own.refusals):
            return None
    return _as_options(changes)


def _as_options(changes: Mapping[str, Any]) -> str:
    options = [part for field in _flat(changes.get("fields", {})) for part in ("--field", field)]
    return shlex.join(options + (["--format", changes["format"]] if "format" in changes else []))


def _flat(places: Mapping[str, Any]) -> Iterator[str]:
    for name, place in places.items():
        if isinstance(place, dict):
            yield from (f"{name}.{inner}" for inner in _flat(place))
        else:
            yield f"{name}={'null' if place is None else place}"
