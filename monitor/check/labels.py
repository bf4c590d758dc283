"""Finds labels that predictions and outcomes write differently."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase

from monitor.check.setup import CheckResult, Level, Setup, lines, pairs
from monitor.config import Model
from monitor.core import labels
from monitor.core.events import Scope
from monitor.decode.guess import words
from monitor.decode.scalars import listed

_YES = {"1", "yes", "y", "t", "positive", "pos"}
_NO = {"0", "-1", "no", "n", "f", "negative", "neg", "not", "non"}
_COMMON = 0.05  # a rarer label may just be missing from the other side's sample
_ENOUGH = 20  # pairs
_MOST_MODELS = 20

PairCounts = Counter[tuple[str, str]]  # by actual and predicted


def examine(setup: Setup) -> Iterator[CheckResult]:
    joined: dict[str, PairCounts] = defaultdict(Counter)
    for prediction, outcome in pairs(setup.streams):
        if _applies(outcome.origin, prediction.origin.model):
            joined[prediction.origin.model][str(outcome.label), str(prediction.label)] += 1
    predicted: dict[str, Counter[str]] = defaultdict(Counter)
    for stream in setup.streams:
        for prediction in stream.predictions:
            predicted[prediction.origin.model][str(prediction.label)] += 1
    unjoined = Counter((str(e.label), "") for stream in setup.streams for e in stream.outcomes)
    for name in sorted(predicted, key=lambda name: -predicted[name].total())[:_MOST_MODELS]:
        # With no pairs, only a lone model is sure to be the one that the outcomes are for.
        cells = joined[name] or (unjoined if len(predicted) == 1 else Counter())
        if finding := _compare(setup, name, predicted[name], _as_read(setup.config.model(name), cells)):
            yield finding


def _applies(scope: Scope, model: str) -> bool:
    return scope.model == model if scope.model else fnmatchcase(model, scope.pattern)


def _as_read(model: Model, cells: PairCounts) -> PairCounts:
    read = PairCounts()
    for (actual, predicted), n in cells.items():
        read[model.labels.get(actual, actual), predicted] += n
    return read


def _compare(setup: Setup, name: str, predicted: Counter[str], cells: PairCounts) -> CheckResult | None:
    actual = Counter[str]()
    for (label, _), n in cells.items():
        actual[label] += n
    classes = set(setup.config.model(name).classes or predicted)
    if len(classes) == 1:
        classes |= set(filter(None, map(labels.opposite, classes)))
    unexpected = [
        label for label, n in actual.most_common() if label not in classes and n >= _COMMON * actual.total()
    ]
    unmet = [label for label in sorted(classes) if label not in actual]
    if not unexpected or len(classes) < 2 or not (unmet or setup.config.model(name).classes):
        return None
    if len(unmet) < len(classes) and actual.total() < _ENOUGH:
        return None
    unexpected = [label for label, _ in actual.most_common(100) if label not in classes]
    mapping, guessed = _mapping(unexpected, unmet or sorted(classes), cells)
    text = f"it predicts {listed(sorted(classes))}, but its outcomes say {listed(sorted(actual))}"
    if len(mapping) < len(unexpected) or (
        len(unmet) > 1 and len(set(mapping.values())) < min(2, len(unexpected))
    ):
        example = {label: mapping.get(label, "CLASS") for label in unexpected}
        fix = lines({"models": {name: {"labels": example}}})
        return CheckResult(Level.PROBLEM, "labels", name, f"{text}; say which class each stands for", fix)
    if set(actual) == {"0", "1"} and len(set(mapping.values())) == len(classes) == len(mapping):
        # Map the predictions to 0 and 1 instead, since 1 is known as the positive class.
        mapping = {to: label for label, to in mapping.items()}
    if guessed:
        text += "; this mapping follows how often they occur together, so check it"
    earlier = {label: mapping[to] for label, to in setup.config.model(name).labels.items() if to in mapping}
    return CheckResult(
        Level.PROBLEM, "labels", name, text, setup.fix(models={name: {"labels": earlier | mapping}})
    )


def _mapping(unexpected: list[str], classes: list[str], cells: PairCounts) -> tuple[dict[str, str], bool]:
    """Returns the class for each label that has a likely one, and whether any rests on counts alone."""
    mapping = {label: found for label in unexpected if (found := _by_name(label, classes))}
    left = [name for name in classes if name not in mapping.values()]
    unknown = [label for label in unexpected if label not in mapping]
    if len(left) == 1 and len(unknown) == 1:
        return mapping | {unknown[0]: left[0]}, False
    predicted = Counter[str]()
    for (_, name), n in cells.items():
        predicted[name] += n
    if len(predicted) < 2 or cells.total() < _ENOUGH or len(unexpected) < 2:
        return mapping, False
    guesses = {
        label: max(classes, key=lambda name: cells[label, name] / (predicted[name] or 1)) for label in unknown
    }
    return mapping | guesses, bool(guesses)


def _by_name(label: str, classes: list[str]) -> str | None:
    alike = [name for name in classes if _side(name) == _side(label)]
    if _side(label) is not None and len(alike) == 1:
        return alike[0]
    return next(iter(get_close_matches(label, alike, n=1, cutoff=0.75)), None)


def _side(label: str) -> bool | None:
    """Returns True for a label that means yes, False for one that means no, and otherwise None."""
    if label in _YES:
        return True
    starts_with_no = bool((_NO - {"f", "n"}).intersection(words(label)[:1]))  # such as `not_fraud`
    return False if label in _NO or starts_with_no else None
