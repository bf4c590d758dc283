"""The adjusted reading, against the truth of seeded simulations and scikit-learn's weights."""

import numpy as np
import pytest
from sklearn.metrics import matthews_corrcoef

from monitor.core.counts import UNLABELLED, Cells
from monitor.stats.adjusted import add_adjusted
from monitor.stats.mcc import Matrices, mcc_of_square
from monitor.stats.measure import measures

RARE = [[0.968, 0.012], [0.006, 0.014]]
COMMON = [[0.5, 0.1], [0.08, 0.32]]
THREE = [[0.6, 0.03, 0.02], [0.04, 0.2, 0.01], [0.01, 0.02, 0.07]]


def measured(labelled, made):
    """Returns the measure of each matrix, given how many predictions were made of each class."""
    labelled = np.array(labelled, ndmin=3)
    count, size, _ = labelled.shape
    squares = np.zeros((count, size + 1, size + 1), np.int64)
    squares[:, 1:, 1:] = labelled
    labels = ["", *map(str, range(size))]
    found = measures(Matrices.from_dense(squares), labels)
    squares[:, UNLABELLED, 1:] = made - labelled.sum(axis=1)
    places = np.nonzero(squares)
    add_adjusted(found, Cells(0 * places[0], *places, squares[places]), labels)
    return found


def sampled(truth, shares, predictions, runs):
    chance, size = np.random.default_rng(1), len(truth)
    whole = chance.multinomial(predictions, np.ravel(truth), runs).reshape(runs, size, size)
    return measured(chance.binomial(whole, shares), whole.sum(axis=1))


def test_it_weighs_each_pair_by_its_predicted_class():
    labelled, made = np.array([[50, 3, 9], [4, 70, 2], [1, 5, 60]]), np.array([1100, 156, 71])
    [measure] = measured(labelled, made)
    actual, predicted = np.nonzero(labelled)
    weighted = labelled * made / labelled.sum(axis=0)
    expected = matthews_corrcoef(actual, predicted, sample_weight=weighted.ravel())
    assert measure["adjusted"]["mcc"] == pytest.approx(expected)
    assert measure["adjusted"]["matrix"] == pytest.approx(weighted)
    assert measure["matrix"] == labelled.tolist()


@pytest.mark.parametrize("predictions", [2_000, 200_000])
@pytest.mark.parametrize(
    ("truth", "shares"), [(RARE, [0.1, 1]), (COMMON, [0.8, 0.3]), (THREE, [0.05, 0.5, 1])]
)
def test_its_interval_holds_the_truth(truth, shares, predictions):
    readings = [measure["adjusted"] for measure in sampled(truth, shares, predictions, 1000)]
    true_mcc = mcc_of_square(truth)
    assert 0.93 <= np.mean([each["mcc_low"] <= true_mcc <= each["mcc_high"] for each in readings]) <= 0.98
    if predictions == 200_000:
        assert np.mean([abs(each["mcc"] - true_mcc) < 0.02 for each in readings]) >= 0.93


@pytest.mark.parametrize(("share", "predictions"), [(0.3, 200), (0.99, 500), (0.05, 20_000)])
@pytest.mark.parametrize("truth", [RARE, THREE])
def test_even_shares_hardly_ever_give_one(truth, share, predictions):
    assert sum(bool(measure["adjusted"]) for measure in sampled(truth, share, predictions, 1000)) <= 5


@pytest.mark.parametrize(
    ("labelled", "made"),
    [
        pytest.param([[400_000, 51_000], [100_000, 459_000]], [10**6, 10**6], id="too small to matter"),
        pytest.param([[50, 5, 0], [5, 50, 0], [2, 2, 0]], [900, 60, 30], id="a class has no labels"),
        pytest.param([[0, 0], [20, 90]], [900, 100], id="MCC is undefined"),
    ],
)
def test_it_is_null(labelled, made):
    assert measured(labelled, np.array(made))[0]["adjusted"] is None
