"""Turns scores into whole numbers that add up: a bin, and an excess that places the score within it.

Bins and excesses are stored for good, so any change to them needs a migration.
"""

import numpy as np
from numpy.typing import NDArray

from monitor.core.columns import Floats, Ints, Mask

Scores32 = NDArray[np.float32]
Ints32 = NDArray[np.int32]

OFF_SCALE = 0  # the bin, and the band, of whatever is not a probability

# A float32 is an exponent and 23 bits that run evenly through that octave. So the bits of a score's
# distance from the nearer end of [0, 1] are a scale as fine near 0 and 1 as the score itself.
_OCTAVE = 1 << 23
_HALF = int(np.float32(0.5).view(np.int32))
_NARROWEST = 16  # no bin has fewer bits of that scale
_PLACE_BITS, _MARK_BITS = 12, 8


def _bins_per_octave(octave: int) -> int:
    """For distances from 2 ** -octave to twice that: 1/512 wide in the middle, and thinning in the tails."""
    return max(512 >> octave, 16) if octave <= 16 else 4 if octave <= 32 else 1


def _widths() -> Ints:
    counts = np.array([_bins_per_octave(octave) for octave in range(127, 1, -1)])
    lower = np.repeat(_OCTAVE // counts, counts)
    return np.concatenate([[_OCTAVE], lower, lower[::-1], [_OCTAVE]])  # off scale, two halves, exactly 1


def _edges(widths: Ints) -> Floats:
    rank = np.cumsum(widths[:-1]) - _OCTAVE
    distance = np.minimum(rank, 2 * _HALF - rank).astype(np.int32).view(np.float32).astype(float)
    return np.concatenate([[0], np.where(rank < _HALF, distance, 1 - distance), [np.nextafter(1, 2)]])


_WIDTHS = _widths()
BINS = len(_WIDTHS)
EDGES = _edges(_WIDTHS)  # bin i holds EDGES[i] <= score < EDGES[i + 1]
_BIN = np.repeat(np.arange(BINS, dtype=np.int32), _WIDTHS >> _NARROWEST)
_SPARE_BITS = (np.log2(_WIDTHS).astype(np.int32) - _PLACE_BITS)[_BIN]

# The lowest bits of an excess are a mark that does not average: see `all_equal`.
_PLACES = np.arange(1 << _PLACE_BITS, dtype=np.int32)
_EXCESS = (_PLACES << _MARK_BITS) + _PLACES**2 % 251


def _rank(scores: Scores32) -> Ints32:
    """A number that grows with the score, and is 0 off the scale."""
    scores, half = np.asarray(scores, np.float32), np.float32(0.5)
    rank = np.minimum(np.abs(scores), half).view(np.int32)
    rank -= np.minimum(1 - scores, half).view(np.int32)
    rank += _HALF + _OCTAVE
    rank *= (scores >= 0) & (scores <= 1)
    return rank


def quantise(scores: Scores32) -> tuple[Ints32, Ints32]:
    """Each score's bin, below BINS, and its excess, below 2 ** 20."""
    rank = _rank(scores)
    coarse = (rank >> _NARROWEST).astype(np.intp)
    rank >>= _SPARE_BITS.take(coarse)
    return _BIN.take(coarse), _EXCESS.take(rank & (len(_PLACES) - 1))


def place(n: Ints, excess: Ints) -> Floats:
    """Where the mean of a bin's n scores lies, from 0 at its lower edge to 1 at its upper."""
    return excess / np.maximum(n, 1) / (1 << _PLACE_BITS + _MARK_BITS)


def all_equal(n: Ints, excess: Ints) -> Mask:
    """Whether a bin's n scores are tied, which ranking metrics need to know.

    Tied scores sum to n times the excess of their mean. The marks of different ones almost never do.
    """
    mean = (place(n, excess) * len(_PLACES)).astype(np.intp)
    tied: Mask = excess == n * _EXCESS.take(mean, mode="clip")
    return tied


# Tenths in the middle, and ratios towards the ends, where the scores of a rare class crowd.
_BAND_STARTS = [0, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.99, 0.999]
BANDS = len(_BAND_STARTS) + 1
BAND_OF_BIN = np.searchsorted(quantise(np.array(_BAND_STARTS, np.float32))[0], np.arange(BINS), "right")
_BAND = BAND_OF_BIN.astype(np.int32)[_BIN]


def band(scores: Scores32) -> Ints32:
    """Each score's band, a run of whole bins: 1 to 20, or 0 for NaN or a score off the scale."""
    return _BAND.take(_rank(scores) >> _NARROWEST)
