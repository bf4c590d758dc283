"""Guesses which field a user's own name stands for. A guess only ever feeds a suggestion."""

import re
from collections.abc import Iterable

# For each field, the words that suggest it, the strongest first.
_WORDS = {
    "id": "id uuid guid key ref reference number no",
    "ts": "ts timestamp datetime time at date day",
    "actual": "actual outcome truth true target observed real label is y class result status",
    "score": "score probability proba prob confidence risk p",
    "prediction": "prediction predicted pred yhat hat decision verdict output label class result",
    "model": "model",
    "version": "version",
}
# Where a name has words of two fields, as `predicted_label` and `model_id` do, the earlier of these decides.
_DECIDING = {
    "ts": "ts timestamp datetime time at date",
    "version": "version",
    "actual": "actual outcome truth true",
    "score": "score probability proba prob confidence",
    "prediction": "prediction predicted pred hat",
    "model": "model",
}


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def likely(field: str, names: Iterable[str]) -> list[str]:
    """Returns the names that may mean the field, the likeliest first."""
    ranked = [(rank, name) for name in names if (rank := _rank(field, words(name)))]
    return [name for _, name in sorted(ranked, key=lambda pair: pair[0])]


def _rank(field: str, said: list[str]) -> tuple[int, int] | None:
    decided = next((other for other, own in _DECIDING.items() if set(own.split()) & set(said)), field)
    if said[-1:] == ["id"] and decided != "model":
        decided = "id"
    places = [place for place, word in enumerate(_WORDS.get(field, "").split()) if word in said]
    return (places[0], len(said)) if places and decided == field else None


def side_of(name: str) -> str | None:
    """Returns `prediction` or `actual` if the name of a topic or file suggests that it holds those."""
    last = name.lower().rpartition("/")[2]
    if re.search("outcome|label|truth|actual|feedback|chargeback", last):
        return "actual"
    return "prediction" if re.search("pred|infer|scor", last) else None
