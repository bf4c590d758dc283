"""What a mistyped name was meant to be."""

from collections.abc import Iterable
from difflib import get_close_matches

from monitor.core.labels import MAX_LENGTH


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Returns the most similar name, ignoring case, if it reaches `cutoff`: 0 for any, 1 for the same."""
    folded = {each.casefold(): each for each in known}
    close = get_close_matches(name[: 2 * MAX_LENGTH].casefold(), folded, n=1, cutoff=cutoff)
    return folded[close[0]] if close else None
