"""What the settings expect at each place in the file."""

from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, SecretStr

from monitor.config.document import Place
from monitor.config.models import Model
from monitor.config.root import Config


def _choices(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _choices(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [choice for member in get_args(annotation) for choice in _choices(member)]
    return [annotation]


def keys(types: list[Any]) -> dict[str, Any]:
    """The settings that these types have, each with its own type."""
    sections = (each for each in types if isinstance(each, type) and issubclass(each, BaseModel))
    return {
        field.alias or name: dict[str, Model] if (section, name) == (Config, "models") else field.annotation
        for section in sections
        for name, field in section.model_fields.items()
    }


def _inside(types: list[Any], key: str | int, value: Any) -> list[Any]:
    """The types that the value under a key may have."""
    members = [
        get_args(each)[get_origin(each) is dict] for each in types if get_origin(each) in (dict, tuple)
    ]
    choices = [choice for each in members or [keys(types).get(str(key), Any)] for choice in _choices(each)]
    stated = value.get("type") if isinstance(value, dict) else None
    return [each for each in choices if stated in get_args(keys([each]).get("type"))] or choices


def follow(data: Any, place: Place) -> tuple[Place, list[Any]]:
    """The part of a place that is in the file, and the types expected there.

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
    """A setting with nothing after its colon keeps its default, unless nothing is a value that it takes."""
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
