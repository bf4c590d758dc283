"""An alert in plain words, for someone who is not an ML person and has just been woken."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from monitor.alerts.alert import Json, Rule
from monitor.alerts.signal import Raised
from monitor.core.times import format_duration, moment

_SCALE = "MCC rates the predictions: 1 is all of them right, and 0 is no better than guessing."


class Case(NamedTuple):
    signal: Raised
    facts: Json
    before: Json | None
    since: Json | None

    @property
    def who(self) -> str:
        model, segment = self.signal.subject
        return f"{model} ({segment})" if segment else model or "The feed"

    @property
    def began(self) -> str:
        return self.time(moment(self.signal.began_at))

    def time(self, when: datetime | str, *, dated: bool = False) -> str:
        when = datetime.fromisoformat(when) if isinstance(when, str) else when
        same_day = when.date() == moment(self.signal.at).date()
        return when.strftime("%H:%M UTC" if same_day and not dated else "%Y-%m-%d %H:%M UTC")


def summary(case: Case) -> str:
    mostly, release = case.facts.get("mostly"), case.facts.get("release")
    text = _SUMMARIES[case.signal.rule](case)
    if release:
        text += f", after version {release['version']} came in"
    elif "threshold" in case.facts:
        text += ", after a change of threshold"
    if mostly and not (release and mostly["segment"] == f"version={release['version']}"):
        text += f", mostly {mostly['segment']}"
    return text


def details(case: Case) -> list[str]:
    scale = [_SCALE] if "MCC" in summary(case) else []
    return [*_figures(case), *_findings(case), *_advice(case), *scale]


# --- The one line


def _mcc(figures: Json, name: str = "mcc") -> str:
    return "undefined" if figures[name] is None else f"{figures[name]:.2f}"


def _so_many_of(change: Json) -> tuple[str, str]:
    """`45 of 100` and `30`: out of enough for the difference to show, and of no more than there were."""
    now, usual, seen = change["now"], change["usual"], change["of"]
    base = next((b for b in (100, 1_000, 10_000) if abs(now - usual) * b >= 3), 100_000)
    if seen < base:
        return f"{round(now * seen):,} of the last {seen:,}", f"{round(usual * base):,} of {base:,}"
    return f"{round(now * base):,} of {base:,}", f"{round(usual * base):,}"


def _cases(change: Json) -> str:
    if change["positive"] is None:
        return f"cases of class {change['class']}"
    return "positives" if change["class"] == change["positive"] else "negatives"


def _mistakes(case: Case) -> str | None:
    change = case.facts.get("change")
    if not change or change["now"] <= change["usual"] + 1e-5:
        return None
    now, usual = _so_many_of(change)
    verb = {"positives": "misses", "negatives": "wrongly flags"}.get(_cases(change), "mislabels")
    return f"{verb} {now} {_cases(change)}, usually {usual}"


def _fall(case: Case) -> str:
    was = _mcc(case.before) if case.before else _mcc(case.facts, "baseline_mcc")
    few = f" on {case.since['n']} cases" if case.since and case.since["n"] < 200 else ""
    when = f"since {case.began}"
    if ended := case.facts.get("ended_at"):
        began = case.time(moment(case.signal.began_at), dated=True)
        when = f"from {began} until {case.time(ended, dated=True)}"
    return f"MCC {was} to {_mcc(case.since or case.facts)}{few} {when}"


def _drop(case: Case) -> str:
    if case.since and case.since["undefined"] == "one_actual_class":
        what = "has had outcomes of only one class, so part of their feed may have stopped"
    else:
        what = _mistakes(case) or "has got worse"
    return f"{case.who} {what}: {_fall(case)}"


def _class_mix(case: Case) -> str:
    what = "sees another mix of classes"
    if change := case.facts.get("change"):
        now, usual = _so_many_of(change)
        what = f"sees {_cases(change)} in {now} outcomes, usually {usual}"
    return f"{case.who} {what}: {_fall(case)}"


def _undefined(case: Case) -> str:
    label, pairs = f"class {case.facts['label']}", f"{case.facts['pairs']:,}"
    what = {
        "one_predicted_class": f"has predicted only {label} for {pairs} labelled cases",
        "one_actual_class": f"has had outcomes of only {label} for {pairs} cases",
        "one_class": f"has predicted only {label} for {pairs} cases, and their outcomes are of one class too",
        "label_mismatch": "has no label in common between its predictions and its outcomes",
    }[case.facts["undefined"]]
    return f"{case.who} {what}: MCC is undefined since {case.began}"


def _floor(case: Case) -> str:
    mcc, floor, window = (case.facts[name] for name in ("mcc", "floor", "window"))
    if mcc is None:
        level = "only one class predicted"
    else:
        digits = next((digits for digits in (2, 3) if round(mcc, digits) < floor), 4)
        level = f"MCC {mcc:.{digits}f}"
    span = f"{window} cases" if window.isdecimal() else window
    text = f"{case.who} is below its floor of {floor:g}: {level} over {span} since {case.began}"
    return f"{text}; it {mistakes}" if (mistakes := _mistakes(case)) else text


def _prediction_shift(case: Case) -> str:
    label = f"class {case.facts['label']}"
    if case.facts.get("collapse"):
        return f"{case.who} has predicted only {label}, {case.facts['n']:,} times running, since {case.began}"
    share, low, high = (f"{100 * part:.3g}%" for part in (case.facts["share"], *case.facts["usual"]))
    return f"{case.who} predicts {label} for {share} of cases since {case.began}, usually {low} to {high}"


def _estimated_drop(case: Case) -> str:
    low, high = case.facts["usual"]
    return (
        f"{case.who} is less sure of its predictions since {case.began}: "
        f"estimated MCC {case.facts['estimate']:.2f}, usually {low:.2f} to {high:.2f}"
    )


def _silence(case: Case) -> str:
    what = "predictions" if case.signal.rule is Rule.NO_PREDICTIONS else "outcomes"
    wait = format_duration(case.signal.at - case.signal.began_at)
    if case.facts["started"]:
        return f"{case.who} has had no {what} for {wait}, since {case.began}"
    return f"{case.who} has had no {what} at all, after {wait} of waiting"


def _unusable(case: Case) -> str:
    what = "events were rejected" if case.signal.rule is Rule.REJECTS else "outcomes found no prediction"
    return f"{case.facts['wasted']:,} of the last {case.facts['n']:,} {what}; it began at {case.began}"


def _gap(case: Case) -> str:
    lost = list(case.facts["lost"].items())
    named = [
        f"{source} was made anew" if n is None else f"{n:,} offsets of {source}" for source, n in lost[:3]
    ]
    more = f" and {len(lost) - 3} more partitions" if len(lost) > 3 else ""
    return f"Events were gone from Kafka before they could be read: {', '.join(named)}{more}"


_SUMMARIES: dict[Rule, Callable[[Case], str]] = {
    Rule.DROP: _drop,
    Rule.CLASS_MIX: _class_mix,
    Rule.UNDEFINED: _undefined,
    Rule.FLOOR: _floor,
    Rule.PREDICTION_SHIFT: _prediction_shift,
    Rule.ESTIMATED_DROP: _estimated_drop,
    Rule.NO_PREDICTIONS: _silence,
    Rule.NO_OUTCOMES: _silence,
    Rule.UNMATCHED: _unusable,
    Rule.REJECTS: _unusable,
    Rule.GAP: _gap,
}


# --- The sentences under it


def _figures(case: Case) -> Iterator[str]:
    facts, before, since = case.facts, case.before, case.since
    if before and since:
        was, now = f"{_mcc(before)} on {before['n']:,}", f"{_mcc(since)} on {since['n']:,}"
        yield f"MCC was {was} labelled cases, and {'then' if 'ended_at' in facts else 'is'} {now}."
        if since["mcc"] is not None and since["mcc_high"] - since["mcc_low"] > 0.2:
            low, high = since["mcc_low"], since["mcc_high"]
            yield f"So few cases give a rough figure ({low:.2f} to {high:.2f}), which may overstate it."
        if facts.get("lost_to_mix") is not None and since["mcc"] is not None and before["mcc"] > since["mcc"]:
            yield _split(before["mcc"] - since["mcc"], facts["lost_to_mix"])
    elif since and since["matrix"]:
        right = sum(row[number] for number, row in enumerate(since["matrix"]))
        yield f"It got {since['n'] - right:,} of {since['n']:,} labelled cases wrong."


def _findings(case: Case) -> Iterator[str]:
    facts = case.facts
    if (change := facts.get("change")) and not change["positive"] and case.signal.rule is Rule.DROP:
        yield f"It takes class {change['class']} for class {change['taken_for']} more than it did."
    if "predicted_from" in facts:
        start, end = case.time(facts["predicted_from"]), case.time(facts["predicted_to"])
        if len(start) > len(end):  # a bare time after a date would seem to be of that day
            end = case.time(facts["predicted_to"], dated=True)
        when = f"at about {start}" if start == end else f"between {start} and {end}"
        yield f"Most of these predictions were made {when}."
    if mostly := facts.get("mostly"):
        yield f"{mostly['segment']} accounts for {mostly['share']:.0%} of the loss."
    if release := facts.get("release"):
        instead = f", in place of {release['replaced']}" if release["replaced"] else ""
        yield f"Labels for version {release['version']} began to come at {case.time(release['at'])}{instead}."
    if moved := facts.get("threshold"):
        (low, high), when = moved["scores"], case.time(moved["at"])
        yield f"Scores of {low:g} to {high:g} began to give class {moved['give']} at {when}."
    if longest := facts.get("longest_silence"):
        yield f"Its longest silence in recent weeks was {format_duration(longest)}."


def _split(total: float, mix: float) -> str:
    mix = min(max(mix, 0), total)
    if mix < 0.005:
        return "The loss is the model's own; the mix of classes plays no part."
    total, mix = round(total, 2), round(mix, 2)  # so that the parts add up as shown
    return f"Of the {total:.2f} lost, {total - mix:.2f} is the model and {mix:.2f} the mix of classes."


def _advice(case: Case) -> Iterator[str]:
    undefined = case.facts.get("undefined")
    if undefined == "label_mismatch":
        yield "Map one side's spellings to the other's under the model's `labels`."
    elif undefined == "one_actual_class" and case.facts["always"]:
        yield "If only one class is reported, or first labels change, set `settle` and `default_outcome`."
    elif undefined == "one_actual_class":
        yield "The model may be well: check that whatever reports the other outcomes still runs."
    elif case.signal.rule is Rule.NO_OUTCOMES and not case.facts["started"]:
        yield "Run `mcc-monitor check`. If labels just take longer, set `expect_every` under `no_outcomes`."
    elif case.signal.rule in _ADVICE:
        yield _ADVICE[case.signal.rule]


_ADVICE = {
    Rule.ESTIMATED_DROP: "This is an estimate from scores alone. Labels have yet to confirm it.",
    Rule.NO_PREDICTIONS: "Check the service that makes them. A model out of use needs `mcc-monitor retire`.",
    Rule.NO_OUTCOMES: "Predictions still come, but nothing can be said of their quality until outcomes do.",
    Rule.UNMATCHED: "`mcc-monitor check` shows whether the ids on the two sides meet.",
    Rule.REJECTS: "`mcc-monitor rejects` gives the reasons, with samples.",
    Rule.GAP: "Reading went on from the oldest event left. The counts lack whatever was lost.",
}
