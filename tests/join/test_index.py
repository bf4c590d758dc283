import numpy as np
import pytest

from monitor.join.index import places


@pytest.mark.parametrize("rows_of_one_id", [1, 400_000])
def test_a_long_run_is_searched_as_numpy_would(rows_of_one_id):
    chance = np.random.default_rng(1)
    ids, unknown = chance.integers(2**64, size=(2, 600_000), dtype=np.uint64)
    hashes = np.sort(np.concatenate([ids, ids, ids[:1].repeat(rows_of_one_id)]))
    ends = np.array([0, hashes[0], hashes[-1], 2**64 - 1], np.uint64)
    wanted = np.sort(np.concatenate([ids[:9000], unknown[:9000], ends]))
    assert (places(hashes, wanted) == np.searchsorted(hashes, wanted)).all()
