"""Reports how the sampled events decode, once all the fixes that were found are applied."""

from collections.abc import Iterator

from monitor.check.sample import Event, SampledSource
from monitor.check.setup import CheckResult, Level, Setup
from monitor.core.events import NO_TIME
from monitor.core.times import MICROSECONDS, rfc3339
from monitor.decode.scalars import listed

_MANY = 0.1  # the share of rejects that is a wrong setting rather than a few bad events


def examine(setup: Setup) -> Iterator[CheckResult]:
    for stream in setup.streams:
        for refusal in stream.refusals:
            yield CheckResult(Level.PROBLEM, "unreadable", stream.name, refusal)
        if stream.predictions or stream.outcomes:
            yield CheckResult(Level.OK, "events", stream.name, _summary(stream))
        elif stream.samples and not (stream.refusals or stream.counters.rejected):
            yield _nothing(stream)
        yield from _rejects(stream)
    if all(stream.counters.read for stream in setup.streams):
        yield from _one_sided(setup)


def _summary(stream: SampledSource) -> str:
    prefix = "Mended, " if stream.changes else ""
    parts = [f"{prefix}{stream.counters.read:,} sampled events give:"]
    if predicted := stream.predictions:
        models = listed(sorted({event.origin.model for event in predicted}), 5)
        parts.append(f"{len(predicted):,} predictions by {models}, {_labels_and_time(predicted)}")
    if stream.outcomes:
        parts.append(f"{len(stream.outcomes):,} outcomes, {_labels_and_time(stream.outcomes)}")
    return "\n".join(parts)


def _labels_and_time(events: list[Event]) -> str:
    newest = max(event.at for event in events)
    labels = listed(sorted({str(event.label) for event in events}), 6)
    return f"labelled {labels}" + (
        f"; the newest at {rfc3339(newest / MICROSECONDS)}" if newest != NO_TIME else ""
    )


def _nothing(stream: SampledSource) -> CheckResult:
    if not (stream.counters.skipped and stream.source.where):
        return CheckResult(Level.WARNING, "empty", stream.name, "it holds no event to count yet")
    seen = {
        path: listed(dict.fromkeys(map(str, stream.values.get(path, []))), 6) for path in stream.source.where
    }
    there = "; ".join(f"{path} is {values or 'in no event'}" for path, values in seen.items())
    return CheckResult(
        Level.PROBLEM, "where", stream.name, f"`where` leaves out every sampled event: {there}"
    )


def _rejects(stream: SampledSource) -> Iterator[CheckResult]:
    examples = {reject.reason: reject for piece in stream.pieces for reject in piece.rejects}
    for reason, count in stream.counters.rejected.items():
        example = examples[reason]
        text = (
            f"{count:,} of {stream.counters.read:,} events are rejected as {reason}: {example.detail}\n"
            f"{example.source} at {example.offset}{example.excerpt and ', with the '}{example.excerpt}"
        )
        many = count >= _MANY * (stream.counters.read - stream.counters.skipped - stream.counters.tombstones)
        yield CheckResult(Level.PROBLEM if many else Level.WARNING, "rejects", stream.name, text)


def _one_sided(setup: Setup) -> Iterator[CheckResult]:
    predicted = any(stream.predictions for stream in setup.streams)
    actual = any(stream.outcomes for stream in setup.streams)
    if predicted == actual:
        return
    lacking, field = ("an outcome", "`actual`") if predicted else ("a prediction", "`prediction` or `score`")
    text = f"no sampled event is {lacking}, so there is no pair; add their source, or say where {field} is"
    spare = listed(dict.fromkeys(path for stream in setup.streams for path in stream.spare), 20)
    if spare:
        text += f". Unread fields: {spare}"
    yield CheckResult(Level.WARNING, "no_pairs", "Events", text)
