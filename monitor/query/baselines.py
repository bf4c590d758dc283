"""How far each model has got with learning what is usual for it, read from the database alone."""

from collections.abc import Mapping
from typing import Literal, TypedDict

from monitor.core.times import format_duration, rfc3339
from monitor.query.view import View
from monitor.rules.shared.baselines import BASELINES, PINS, Pin
from monitor.rules.shared.feeds import FEEDS, FeedState
from monitor.rules.state import RuleState
from monitor.stats.drift import Detector, LearningStatus, Stage
from monitor.store import requests, rule_states

BaselineState = Literal["learning", "armed", "frozen", "pinned", "retired"]


class BaselineStatus(TypedDict):
    state: BaselineState
    mcc: float | None  # of the baseline
    pairs: int
    start: str | None  # of the period that it was learnt from or pinned to
    end: str | None
    waits_for: list[str]
    pending: bool  # Someone has asked for a new one, which the daemon has yet to take up.
    note: str  # all this in a sentence


def baselines(view: View, series: list[int]) -> list[BaselineStatus]:
    db, subjects = view.db, view.profiles.subjects
    detector, pins, feeds = Detector(1), RuleState(Pin), RuleState(FeedState)
    detector.load(rule_states.load(db, BASELINES, series))
    pins.load(rule_states.load(db, PINS, series))
    feeds.load(rule_states.load(db, FEEDS, view.catalog.model_of[series].tolist()))
    retired = requests.retired(db) | {
        subjects[model].model for model, state in feeds.items() if state.retired
    }
    pending = {(request.model, request.segment) for request in requests.waiting_baselines(db)}
    return [
        _described(detector.status(n), pins.get(n), subjects[n].model in retired, subjects[n] in pending)
        for n in series
    ]


def has_baseline(baseline: BaselineStatus) -> bool:
    """Returns whether there is a level that a drop would be measured from."""
    return baseline["state"] not in ("learning", "retired")


def baseline_mcc(baseline: BaselineStatus) -> float | None:
    return baseline["mcc"] if has_baseline(baseline) else None


def _described(status: LearningStatus, pin: Pin | None, retired: bool, pending: bool) -> BaselineStatus:
    state: BaselineState = "retired" if retired else "pinned" if pin else _STATES[status.stage]
    start, end = (pin.period or (None, None)) if pin else (status.learnt_from, status.learnt_to)
    waits_for = [] if retired else _waits_for(status)
    said = _NOTES[state].format(
        mcc=status.mcc or 0, pairs=status.pairs, waits=" and ".join(waits_for) or "its next pairs"
    )
    if pending:
        said += " A new baseline waits for the daemon, or for its labels to be seen."
    return BaselineStatus(
        state=state,
        mcc=status.mcc,
        pairs=status.pairs,
        start=rfc3339(start) if start else None,
        end=rfc3339(end) if end else None,
        waits_for=waits_for,
        pending=pending,
        note=said,
    )


def _waits_for(status: LearningStatus) -> list[str]:
    if not status.pairs:
        return ["its first labels"]
    needs = {
        f"{status.needs_minority_pairs:,} more labels of its rarer classes": status.needs_minority_pairs,
        f"{status.needs_steps} more steps with labels": status.needs_steps,
        f"{format_duration(status.needs_seconds)} more of traffic": status.needs_seconds,
    }
    return [text for text, amount in needs.items() if amount]


_STATES: Mapping[Stage, BaselineState] = {
    Stage.LEARNING: "learning",
    Stage.ARMED: "armed",
    Stage.FROZEN: "frozen",
}
_NOTES: Mapping[BaselineState, str] = {
    "learning": "Still learning, so no drop is reported yet. It waits for {waits}.",
    "armed": "Watched against MCC {mcc:.3f} from {pairs:,} pairs. That baseline is fixed after {waits}.",
    "frozen": "Watched against MCC {mcc:.3f} from {pairs:,} pairs.",
    "pinned": "Watched against a pinned MCC of {mcc:.3f} from {pairs:,} pairs.",
    "retired": "Retired, so it raises no alerts.",
}
