"""The templates, and what they may call. Everything that they print is escaped."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from monitor.core import figures
from monitor.core.times import rfc3339
from monitor.query.caveats import ADJUSTING, caveats
from monitor.query.periods import UTC
from monitor.web.pages import words
from monitor.web.pages.matrix import Matrix

_FILTERS = (
    *(figures.figure, figures.signed, figures.percent, figures.number, figures.compact, figures.counted),
    *(words.duration, words.period, words.time, words.in_zone, words.prose, words.epoch, rfc3339),
)

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {each.__name__: each for each in _FILTERS}


@cache
def static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text("utf-8")


_templates.globals |= {"link": words.link, "stretch": words.stretch, "WHY_UNDEFINED": words.WHY_UNDEFINED}
_templates.globals |= {
    "ADJUSTING": ADJUSTING,
    "caveats": caveats,
    "Matrix": Matrix,
    "static": static,
    "UTC": UTC,
}


def render(template: str, **values: Any) -> str:
    return _templates.get_template(f"{template}.html").render(values)
