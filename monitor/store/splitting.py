"""Splits large statements into smaller ones, on a server whose `statement_timeout` has cancelled one."""

from itertools import pairwise

from sqlalchemy import Connection

_MOST_PARTS = 1024
_SUCCESSES_TO_GROW = 200


class Splitting:
    """Into how many parts a database's large statements are split. That is one, until one times out."""

    def __init__(self) -> None:
        self.parts = 1
        self._successes = 0

    def timed_out(self) -> bool:
        """Makes statements a quarter of their size. Returns False if they can be no smaller."""
        before, self.parts, self._successes = self.parts, min(4 * self.parts, _MOST_PARTS), 0
        return self.parts > before

    def succeeded(self) -> None:
        """Lets statements grow back slowly, since the server may only have been busy."""
        self._successes += 1
        if self._successes >= _SUCCESSES_TO_GROW:
            self.parts, self._successes = max(self.parts // 2, 1), 0


def parts(db: Connection) -> int:
    splitting: Splitting = db.get_execution_options()["splitting"]
    return splitting.parts


def size(db: Connection, usual: int) -> int:
    """Returns how much to do at once, where `usual` is the most on a server that cancels nothing."""
    return max(usual // parts(db), 1)


def ranges(db: Connection, start: int, end: int, least: int = 1) -> list[tuple[int, int]]:
    """Returns the integers from `start` up to `end`, as a range of `least` or more for each statement."""
    count = min(parts(db), max((end - start) // least, 1))
    return list(pairwise(start + (end - start) * i // count for i in range(count + 1)))
