"""Turns scores into whole numbers that add up: a bin, and an excess that places the score within it.

Bins and excesses are stored for good, so any change to them needs a migration.
"""

import numpy as np
from numpy.typing import NDArray

from monitor.core.columns import Floats, Ints, Mask

Scores32 = NDArray[np.float32]
Ints32 = NDArray[np.int32]

OFF_SCALE = 0  # the bin, and the band, of whatever is not a probability

# A float32 has an exponent, which picks an octave, and 23 bits that divide that octave evenly. A score's
# rank is made from the bits of its distance to the nearer end of [0, 1], so ranks are finest at both ends.
_OCTAVE = 1 << 23
_HALF = int(np.float32(0.5).view(np.int32))
_NARROWEST = 16  # every bin spans at least 2 ** 16 ranks
_PLACE_BITS, _HASH_BITS = 12, 8


def _bins_per_octave(octave: int) -> int:
    """Returns how many bins cover the distances from 2 ** -octave to twice that."""
    if octave <= 16:
        return max(512 >> octave, 16)  # in the middle of [0, 1], bins are 1/512 wide
    return 4 if octave <= 32 else 1


def _widths() -> Ints:
    """Returns the number of ranks in each bin."""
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

# The high bits of an excess are the score's place in its bin. The low bits are a hash of that place, from
# which `all_equal` tells whether a sum is of tied scores.
_PLACES = np.arange(1 << _PLACE_BITS, dtype=np.int32)
_EXCESS = (_PLACES << _HASH_BITS) + _PLACES**2 % 251


def _rank(scores: Scores32) -> Ints32:
    """Returns a number that grows with the score, and is 0 off the scale."""
    scores, half = np.asarray(scores, np.float32), np.float32(0.5)
    # Below a half only the first term varies, and above it only the second. `abs` turns -0.0 into 0.
    rank = np.minimum(np.abs(scores), half).view(np.int32)
    rank -= np.minimum(1 - scores, half).view(np.int32)
    rank += _HALF + _OCTAVE
    rank *= (scores >= 0) & (scores <= 1)
    return rank


def quantise(scores: Scores32) -> tuple[Ints32, Ints32]:
    """Returns each score's bin, below BINS, and its excess, below 2 ** 20."""
    rank = _rank(scores)
    coarse = (rank >> _NARROWEST).astype(np.intp)
    rank >>= _SPARE_BITS.take(coarse)
    return _BIN.take(coarse), _EXCESS.take(rank & (len(_PLACES) - 1))


def place(n: Ints, excess: Ints) -> Floats:
    """Returns where the mean of a bin's n scores lies, from 0 at its lower edge to 1 at its upper."""
    return excess / np.maximum(n, 1) / (1 << (_PLACE_BITS + _HASH_BITS))


def all_equal(n: Ints, excess: Ints) -> Mask:
    """Returns whether a bin's n scores are tied, which ranking metrics need to know.

    Tied scores sum to n times the excess of their mean. Given the hash, different ones almost never do.
    """
    mean = (place(n, excess) * len(_PLACES)).astype(np.intp)
    tied: Mask = excess == n * _EXCESS.take(mean, mode="clip")
    return tied


# Bands are tenths in the middle, and narrow towards the ends, where the scores of a rare class crowd.
_BAND_STARTS = [0, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.99, 0.999]
BANDS = len(_BAND_STARTS) + 1
BAND_OF_BIN = np.searchsorted(quantise(np.array(_BAND_STARTS, np.float32))[0], np.arange(BINS), "right")
_BAND = BAND_OF_BIN.astype(np.int32)[_BIN]


def band(scores: Scores32) -> Ints32:
    """Returns each score's band, a run of whole bins: 1 to 20, or 0 for NaN or a score off the scale."""
    return _BAND.take(_rank(scores) >> _NARROWEST)
