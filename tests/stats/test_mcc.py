from decimal import Decimal, localcontext
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import matthews_corrcoef

from monitor.stats.mcc import REASONS, Z95, Matrices, Shares, influence_of_square, mcc_of_square, summarise
from tests.support.matrices import pairs_of, squares

HUGE = st.one_of(st.integers(0, 3), st.integers(0, 10**9), st.integers(10**15, 3 * 10**17))


def summary_of(square):
    return summarise(Matrices.from_dense(square))


def binary(tp, fn, fp, tn):
    return [[tn, fp], [fn, tp]]


def textbook(square):
    """MCC and its standard error, cell by cell, in decimals as long as the context allows."""
    n, classes = sum(map(sum, square)), range(len(square))
    p = np.array([[Decimal(cell) / n for cell in row] for row in square])
    r, k = p.sum(axis=1), p.sum(axis=0)
    u, v = 1 - r @ r, 1 - k @ k
    scale = (u * v).sqrt()
    mcc = (p.trace() - r @ k) / scale
    influence = np.array(
        [[((a == b) - k[a] - r[b]) / scale + mcc * (r[a] / u + k[b] / v) for b in classes] for a in classes]
    )
    return mcc, ((p * (influence - (p * influence).sum()) ** 2).sum() / n).sqrt()


def textbook_limit(square, right, wrong, z):
    held = [i for i in range(len(square)) if any(square[i]) or any(row[i] for row in square)]
    hit, miss = Decimal(right) / len(held), Decimal(wrong) / (len(held) * (len(held) - 1))
    mcc, error = textbook([[square[a][b] + (hit if a == b else miss) for b in held] for a in held])
    odds = (1 + mcc) / (1 - mcc) * (2 * Decimal(z) * error / (1 - mcc**2)).exp()
    return float((odds - 1) / (odds + 1))


@pytest.mark.parametrize("scale", [1, 10**6, 10**13])
def test_counts_whose_products_overflow(scale):
    square = np.array(binary(70000, 9000, 6000, 65000)) * scale
    assert summary_of(square).mcc[0] == pytest.approx(0.800499, abs=5e-7)
    assert summary_of(square).n[0] == 150_000 * scale


@pytest.mark.parametrize("scale", [1, 7**9, 3**33])
@pytest.mark.parametrize(
    ("square", "mcc"),
    [
        (binary(1, 0, 0, 3), 1),
        (binary(0, 1, 3, 0), -1),
        (binary(2, 2, 3, 3), 0),
        (np.diag([3, 7, 11]), 1),
        (np.outer([3, 5, 7], [2, 11, 13]), 0),
    ],
)
def test_perfect_inverse_and_chance_are_exact(square, mcc, scale):
    assert summary_of(np.array(square) * scale).mcc[0] == mcc


@pytest.mark.parametrize("tn", [10**9, 10**15, 9 * 10**18])
def test_a_rare_class_is_not_lost(tn):
    assert summary_of(binary(3, 1, 1, tn)).mcc[0] == pytest.approx(0.75 - 1 / (tn + 1), abs=1e-15)


@pytest.mark.parametrize(
    ("square", "reason"),
    [
        (binary(5, 0, 0, 0), "one_class"),
        (binary(0, 4, 0, 0), "one_class"),
        (binary(0, 3, 0, 7), "one_predicted_class"),
        (binary(0, 0, 2, 8), "one_actual_class"),
        (binary(0, 0, 0, 0), "no_data"),
        ([[0, 0, 5, 1], [0, 0, 2, 6], [0, 0, 0, 0], [0, 0, 0, 0]], "label_mismatch"),
    ],
)
def test_undefined_has_a_reason_and_no_number(square, reason):
    summary = summary_of(square)
    assert REASONS[summary.undefined[0]] == reason
    assert np.isnan([summary.mcc, summary.low, summary.high]).all()
    assert summary.n[0] == np.sum(square)
    assert np.isnan(mcc_of_square(square))
    assert np.isnan(influence_of_square(square)).all()


@settings(derandomize=True, deadline=None)
@given(squares())
def test_sparse_counts_fractions_and_shares_agree(square):
    mcc, fractions = summary_of(square).mcc[0], np.array(square) / 7
    assert mcc_of_square(fractions) == pytest.approx(mcc, abs=1e-12, nan_ok=True)
    if np.isnan(mcc):
        return
    chances = fractions / fractions.sum()
    shares = Shares(chances.diagonal(), chances.sum(axis=1), chances.sum(axis=0))
    assert shares.mcc == pytest.approx(mcc, abs=1e-12)
    influence = shares.influence_of_actual()[:, None] + shares.influence_of_predicted()
    influence += np.eye(len(square)) * shares.scale
    centred = influence - (chances * influence).sum()
    assert influence_of_square(fractions) == pytest.approx(centred, abs=1e-9)


def test_influence_is_how_far_one_more_pair_moves_mcc():
    square = np.array([[50, 3, 2], [5, 30, 0], [1, 4, 10]]) * 10**5
    for cell, influence in np.ndenumerate(influence_of_square(square)):
        more = square.copy()
        more[cell] += 1
        moved = mcc_of_square(more) - mcc_of_square(square)
        assert moved * square.sum() == pytest.approx(influence, abs=1e-5)


def test_labels_that_only_one_side_uses_count():
    summary = summary_of(
        [
            [[3, 1, 0, 0], [1, 4, 0, 0], [2, 1, 0, 0], [0, 0, 0, 0]],
            [[3, 1, 0, 0], [1, 4, 0, 1], [2, 1, 0, 0], [0, 0, 0, 0]],
            [[3, 1, 0, 0], [1, 4, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]],
        ]
    )
    assert summary.n.tolist() == [12, 13, 9]
    assert summary.mcc == pytest.approx([0.364662, 0.304449, 0.55], abs=5e-7)


@pytest.mark.parametrize(
    ("square", "expected"),
    [
        ([[45, 5], [10, 40]], (0.703526, 0.520332, 0.818108)),
        ([[985, 5], [4, 6]], (0.567549, 0.243748, 0.780596)),
        ([[10, 0], [0, 10]], (1, 0.457342, 1)),
        ([[50, 3, 2], [5, 30, 5], [1, 4, 10]], (0.698686, 0.552700, 0.799110)),
    ],
)
def test_known_intervals(square, expected):
    summary = summary_of(square)
    assert (*summary.mcc, *summary.low, *summary.high) == pytest.approx(expected, abs=5e-7)


@settings(derandomize=True, deadline=None)
@given(squares())
def test_agrees_with_scikit_learn(square):
    summary = summary_of(square)
    if not summary.undefined[0]:
        assert summary.mcc[0] == pytest.approx(matthews_corrcoef(*pairs_of(square)), abs=1e-12)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(squares(HUGE))
def test_agrees_with_long_decimals_at_any_size(square):
    summary = summary_of(square)
    if summary.undefined[0]:
        return
    with localcontext(prec=100):
        mcc = float(textbook(square)[0])
        low, high = textbook_limit(square, "0.01", 1, -Z95), textbook_limit(square, 1, "0.01", Z95)
    expected = (mcc, min(mcc, low), max(mcc, high))
    assert (*summary.mcc, *summary.low, *summary.high) == pytest.approx(expected, abs=1e-12)


def test_a_matrix_is_the_same_among_many_whatever_its_labels_and_empty_cells():
    random = np.random.default_rng(1)
    stack = random.integers(0, 9, (12_000, 3, 3)) * (random.random((12_000, 3, 3)) < 0.5)
    stack[[0, 1, -1]] = 0
    matrix, actual, predicted = np.nonzero((stack > 0) | (random.random(stack.shape) < 0.5))
    label = random.integers(0, 1000, (len(stack), 3)) + np.array([10**9, 0, 5000])
    together = summarise(
        Matrices(
            len(stack),
            matrix,
            label[matrix, actual],
            label[matrix, predicted],
            stack[matrix, actual, predicted],
        )
    )
    assert len(together) == len(stack)
    for i in [*range(0, len(stack), 97), len(stack) - 1]:
        np.testing.assert_allclose(together[i : i + 1].columns(), summary_of(stack[i]).columns(), atol=1e-12)


def test_no_matrices_and_no_interval():
    assert len(summary_of(np.zeros((0, 2, 2)))) == 0
    summary = summarise(Matrices.from_dense([[8, 2], [2, 8]]), interval=False)
    assert summary.mcc[0] == 0.6
    assert np.isnan([summary.low, summary.high]).all()


def test_a_thousand_classes():
    random = np.random.default_rng(2)
    actual = random.integers(0, 1000, 50_000)
    predicted = np.where(random.random(len(actual)) < 0.7, actual, random.integers(0, 1000, len(actual)))
    cell, n = np.unique(actual * 1000 + predicted, return_counts=True)
    summary = summarise(Matrices(1, np.zeros_like(n), cell // 1000, cell % 1000, n))
    assert summary.mcc[0] == pytest.approx(matthews_corrcoef(actual, predicted), abs=1e-12)
    assert summary.low[0] < 0.7 < summary.high[0] < summary.low[0] + 0.01


@pytest.mark.parametrize(("prevalence", "n"), list(product([0.5, 0.05, 0.01], [20, 100, 1000, 100_000])))
def test_the_interval_covers_the_true_mcc(prevalence, n):
    random, shares = np.random.default_rng(3), np.array([1 - prevalence, prevalence])
    for mcc in (0, 0.3, 0.7, 0.9, 0.98):
        chances = mcc * np.diag(shares) + (1 - mcc) * np.outer(shares, shares)
        summary = summary_of(random.multinomial(n, chances.ravel(), 20_000).reshape(-1, 2, 2))
        defined = summary[summary.undefined == 0]
        covered = np.mean((defined.low <= mcc) & (mcc <= defined.high))
        assert 0.925 < covered <= (0.965 if n == 100_000 else 1)
