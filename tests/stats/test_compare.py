import numpy as np
import pytest

from monitor.stats.compare import compare
from monitor.stats.mcc import Matrices
from monitor.stats.measure import measure, measures


def drawn(random, mcc, n, shares):
    chances = mcc * np.diag(shares) + (1 - mcc) * np.outer(shares, shares)
    stack = random.multinomial(n, chances.ravel(), 3000).reshape(-1, len(shares), len(shares))
    return measures(Matrices.from_dense(stack), "0123456789")


def test_the_same_gap_is_noise_in_few_pairs_and_real_in_many():
    before, after = np.array([[17, 3], [3, 17]]), np.array([[15, 5], [5, 15]])
    few, many = (compare(measure(before * scale), measure(after * scale)) for scale in (1, 100))
    assert few["difference"] == many["difference"] == pytest.approx(-0.2)
    assert (few["significant"], many["significant"]) == (False, True)
    assert few["low"] < many["low"] < -0.2 < many["high"] < 0 < few["high"]


def test_swapping_the_two_mirrors_the_result():
    a, b = measure([[985, 5], [4, 6]]), measure([[45, 5], [10, 40]])
    assert compare(a, b)["low"] == -compare(b, a)["high"]


def test_an_undefined_mcc_gives_no_verdict_but_zero_does():
    good = measure([[80, 20], [20, 80]])
    assert set(compare(good, measure([[7, 0], [3, 0]])).values()) == {None}
    assert compare(good, measure([[50, 50], [50, 50]]))["significant"] is True


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.95, 0.05], [0.99, 0.01], [0.6, 0.3, 0.1]])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((0.6, 50), (0.6, 50)),
        ((0.3, 1000), (0.7, 1000)),
        ((0.98, 100_000), (0.9, 300)),
        ((0.5, 10**6), (0.5, 10**6)),
    ],
)
def test_the_interval_covers_the_true_difference(first, second, shares):
    random = np.random.default_rng(5)
    results = map(compare, drawn(random, *first, shares), drawn(random, *second, shares))
    covered = np.mean(
        [r["low"] <= second[0] - first[0] <= r["high"] for r in results if r["low"] is not None]
    )
    assert 0.935 < covered <= (0.965 if second[1] == 10**6 else 1)
