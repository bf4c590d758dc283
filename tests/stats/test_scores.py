import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import calibration, metrics

from monitor.stats.curves import calibration_curve, threshold_curve
from monitor.stats.measure import measure
from monitor.stats.score_metrics import Histograms, add_score_metrics, score_metrics
from monitor.stats.scores import BAND_OF_BIN, BANDS, BINS, EDGES, OFF_SCALE, band, place, quantise
from tests.support.scores import judged, simulated


def metrics_of(scores, positive):
    found = score_metrics(Histograms.from_scores(np.float32(scores), np.array(positive, bool)))
    return {name: values.item() for name, values in found.items()}


def test_a_bin_and_an_excess_give_the_score_back():
    edges = np.float32(EDGES)
    anywhere = np.random.default_rng(0).integers(0, 0x3F800000, 200_000, np.int32).view(np.float32)
    scores = np.sort(
        np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, 1), anywhere, [-0.0]])
    )
    bins, excess = quantise(scores)
    assert ((EDGES[bins] <= scores) & (scores < EDGES[bins + 1])).all()
    assert (np.diff(bins * 2**20 + excess) >= 0).all()
    assert (bins.min(), bins.max(), excess.min()) == (1, BINS - 1, 0)
    assert np.abs(EDGES[bins] + place(1, excess) * np.diff(EDGES)[bins] - scores).max() < 1e-6
    assert (band(scores) == BAND_OF_BIN[bins]).all()


def test_stored_bins_keep_their_meaning():
    bins, excess = quantise(np.float32([0, 1e-12, 0.002, 0.3, 0.5, 0.999, 1]))
    assert [bins.tolist(), excess.tolist()] == [
        [1, 88, 272, 473, 576, 895, 1151],
        [0, 104432, 402521, 629040, 0, 646340, 0],
    ]


def test_what_is_not_a_probability_has_its_own_bin_and_band():
    scores = np.float32([-1e-30, -4, 1.0000001, 3.2, np.inf, -np.inf, np.nan])
    bins, excess = quantise(scores)
    assert set(bins) == set(band(scores)) == {OFF_SCALE}
    assert not excess.any()


def test_bands_tell_the_scores_of_a_rare_class_apart():
    assert band(np.float32([0, 0.49, 0.5, 0.8, 1])).tolist() == [1, 12, 13, 16, BANDS - 1]
    assert np.count_nonzero(np.bincount(band(simulated(100_000, 0.002)[0])) > 500) >= 7


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 100), st.booleans()), max_size=200))
def test_scores_with_two_decimals_are_exact_with_all_their_ties(rows):
    percent, positive = np.array([*rows, (0, True), (100, False)]).T
    found = metrics_of(percent / 100, positive)
    expected = judged(percent / 100, positive) | {"log_loss": metrics.log_loss(positive, percent / 100)}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("positive", [[1, 0], [0, 1], [1, 1, 0], [0, 1, 1], [0, 0, 1]])
@pytest.mark.parametrize("gap", [0, 0.0006])
def test_order_and_ties_inside_one_bin(positive, gap):
    scores = [0.9, *(0.5001 + gap * (np.array(positive) != positive[0]))]
    found, expected = metrics_of(scores, [0, *positive]), judged(scores, [0, *positive])
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("prevalence", "separation", "scale"),
    [
        (0.5, 1, 1),
        (0.5, 0.05, 1),
        (0.05, 4, 1),
        (0.002, 2.5, 1),
        (0.002, 1, 1),
        (0.002, 2.5, 1e-3),
        (0.998, 2, 1),
    ],
)
def test_agrees_with_scikit_learn(prevalence, separation, scale):
    scores, positive = simulated(200_000, prevalence, seed=4, separation=separation)
    scores *= scale
    found, expected = metrics_of(scores, positive), judged(scores, positive)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.002)
    assert found["brier"] == pytest.approx(expected["brier"], abs=1e-6)
    assert found["log_loss"] == pytest.approx(metrics.log_loss(positive, scores.astype(float)), abs=1e-4)


@pytest.mark.parametrize(
    "pile", [lambda s: s.clip(0.2, 0.6), lambda s: np.append(s[:70_000], [0.3] * 30_000)]
)
def test_a_cap_or_a_fallback_score_is_a_tie_despite_strays_in_its_bin(pile):
    scores, positive = simulated(100_000, 0.3, separation=1)
    found, expected = metrics_of(pile(scores), positive), judged(pile(scores), positive)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.002)


def test_calibration_error_is_that_of_ten_equal_bins():
    scores, positive = simulated(100_000, 0.3)
    scores = scores.astype(float) ** 2
    observed, mean = calibration.calibration_curve(positive, scores, n_bins=10, strategy="uniform")
    expected = np.average(abs(observed - mean), weights=np.histogram(scores, 10, (0, 1))[0])
    assert metrics_of(scores, positive)["ece"] == pytest.approx(expected, abs=1e-4)
    assert metrics_of([0.1, 0.2, 0.15], [1, 0, 0])["ece"] == pytest.approx((0.9 + 0.35) / 3, abs=1e-5)


def test_groups_are_independent_and_scores_can_be_taken_back():
    scores, positive = simulated(3000, 0.3)
    scores[-1] = 4
    group = np.random.default_rng(1).choice([0, 2, 3], len(scores))
    rows = Histograms.from_scores(scores, positive, group)
    kept = np.arange(len(scores)) < 2000
    keys = (np.append(key, key[~kept]) for key in (rows.group, rows.bin, rows.positive))
    found = score_metrics(Histograms(5, *keys, *(np.append(x, -x[~kept]) for x in (rows.n, rows.excess))))
    for i in range(5):
        alone = metrics_of(scores[kept & (group == i)], positive[kept & (group == i)])
        assert {name: values[i] for name, values in found.items()} == pytest.approx(alone, nan_ok=True)


def test_measures_gain_score_metrics_or_the_reason_for_none():
    results = [measure([[1, 0], [0, 1]]) for _ in range(4)]
    scores, positive = np.float32([0.2, 0.9, 0.2, 3.2, 0.1, 0.3]), np.array([0, 1, 0, 1, 0, 0], bool)
    add_score_metrics(results, Histograms.from_scores(scores, positive, np.array([0, 0, 1, 1, 3, 3])))
    good, margins, unscored, one_class = json.loads(json.dumps(results, allow_nan=False))
    assert (good["metrics"]["roc_auc"], good["scores_undefined"]) == (1, None)
    assert (margins["metrics"]["brier"], margins["scores_undefined"]) == (None, "off_scale")
    assert "brier" not in unscored["metrics"]
    assert one_class["metrics"]["roc_auc"] is one_class["metrics"]["pr_auc"] is None
    assert one_class["metrics"]["brier"] == pytest.approx(0.05, abs=1e-6)


def test_each_threshold_gives_the_counts_that_it_would_in_use():
    scores, positive = simulated(5000, 0.2)
    scores[:2] = 0, 1
    curve = threshold_curve(Histograms.from_scores(scores, positive))
    flagged = scores >= curve.threshold[:, None]
    assert (curve.tp == (flagged & positive).sum(axis=1)).all()
    assert (curve.tn == (~flagged & ~positive).sum(axis=1)).all()
    assert (curve.recall[0], curve.recall[-1]) == (1, 0)
    best = curve.best()
    assert curve.mcc[best] == pytest.approx(metrics.matthews_corrcoef(positive, flagged[best]))
    assert curve.precision[best] == pytest.approx(metrics.precision_score(positive, flagged[best]))
    assert curve.mcc[best] == np.nanmax(curve.mcc)
    assert curve.best("cost") is None


def test_the_cheapest_threshold_of_calibrated_scores_follows_the_costs():
    curve = threshold_curve(Histograms.from_scores(*simulated(500_000, 0.1)), costs=(1, 9))
    assert curve.threshold[curve.best("cost")] == pytest.approx(0.1, abs=0.015)


def test_flagging_nothing_can_be_cheapest():
    curve = threshold_curve(Histograms.from_scores(np.float32([0.2, 0.9]), np.array([True, False])), (10, 1))
    assert curve.threshold[curve.best("cost")] > 0.9


def test_the_calibration_curve_shows_scores_that_are_too_low():
    scores, positive = simulated(500_000, 0.3)
    curve = calibration_curve(Histograms.from_scores(scores / 2, positive))
    assert curve.n.sum() == len(scores)
    assert curve.observed == pytest.approx(2 * curve.score, abs=0.01)


@pytest.mark.parametrize("scores", [[], [0.5, 2]])
def test_no_curves_without_probabilities(scores):
    histograms = Histograms.from_scores(np.float32(scores), np.arange(len(scores)) > 0)
    assert len(threshold_curve(histograms)) == len(calibration_curve(histograms)) == 0
    assert threshold_curve(histograms).best() is None
