"""`behind`: the monitor's own counts are far from complete, and it is not gaining."""

from collections import deque
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from monitor.core.profile import Subject
from monitor.core.settings import Duration
from monitor.core.times import MINUTE, format_duration
from monitor.rules.context import Context
from monitor.rules.rule import Rule, RuleSettings
from monitor.rules.signal import Cleared, Raised
from monitor.rules.wording import Case


class BehindSettings(RuleSettings):
    after: Annotated[Duration, Field(ge=5)] = 5 * MINUTE


def behind_after(settings_of: Callable[[str], Any]) -> int:
    """Returns how many seconds the counts may fall behind, given each model's settings."""
    return int(settings_of("*").behind.after)


class LagReading(NamedTuple):
    now: float
    watermark: float | None  # None until the counts have first been complete
    lag: int  # events that wait to be read
    cause: str | None  # what stops the monitor, if it knows


class Behind(Rule[BehindSettings]):
    """It must work when no block is evaluated, so the watchdog shows it readings by the wall clock."""

    name = "behind"
    settings_type = BehindSettings
    kind = "monitor"
    feed_wide = True
    rewinds = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.limit = self.settings(None).after
        self._watching_since = 0.0
        self._recent: deque[LagReading] = deque()

    def observe(self, reading: LagReading) -> Raised | Cleared | None:
        """Returns what holds at this reading, or None between stuck and caught up."""
        self._remember(reading)
        now, watermark = int(reading.now), reading.watermark
        # Half the limit, so that a monitor which hovers at the limit does not page again and again.
        if watermark is not None and reading.now - watermark <= self.limit / 2:
            return Cleared(now, Subject(), self.name)
        if not self._is_stuck(reading):
            return None
        facts = {"lag": reading.lag, "cause": reading.cause}
        return Raised(now, Subject(), self.name, int(watermark or self._watching_since), "page", facts)

    def reset(self) -> None:
        """Makes the next reading begin a new watch."""
        self._recent.clear()

    def _is_stuck(self, reading: LagReading) -> bool:
        """A backlog is gaining, however large, while its lag stays under the peak of the last minutes.

        While something stops it, a falling lag only shows that the other partitions are being read.
        """
        overdue = reading.now - max(reading.watermark or 0, self._watching_since) > self.limit
        is_gaining = reading.lag < max(earlier.lag for earlier in self._recent)
        is_stopped = all(each.cause for each in self._recent if each.now >= reading.now - self.limit / 2)
        return overdue and (is_stopped or not is_gaining)

    def _remember(self, reading: LagReading) -> None:
        # After a start, a suspended machine or a step of the clock, the monitor gets time to catch up.
        if not self._recent or abs(reading.now - self._recent[-1].now) > max(self.limit, MINUTE):
            self._watching_since = reading.now
            self._recent.clear()
        self._recent.append(reading)
        while self._recent[0].now < reading.now - self.limit:
            self._recent.popleft()

    @classmethod
    def summary(cls, case: Case) -> str:
        lag, cause = case.facts["lag"], case.facts["cause"]
        slow = f"{lag:,} events wait, and it is not gaining on them" if lag else "reading has stalled"
        return f"The monitor is {format_duration(case.at - case.began_at)} behind: {cause or slow}"

    @classmethod
    def recovery(cls, seconds: int) -> str:
        return f"The monitor has caught up, after {format_duration(seconds)} behind"

    @classmethod
    def advice(cls, case: Case) -> str:
        return "No model is being judged until it catches up, so other alerts may come late."
