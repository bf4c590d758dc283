"""Confusion matrices for property tests."""

import numpy as np
from hypothesis import strategies as st

SMALL = st.one_of(st.just(0), st.integers(0, 40))


@st.composite
def squares(draw, counts=SMALL, largest=5):
    size = draw(st.integers(2, largest))
    return [[draw(counts) for _ in range(size)] for _ in range(size)]


def pairs_of(square):
    """Returns the actual and the predicted label of every pair that a matrix counts."""
    return np.divmod(np.repeat(np.arange(np.size(square)), np.ravel(square)), len(square))
