"""How far each model has got with learning what is usual for it, read from the database alone."""

from collections.abc import Mapping
from typing import Literal, TypedDict

from monitor.alerts.subjects import subject_of
from monitor.core.catalog import Catalog
from monitor.core.times import format_duration, rfc3339
from monitor.rules.all_rules import BASELINES, FEEDS, PINS, Pin
from monitor.rules.memory import Memory
from monitor.rules.stopped_feeds import Feeds
from monitor.stats.drift import Detector, Stage, Status
from monitor.store import memories, requests
from monitor.store.database import Connection

State = Literal["learning", "armed", "frozen", "pinned", "retired"]


class BaselineStatus(TypedDict):
    state: State
    mcc: float | None  # of the baseline
    pairs: int
    start: str | None  # of the period that it was learnt from or pinned to
    end: str | None
    waits_for: list[str]
    pending: bool  # someone has asked for a new one, which the daemon has yet to take up
    note: str  # all this in a sentence


def baseline_statuses(db: Connection, catalog: Catalog, series: list[int]) -> list[BaselineStatus]:
    detector, pins, feeds = Detector(1), Memory(Pin), Memory(Feeds)
    detector.load(memories.load(db, BASELINES, series))
    pins.load(memories.load(db, PINS, series))
    feeds.load(memories.load(db, FEEDS, catalog.model_of[series].tolist()))
    retired = requests.retired(db) | {
        catalog.series[model].model for model, own in feeds.items() if own.retired
    }
    ordered = {(request.model, request.segment) for request in requests.waiting_baselines(db)}
    return [
        _described(detector.status(number), pins.get(number), subject.model in retired, subject in ordered)
        for number, subject in ((number, subject_of(catalog.series[number])) for number in series)
    ]


def _described(status: Status, pin: Pin | None, retired: bool, pending: bool) -> BaselineStatus:
    state: State = "retired" if retired else "pinned" if pin else _STATES[status.stage]
    start, end = (pin.period or (None, None)) if pin else (status.learnt_from, status.learnt_to)
    waits_for = [] if retired else _waits_for(status)
    said = _NOTES[state].format(
        mcc=status.mcc or 0, pairs=status.pairs, waits=" and ".join(waits_for) or "its next pairs"
    )
    return BaselineStatus(
        state=state,
        mcc=status.mcc,
        pairs=status.pairs,
        start=rfc3339(start) if start else None,
        end=rfc3339(end) if end else None,
        waits_for=waits_for,
        pending=pending,
        note=said
        + (" A new baseline waits for the daemon, or for its labels to be seen." if pending else ""),
    )


def _waits_for(status: Status) -> list[str]:
    if not status.pairs:
        return ["its first labels"]
    needs = {
        f"{status.needs_minority_pairs:,} more labels of its rarer classes": status.needs_minority_pairs,
        f"{status.needs_steps} more steps with labels": status.needs_steps,
        f"{format_duration(status.needs_seconds)} more of traffic": status.needs_seconds,
        f"about {status.needs_pairs:,} more pairs": status.needs_pairs,
    }
    return [text for text, amount in needs.items() if amount]


_STATES: Mapping[Stage, State] = {Stage.LEARNING: "learning", Stage.ARMED: "armed", Stage.FROZEN: "frozen"}
_NOTES: Mapping[State, str] = {
    "learning": "Still learning, so no drop is reported yet. It waits for {waits}.",
    "armed": "Watched against MCC {mcc:.3f} from {pairs:,} pairs. That baseline is fixed after {waits}.",
    "frozen": "Watched against MCC {mcc:.3f} from {pairs:,} pairs.",
    "pinned": "Watched against a pinned MCC of {mcc:.3f} from {pairs:,} pairs.",
    "retired": "Retired, so it raises no alerts.",
}
