"""Events from a watched file, which gives its own time to the rows that state none."""

from dataclasses import dataclass

from monitor.core.events import NO_TIME, Events


@dataclass(frozen=True)
class WatchedEvents(Events):
    default_at: int = NO_TIME  # microseconds
