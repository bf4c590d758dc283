"""How long a feed may be silent, going by the silences that it has had."""

from msgspec import Struct, field

from monitor.core.times import DAY, HOUR, MINUTE, YEAR, moment

WEEK = 7 * DAY
LULL = 10 * MINUTE  # a shorter silence is not worth remembering
TERM = 5 * WEEK  # long enough to hold a monthly file
_HOURS = WEEK // HOUR
_NEARBY = 2 * HOUR  # covers summer time, and a shift that ends a little early
NIGHT = 36 * HOUR  # also a daily file that comes late, or a day off
_LONG_WEEKEND = 4 * DAY
_SEASON = 5 * WEEK  # how far a yearly break may move
_SATURDAY = 5


def grace(start: int) -> int:
    """Returns how long to wait where nothing is known: a night, or a weekend if one begins meanwhile."""
    days = (moment(start + wait).weekday() for wait in (0, NIGHT - 1))
    return _LONG_WEEKEND if max(days) >= _SATURDAY else NIGHT


def _hours_of_week(start: int, end: int) -> int:
    """Returns a bit for each hour of the week that the span touches."""
    length = min(end // HOUR - start // HOUR + 1, _HOURS)
    bits = ((1 << length) - 1) << (start // HOUR % _HOURS)
    return (bits | bits >> _HOURS) & ((1 << _HOURS) - 1)


class Lulls(Struct, array_like=True):
    longest: int = 0
    hours: int = 0


class Rhythm(Struct, array_like=True):
    """A feed's silences in the last two terms of five weeks in which it was active, and its yearly breaks."""

    first: int = 0
    last: int = 0  # the end of the latest step that brought anything
    recent: Lulls = field(default_factory=Lulls)
    earlier: Lulls = field(default_factory=Lulls)
    breaks: list[tuple[int, int]] = field(default_factory=list)  # the start and length of a year's long ones
    events: int = 0

    def add(self, start: int, end: int, events: int) -> None:
        """Takes in a burst of events, which lies within one term."""
        if not self.last:
            self.first = self.last = start
        if start - self.last >= max(_LONG_WEEKEND, 2 * self.longest):
            kept = (earlier for earlier in self.breaks if self.last - earlier[0] <= YEAR + _SEASON)
            self.breaks = [*kept, (self.last, start - self.last)]
        if start // TERM > (self.last - 1) // TERM:
            self.earlier, self.recent = self.recent, Lulls()
        if start - self.last >= LULL:
            self.recent.longest = max(self.recent.longest, start - self.last)
            self.recent.hours |= _hours_of_week(self.last, start)
        self.last = max(self.last, end)
        self.events += events

    @property
    def longest(self) -> int:
        return max(self.recent.longest, self.earlier.longest)

    @property
    def known(self) -> bool:
        return self.last - self.first >= WEEK

    @property
    def sparse(self) -> bool:
        """Whether it has under one event an hour. Such a feed pauses more often than it fails."""
        return self.events < max(self.last - self.first, DAY) / HOUR

    def allowed_silence(self, step: int) -> int:
        """Returns how long the silence that follows `last` may be."""
        last_year = (length for start, length in self.breaks if abs(self.last - YEAR - start) <= _SEASON)
        usual = max([self.longest, *last_year]) + step
        far_longer = usual + min(3 * usual, max(usual, NIGHT))
        if not self.known:
            return max(far_longer, grace(self.last))
        around_now = _hours_of_week(self.last - _NEARBY, self.last + _NEARBY)
        busy = not (self.recent.hours | self.earlier.hours) & around_now
        return max(3 * LULL, 3 * step if busy else far_longer)
