import json
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as judge

from monitor.core.errors import UsageError
from monitor.stats.mcc import Matrices
from monitor.stats.measure import measure, measures, natural_order
from tests.support.matrices import pairs_of, squares


def measured(square, labels, **options):
    return measures(Matrices.from_dense(square), labels, **options)[0]


def test_every_metric_of_a_matrix_small_enough_to_check_by_hand():
    result = measure(tp=6, fn=2, fp=1, tn=3, costs={"fp": 5, "fn": 120})
    mcc = 16 / (8 * 4 * 7 * 5) ** 0.5
    assert result == measure([[3, 1], [2, 6]], costs=(5, 120))
    assert (result["n"], result["labels"], result["positive"]) == (12, ["0", "1"], "1")
    assert result["mcc_low"] < result["mcc"] == pytest.approx(mcc, abs=1e-15)
    assert result["metrics"] == pytest.approx(
        {
            "accuracy": 9 / 12,
            "balanced_accuracy": 3 / 4,
            "kappa": 8 / 17,
            "macro_f1": 11 / 15,
            "chi2": 12 * mcc**2,
            "cramers_v": mcc,
            "f1": 12 / 15,
            "prevalence": 8 / 12,
            "precision": 6 / 7,
            "recall": 6 / 8,
            "specificity": 3 / 4,
            "npv": 3 / 5,
            "fdr": 1 / 7,
            "fnr": 2 / 8,
            "fpr": 1 / 4,
            "for": 2 / 5,
            "lr_plus": 3,
            "lr_minus": 1 / 3,
            "dor": 9,
            "threat_score": 6 / 9,
            "informedness": 1 / 2,
            "markedness": 6 / 7 + 3 / 5 - 1,
            "cost": 245,
            "prevalence_threshold": ((3 / 16) ** 0.5 - 1 / 4) / (3 / 4 - 1 / 4),
            "fowlkes_mallows": (6 / 7 * 6 / 8) ** 0.5,
        },
        abs=1e-12,
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(derandomize=True, deadline=None, max_examples=60)
@given(squares().filter(np.any))
def test_agrees_with_scikit_learn(square):
    result, (actual, predicted) = measure(square), pairs_of(square)
    expected = {
        "accuracy": judge.accuracy_score(actual, predicted),
        "balanced_accuracy": judge.balanced_accuracy_score(actual, predicted),
        "macro_f1": judge.f1_score(actual, predicted, average="macro"),
        "kappa": judge.cohen_kappa_score(actual, predicted),
    }
    found = np.array([result["metrics"][name] for name in expected], float)
    np.testing.assert_allclose(found, list(expected.values()), rtol=0, atol=1e-12)

    by_class = judge.precision_recall_fscore_support(
        actual, predicted, labels=range(len(square)), average=None, zero_division=np.nan
    )
    found = [
        [row[name] for row in result["per_class"].values()] for name in ("precision", "recall", "f1", "n")
    ]
    np.testing.assert_allclose(np.array(found, float), by_class, rtol=0, atol=1e-12)
    for label, row in enumerate(result["per_class"].values()):
        if row["mcc"] is not None:
            alone = judge.matthews_corrcoef(actual == label, predicted == label)
            assert row["mcc"] == pytest.approx(alone, abs=1e-12)


@settings(derandomize=True, deadline=None)
@given(squares(st.one_of(st.integers(0, 3), st.integers(0, 10**17))))
def test_chi2_agrees_with_fractions_at_any_size(square):
    cells, found = np.array(square, object), measure(square)["metrics"]
    cells = cells[cells.sum(axis=1) > 0][:, cells.sum(axis=0) > 0]
    if min(cells.shape) < 2:
        assert found["chi2"] is found["cramers_v"] is None
        return
    expected = np.outer(cells.sum(axis=1), cells.sum(axis=0)) * Fraction(1, cells.sum())
    chi2 = ((cells - expected) ** 2 / expected).sum()
    assert found["cramers_v"] == pytest.approx(
        (chi2 / cells.sum() / (min(cells.shape) - 1)) ** 0.5, abs=1e-12
    )
    assert found["chi2"] == pytest.approx(float(chi2), rel=1e-9, abs=1e-9)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(squares(largest=3), min_size=1, max_size=6), st.sampled_from([None, "1", "b"]))
def test_many_at_once_are_plain_json_and_the_same_as_one_by_one(each, positive):
    stack, labels = [np.pad(square, (0, 3 - len(square))) for square in each], ["1", "0", "b"]
    together = measures(Matrices.from_dense(stack), labels, positive=positive, costs=(1, 2))
    assert together == [measured(square, labels, positive=positive, costs=(1, 2)) for square in stack]
    assert json.loads(json.dumps(together, allow_nan=False)) == together


def test_undefined_metrics_are_none_and_counts_remain():
    result = measure(tp=0, fn=3, fp=0, tn=7)
    assert (result["mcc"], result["mcc_low"], result["undefined"]) == (None, None, "one_predicted_class")
    assert result["matrix"] == [[7, 0], [3, 0]]
    assert (result["metrics"]["precision"], result["metrics"]["recall"]) == (None, 0)
    assert measure(tp=5, fn=0, fp=0, tn=5)["metrics"]["dor"] is None


def test_no_pairs():
    result = measured([[0, 0], [0, 0]], ["cat", "dog"])
    assert (result["n"], result["labels"], result["matrix"], result["undefined"]) == (0, [], [], "no_data")
    assert set(result["metrics"].values()) == {None}


def test_labels_are_sorted_and_the_matrix_with_them():
    for result in (
        measured([[2, 0], [1, 1]], ["cat", "205"]),
        measure([[2, 0], [1, 1]], labels=["Cat", 205]),
    ):
        assert (result["labels"], result["matrix"]) == (["205", "cat"], [[1, 1], [0, 2]])
        assert result["positive"] is None
        assert "precision" not in result["metrics"]
        assert result["per_class"]["cat"]["recall"] == 1


def test_natural_order():
    ordered = ["-10", "-2", "0", "007", "7", "9", "10", "10a", "a", "tier2", "tier10", "²", "猫"]
    assert sorted(ordered[5:] + ordered[4::-1], key=natural_order) == ordered


@pytest.mark.parametrize(
    ("seen", "stated", "labels", "matrix"),
    [
        ("0", None, ["0", "1"], [[4, 0], [0, 0]]),
        ("1", None, ["0", "1"], [[0, 0], [0, 4]]),
        ("-1", None, ["-1", "1"], [[4, 0], [0, 0]]),
        ("yes", None, ["no", "yes"], [[0, 0], [0, 4]]),
        ("0", "0", ["0", "1"], [[4, 0], [0, 0]]),
        ("ham", "spam", ["ham", "spam"], [[4, 0], [0, 0]]),
        ("spam", "spam", ["spam"], [[4]]),
        ("cat", None, ["cat"], [[4]]),
    ],
)
def test_a_binary_model_that_has_shown_one_label(seen, stated, labels, matrix):
    result = measured([[4]], [seen], positive=stated)
    assert (result["labels"], result["matrix"], list(result["per_class"])) == (labels, matrix, labels)


def test_a_stated_positive_is_set_against_the_rest():
    result = measure([[3, 1, 0], [1, 4, 0], [2, 1, 0]], labels=["a", "b", "c"], positive="B", costs=(1, 10))
    assert [result["metrics"][name] for name in ("precision", "recall", "cost")] == [4 / 6, 4 / 5, 12]


@pytest.mark.parametrize(
    "naming", [{"labels": ["ok", "fraud"]}, {"labels": ["fraud", "ok"], "positive": "fraud"}, {"positive": 0}]
)
def test_four_counts_mean_the_same_under_any_names(naming):
    counts = {"tp": 6, "fn": 2, "fp": 1, "tn": 3}
    result = measure(**counts, **naming)
    assert result["metrics"] == pytest.approx(measure(**counts)["metrics"])
    assert result["matrix"] == [[6, 2], [1, 3]]


@pytest.mark.parametrize("kind", [float, Decimal, np.uint8, np.float32, np.int64])
def test_whole_numbers_of_any_type(kind):
    square = np.array([[kind(200), kind(100)], [kind(2), kind(250)]])
    assert measure(square, labels=np.array([False, True])) == measure([[200, 100], [2, 250]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give a matrix, or all of"),
        ({"tp": 1, "fp": 1, "tn": 0}, "Missing: fn"),
        ({"matrix": [[1]], "tp": 1}, "not both"),
        ({"matrix": [[1, 2], [3]]}, "not rows of equal length"),
        ({"matrix": [1, 2, 3, 4]}, "not rows of equal length"),
        ({"matrix": [[1, 2, 3], [4, 5, 6]]}, "is 2 by 3"),
        ({"matrix": [[1, 2], [-3, 4]]}, "Row 2, column 1 is -3, but a count cannot be negative"),
        ({"tp": 1, "fp": -(10**400), "fn": 1, "tn": 1}, "fp is -1.*negative"),
        ({"matrix": [[0.4, 0.1], [0.1, 0.4]]}, "not shares"),
        ({"matrix": [[1, float("nan")], [1, 1]]}, "is nan, but a count is a whole number"),
        ({"matrix": [[1, "2"], [1, 1]]}, "is '2', but a count is a whole number"),
        ({"matrix": [[1, True], [None, 1]]}, "is True"),
        ({"matrix": [[2**62, 0], [0, 2**62]]}, "too large"),
        ({"matrix": [[1e300, 0], [0, 1]]}, "too large"),
        ({"matrix": np.ones((1001, 1001), int)}, "the limit is 1,000"),
        ({"matrix": np.eye(2), "labels": ["a"]}, "needs 2 labels, not 1"),
        ({"matrix": np.eye(2), "labels": [1, True]}, "'1' is given twice"),
        ({"matrix": np.eye(2), "labels": [0.5, 1]}, "0.5 cannot name a class"),
        ({"matrix": np.eye(2), "positive": "fraud"}, "not one of the labels: 0, 1"),
        ({"matrix": np.eye(3), "costs": (1, 2)}, "need a positive class"),
        ({"matrix": np.eye(2), "costs": {"fp": 1}}, "two numbers"),
        ({"matrix": np.eye(2), "costs": (1, -2)}, "two numbers"),
        ({"matrix": np.eye(2), "costs": "12"}, "two numbers"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        measure(**arguments)
