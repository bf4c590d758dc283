"""What pydantic refuses, put into words that name the value and the way out, and never a secret."""

import re
from collections.abc import Collection
from functools import reduce
from operator import getitem

from pydantic_core import ErrorDetails

from monitor.config import schema
from monitor.config.document import Document, Place
from monitor.core.nearest import nearest

_SECTION = "expected `key: value` entries here, indented or in braces"
_WORDING = {
    "model_type": _SECTION,
    "model_attributes_type": _SECTION,
    "dict_type": _SECTION,
    "tuple_type": "expected a list here, with a dash before each item or in [brackets]",
    "string_type": "expected one value here",
    "too_short": "the list cannot be empty",
}
# A value of the wrong shape may be a secret in the wrong place, so only these kinds of mistake quote theirs.
_QUOTED = re.compile(r"(int|float|bool)_|greater_|less_|finite_|literal_|enum")


def hint(name: str, valid: Collection[str]) -> str:
    if meant := nearest(name, valid):
        return f"did you mean {meant}?"
    return f"choose from {', '.join(sorted(valid))}" if valid else "there are none"


def explain(error: ErrorDetails, place: Place, document: Document) -> None:
    """Note a validation error in the document, where it is about `place`."""
    kind = error["type"]
    found, types = schema.follow(document.data, place)
    if kind == "extra_forbidden":
        valid = schema.keys(schema.follow(document.data, found[:-1])[1])
        document.note(found, f"unknown key; {hint(str(place[-1]), valid)}")
    elif kind == "missing":
        document.note((*found, place[-1]), "this is required")
    elif kind.startswith("union_tag"):
        valid = {tag: None for each in types for tag in schema.keys([each])["type"].__args__}
        stated = error.get("ctx", {}).get("tag", "")
        document.note(
            (*found, "type"), f"{'unknown type' if stated else 'this is required'}; {hint(stated, valid)}"
        )
    else:
        document.note(found, _WORDING.get(kind) or _about_a_value(error, found, document))


def _about_a_value(error: ErrorDetails, place: Place, document: Document) -> str:
    text = error["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    text = text.partition(", unable to ")[0]
    typed = document.typed.get(place)
    types = schema.follow(document.data, place)[1]
    if typed is None or schema.is_secret(types):
        return text
    value = reduce(getitem, place, document.data)
    if value and value != typed:  # what came from the environment is not repeated
        text = text.replace(repr(value), repr(typed))
    if _QUOTED.match(error["type"]):
        return f"{text}, not {typed!r}"
    return f"{text} (it is {typed!r})" if int in types and typed not in text else text
