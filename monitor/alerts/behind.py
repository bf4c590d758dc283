"""The rule that watches the monitor itself: its counts are far from complete, and not gaining."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

from monitor.alerts.alert import Alert, Reason, Rule, Severity
from monitor.alerts.message import new_key
from monitor.core.times import MINUTE, format_duration


class Reading(NamedTuple):
    now: float
    watermark: float | None  # None until the counts have first been complete
    lag: int  # events that wait to be read
    trouble: str | None  # what stops the monitor, if it knows


class Behind:
    def __init__(self, severity: Severity | None = "page", limit: float = 5 * MINUTE) -> None:
        """With no severity it only resolves what is open."""
        self.open: Alert | None = None
        self._severity = severity
        self._limit = limit
        self._watching_since = 0.0
        self._recent: deque[Reading] = deque()

    def observe(self, reading: Reading) -> Alert | None:
        """The alert, if it fires or resolves with this reading."""
        self._remember(reading)
        now, watermark = reading.now, reading.watermark
        # Half the limit, so that a monitor which hovers at the limit does not page again and again.
        if self.open and watermark is not None and now - watermark <= self._limit / 2:
            ended, self.open = self.open, None
            return _resolved(ended, int(now))
        if not self.open and self._severity and self.is_stuck():
            self.open = _fired(reading, self._severity, watermark or self._watching_since)
            return self.open
        return None

    def rest(self) -> None:
        """The next reading begins a new watch."""
        self._recent.clear()

    def is_stuck(self) -> bool:
        """A backlog is gaining, however large, while its lag stays under the peak of the last minutes."""
        now, watermark, lag, _ = self._recent[-1]
        overdue = now - max(watermark or 0, self._watching_since) > self._limit
        return overdue and lag >= max(reading.lag for reading in self._recent)

    def _remember(self, reading: Reading) -> None:
        # After a start, a suspended machine or a step of the clock, the monitor gets time to catch up.
        if not self._recent or abs(reading.now - self._recent[-1].now) > max(self._limit, MINUTE):
            self._watching_since = reading.now
            self._recent.clear()
        self._recent.append(reading)
        while self._recent[0].now < reading.now - self._limit:
            self._recent.popleft()


def _fired(reading: Reading, severity: Severity, since: float) -> Alert:
    slow = (
        f"{reading.lag:,} events wait, and it is not gaining on them"
        if reading.lag
        else "reading has stalled"
    )
    return Alert(
        model=None,
        rule=Rule.BEHIND,
        severity=severity,
        incident=new_key(),
        began_at=int(since),
        fired_at=int(reading.now),
        summary=f"The monitor is {format_duration(reading.now - since)} behind: {reading.trouble or slow}",
        details=["No model is being judged until it catches up, so other alerts may come late."],
        facts={"lag": reading.lag, "cause": reading.trouble},
    )


def _resolved(alert: Alert, now: int) -> Alert:
    summary = f"The monitor has caught up, after {format_duration(now - alert.began_at)} behind"
    return replace(alert, resolved_at=now, reason=Reason.RECOVERED, summary=summary, details=[alert.summary])
