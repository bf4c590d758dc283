"""Finds hashes in a sorted run."""

import numpy as np

from monitor.core.columns import Column, Ints

_LONG_RUN = 1_000_000
_AT_ONCE = 8192


def places(hashes: Column, wanted: Column) -> Ints:
    """As `np.searchsorted`, which waits for memory at each step once a run outgrows the cache."""
    if len(hashes) < _LONG_RUN or len(wanted) < _AT_ONCE // 8:
        return np.searchsorted(hashes, wanted)
    return np.concatenate(
        [_guessed(hashes, wanted[i : i + _AT_ONCE]) for i in range(0, len(wanted), _AT_ONCE)]
    )


def _guessed(hashes: Column, wanted: Column) -> Ints:
    """Hashes are uniform, so a value says where it lies, and the value found there how far off that was."""
    density = len(hashes) / 2.0**64
    place: Ints = (wanted * density).astype(np.int64)
    for _ in range(3):
        place += ((wanted - hashes.take(place, mode="clip")).view(np.int64) * density).astype(np.int64)
    place -= 16
    for stride in (16, 8, 4, 2, 1):
        place += stride * (hashes.take(place + stride - 1, mode="clip") < wanted)
    missed = (hashes.take(place - 1, mode="clip") >= wanted) | (hashes.take(place, mode="clip") < wanted)
    place[missed] = np.searchsorted(hashes, wanted[missed])
    return place
