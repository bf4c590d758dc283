"""The kinds of value that settings take."""

from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainValidator

from monitor.core import labels
from monitor.core.times import parse_duration


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True, hide_input_in_errors=True
    )


class Window(NamedTuple):
    """The last so many seconds, or the latest buckets that hold at least so many pairs."""

    name: str
    seconds: int = 0
    pairs: int = 0


def _window(value: object) -> Window:
    if isinstance(value, Window):
        return value
    name = str(value).strip()
    window = Window(name, pairs=int(name)) if name.isdecimal() else Window(name, parse_duration(name))
    if not (window.seconds or window.pairs):
        raise ValueError("a window cannot be empty; give a duration such as 24h, or a number of pairs")
    return window


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


# Lets one value stand for a list of one.
OneOrMore = BeforeValidator(_listed)
Duration = Annotated[
    int, BeforeValidator(lambda value: 0 if str(value) == "0" else parse_duration(str(value)))
]
Label = Annotated[str, BeforeValidator(labels.canonical)]
Name = Annotated[str, AfterValidator(labels.composed)]
WindowSetting = Annotated[Window, PlainValidator(_window)]
