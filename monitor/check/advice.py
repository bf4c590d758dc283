"""Says which column or path holds which field. Names give the roles, and values rule candidates out.

Nothing is chosen because it agrees with the outcomes, since that would hide an inverted model.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

import numpy as np

from monitor.check.sample import SampledSource
from monitor.check.values import Values, by_class, distinct
from monitor.core.labels import positive_among
from monitor.decode.guess import Match, match, polarity, side_of, words
from monitor.decode.interpreter import DEFAULT_MODEL

_ROWS = 2000
_FEW_ROWS = 10
_MOSTLY = 0.9
_SIDES = {"prediction": ("prediction", "score", "probabilities"), "actual": ("actual",)}
_OTHER = {"prediction": "actual", "actual": "prediction"}
_NEGATIVE = re.compile(
    r"(?i)(?<![a-z\d])(no|not|non|neg|negative|false|legit|normal|benign|ham|real)(?![a-z])|(?<!\d)0(?!\d)"
)
_AGREEING = 0.95  # how well scores must rank their own predictions, which may have several thresholds


@dataclass
class Advice:
    fields: dict[str, Any] = field(default_factory=dict)  # each that has one candidate
    unsure: set[str] = field(default_factory=set)  # those of them that may yet mean something else
    rivals: dict[str, list[str]] = field(default_factory=dict)  # each that has several
    needed: set[str] = field(default_factory=set)  # the fields without which there is no pair
    unreadable: str | None = None  # the path of a score that is never a number
    sides: set[str] = field(default_factory=set)  # `prediction` and `actual`, as far as it then has them


def advise(streams: Sequence[SampledSource]) -> list[Advice]:
    """Returns the advice for each source. What one of them holds tells what to look for in the others."""
    searches = list(map(_Search, streams))
    held = [search.plain_sides() for search in searches]
    classes = {label for each in searches for column in each.candidates("actual") for label in column.classes}
    return [search.run(held[:n] + held[n + 1 :], classes) for n, search in enumerate(searches)]


class _Search:
    def __init__(self, stream: SampledSource) -> None:
        self._stream, self._advice = stream, Advice()
        height = max(map(len, stream.values.values()), default=0)
        height -= height > _FEW_ROWS  # The last row may be one of totals.
        rows = sorted(Random(0).sample(range(height), min(height, _ROWS)))
        columns = {path: Values(path, [cells[row] for row in rows]) for path, cells in stream.values.items()}
        # A field that is stated, or is there under its own name, is settled, unless that cannot be it.
        self._has: dict[str, Values | None] = {}
        for name, place in stream.fields.items():
            column = columns.get(place) if isinstance(place, str) else None
            misnamed = name in _SIDES and column and 2 * column.labelled < column.filled
            is_stated = name in stream.source.fields and (column or not isinstance(place, str))
            if place and (is_stated or (str(place) in stream.paths and not misnamed)):
                self._has[name] = column
        taken = {*stream.source.paths, *(column.path for column in self._has.values() if column)}
        parents = {path.rpartition(".")[0] for path in columns} & columns.keys()
        lists = tuple(f"{path}." for path in parents if columns[path].width or columns[path].are_labels)
        self._spare = [c for c in columns.values() if c.path not in taken and not c.path.startswith(lists)]

    def candidates(self, name: str, level: Match = Match.PLAIN) -> list[Values]:
        if name in self._has or name in self._stream.source.fields:
            return [column] if (column := self._has.get(name)) and level is Match.PLAIN else []
        named = [column for column in self._spare if match(name, column.path) is level]
        if name == "score":
            return [column for column in named if column.are_scores or column.width]
        return named if name in ("id", "ts") else [column for column in named if column.are_labels]

    def plain_sides(self) -> set[str]:
        sides = {side for side in _SIDES if self._holds(side) or self.candidates(side)}
        sides |= {"prediction"} if self.candidates("score") else set()
        return sides or set(filter(None, [side_of(self._stream.name)]))

    def run(self, others: list[set[str]], classes: set[str]) -> Advice:
        own, advice = self.plain_sides(), self._advice
        # A side that another source brings alone is not looked for here, where its name may be a feature's.
        wanted = [
            side
            for side in ("actual", "prediction")
            if not ({side} in others and (_OTHER[side] in own or {_OTHER[side]} not in others))
            or (own == {side})
        ]
        for side in wanted:
            self._choose_labels(side, self.candidates(side))
        for side in wanted:
            if side not in self._has:
                self._find_side(side, own, others)
        if "prediction" in wanted or self._holds("prediction"):
            self._find_scores(actual.classes if (actual := self._has.get("actual")) else classes)
        if (scores := self._has.get("score")) and np.isnan(scores.numbers).all():
            advice.unreadable = scores.path
        advice.sides = set(filter(self._holds, _SIDES))
        advice.needed = {"prediction", "actual", "id"} | (
            set() if "prediction" in self._has else {*_SIDES["prediction"]}
        )
        if "prediction" in advice.sides:
            for name in ("model", "version"):
                self._choose(name, self.candidates(name))
        if advice.sides:
            self._find_id(all(len(sides) == 2 for sides in others))
            self._find_time()
        return advice

    def _holds(self, side: str) -> bool:
        return any(name in self._has or name in self._advice.rivals for name in _SIDES[side])

    def _choose(self, name: str, found: list[Values], sure: bool = True, place: Any = None) -> None:
        if name in self._has or not found:
            return
        self._spare = [column for column in self._spare if column not in found]
        if len(found) > 1 and not place:
            self._advice.rivals[name] = [column.path for column in found]
            return
        self._advice.fields[name], self._has[name] = place or found[0].path, found[0]
        self._advice.unsure |= set() if sure else {name}

    def _choose_labels(self, side: str, found: list[Values], sure: bool = True) -> None:
        """Prefers the columns that are spelt as the other side is, and takes a number and its name as one."""
        theirs = {label for column in self.candidates(_OTHER[side]) for label in column.classes}
        found = [column for column in found if column.classes & theirs] or found
        if all(c.classes != found[0].classes and c.recodes(found[0]) for c in found[1:]):
            found = found[:1]
        self._choose(side, found, sure)

    def _find_side(self, side: str, own: set[str], others: list[set[str]]) -> None:
        """Looks among the names that say less, such as `label`, or `churn` beside `churn_pred`."""
        other, scores = self._has.get(_OTHER[side]), self.candidates("score")
        if side in self._advice.rivals or (self._holds(_OTHER[side]) and not all(others)):
            return  # A source that is still empty may bring it.
        if side == "actual" and own == {"prediction"} and not (self._holds("prediction") or scores):
            return  # Only the source's name says what it holds.
        names = [{"is", *words(column.path)} for column in (other, *scores) if column and side == "actual"]
        labels = [column for column in self._spare if column.are_labels]
        stems = [column for column in labels if any(set() < set(words(column.path)) < n for n in names)]
        if found := self.candidates(side, Match.EITHER_SIDE) or stems:
            self._choose_labels(side, found, bool(own or others) and _can_be(side, found[0], other, scores))
        elif not (scores and side == "prediction") and not (
            self._holds(_OTHER[side]) and any(side in each for each in others)
        ):
            found = self.candidates(side, Match.LOOSE)
            alike = [column for column in labels if other and column.classes == other.classes]
            self._choose_labels(side, [column for column in found if column in alike] or found, sure=False)
            if alike and not self._holds(side):
                self._advice.rivals[side] = [column.path for column in alike]

    def _find_scores(self, classes: set[str]) -> None:
        said = self._has.get("prediction")
        classes = classes | said.classes if said else classes
        is_stated = {
            "probabilities",
            "confidence",
        } & self._has.keys() or "score" in self._stream.source.fields
        if is_stated or ("prediction" in self._has and len(classes) > 2):
            return
        positive = positive_among(classes, self._stream.config.model(DEFAULT_MODEL).positive)
        found = self.candidates("score") or self.candidates("score", Match.LOOSE)
        family, is_named = ({}, False) if "score" in self._has else by_class(self._spare, classes)
        if lists := [column for column in found if column.width]:
            self._choose("probabilities", lists, classes <= set(map(str, range(lists[0].width))))
        elif is_named and positive in family and len(family) == 2 and (said or "0" in family):
            self._choose("score", [family[positive]])
        elif is_named and not said:
            self._choose("probabilities", [*family.values()], place={k: c.path for k, c in family.items()})
        elif family and not said:
            self._advice.rivals["score"] = [column.path for column in family.values()]
        elif said and (confident := [column for column in found if _is_confidence(column, said)]):
            sure = len(said.classes) > 1 or _says_confidence(confident[0])
            self._choose("confidence", confident, sure)
        elif said and positive:
            self._choose("score", [column for column in found if _gives(column, said)])
        elif (
            not said
            and len(classes - {"-1"}) <= 2
            and (found := [c for c in found if not _NEGATIVE.search(c.path)])
        ):
            if found[0].may_be_confidence and "score" not in self._has:
                self._advice.rivals["score"] = [column.path for column in found]
            else:
                is_plain = match("score", found[0].path) is Match.PLAIN and not _says_confidence(found[0])
                self._choose("score", found, is_plain and classes <= {"0", "1"})

    def _find_id(self, all_joined: bool) -> None:
        ids, said = self._has.get("id"), self._has.get("prediction") or self._has.get("score")
        if len(self._advice.sides) < 2:
            self._choose(
                "id", [column for column in self.candidates("id") if 2 * distinct(column) > column.filled]
            )
        elif all_joined and ids and said and "id" not in self._stream.source.fields:
            # Joined rows need no id, and one that names a fold or a batch would make many of them one.
            keys = [column for name in ("id", "model", "version") if (column := self._has.get(name))]
            repeats = distinct(*keys) < distinct(*keys, said) and 10 * distinct(*keys) <= ids.filled
            if repeats and self._stream.replace(fields=self._advice.fields | {"id": None}).predictions:
                self._advice.fields["id"] = None

    def _find_time(self) -> None:
        for level in (Match.PLAIN, Match.LOOSE) if "ts" not in self._has else ():
            shares = {
                column: self._share_of_times(column.path) for column in self.candidates("ts", level)[:5]
            }
            if found := [column for column, share in shares.items() if share >= _MOSTLY]:
                self._choose("ts", found, level is Match.PLAIN and shares[found[0]] == 1)
                return

    def _share_of_times(self, path: str) -> float:
        """Returns the share of the values at a path that the decoder reads as times."""
        only = dict.fromkeys(self._stream.fields) | {"id": path, "ts": path, "actual": {"value": 1}}
        tried = replace(self._stream, source=self._stream.source.model_copy(update={"fields": only}))
        if tried.refusals:
            return _MOSTLY if "date_format" in tried.refusals[0] else 0
        rejected = Counter(tried.counters.rejected)
        return 1 - (rejected["bad_time"] + rejected["future"]) / max(
            1, tried.counters.read - rejected["no_id"]
        )


def _can_be(side: str, label: Values, other: Values | None, scores: list[Values]) -> bool:
    """Returns whether a column whose name suits both sides can only be this one.

    One that repeats the outcome, or follows from the score, may be the other, and would give an MCC of 1.
    """
    if other and not (label.classes <= other.classes or other.classes <= label.classes):
        return False
    if side == "actual":
        return bool(other) or not any(s.may_be_confidence or s.separation(label) == 1 for s in scores)
    follows = (
        len(label.classes) != 2 or not scores or any(s.may_be_confidence or _gives(s, label) for s in scores)
    )
    return follows and not (other and label.recodes(other))


def _gives(scores: Values, predicted: Values) -> bool:
    return (scores.separation(predicted) or 0) >= _AGREEING


def _says_confidence(scores: Values) -> bool:
    return "conf" in scores.path.lower()


def _is_confidence(scores: Values, predicted: Values) -> bool:
    """Returns whether the scores are each predicted class's own probability."""
    if not scores.may_be_confidence or match("score", scores.path) is not Match.PLAIN:
        return False
    separation = scores.separation(predicted)
    if separation is None:
        return _says_confidence(scores) or all(polarity(label) is False for label in predicted.classes)
    return separation < 0.99
