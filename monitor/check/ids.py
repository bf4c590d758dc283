"""Finds ids that are missing or never match, and the path or spelling under which they would."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, product
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

from monitor.check.sample import SampledSource
from monitor.check.setup import CheckResult, Level, Setup
from monitor.decode.guess import likely
from monitor.decode.ids import normalised
from monitor.decode.scalars import listed
from monitor.join.id_samples import shape

_KINDS = str.maketrans(digits + ascii_lowercase + ascii_uppercase, "0" * 10 + "a" * 26 + "A" * 26)
_PREFIX = re.compile(r"(?:[A-Za-z]+[-_:/#. ]+)+(?:[A-Za-z]+(?=\d+$))?|[A-Za-z#]+(?=\d+$)")

_ENOUGH = 20  # ids, to tell what they look like
_BY_CHANCE = 1e-4  # a run of unmatched ids that is less likely than this is reported
_MOST_PATHS = 20
_ELSEWHERE = 10  # the cost of another path, which is more than that of any change of form
_FRACTION = re.compile(r"-?\d+[.,]\d*[1-9]\d*")


@dataclass(frozen=True)
class Ids:
    """What one side's ids would be, under some changes to its source."""

    texts: frozenset[str]
    changes: dict[str, Any] = field(default_factory=dict)
    cost: int = 0  # how unlikely the changes are; the cheapest that works is proposed

    @cached_property
    def prefix(self) -> str:
        found = _PREFIX.match(min(self.texts)) if len(self.texts) > 1 else None
        return found[0] if found and max(self.texts).startswith(found[0]) else ""

    @cached_property
    def _kinds(self) -> dict[str, float]:
        """For each kind of character after the prefix, the share of the ids that have it."""
        some = sorted(self.texts)[:: len(self.texts) // 500 + 1]
        counts = Counter(kind for text in some for kind in set(text[len(self.prefix) :].translate(_KINDS)))
        return {kind: count / len(some) for kind, count in counts.items()}

    def resembles(self, other: "Ids") -> bool:
        ours, theirs = self._kinds, other._kinds
        gaps = (abs(ours.get(kind, 0) - theirs.get(kind, 0)) for kind in ours | theirs)
        return self.prefix == other.prefix and max(gaps, default=0) < 0.8

    def spellings(self) -> Iterator["Ids"]:
        """Yields these ids as they are, without each part of their prefix, and in lower case."""
        forms = [self]
        for prefix in accumulate(re.findall(r"[A-Za-z]+[^A-Za-z]*|[^A-Za-z]+", self.prefix)[:4]):
            bare = frozenset(text.removeprefix(prefix) for text in self.texts)
            forms.append(Ids(bare, self.changes | {"id_prefix": prefix}, self.cost + 1))
        for form in forms:
            yield form
            if (lower := frozenset(map(str.lower, form.texts))) != form.texts:
                yield Ids(lower, form.changes | {"id_case": "lower"}, form.cost + 1)


def examine(setup: Setup) -> Iterator[CheckResult]:
    predicting = [n for n, stream in enumerate(setup.streams) if stream.rows_with("prediction", "score")]
    for n, stream in enumerate(setup.streams):
        if stream.rows_with("actual") and predicting and not _mostly_matches(setup, n):
            yield from _reconcile(setup, predicting, n)
    for n, stream in enumerate(setup.streams):
        if _lacks_ids(stream) and (found := _candidates(stream, "prediction", "score", "actual")):
            yield _fixed(setup, n, min(found, key=lambda ids: ids.cost), "its events have no id")
    yield from _verdicts(setup)


def _lacks_ids(stream: SampledSource) -> bool:
    return not stream.rows_with("id") and bool(stream.refusals or stream.counters.rejected.get("no_id"))


def _matched(setup: Setup, n: int) -> tuple[int, int]:
    """Returns how many of the ids of a stream's outcomes have a prediction, and how many there are."""
    ids = {event.id for event in setup.streams[n].outcomes}
    return len(ids.intersection(e.id for stream in setup.streams for e in stream.predictions)), len(ids)


def _mostly_matches(setup: Setup, n: int) -> bool:
    matched, among = _matched(setup, n)
    return 2 * matched > among


def _reconcile(setup: Setup, predicting: list[int], n: int) -> Iterator[CheckResult]:
    """Tries every path and form on both sides, and applies the pair under which most ids match."""
    theirs = [form for ids in _candidates(setup.streams[n], "actual") for form in ids.spellings()]
    # Events that are rejected for another fault may have the right ids.
    known = frozenset().union(*(_stated(setup.streams[p], "prediction", "score").texts for p in predicting))
    matched = len(known & _stated(setup.streams[n], "actual").texts)
    options = []
    for p in predicting:
        ours = [
            form for ids in _candidates(setup.streams[p], "prediction", "score") for form in ids.spellings()
        ]
        unlike = not matched and _are_unlike(setup.streams[p], setup.streams[n])
        for predicted, actual in product(ours, theirs):
            shared, cost = len(predicted.texts & actual.texts), predicted.cost + actual.cost
            if p == n and predicted.changes.get("fields") != actual.changes.get("fields"):
                continue
            # The stated ids may yet be right, so a few shared values prove nothing: user ids recur too.
            proven = shared > 2 * matched and (
                unlike or 2 * shared >= min(len(actual.texts), len(predicted.texts))
            )
            alike = unlike and cost < _ELSEWHERE and predicted.resembles(actual)
            if cost and (proven or alike):
                options.append(((-shared, cost), p, predicted, actual))
    if options:
        (shared, _), p, predicted, actual = min(options, key=lambda option: option[0])
        result = f"{-shared:,} of {len(actual.texts):,} ids meet" if shared else "they are spelt alike"
        for index, ids in {p: predicted, n: actual}.items():
            if changes := (predicted.changes | actual.changes if p == n else ids.changes):
                yield _fixed(setup, index, Ids(ids.texts, changes), "ids do not meet", f"; then {result}")


def _candidates(stream: SampledSource, *roles: str) -> list[Ids]:
    """Returns the stated id, and each path that may be an id by its name and by its values."""
    rows = stream.rows_with(*roles)
    stated = _stated(stream, *roles)
    models = len({event.origin for event in stream.predictions}) or 1
    fewest = 0.9 * len(stated.texts) if stated.texts else 0.5 * len(rows) / models
    found = [stated] if stated.texts else []
    named = sorted(likely("id", stream.spare), key=lambda path: path.startswith("$"))
    others = [path for path in stream.spare if path not in {*named, *likely("ts", stream.spare)}]
    for rank, path in enumerate([*named, *others][:_MOST_PATHS]):
        if len(texts := _texts(stream, path, rows)) >= max(fewest, min(2, len(rows))):
            found.append(Ids(texts, {"fields": {"id": path}}, _ELSEWHERE + rank))
    return found


def _stated(stream: SampledSource, *roles: str) -> Ids:
    return Ids(_texts(stream, stream.fields["id"], stream.rows_with(*roles)))


def _texts(stream: SampledSource, path: str, rows: list[int]) -> frozenset[str]:
    values = stream.values.get(path)
    texts = {str(values[row]).strip() for row in rows if type(values[row]) in (str, int)} if values else set()
    return frozenset(
        normalised([text for text in texts if text and not _FRACTION.fullmatch(text)], stream.source)
    )


def _are_unlike(predicting: SampledSource, labelling: SampledSource) -> bool:
    predicted, actual = _stated(predicting, "prediction", "score"), _stated(labelling, "actual")
    fewest = min(len(predicted.texts), len(actual.texts))
    return not fewest or (fewest >= _ENOUGH and not predicted.resembles(actual))


def _fixed(setup: Setup, index: int, ids: Ids, fault: str, result: str = "") -> CheckResult:
    changes = ids.changes
    steps = [
        f"take the id from {changes['fields']['id']}" if "fields" in changes else "",
        f"take off the prefix {changes['id_prefix']}" if "id_prefix" in changes else "",
        "put it in lower case" if "id_case" in changes else "",
    ]
    text = f"{fault}: {' and '.join(filter(None, steps))}{result}"
    return CheckResult(
        Level.PROBLEM, "ids", setup.streams[index].name, text, setup.fix_source(index, **changes)
    )


def _newest_unmatched(stream: SampledSource, predicting: list[SampledSource]) -> int:
    """Returns how many of the newest ids in a row meet no prediction, or 0 if that may be chance."""
    predicted = {event.id for other in predicting for event in other.predictions}
    in_order = dict.fromkeys(event.id for event in sorted(stream.outcomes, key=lambda event: event.at))
    met = [id in predicted for id in in_order]
    run = met[::-1].index(True)
    # The oldest outcomes are often for predictions from before the sample, so they set no expectation.
    before = met[met.index(True) : len(met) - run]
    misses = (before.count(False) + 1) / (len(before) + 2)
    return run if misses**run < _BY_CHANCE else 0


def _stopped_meeting(setup: Setup, n: int, newest: int) -> CheckResult:
    """Reports that ids met until lately, with the change of form that would make them meet again."""
    stream = setup.streams[n]
    fault = f"the newest {newest:,} ids of its outcomes meet no prediction, though older ones do"
    predicted = {p: _stated(other, "prediction", "score").texts for p, other in enumerate(setup.streams)}
    actual, known = _stated(stream, "actual").texts, frozenset().union(*predicted.values())
    sides = [(n, actual, known), *((p, texts, actual) for p, texts in predicted.items())]
    unlike = []
    for index, own, others in sides:
        usual = set(map(shape, own & others))
        odd = frozenset(text for text in own - others if shape(text) not in usual)
        for form in Ids(odd).spellings() if odd else ():
            if 2 * len(form.texts & (others - own)) > newest:
                return _fixed(setup, index, form, fault)
        if 2 * len(odd) >= newest:
            new, old = (Counter(map(shape, texts)).most_common(1) for texts in (odd, own & others or others))
            unlike.append(f"{setup.streams[index].name} has ids like {new[0][0]}, and had {old[0][0]}")
    if unlike:
        text = f"{fault}: {unlike[0]}. Both sides must carry the same id"
        return CheckResult(Level.PROBLEM, "ids", stream.name, text)
    text = f"{fault}. They look alike, so their predictions may have stopped, or may still be on their way"
    return CheckResult(Level.WARNING, "ids", stream.name, text)


def _verdicts(setup: Setup) -> Iterator[CheckResult]:
    predicting = [stream for stream in setup.streams if stream.predictions]
    for n, stream in enumerate(setup.streams):
        matched, among = _matched(setup, n)
        if not (among and predicting):
            continue
        if matched and (newest := _newest_unmatched(stream, predicting)):
            yield _stopped_meeting(setup, n, newest)
            continue
        if matched:
            text = f"{matched:,} of the {among:,} ids of its sampled outcomes meet a sampled prediction"
            yield CheckResult(Level.OK, "ids", stream.name, text)
            continue
        predicted, actual = _stated(predicting[0], "prediction", "score"), _stated(stream, "actual")
        ours, theirs = (listed(sorted(ids.texts)[:1]) for ids in (predicted, actual))
        examples = f"outcomes have ids such as {theirs}, and predictions {ours}"
        if all(_are_unlike(other, stream) for other in predicting):
            text = f"no id meets, and no other field does: {examples}. Both sides must carry the same id"
            yield CheckResult(Level.PROBLEM, "ids", stream.name, text)
        else:
            whole = stream.whole and all(other.whole for other in predicting)
            why = "predictions that are no longer there" if whole else "predictions outside the sample"
            text = f"no id meets yet, but they look alike: {examples}. The labels may be for {why}"
            yield CheckResult(Level.WARNING, "ids", stream.name, text)
