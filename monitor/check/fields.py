"""Reports the fields that events have under another name."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from monitor.check.advice import advise
from monitor.check.sample import SampledSource
from monitor.check.setup import CheckResult, Level, Setup, suggestion
from monitor.decode.guess import side_of
from monitor.decode.scalars import listed


def examine(setup: Setup) -> Iterator[CheckResult]:
    all_advice = advise(setup.streams)
    for index, advice in enumerate(all_advice):
        stream, fields = setup.streams[index], dict(advice.fields)
        if "id" not in stream.paths:
            fields.pop("id", None)  # The examination of ids finds it, by those that meet.
        if not stream.source.file and (path := fields.pop("ts", None)):
            text = f"events take their record's time; if {path} is their own, say so"
            yield CheckResult(
                Level.WARNING, "field", stream.name, text, suggestion(stream, fields={"ts": path})
            )
        if fields:
            level = Level.PROBLEM if fields.keys() & {*advice.needed, "confidence"} else Level.WARNING
            text = " and ".join(_seems(name, place, name in advice.unsure) for name, place in fields.items())
            yield CheckResult(level, "field", stream.name, text, setup.fix_source(index, fields=fields))
        for name, paths in advice.rivals.items():
            if name != "id":
                level = Level.PROBLEM if name in advice.needed else Level.WARNING
                text = f"`{name}` could be at {listed(paths)}; choose under `fields`, or with --field"
                yield CheckResult(level, "field", stream.name, text)
        if advice.unreadable:
            text = f"no sampled score at {advice.unreadable} is a number, so there are no score metrics"
            yield CheckResult(Level.WARNING, "field", stream.name, text)
        if (
            stream.values
            and not advice.sides
            and (stream.refusals or stream.counters.rejected.get("no_label"))
        ):
            yield _no_role(stream, any("prediction" in other.sides for other in all_advice))


def _seems(name: str, place: Any, unsure: bool) -> str:
    if place is None:
        return f"its `{name}` is the same for many different rows, so is best left out"
    where = listed(place.values()) if isinstance(place, dict) else place
    return f"`{name}` {'may' if unsure else 'seems to'} be at {where}"


def examine_stated(setup: Setup) -> Iterator[CheckResult]:
    """Warns of a stated path that no event has. For an optional field, nothing else would notice."""
    for stream in setup.streams:
        if not (stream.predictions or stream.outcomes):
            continue
        for name, path in stream.source.fields.items():
            if name != "segments" and isinstance(path, str) and path not in stream.values:
                nearest = get_close_matches(path, stream.spare, n=1)
                text = f"no sampled event has {path}, where `{name}` is said to be"
                fix = suggestion(stream, fields={name: nearest[0]}) if nearest else ""
                yield CheckResult(Level.WARNING, "field", stream.name, text, fix)


def _no_role(stream: SampledSource, others_predict: bool) -> CheckResult:
    text = (
        f"no event has a `prediction`, `score` or `actual`; its fields are {listed(stream.values, 30)}. "
        "Say which is which"
    )
    if not others_predict or side_of(stream.name) == "prediction":
        return CheckResult(Level.PROBLEM, "field", stream.name, text)
    text += ". If each event stands for one label, as a chargeback does, give a constant"
    return CheckResult(
        Level.PROBLEM, "field", stream.name, text, suggestion(stream, fields={"actual": {"value": 1}})
    )
