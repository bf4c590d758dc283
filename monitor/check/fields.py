"""Finds fields that events have under another name."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from monitor.check.sample import SampledSource
from monitor.check.setup import CheckResult, Level, Setup, suggestion
from monitor.core import labels
from monitor.core.labels import MAX_CLASSES
from monitor.decode.guess import likely, side_of
from monitor.decode.scalars import blank, listed

_ROLES = ("prediction", "score", "actual")


def examine(setup: Setup) -> Iterator[CheckResult]:
    # `_bare_rows` runs twice, since one topic may hold both predictions and outcomes under other names.
    for find in (_score_as_label, _bare_rows, _bare_rows, _other_side, _model):
        for index, stream in enumerate(setup.streams):
            if fields := find(stream, setup):
                text = " and ".join(
                    f"`{name}` seems to be at {path}" for name, path in fields.items() if path
                )
                level = Level.WARNING if find is _model else Level.PROBLEM
                yield CheckResult(level, "field", stream.name, text, setup.fix_source(index, fields=fields))
    for stream in setup.streams:
        if stream.values and not stream.rows_with(*_ROLES) and _is_refused(stream):
            yield _no_role(stream)


def examine_times(setup: Setup) -> Iterator[CheckResult]:
    """Suggests a field for the time. It may be any of several, so the fix is not applied."""
    for stream in setup.streams:
        if (
            stream.fields["ts"] is None
            or stream.rows_with("ts")
            or not (stream.predictions or stream.outcomes)
        ):
            continue
        for path in likely("ts", stream.spare)[:3]:
            tried = stream.replace(fields={"ts": path})
            if tried.counters.rejected != stream.counters.rejected:
                continue
            if (tried.predictions, tried.outcomes) != (stream.predictions, stream.outcomes):
                sent = "file" if stream.source.file else "record"
                text = f"events take their {sent}'s time; if {path} is their own, say so"
                yield CheckResult(
                    Level.WARNING, "field", stream.name, text, suggestion(stream, fields={"ts": path})
                )
            break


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


def _is_refused(stream: SampledSource) -> bool:
    return bool(stream.refusals or stream.counters.rejected.get("no_label"))


def _score_as_label(stream: SampledSource, _: Setup) -> dict[str, Any]:
    path = stream.fields["prediction"]
    if (
        path
        and isinstance(path, str)
        and not stream.rows_with("score")
        and _fits("score", stream.values.get(path, []))
    ):
        return {"score": path, "prediction": None}
    return {}


def _bare_rows(stream: SampledSource, setup: Setup) -> dict[str, Any]:
    """Proposes fields for the rows that are neither a prediction nor an outcome."""
    if not _is_refused(stream):
        return {}
    known = set(stream.rows_with(*_ROLES))
    bare = {
        path: [v for row, v in enumerate(stream.values[path]) if row not in known] for path in stream.spare
    }
    predicted, actual = _best(stream, bare, "prediction", "score"), _best(stream, bare, "actual")
    if not (predicted and actual):
        return predicted or actual
    if known:
        return actual if stream.rows_with("prediction", "score") else predicted
    side = side_of(stream.name)
    only_a_label = list(predicted.values()) == list(actual.values())  # such as `label`, which suits both
    if side == "actual" or (only_a_label and not side and _any_has(setup, "prediction", "score")):
        return actual
    return predicted


def _other_side(stream: SampledSource, setup: Setup) -> dict[str, Any]:
    """Proposes the missing half of joined rows, unless a source that is still empty may bring it."""
    if not all(other.values for other in setup.streams):
        return {}
    spare = {path: stream.values[path] for path in stream.spare}
    if not _any_has(setup, "actual"):
        may_hold_outcomes = len(setup.streams) == 1 or side_of(stream.name) != "prediction"
        return _best(stream, spare, "actual") if may_hold_outcomes else {}
    return {} if _any_has(setup, "prediction", "score") else _best(stream, spare, "prediction", "score")


def _model(stream: SampledSource, _: Setup) -> dict[str, Any]:
    if stream.fields["model"] is None or not stream.rows_with("prediction", "score"):
        return {}
    return _best(stream, {path: stream.values[path] for path in stream.spare}, "model")


def _any_has(setup: Setup, *fields: str) -> bool:
    return any(stream.rows_with(*fields) for stream in setup.streams)


def _best(stream: SampledSource, values: dict[str, list[Any]], *fields: str) -> dict[str, Any]:
    """Returns, for each field that the stream lacks, the likeliest path whose values suit it."""
    found: dict[str, Any] = {}
    for name in (name for name in fields if not stream.rows_with(name)):
        # A model's output is often a score, whatever it is called.
        paths = likely(name, values) + (likely("prediction", values) if name == "score" else [])
        if path := next((p for p in paths if p not in found.values() and _fits(name, values[p])), None):
            found[name] = path
    return found


def _fits(name: str, values: list[Any]) -> bool:
    """Returns whether the values look like scores or, for any other field, like a few classes."""
    filled = [value for value in values if not blank(value)]
    classes, fractions = set(), 0
    for value in filled[:: len(filled) // 2000 + 1]:
        try:
            classes.add(labels.canonical(value))
        except labels.FractionError:
            fractions += 1
        except ValueError:
            return False
    if name == "score":
        return fractions > len(classes)
    few_fractions = 10 * fractions < len(classes) + len(filled) // 10
    most_classes = min(MAX_CLASSES, max(10, len(filled) // 2))
    return few_fractions and 0 < len(classes) <= most_classes


def _no_role(stream: SampledSource) -> CheckResult:
    text = (
        f"no event has a `prediction`, `score` or `actual`; its fields are {listed(stream.values, 30)}. "
        "Say which is which. If each event stands for one label, as a chargeback does, give a constant"
    )
    fix = suggestion(stream, fields={"actual": {"value": 1}})
    return CheckResult(Level.PROBLEM, "field", stream.name, text, fix)
