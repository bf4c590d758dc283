"""Words pydantic's errors so that they name the value and the way out, and never a secret."""

import re
from collections.abc import Collection, Mapping
from functools import reduce
from operator import getitem
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic_core import ErrorDetails

from monitor.config.document import Document, Place
from monitor.config.models import Model
from monitor.config.root import Config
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
    """Notes a validation error about `place` in the document."""
    kind = error["type"]
    found, types = follow(document.data, place)
    if kind == "extra_forbidden":
        valid = keys(follow(document.data, found[:-1])[1])
        document.note(found, f"unknown key; {hint(str(place[-1]), valid)}")
    elif kind == "missing":
        document.note((*found, place[-1]), "this is required")
    elif kind.startswith("union_tag"):
        valid = {tag: None for each in types for tag in keys([each])["type"].__args__}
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
    types = follow(document.data, place)[1]
    if typed is None or is_secret(types):
        return text
    value = reduce(getitem, place, document.data)
    if value and value != typed:  # what came from the environment is not repeated
        text = text.replace(repr(value), repr(typed))
    if _QUOTED.match(error["type"]):
        return f"{text}, not {typed!r}"
    return f"{text} (it is {typed!r})" if int in types and typed not in text else text


def _choices(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _choices(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [choice for member in get_args(annotation) for choice in _choices(member)]
    return [annotation]


def keys(types: list[Any]) -> dict[str, Any]:
    """Returns the settings that these types have, each with its own type."""
    sections = (each for each in types if isinstance(each, type) and issubclass(each, BaseModel))
    return {
        field.alias or name: dict[str, Model] if (section, name) == (Config, "models") else field.annotation
        for section in sections
        for name, field in section.model_fields.items()
    }


def _inside(types: list[Any], key: str | int, value: Any) -> list[Any]:
    """Returns the types that the value under a key may have."""
    members = []
    for each in types:
        if get_origin(each) is dict:
            members.append(get_args(each)[1])
        elif get_origin(each) is tuple:
            members.append(get_args(each)[0])
    choices = [choice for each in members or [keys(types).get(str(key), Any)] for choice in _choices(each)]
    stated = value.get("type") if isinstance(value, dict) else None
    return [each for each in choices if stated in get_args(keys([each]).get("type"))] or choices


def follow(data: Any, place: Place) -> tuple[Place, list[Any]]:
    """Returns the part of a place that is in the file, and the types expected there.

    The places that pydantic reports also name the members of unions, which mean nothing to the reader.
    """
    found: Place = ()
    types: list[Any] = [Config]
    for key in place:
        held = dict(enumerate(data)) if isinstance(data, list) else data
        if isinstance(held, Mapping) and key in held:
            data = held[key]
            found, types = (*found, key), _inside(types, key, data)
    return found, types


def is_secret(types: list[Any]) -> bool:
    return any(each is SecretStr or is_secret(list(get_args(each))) for each in types)


def without_blanks(data: Any, types: list[Any]) -> Any:
    """Drops each setting that has nothing after its colon, unless null is a value that it takes."""
    if isinstance(data, list):
        return [without_blanks(item, _inside(types, index, item)) for index, item in enumerate(data)]
    if not isinstance(data, dict):
        return data
    kept = {}
    for key, value in data.items():
        expected = _inside(types, key, value)
        if value is not None or NoneType in expected:
            kept[key] = without_blanks(value, expected)
        elif key not in keys(types):
            kept[key] = {} if keys(expected) else None
    return kept
