"""The rules: counts in, signals out. Each is one file, does no I/O and reads no clock."""

from importlib import import_module
from typing import Any

from monitor.core.errors import UsageError
from monitor.core.nearest import nearest
from monitor.rules.rule import Rule

# In order of precedence: of alerts that are equally urgent, the first explains the others.
_NAMES = [
    "behind",
    "gap",
    "rejects",
    "no_predictions",
    "unmatched",
    "no_outcomes",
    "limit",
    "undefined",
    "drop",
    "class_drop",
    "floor",
    "prediction_shift",
    "estimated_drop",
    "class_mix",
]


def _load(name: str) -> type[Rule[Any]]:
    """Returns the rule that the module of this name defines."""
    classes = (each for each in vars(import_module(f"{__name__}.{name}")).values() if isinstance(each, type))
    return next(each for each in classes if issubclass(each, Rule) and vars(each).get("name") == name)


RULES = {name: _load(name) for name in _NAMES}
RANKS = {name: rank for rank, name in enumerate(RULES)}


def rule_named(name: str) -> type[Rule[Any]]:
    """Returns the rule that a person means, or refuses the name."""
    if name not in RULES:
        meant = nearest(name, RULES)
        advice = f"did you mean {meant}?" if meant else f"choose from {', '.join(sorted(RULES))}"
        raise UsageError(f"No rule is called {name[:60]!r}; {advice}")
    return RULES[name]
