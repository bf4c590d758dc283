"""Times in the wrong zone, and labels that come later than the horizon or `settle`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from math import ceil
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from monitor.check.sample import RecordSample, SampledSource
from monitor.check.setup import CheckResult, Level, Setup, lines, pairs
from monitor.core.columns import Floats
from monitor.core.events import NO_TIME
from monitor.core.times import DAY, HOUR, MICROSECONDS, MINUTE, format_duration, moment

_NEWEST = 200  # records, so that a change to summer time long ago does not blur the offset
_TOLERANCE = 5 * MINUTE
_LATE_SHARE = 0.01
_POPULOUS = (
    "UTC Europe/London Europe/Berlin Europe/Athens Europe/Moscow Asia/Dubai Asia/Kolkata Asia/Jakarta "
    "Asia/Shanghai Asia/Tokyo Australia/Sydney America/Sao_Paulo America/New_York America/Chicago "
    "America/Denver America/Los_Angeles"
)


def examine_zones(setup: Setup) -> Iterator[CheckResult]:
    for index, stream in enumerate(setup.streams):
        ahead = _ahead(stream)
        if not ahead or abs(ahead) > 14 * HOUR:
            continue
        how = f"its times are {abs(ahead) / HOUR:g} h {'ahead of' if ahead > 0 else 'behind'} their records'"
        zone = _zone(stream, ahead)
        if zone and _ahead(stream.replace(timezone=zone)) == 0:
            text = f"{how}, so they are local times: of {zone}, or a zone with the same offset"
            yield CheckResult(
                Level.PROBLEM, "timezone", stream.name, text, setup.fix_source(index, timezone=zone)
            )
        elif ahead > 0:
            text = f"{how}, and name a zone that is wrong; mend the sender, or use the records' own times"
            fix = setup.fix_source(index, fields={"ts": None})
            yield CheckResult(Level.PROBLEM, "timezone", stream.name, text, fix)


def _ahead(stream: SampledSource) -> int | None:
    """Returns how far nearly all events are stamped ahead of their records, if they agree.

    The result is in seconds, rounded to a quarter of an hour.
    """
    if stream.source.file:
        return None
    records = [
        piece for sample in stream.samples if isinstance(sample, RecordSample) for piece in sample.pieces
    ]
    # The clock is moved on, or events that are ahead would be rejected.
    pieces = replace(stream, now=stream.now + DAY).pieces
    if not any(len(piece.at) for piece in pieces):
        return None
    sent = np.concatenate(
        [
            raw.at[np.searchsorted(raw.offset, piece.offset)]
            for raw, piece in zip(records, pieces, strict=True)
        ]
    )
    stated = np.concatenate([piece.at for piece in pieces])
    newest = np.argsort(sent)[-_NEWEST:]
    ahead = (stated - sent)[newest] / MICROSECONDS
    usual = round(float(np.median(ahead)) / (15 * MINUTE)) * 15 * MINUTE
    return usual if np.mean(np.abs(ahead - usual) <= _TOLERANCE) >= 0.9 else None


def _zone(stream: SampledSource, ahead: int) -> str | None:
    sent = [
        piece.at.max(initial=0) for s in stream.samples if isinstance(s, RecordSample) for piece in s.pieces
    ]
    when = moment(max(sent) / MICROSECONDS)

    def offset(name: str) -> timedelta:
        return when.astimezone(ZoneInfo(name)).utcoffset() or timedelta()

    wanted = offset(stream.source.timezone) + timedelta(seconds=ahead)
    return next(
        (name for name in (*_POPULOUS.split(), *sorted(available_timezones())) if offset(name) == wanted),
        None,
    )


def examine_delays(setup: Setup) -> Iterator[CheckResult]:
    by_model = defaultdict(list)
    for predicted, outcome in pairs(setup.streams):
        if NO_TIME not in (predicted.at, outcome.at):
            by_model[predicted.origin.model].append(outcome.at - predicted.at)
    timed = [delay for own in by_model.values() for delay in own]
    if not any(timed):
        return
    delays, horizon = np.array(timed) / MICROSECONDS, setup.config.horizon
    if np.median(delays) < -_TOLERANCE:
        text = (
            f"most are stamped before their predictions, by about {format_duration(-np.median(delays))}; "
            "unless they have only a date, give the source with local times its `timezone`"
        )
        yield CheckResult(Level.WARNING, "timezone", "Labels", text)
        return
    for model, own in by_model.items():
        yield from _examine_settle(setup, model, np.array(own) / MICROSECONDS)
    half, most, longest = (format_duration(max(0, delay)) for delay in np.quantile(delays, [0.5, 0.95, 1]))
    text = f"half come within {half}, 95% within {most}, the latest after {longest}"
    late = float(np.mean(delays > horizon))
    if late < _LATE_SHARE:
        yield CheckResult(Level.OK, "horizon", "Labels", f"{text}; the horizon is {format_duration(horizon)}")
        return
    text += f"; {late:.0%} come after the horizon of {format_duration(horizon)}, and would not be counted"
    enough = f"{ceil(1.25 * np.quantile(delays, 0.999) / DAY)}d"
    yield CheckResult(Level.PROBLEM, "horizon", "Labels", text, setup.fix(horizon=enough))


def _examine_settle(setup: Setup, model: str, delays: Floats) -> Iterator[CheckResult]:
    settings = setup.config.model(model)
    if settings.settle is None or (late := float(np.mean(delays > settings.settle))) < _LATE_SHARE:
        return
    instead = "without them" if settings.default_outcome is None else "with `default_outcome` in their place"
    text = (
        f"{late:.0%} of its labels come after its `settle` of {format_duration(settings.settle)}, "
        f"so its windows and rules judge it {instead}"
    )
    longest = np.quantile(delays, 0.999)
    enough = f"{ceil(longest / DAY)}d" if longest > DAY else f"{ceil(longest / HOUR)}h"
    yield CheckResult(Level.WARNING, "settle", model, text, lines({"models": {model: {"settle": enough}}}))
