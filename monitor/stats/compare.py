"""Whether two MCCs differ by more than sampling noise."""

from math import hypot
from typing import TypedDict

from monitor.stats.measure import Adjusted, Measure


class Comparison(TypedDict):
    """The second MCC less the first, with its 95% interval. All are None if either is undefined."""

    difference: float | None
    low: float | None
    high: float | None
    significant: bool | None  # the interval leaves out 0


def compare(first: Measure | Adjusted, second: Measure | Adjusted) -> Comparison:
    """Returns the difference, and an interval made from the two by the MOVER method, which keeps their skew.

    The samples are taken to be independent. For two models that scored the same ids and tend to err
    together, the interval is wider than it need be.
    """
    a, b = _with_margins(first), _with_margins(second)
    if a is None or b is None:
        return Comparison(difference=None, low=None, high=None, significant=None)
    a_mcc, a_below, a_above = a
    b_mcc, b_below, b_above = b
    difference = b_mcc - a_mcc
    low, high = difference - hypot(b_below, a_above), difference + hypot(b_above, a_below)
    return Comparison(difference=difference, low=low, high=high, significant=not low <= 0 <= high)


def _with_margins(measure: Measure | Adjusted) -> tuple[float, float, float] | None:
    """Returns the MCC, and how far its interval reaches below and above it."""
    mcc, low, high = measure["mcc"], measure["mcc_low"], measure["mcc_high"]
    return None if mcc is None or low is None or high is None else (mcc, mcc - low, high - mcc)
