"""An alert in plain words: its rule's own, and what the diagnosis adds to them."""

from collections.abc import Iterator
from typing import Any

from monitor.rules.rule import Rule
from monitor.rules.wording import Case, mcc

_SCALE = "MCC rates the predictions: 1 is all of them right, and 0 is no better than guessing."
_ROUGH = 0.2  # An interval wider than this is worth a warning.


def summary(rule: type[Rule[Any]], case: Case) -> str:
    mostly, release = case.facts.get("mostly"), case.facts.get("release")
    text = rule.summary(case)
    if release:
        text += f", after version {release['version']} came in"
    elif "threshold" in case.facts:
        text += ", after a change of threshold"
    if mostly and not (release and mostly["segment"] == f"version={release['version']}"):
        text += f", mostly {mostly['segment']}"
    elif hit := case.facts.get("hit"):
        others = hit["count"] - len(hit["segments"])
        *first, last = [*hit["segments"], f"{others:,} more"] if others else hit["segments"]
        text += f", now in {', '.join(first)} and {last}" if first else f", now in {last}"
    return text


def details(rule: type[Rule[Any]], case: Case, summary: str) -> list[str]:
    sentences = [*_figures(case), *rule.findings(case), *_causes(case)]
    if advice := rule.advice(case):
        sentences.append(advice)
    if "MCC" in summary:
        sentences.append(_SCALE)
    return sentences


def _figures(case: Case) -> Iterator[str]:
    facts, before, since = case.facts, case.before, case.since
    if before and since:
        was, now = f"{mcc(before['mcc'])} on {before['n']:,}", f"{mcc(since['mcc'])} on {since['n']:,}"
        yield f"MCC was {was} labelled cases, and {'then' if 'ended_at' in facts else 'is'} {now}."
        if since["mcc"] is not None and since["mcc_high"] - since["mcc_low"] > _ROUGH:
            low, high = since["mcc_low"], since["mcc_high"]
            yield f"So few cases give a rough figure ({low:.2f} to {high:.2f}), which may overstate it."
        if facts.get("lost_to_mix") is not None and since["mcc"] is not None and before["mcc"] > since["mcc"]:
            yield _split(before["mcc"] - since["mcc"], facts["lost_to_mix"])
    elif since and since["matrix"]:
        right = sum(row[number] for number, row in enumerate(since["matrix"]))
        yield f"It got {since['n'] - right:,} of {since['n']:,} labelled cases wrong."
    if worsened := facts.get("worsened"):
        level, began = mcc(worsened["was"]["mcc"]), case.time(worsened["was"]["since"])
        yield f"Before it got worse, MCC had been {level} since {began}."


def _split(total: float, mix: float) -> str:
    mix = min(max(mix, 0), total)
    if mix < 0.005:
        return "The loss is the model's own; the mix of classes plays no part."
    total, mix = round(total, 2), round(mix, 2)  # The parts must add up as they are shown.
    return f"Of the {total:.2f} lost, {total - mix:.2f} is the model and {mix:.2f} the mix of classes."


def _causes(case: Case) -> Iterator[str]:
    facts = case.facts
    if "predicted_from" in facts:
        start, end = case.time(facts["predicted_from"]), case.time(facts["predicted_to"])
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
