"""What the alert step is handed: the settings, and functions that look up the past."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from typing import Protocol

from monitor.alerts.alert import Alert
from monitor.core.counts import Cells, Clock, Delays, Predictions, Resolution
from monitor.rules.context import Context
from monitor.rules.signal import Severity


class StoredCounts(Protocol):
    """The stored counts."""

    def pairs(
        self, series: list[int], start: int, end: int, clock: Clock | None, resolution: Resolution = ...
    ) -> Cells: ...
    def predictions(self, models: list[int], start: int, end: int) -> Predictions: ...
    def delays(self, models: list[int], start: int, end: int) -> Delays: ...


@dataclass(frozen=True)
class Environment:
    context: Context
    past: StoredCounts
    baseline: Callable[[int, int], Cells]  # Returns the pairs of a series' baseline, from before a time.
    # Returns the channels for a model, a severity, a rule and a segment.
    route: Callable[[str | None, Severity, str, str | None], list[str]]
    new_id: Callable[[], int]
    alerts_url: str
    filtered: Set[str] = frozenset()  # the channels that hear only of the alerts routed to them

    def channels_of(self, alert: Alert) -> list[str]:
        return self.route(alert.model, alert.severity, alert.rule, alert.segment)
