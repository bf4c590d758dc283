"""Finds labels that predictions and outcomes write differently."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

from monitor.check.setup import CheckResult, Level, Setup, lines, pairs
from monitor.config import Model
from monitor.core import labels
from monitor.core.events import Scope
from monitor.decode.guess import polarity
from monitor.decode.scalars import listed

_NUMBERED = re.compile(r"^(label|class)[ _]?(?=\d+$)")  # as in LABEL_1
_COMMON = 0.05  # a rarer label may just be missing from the other side's sample
_ENOUGH = 20  # pairs
_MOST_MODELS = 20


def examine(setup: Setup) -> Iterator[CheckResult]:
    joined: dict[str, Counter[str]] = defaultdict(Counter)
    for prediction, outcome in pairs(setup.streams):
        if _applies(outcome.origin, prediction.origin.model):
            joined[prediction.origin.model][str(outcome.label)] += 1
    predicted: dict[str, Counter[str]] = defaultdict(Counter)
    for stream in setup.streams:
        for prediction in stream.predictions:
            predicted[prediction.origin.model][str(prediction.label)] += 1
    unjoined = Counter(str(e.label) for stream in setup.streams for e in stream.outcomes)
    for name in sorted(predicted, key=lambda name: -predicted[name].total())[:_MOST_MODELS]:
        # With no pairs, only a lone model is sure to be the one that the outcomes are for.
        cells = joined[name] or (unjoined if len(predicted) == 1 else Counter())
        if finding := _compare(setup, name, predicted[name], _as_read(setup.config.model(name), cells)):
            yield finding


def _applies(scope: Scope, model: str) -> bool:
    return scope.model == model if scope.model else fnmatchcase(model, scope.pattern)


def _as_read(model: Model, actual: Counter[str]) -> Counter[str]:
    return Counter(model.labels.get(label, label) for label in actual.elements())


def _compare(setup: Setup, name: str, predicted: Counter[str], actual: Counter[str]) -> CheckResult | None:
    """Maps labels by their names alone. How often they occur together would hide an inverted model."""
    settings = setup.config.model(name)
    classes = set(settings.classes or predicted)
    if len(classes) == 1:
        classes |= set(filter(None, map(labels.opposite, classes)))
    unexpected = [label for label, _ in actual.most_common(100) if label not in classes]
    unmet = sorted(classes - actual.keys())
    text = f"it predicts {listed(sorted(classes))}, but its outcomes say {listed(sorted(actual))}"

    def finding(advice: str, level: Level = Level.PROBLEM, **fix: Any) -> CheckResult:
        return CheckResult(level, "labels", name, f"{text}; {advice}", lines({"models": {name: fix}}))

    are_numbers = all(label.removeprefix("-").isdigit() for label in (*classes, *actual))
    if are_numbers and unmet and unexpected and len(classes) == len(actual):
        # A label that both sides have may then mean two things, as 1 does to an outlier detector.
        if classes == {"-1", "1"}:
            text += ". An SVM's -1 is the negative class, but an outlier detector's is the positive one"
        return finding(
            "say which outcome each prediction stands for",
            predicted_labels=dict.fromkeys(sorted(classes), "CLASS"),
        )
    if unexpected == ["-1"] and not unmet:
        advice = "if -1 stands for no label, name the classes, and such outcomes are set aside"
        return finding(advice, Level.WARNING, classes=sorted(classes))
    everything = classes | actual.keys()
    if (
        len(everything) > 2
        and all(polarity(label) is not None for label in everything)
        and "-1" not in everything
    ):
        mapping = {label: str(int(bool(polarity(label)))) for label in sorted(everything - {"0", "1"})}
    else:
        is_common = any(actual[label] >= _COMMON * actual.total() for label in unexpected)
        if not is_common or len(classes) < 2 or not (unmet or settings.classes):
            return None
        if len(unmet) < len(classes) and actual.total() < _ENOUGH:
            return None
        mapping = _mapping(unexpected, unmet or sorted(classes))
        if len(mapping) < len(unexpected) or (
            len(unmet) > 1 and len(set(mapping.values())) < min(2, len(unexpected))
        ):
            example = {label: mapping.get(label, "CLASS") for label in unexpected}
            if set(actual) == {"0", "1"}:
                example = dict.fromkeys(unmet, "CLASS")
            return finding("say which class each stands for", labels=example)
        if set(actual) == {"0", "1"} and len(set(mapping.values())) == len(classes) == len(mapping):
            # Map the predictions to 0 and 1 instead, since 1 is known as the positive class.
            mapping = {to: label for label, to in mapping.items()}
    earlier = {label: mapping[to] for label, to in settings.labels.items() if to in mapping}
    return CheckResult(
        Level.PROBLEM, "labels", name, text, setup.fix(models={name: {"labels": earlier | mapping}})
    )


def _mapping(unexpected: list[str], classes: list[str]) -> dict[str, str]:
    """Returns the class for each label whose name suggests one, or that is the only one left."""
    mapping = {label: found for label in unexpected if (found := _by_name(label, classes))}
    left = [name for name in classes if name not in mapping.values()]
    unknown = [label for label in unexpected if label not in mapping]
    return mapping | {unknown[0]: left[0]} if len(left) == len(unknown) == 1 else mapping


def _by_name(label: str, classes: list[str]) -> str | None:
    digits = re.findall(r"\d+", label)
    alike = [name for name in classes if polarity(name) == polarity(label)]
    if polarity(label) is not None and len(alike) == 1:
        return alike[0]
    if numbered := [name for name in classes if _NUMBERED.sub("", name) == _NUMBERED.sub("", label)]:
        return numbered[0]
    alike = [name for name in alike if re.findall(r"\d+", name) == digits]  # `tier1` is not `tier2`
    return next(iter(get_close_matches(label, alike, n=1, cutoff=0.75)), None)
