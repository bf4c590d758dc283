"""What a user's own name for a column or path says about the field that it holds."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache


class Match(IntEnum):
    PLAIN = 1  # such as `y_true`
    EITHER_SIDE = 2  # such as `label`, which may be predicted or actual
    LOOSE = 3  # such as `status`


_PREDICTED = "prediction predictions predicted predict pred preds hat yhat ypred"
_TRUE = "actual actuals true truth groundtruth gold gt ytrue ytest yval correctlabel correctclass"
_PROBABLE = "probability probabilities proba probas prob probs confidence conf yscore"
_LABEL = "label labels class y"
_OF_A_LABEL = f"{_LABEL} name id idx index value category encoded str int"
_NO_LABEL = f"{_PROBABLE} score id correct error match count positive negative"
# For each field: the words that settle it, those that do so only among the next, and those that rule it out.
_WORDS = {
    "id": ("id uuid guid", "key ref reference number no", "", "model"),
    "ts": (
        "",
        "ts timestamp datetime time date day at on",
        f"{_PREDICTED} event created scored inference request logged labelled labeled reviewed stamp utc ms",
        "birth born",
    ),
    "model": ("", "model classifier algorithm estimator", "name id ml used type", ""),
    "version": ("", "version", "model", ""),
    "score": (f"{_PROBABLE} {_PREDICTED}", "score scores p risk logits", "y model positive pos", _TRUE),
    "prediction": (_PREDICTED, "", "", f"{_TRUE} {_NO_LABEL}"),
    "actual": (
        _TRUE,
        "target targets outcome observed obs real expected reference",
        _OF_A_LABEL,
        f"{_PREDICTED} {_NO_LABEL}",
    ),
}
_HINTS = {
    "prediction": f"{_LABEL} decision verdict output result guess",
    "actual": f"{_LABEL} is result status verdict",
}


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


@lru_cache(10_000)
def match(field: str, name: str) -> Match | None:
    """Returns how well the name suits the field, if at all."""
    telling, usual, beside, against = (set(group.split()) for group in _WORDS[field])
    said, last = set(words(name)), set(words(name.rpartition(".")[2]) or words(name))
    if (together := "".join(words(name))) in telling:
        return Match.PLAIN
    if said & set(_LABEL.split()):
        said -= {"id"}  # `label_id` is the number of a class
    if said & against or not together:
        return None
    if said & telling or (last & usual and last <= usual | beside and field != "id"):
        return Match.PLAIN
    if field in _HINTS and last & set(_LABEL.split()) and last <= set(_OF_A_LABEL.split()):
        return Match.EITHER_SIDE
    return Match.LOOSE if said & (usual | set(_HINTS.get(field, "").split())) else None


def has_role(name: str) -> bool:
    return any(match(field, name) for field in _WORDS)


def likely(field: str, names: Iterable[str]) -> list[str]:
    """Returns the names that may mean the field, the likeliest first."""
    suiting = [name for name in names if match(field, name)]
    return sorted(suiting, key=lambda name: (match(field, name), len(words(name))))


def side_of(name: str) -> str | None:
    """Returns `prediction` or `actual` if the name of a topic or file suggests that it holds those."""
    last = name.lower().rpartition("/")[2]
    if re.search("outcome|label|truth|actual|feedback|chargeback", last):
        return "actual"
    return "prediction" if re.search("pred|infer|scor", last) else None


def polarity(label: str) -> bool | None:
    """Returns True for a label that means yes, False for one that means no, and otherwise None."""
    if label in ("1", "yes", "y", "t", "positive", "pos"):
        return True
    starts_with_no = words(label)[:1] in (["no"], ["not"], ["non"])  # such as `not_fraud`
    return False if starts_with_no or label in ("0", "-1", "n", "f", "negative", "neg") else None
