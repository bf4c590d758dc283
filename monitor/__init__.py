"""Joins predictions to outcomes, tracks the MCC of each model, and says when it drops.

For notebooks: `from monitor import measure, replay`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from monitor.backtest import replay
    from monitor.stats.measure import measure

__all__ = ["measure", "replay"]
_HOMES = {"measure": "monitor.stats.measure", "replay": "monitor.backtest"}


def __getattr__(name: str) -> object:
    """Imports them only when asked, since every command imports this package."""
    if name not in _HOMES:
        raise AttributeError(f"module 'monitor' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
